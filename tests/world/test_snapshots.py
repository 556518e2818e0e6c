"""Snapshots, against the live world, the engine's own poses and closed forms."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from sightbullet.support.internals import internal
from tests.helpers import mesh_files
from tests.helpers.rendering import TABLE_EYE, busy_table
from tests.helpers.shapes import KINDS, Shape, ball, box, load, move, random_turn, step, terrain

EYE = sb.Pose((0, 0, 0))
SEEDS = st.integers(0, 2**32)


def sensors_of(world, targets):
    sight = sb.Sight(world, sb.Cone(120, 4), targets, samples=9, geometry="visual")
    camera, lidar = sb.Camera(world, sb.Frustum(), 48, 48), sb.Lidar.rings(world, 4, 90)

    def sense(eye, snapshot=None):
        image = camera.capture(eye, snapshot=snapshot)
        return [
            sight.scan(eye, snapshot=snapshot).eye.position,
            sight.scan_many([eye, TABLE_EYE], snapshot=snapshot).fraction,
            sight.fan(eye, 9, snapshot=snapshot).distances,
            sight.outline(eye, snapshot=snapshot)[[0, -1]],
            image.depth,
            image.link,
            image.detect(targets[-1]).pixels,
            lidar.scan(eye, snapshot=snapshot).ranges,
        ]

    return sense


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


def test_it_answers_as_the_live_world_did_even_when_pickled_with_the_engine_gone(client, world):
    arm, objects = busy_table(client)
    sense = sensors_of(world, [*objects, sb.Link(arm, "panda_link4")])
    eyes = [TABLE_EYE, sb.Mount(arm, "panda_hand", forward=(0, 0, 1), self_occlusion=True)]
    live, snapshot = [sense(eye) for eye in eyes], world.snapshot()
    assert live[0][1].sum() > 5
    p.disconnect(client)
    for copy in (snapshot, pickle.loads(pickle.dumps(snapshot))):
        with ThreadPoolExecutor(4) as threads:
            for index, found in enumerate(threads.map(sense, eyes * 4, [copy] * 8)):
                assert_same(found, live[index % 2])


@settings(max_examples=6)
@given(SEEDS)
def test_a_moved_arm_is_seen_and_sees_as_one_that_is_reset(client, world, seed):
    p.resetSimulation(physicsClientId=client)
    rng, arm = np.random.default_rng(seed), load(client, "franka_panda/panda.urdf")
    room = box(client, (0, 0, -2), (9, 9, 0.1))
    sense, wrist = sensors_of(world, [room, arm]), sb.Mount(arm, "panda_hand", forward=(0, 0, 1))
    before, snapshot = sense(TABLE_EYE), world.snapshot()
    pose, angles = sb.Pose(rng.uniform(-0.3, 0.3, 3), random_turn(rng)), rng.uniform(-2, 2, 7)
    by_name = {f"panda_joint{joint + 1}": angles[joint] for joint in range(4)}
    other = snapshot.moved(arm, pose, by_name).moved(arm, joints={4: angles[4], 9: 0.03})
    assert_same(sense(TABLE_EYE, snapshot), before)
    assert_same(sense(TABLE_EYE), before)
    move(client, arm, pose.position, pose.orientation)
    for joint, value in [*enumerate(angles[:5]), (9, 0.03)]:
        p.resetJointState(arm, joint, value, 0, client)
    for eye in (TABLE_EYE, wrist, sb.Mount(arm)):
        assert_same(sense(eye, other), sense(eye))


def test_a_ball_joint_takes_a_quaternion(client, world):
    body = load(client, "humanoid/humanoid.urdf")
    eye, turn = sb.Mount(body, "right_wrist"), (0.6, 0, 0, 0.8)
    sight = sb.Sight(world, sb.Cone(), [], geometry="visual")
    before, other = sight.scan(eye), world.snapshot().moved(body, joints={"right_shoulder": turn})
    p.resetJointStateMultiDof(body, 3, turn, physicsClientId=client)
    assert sight.scan(eye, other).eye.position == pytest.approx(sight.scan(eye).eye.position)
    assert math.dist(before.eye.position, sight.scan(eye).eye.position) > 0.01


def test_a_sight_follows_its_layers_on_a_snapshot_that_it_has_seen(client, world):
    wall, goal = box(client, (2, 0, 0)), ball(client, (4, 0, 0))
    world.tag("walls"), world.tag("goals")
    sight = sb.Sight(world, sb.Cone(), "goals", "walls", geometry="visual")
    snapshot, seen = world.snapshot(), []
    for layer, members in (("goals", ()), ("goals", [goal]), ("walls", [wall])):
        world.tag(layer, *members)
        seen.append(sight.scan(EYE, snapshot).seen)
    assert seen == [[], [goal], []]


@settings(max_examples=30)
@given(st.sampled_from(KINDS), SEEDS)
def test_casts_and_surface_points_lie_on_the_true_surface_with_its_normals(
    client, world, kind, seed
):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    shape = Shape(kind, tuple(rng.uniform(0.2, 0.8, 3)), (3, 0, 0), random_turn(rng))
    body, snapshot = shape.build(client, visual_only=True), world.snapshot()
    points, normals = snapshot.surface(body, 300)
    for offset in (0, 1e-5):
        assert shape.signed_distance(points + offset * normals) == pytest.approx(offset, abs=1e-7)
    hits = snapshot.cast(points + 2 * normals, -5 * normals)
    assert hits.distances == pytest.approx(2) and set(hits.body) == {body}
    assert hits.points == pytest.approx(points, abs=1e-6)
    assert ((hits.normals * normals).sum(1) > 0.9999).mean() > 0.98  # the rest are on edges


@pytest.mark.parametrize(
    ("shape", "share"),
    [
        (Shape("box", (1, 2, 3), (0, 0, 0)), 2 * 4 / (2 * (8 + 12 + 24))),
        (Shape("cylinder", (1, 2), (0, 0, 0)), 1 / (2 + 8)),
        (Shape("capsule", (1, 2), (0, 0, 0)), 2 * (1 - 0.9) / (4 + 8)),
        (Shape("sphere", (1,), (0, 0, 0)), (1 - 0.9) / 2),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_surface_points_are_spread_by_area(client, world, shape, share):
    """`share` is of the area that faces up. A ball beside it has none of the points."""
    body, _ = shape.build(client), ball(client, (9, 0, 0))
    points, normals = world.snapshot().surface(body, 4000)
    assert (normals[:, 2] > 0.9).mean() == pytest.approx(share, abs=0.003)
    assert points.mean(0) == pytest.approx(np.zeros(3), abs=0.02)


def test_a_cast_keeps_the_shape_of_its_rays_and_marks_misses(client, world):
    wall = box(client, (2.5, 0, 0), (0.5, 1, 1))
    snapshot = world.snapshot()
    hits = snapshot.cast([[(0, 0, 0)], [(0, 5, 0)]], [(1, 0, 0), (-1, 0, 0), (2, 0.5, 0)])
    assert hits.body.tolist() == [[wall, -1, wall], [-1] * 3]
    assert hits.distances[0].tolist() == pytest.approx([2, math.inf, math.hypot(2, 0.5)])
    assert hits.normals[0, 2] == pytest.approx((-1, 0, 0))
    assert np.isnan(hits.points[1]).all() and np.isnan(hits.normals[1]).all()
    assert snapshot.cast((0, 0, 0), (1, 0, 0)).distances == 2
    assert snapshot.cast((0, 0, 0), (1, 0, 0), range=1.9).body == -1
    assert snapshot.cast(np.empty((0, 3)), (1, 0, 0)).points.shape == (0, 3)


@pytest.mark.parametrize("geometry", ["visual", "collision"])
def test_an_eye_sees_the_cap_of_a_ball_that_geometry_says(client, world, geometry):
    """From d radii away that is (1 - 1 / d) / 2 of its area."""
    globe = ball(client, (0, 0, 0), 1)
    points, normals = world.snapshot().surface(globe, 3000)
    eyes = [sb.Pose.look_at(at, (0, 0, 0)) for at in ((2, 0, 0), (0, 4, 0), (0, 0, 12))]
    eyes.append(sb.Pose((3, 0, 0)))  # it faces away
    caps = [1 / 4, 3 / 8, 0, 0]
    blocked = sb.Sight(world, sb.Cone(90, 10), [], geometry=geometry).sees(eyes, points)
    facing = sb.Sight(world, sb.Cone(90, 10), [], [], geometry=geometry).sees(eyes, points, normals)
    # The engine's rays stop short of a surface that they graze.
    assert blocked.mean(1) == pytest.approx(caps, abs=0.01 if geometry == "visual" else 0.04)
    assert facing.mean(1) == pytest.approx(caps, abs=0.003)


def test_a_collider_that_stands_in_is_used_until_it_moves_or_goes(client, world):
    ground, crate = terrain(client, np.zeros((9, 9)) - 2), box(client, (0, 0, 3))
    snapshot, down = world.snapshot(), ((0.1, 0.2, 0), (0, 0, -1))
    step(client)
    hit = snapshot.moved(crate, sb.Pose((9, 9, 9))).cast(*down)
    assert (hit.body, hit.distances) == (ground, pytest.approx(2, abs=0.003))
    assert hit.normals == pytest.approx((0, 0, 1), abs=1e-3)
    for call in (pickle.dumps, lambda s: s.moved(ground, EYE), lambda s: s.surface(ground, 9)):
        with pytest.raises(sb.InvalidValueError, match=f"{ground} .*heightfield"):
            call(snapshot)
    unconcerned = sb.Sight(world, sb.Cone(360), [crate], [], geometry="visual")
    for change in (lambda: move(client, ground, (0, 0, -1)), lambda: p.removeBody(ground, client)):
        change()
        with pytest.raises(sb.SightBulletError, match=f"body {ground} has moved or gone"):
            snapshot.cast(*down)
        assert unconcerned.scan(EYE, snapshot).seen == [crate]


def test_sensors_and_snapshots_share_one_copy_of_the_meshes(client, world, tmp_path):
    near = mesh_files.wearing(client, tmp_path / "a.obj", mesh_files.obj(), (3, 0, 0))
    load(client, "duck_vhacd.urdf")
    readers = [sb.Camera(world, sb.Frustum())._reader for _ in range(3)]
    readers.append(internal(sb.Sight(world, sb.Cone(), [near], [], geometry="visual")).reader)
    seen = [reader.read([EYE])[0].geometries.seen[0] for reader in readers]
    seen += internal(world.snapshot()).geometries(None).seen
    assert len({id(visuals.pool) for visuals in seen}) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w, s: sb.Sight(w, sb.Cone(), []).scan(EYE, s), 'geometry="visual"'),
        (lambda w, s: sb.Lidar(w, [0]).scan(EYE, "now"), "a Snapshot"),
        (lambda w, s: sb.Lidar(w, [0]).scan(sb.Mount(ball(w.client_id, (0, 0, 0))), s), "body 1"),
        (lambda w, s: sb.Lidar(w, [0]).scan(sb.Mount(0, "paw"), s), "'paw'.*panda_hand"),
        (lambda w, s: s.moved(7), "unknown body 7"),
        (lambda w, s: s.moved(0, (1, 0, 0)), "a Pose"),
        (lambda w, s: s.moved(0, joints=[0.1]), "a Mapping"),
        (lambda w, s: s.moved(0, joints={"elbow": 1}), "'elbow'.*panda_joint1"),
        (lambda w, s: s.moved(0, joints={-1: 1}), "unknown joint"),
        (lambda w, s: s.moved(0, joints={"panda_joint8": 1}), "fixed"),
        (lambda w, s: s.moved(0, joints={0: math.nan}), "finite"),
        (lambda w, s: s.cast((0, 0, 0), (0, 0, 0)), "none of them zero"),
        (lambda w, s: s.cast((0, 0, math.nan), (1, 0, 0)), "origins"),
        (lambda w, s: s.cast(np.zeros((2, 3)), np.ones((3, 3))), "broadcasts"),
        (lambda w, s: s.cast(np.zeros((3000, 1, 3)), np.ones((3000, 3))), "4,000,000"),
        (lambda w, s: s.surface(0, 0), "count"),
        (lambda w, s: s.surface(sb.Link(0, "panda_grasptarget"), 9), "a visual shape"),
        (lambda w, s: sb.Sight(w, sb.Cone(), []).sees([EYE], [(1, 0, 0)], []), "normals"),
        (lambda w, s: sb.Sight(w, sb.Cone(), []).sees(EYE, [(1, 0, 0)]), "a list"),
    ],
)
def test_bad_input_names_its_cause(client, world, call, words):
    load(client, "franka_panda/panda.urdf")
    with pytest.raises(sb.InvalidValueError, match=words):
        call(world, world.snapshot())
