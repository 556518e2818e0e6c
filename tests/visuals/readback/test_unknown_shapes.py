"""A shape whose rows leave something out is recovered, or is an error. It is never a guess."""

import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import sightbullet as sb
from tests.helpers import mesh_files
from tests.helpers.mesh_files import CORNERS, TRIANGLES, wearing, words
from tests.helpers.rendering import compare, projection, render
from tests.helpers.shapes import Shape, ball, load, matrix, move, printed, random_turn

EYE, ABOVE = sb.Pose((0, 0, 0)), sb.Pose.look_at((0, 0, 5), (0, 0, 0))
ROBOTS = sorted(path.name for path in Path(pybullet_data.getDataPath(), "mjcf").glob("*.xml"))


def ahead(world, eye=EYE):
    return sb.Lidar(world, [0]).scan(eye).ranges[0, 0]


def mjcf(client, path, geoms):
    path.write_text(f'<mujoco><worldbody><body name="a">{geoms}</body></worldbody></mujoco>')
    return p.loadMJCF(str(path), physicsClientId=client)[0]


@pytest.mark.parametrize("name", ROBOTS)
def test_a_stock_mjcf_robot_is_where_the_renderer_draws_it(client, world, name):
    """The renderer's round shapes are coarse hulls, which lie within ours."""
    ids, lens = p.loadMJCF(f"mjcf/{name}", physicsClientId=client), projection()
    rows = [row for body in ids for row in p.getVisualShapeData(body, 0, client)]
    solid = [p.getAABB(*row[:2], client) for row in rows if row[2] != p.GEOM_PLANE] or [CORNERS]
    for row in (row for row in rows if row[2] == p.GEOM_PLANE and len(rows) > 1):
        p.changeVisualShape(*row[:2], rgbaColor=(1, 1, 1, 0), physicsClientId=client)
    low, high = np.vstack(solid).min(0), np.vstack(solid).max(0)
    eye = sb.Pose.look_at(high + np.array([0.5, 0.7, 0.4]) * max(high - low), (low + high) / 2)
    ours = sb.Camera(world, sb.Frustum.from_projection(lens), 256, 256).capture(eye).depth
    theirs = render(client, eye, lens, 256, 256)[0]
    drawn = np.isfinite(theirs)
    nearby = sliding_window_view(np.pad(ours, 1, "edge"), (3, 3)).min((2, 3))
    assert (nearby[drawn] < theirs[drawn] + 0.003).mean() > 0.995
    assert drawn.sum() > 0.8 * np.isfinite(ours).sum()
    pickle.dumps(world.snapshot())  # so no collider stands in


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([0.125, 0.07, 0.03, 0.01]))
def test_fromto_shapes_are_recovered_even_under_a_reused_id(
    client, world, tmp_path, seed, n, radius
):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    middles, kinds = (
        rng.uniform(-0.3, 0.3, (n, 3)) * (n > 1),
        rng.choice(["capsule", "cylinder"], n),
    )
    shapes = [Shape(kind, (radius, 0.4), at, random_turn(rng)) for kind, at in zip(kinds, middles)]
    ends = (s.position + np.outer((-0.4, 0.4), matrix(s.orientation)[:, 2]) for s in shapes)
    geoms = (f'<geom type="{k}" size="{radius}" fromto="{words(e)}"/>' for k, e in zip(kinds, ends))
    body, turn = (
        mjcf(client, tmp_path / f"{seed}-{n}-{radius}.xml", "".join(geoms)),
        random_turn(rng),
    )
    move(client, body, (0, 0, 0), turn)
    points = (
        world.snapshot().surface(body, 200)[0] @ matrix(turn)
        + p.getDynamicsInfo(body, -1, client)[3]
    )
    assert np.abs([shape.signed_distance(points) for shape in shapes]).min(0).max() < 0.002


def test_a_fromto_shape_that_takes_the_id_of_an_upright_twin_is_not_upright(client, world):
    for name, top in (("capsule_fromtoZ", 0.15), ("capsule_fromtoX", 0.05)):
        p.resetSimulation(physicsClientId=client)
        body = p.loadMJCF(f"mjcf/{name}.xml", physicsClientId=client)[-1]
        move(client, body, (0, 0, 1))
        assert ahead(world, ABOVE) == pytest.approx(4 - top, abs=1e-4)


def test_a_shape_is_not_taken_for_mjcf_because_its_collider_is_its_twin(client, world):
    common = {"radius": 0.25, "physicsClientId": client}
    solid = p.createCollisionShape(
        p.GEOM_CAPSULE, height=1, collisionFramePosition=(1, 0, 0), **common
    )
    look = p.createVisualShape(p.GEOM_CAPSULE, length=1, **common)
    p.createMultiBody(0, solid, look, (3, 0, 0), physicsClientId=client)
    assert ahead(world) == pytest.approx(2.75)


@pytest.mark.parametrize("maximal", [False, True])
def test_a_plane_lies_as_its_collider_does_even_under_a_reused_id(client, world, maximal):
    for normal in ((-1, 0, 0), (-0.6, 0, 0.8), (-0.8, -0.6, 0)):
        p.resetSimulation(physicsClientId=client)
        plane = p.createCollisionShape(p.GEOM_PLANE, planeNormal=normal, physicsClientId=client)
        p.createMultiBody(
            0, plane, -1, (4, 0, 1), useMaximalCoordinates=maximal, physicsClientId=client
        )
        assert ahead(world) == pytest.approx(np.dot(normal, (4, 0, 1)) / normal[0])


