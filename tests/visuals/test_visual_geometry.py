"""Visual shapes, against the stock renderer and against closed forms."""

import math
import os

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from sightbullet.visuals.assets import files
from tests.helpers import mesh_files
from tests.helpers.mesh_files import wearing
from tests.helpers.rendering import (
    MODELS,
    add_model,
    compare,
    random_eye,
    tumble,
)
from tests.helpers.shapes import (
    KINDS,
    Shape,
    ball,
    box,
    load,
    move,
    printed,
    random_turn,
    step,
    terrain,
)

EYE = sb.Pose((0, 0, 0))


def look(world, target, eye=EYE, **options):
    return sb.Sight(world, sb.Cone(), [target], geometry="visual", **options).scan(eye)[target]


def range_ahead(world, eye=EYE):
    return sb.Lidar(world, [0]).scan(eye).ranges[0, 0]


@pytest.mark.parametrize("name", MODELS)
def test_a_stock_model_looks_as_the_renderer_draws_it(client, world, name):
    rng, body = np.random.default_rng(0), add_model(client, name)
    tumble(client, body, np.zeros(3), rng)
    # Close up, since the renderer drops triangles that are much smaller than a pixel.
    drawn, same, near = compare(world, random_eye(rng, 1.2), size=(256, 256))
    assert drawn > 3000
    assert same > 0.99 * drawn
    assert near > 0.99 * same


@pytest.mark.parametrize("name", mesh_files.COLLADA_FILES)
def test_collada_looks_as_the_renderer_draws_it(client, world, tmp_path, name):
    wearing(client, tmp_path / "a.dae", mesh_files.COLLADA_FILES[name])
    drawn, same, near = compare(world, sb.Pose.look_at((2, 1, 1), (0, 0, 0)))
    assert drawn > 1000
    assert min(same, near) > 0.995 * drawn


def test_a_scaled_mesh_is_the_renderers(client, world, tmp_path):
    wearing(client, tmp_path / "a.obj", mesh_files.obj(), (5, 0.2, 0.1), scale="1 2 3")
    assert range_ahead(world) == pytest.approx(4.5)
    drawn, _, near = compare(world, EYE)
    assert near > 0.99 * drawn


@settings(max_examples=40)
@given(st.sampled_from(KINDS), st.integers(0, 2**32))
def test_rays_pixels_and_range_meet_a_primitive_on_its_true_surface(client, world, kind, seed):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    shape = Shape(kind, tuple(rng.uniform(0.2, 0.8, 3)), (3, 0, 0), random_turn(rng))
    body, angles = shape.build(client, visual_only=True), np.linspace(-30, 30, 25)
    sweep = sb.Lidar(world, angles, angles).scan(EYE)
    image = sb.Camera(world, sb.Frustum(60, 60), 40, 40).capture(EYE)
    for points in (sweep.points[sweep.body == body], image.points[image.body == body]):
        assert len(points) > 5
        assert np.abs(shape.signed_distance(points)).max() < 1e-5
        assert (shape.signed_distance(points * 0.999) > 0).all()  # where it enters
    bearing, rise = np.radians(np.meshgrid(angles, angles))[:, sweep.body < 0]
    misses = np.c_[np.cos(bearing) * np.cos(rise), np.sin(bearing) * np.cos(rise), np.sin(rise)]
    assert shape.signed_distance(np.vstack([misses * t for t in np.arange(1, 5, 0.05)])).min() > 0
    gap = shape.signed_distance(EYE.position)[0]
    for reach, seen in ((gap - 1e-4, []), (gap + 1e-4, [body])):
        assert sb.Sight(world, sb.Cone(90, reach), [body], geometry="visual").scan(EYE).seen == seen


def test_a_meshs_range_is_that_of_its_nearest_face_edge_or_corner(client, world, tmp_path):
    body = wearing(client, tmp_path / "a.obj", mesh_files.obj(), scale="2 4 6")
    for at, gap in (((3, 0.3, 0), 2), ((4, 6, 1), 5), ((3, 4, 4), 3)):
        for reach, reason in ((gap - 1e-4, "out_of_range"), (gap + 1e-4, "visible")):
            sight = sb.Sight(world, sb.Cone(360, reach), [body], geometry="visual")
            assert sight.scan(sb.Pose(at))[body].reason == reason


def test_a_cube_in_the_mug_is_seen_though_the_hull_hides_it(client, world):
    mug = load(client, "objects/mug.urdf", (0, 0, -0.4))
    cube, eye = box(client, (0, 0, -0.37), (0.01,) * 3), sb.Pose.look_at((0.001, 0, 0), (0, 0, -1))
    assert look(world, cube, eye, samples=32).fraction == 1
    solid = sb.Sight(world, sb.Cone(), [cube], samples=32)
    assert solid.scan(eye)[cube].blocker.body == mug
    (finding,) = solid.check(eye)
    assert f"hidden by body {mug}" in finding
    assert 'geometry="visual"' in finding
    assert solid.check(sb.Pose.look_at((1, 0, -0.37), (0, 0, -0.37))) == []  # hidden in both