@pytest.mark.parametrize(
    ("name", "scale"),
    [("objects/mug.urdf", 8), ("table/table.urdf", 1), ("duck_vhacd.urdf", 10), ("plane.urdf", 1)],
)
def test_one_link_in_maximal_coordinates_is_where_the_renderer_draws_it(
    client, world, capfd, name, scale
):
    body = load(client, name, globalScaling=scale, useMaximalCoordinates=True)
    move(client, body, (0.1, 0, 0), p.getQuaternionFromEuler((0.2, 0.1, 1)))
    printed(capfd)
    drawn, same, _ = compare(world, sb.Pose.look_at((2, 1, 2), (0, 0, 0)))
    assert same > 0.97 * drawn > 500
    assert printed(capfd) == ""


def from_vertices(client):
    mesh = {"vertices": CORNERS, "physicsClientId": client}
    look = p.createVisualShape(p.GEOM_MESH, indices=TRIANGLES.ravel().tolist(), **mesh)
    return p.createMultiBody(
        0, p.createCollisionShape(p.GEOM_MESH, **mesh), look, physicsClientId=client
    )


def with_the_renderer_off(client):
    p.configureDebugVisualizer(p.COV_ENABLE_TINY_RENDERER, 0, physicsClientId=client)
    return load(client, "cube.urdf")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (from_vertices, "made from vertices.*patch_pybullet"),
        (with_the_renderer_off, "no visual shapes.*COV_ENABLE_TINY_RENDERER"),
        (lambda c: load(c, "r2d2.urdf", useMaximalCoordinates=True), "useMaximalCoordinates"),
        (lambda c: load(c, "kuka_iiwa/model.urdf", useMaximalCoordinates=True), "maximal"),
    ],
)
def test_an_unknown_shape_is_an_error_unless_colliders_may_stand_in(client, world, make, cause):
    other, body = ball(client, (9, 0, 0)), make(client)
    sight = sb.Sight(world, sb.Cone(), [other], geometry="visual")
    camera = sb.Camera(world, sb.Frustum())
    for query in (world.snapshot, lambda: sight.scan(ABOVE), lambda: camera.capture(ABOVE)):
        with pytest.raises(sb.UnknownShapeError, match=f"body {body} .*{cause}.*collider_fallback"):
            query()
    assert "raise UnknownShapeError" in " ".join(sight.check(ABOVE))
    assert sb.Sight(world, sb.Cone(), [other], [other], geometry="visual").scan(EYE).seen == [other]
    solid = 10 * p.rayTest((0, 0, 5), (0, 0, -5), physicsClientId=client)[0][2]
    assert ahead(sb.World(client, collider_fallback=True), ABOVE) == pytest.approx(solid, abs=0.003)


@pytest.mark.parametrize(
    "damage",
    [b"", b"\0" * 50, mesh_files.binary_stl()[:200], None],
    ids=["empty", "junk", "truncated", "missing"],
)
@pytest.mark.parametrize("collider", ["", '<box size="2 2 2"/>'])
def test_a_damaged_mesh_is_never_clear_space_in_silence(
    client, world, tmp_path, damage, collider, recwarn
):
    path = tmp_path / "a.stl"
    body = wearing(client, path, mesh_files.binary_stl(), (3, 0, 0), collider)
    path.unlink() if damage is None else path.write_bytes(damage)
    with pytest.raises(sb.UnknownShapeError, match=rf"body {body} .*a\.stl"):
        ahead(world)
    lenient = sb.World(client, collider_fallback=True)
    assert [ahead(lenient) for _ in range(2)] == [pytest.approx(2) if collider else math.inf] * 2
    assert [w.category for w in recwarn] == [sb.SightBulletWarning] * (not collider)
    path.write_bytes(mesh_files.binary_stl())
    assert ahead(world) == 2.5


def test_a_body_with_no_shape_at_all_is_no_fault(client, world):
    p.createMultiBody(0, physicsClientId=client)
    Shape("cylinder", (np.float32(0.4), 0.6), (3, 0, 0)).build(client, visual_only=True)
    assert ahead(world) == pytest.approx(2.6)


EGL = """
import importlib.util, pybullet as p, pybullet_data, sightbullet as sb
world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadPlugin(importlib.util.find_spec("eglRenderer").origin, "_eglRendererPlugin")
def look():
    try:
        print("saw", round(sb.Lidar(world, [0]).scan(sb.Pose((0, 0, 0))).ranges[0, 0], 2))
    except sb.UnknownShapeError as error:
        print("saw", "EGL" in str(error))
p.loadURDF("r2d2.urdf", (0, 5, 0)), look()
p.resetSimulation()
p.loadURDF("cube.urdf", (3, 0, 0)), look()
p.removeBody(0), p.loadURDF("sphere_small.urdf", (3, 0, 0)), look()
p.resetSimulation()
p.loadURDF("cube.urdf", (3, 0, 0)), p.loadURDF("cube.urdf", (2, 0, 0)), look()
"""


def test_the_egl_plugins_wrong_rows_are_refused():
    done = subprocess.run([sys.executable, "-c", EGL], capture_output=True, text=True)
    seen = [line.split("saw ")[1] for line in done.stdout.splitlines() if "saw " in line]
    assert seen[1:] == ["2.5", "True", "True"], done.stdout + done.stderr