def test_it_follows_joints_alpha_removal_and_a_reused_id(client, world):
    arm = load(client, "kuka_iiwa/model.urdf", (2, 0, -1), useFixedBase=True)
    goal = sb.Point((4, 0, 0))
    sight = sb.Sight(world, sb.Cone(), [goal], geometry="visual")
    link = sight.scan(EYE)[goal].blocker.link
    p.resetJointState(arm, 1, 1.5, 0, client)
    p.resetJointState(arm, 0, 1.5, 0, client)
    assert sight.scan(EYE).seen == [goal]
    p.resetJointState(arm, 1, 0, 0, client)
    assert sight.scan(EYE).seen == []
    for own in (link - 1, link, link + 1):
        p.changeVisualShape(arm, own, rgbaColor=(1, 1, 1, 0), physicsClientId=client)
    assert sight.scan(EYE).seen == [goal]
    p.removeBody(arm, client)
    assert ball(client, (2, 0, 0), visual_only=True) == arm
    assert sight.scan(EYE)[goal].blocked_at == pytest.approx((1.8, 0, 0))
    p.removeBody(arm, client)
    assert ball(client, (2, 0, 0), visual_only=True, baseInertialFramePosition=(0, 3, 0)) == arm
    assert sight.scan(EYE)[goal].blocked_at == pytest.approx((1.8, 0, 0))


def test_layers_links_fans_outlines_and_coverage_use_the_visual_shapes(client, world):
    screen = box(client, (3.5, 0, 0), (0.5, 1, 1), visual_only=True)
    other = box(client, (2, 0, 0), (0.1, 0.1, 0.1))
    sight = sb.Sight(world, sb.Cone(120, 8), [], [screen], geometry="visual")
    assert (sight.fan(EYE, 1).distances[0], sight.fan(EYE, 1).hits) == (3, (sb.Link(screen),))
    assert np.linalg.norm(sight.outline(EYE) - (3, 1, 0), axis=1).min() < 0.015
    coverage = sb.map_coverage(sight, EYE, (-1, -8, 9, 8), height=0)
    assert coverage.solid[70:90, 40:50].all() and coverage.solid.sum() <= 12 * 22
    seen = 64 * (math.radians(60) - math.atan(1 / 3)) + 3
    assert coverage.counts.sum() * 0.01 == pytest.approx(seen, rel=0.01)
    assert look(world, sb.Link(screen), samples=64).fraction == pytest.approx(0.975, abs=0.03)
    assert look(world, screen).blocker.body == other


def test_terrain_mjcf_and_soft_bodies_are_seen_and_block(client, world):
    ground = terrain(client, np.zeros((9, 9)) - 2)
    ant = p.loadMJCF("mjcf/ant.xml", physicsClientId=client)[0]
    cloth = p.loadSoftBody("cloth_z_up.obj", (0, 0, 4), physicsClientId=client)
    world.refresh()  # the engine sometimes leaves a new soft body out of its broadphase
    leg = np.mean(p.getAABB(ant, 4, client), 0)
    above = sb.Pose.look_at(np.add(leg, (0, 0, 1)), leg)
    assert look(world, sb.Point(leg - (0, 0, 1)), above).blocker == sb.Link(ant, 4)
    assert look(world, ant, above, samples=32).visible
    down, up = (sb.Pose.look_at((0.1, 0.2, 2), (0.1, 0.2, z)) for z in (0, 9))
    assert look(world, sb.Point((3, 0, -5)), down).blocker.body == ground
    assert look(world, cloth, up, samples=9).visible
    assert range_ahead(world, up) == pytest.approx(2)
    image = sb.Camera(world, sb.Frustum(70, 70), 48, 48).capture(down)
    assert set(image.body.ravel()) == {ground, ant}
    assert image.depth.max() == pytest.approx(4, abs=0.003)
    assert image.detect(ground).occlusion == pytest.approx((image.body == ant).mean())
    findings = " ".join(sb.Sight(world, sb.Cone(), [ant], geometry="visual").check(down))
    assert "heightfield" in findings
    p.setGravity(0, 0, -10, client)
    lidar = sb.Lidar(world, [0])
    lidar.scan(up), step(client, 60)
    assert lidar.scan(up).ranges[0, 0] < 1.9  # it has fallen


def test_a_mesh_past_the_limits_is_refused(client, world, tmp_path, monkeypatch):
    wearing(client, tmp_path / "a.obj", mesh_files.obj(), (3, 0, 0))
    monkeypatch.setattr(files, "MAX_MESH_TRIANGLES", 11)
    with pytest.raises(sb.InvalidValueError, match=r"triangles of .*a\.obj must be at most 11"):
        range_ahead(world)
    os.truncate(tmp_path / "a.obj", 10**9)
    with pytest.raises(sb.InvalidValueError, match="at most 500,000,000 bytes"):
        range_ahead(world)


def test_visual_sensing_prints_nothing_and_keeps_restore_state_working(client, world, capfd):
    duck = load(client, os.path.join(pybullet_data.getDataPath(), "duck_vhacd.urdf"), (1, 0, 0))
    state = p.saveState(client)
    move(client, duck, (1, 5, 0))
    printed(capfd)
    assert not look(world, duck, samples=9).visible
    p.restoreState(state, physicsClientId=client)
    assert look(world, duck, samples=9).visible
    assert printed(capfd) == ""
