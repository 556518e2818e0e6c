import math
from collections import Counter

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.reference import analytic_sighting, engine_sighting
from tests.helpers.shapes import KINDS, Shape, ball, box, load, move, random_shape, random_turn

EYE = sb.Pose((0, 0, 0))


def answer(sighting):
    return sighting.reason, sighting.blocker.body if sighting.blocker else None


def look(world, target, eye=EYE, field=None, **options):
    return sb.Sight(world, field or sb.Cone(), [target], **options).scan(eye)[target]


def test_agrees_with_geometry_on_thousands_of_cases(client, world):
    rng, outcomes = np.random.default_rng(0), Counter()
    for _ in range(60):
        p.resetSimulation(physicsClientId=client)
        shapes = [random_shape(rng, 2.5) for _ in range(14)]
        shapes = {shape.build(client, mass=rng.integers(2)): shape for shape in shapes}
        targets = [body for body in shapes if rng.random() < 0.6]
        walls = [body for body in shapes if rng.random() < 0.6]
        for _ in range(12):
            eye = sb.Pose(rng.uniform(-3, 3, 3), random_turn(rng))
            fov, reach = rng.choice([15, 90, 180, 270, 360, rng.uniform(1, 360)]), rng.uniform(2, 6)
            view = sb.Sight(world, sb.Cone(fov, reach), targets, walls).scan(eye)
            for target in targets:
                others = {body: shapes[body] for body in walls if body != target}
                if expected := analytic_sighting(eye, fov, reach, shapes[target], others):
                    assert answer(view[target]) == expected
                    outcomes[expected[0]] += 1
    assert outcomes.total() > 5000
    assert len(outcomes) == 4
    assert min(outcomes.values()) > 400


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.sampled_from([30, 110, 360]), st.sampled_from([8, 150]))
def test_many_eyes_agree_with_one_and_with_plain_rays(client, world, seed, fov, count):
    p.resetSimulation(physicsClientId=client)
    rng, spread = np.random.default_rng(seed), count ** (1 / 3) * 1.5
    shapes = [random_shape(rng, spread) for _ in range(count)]
    walls = {shape.build(client) for shape in shapes}
    balls = [ball(client, rng.uniform(-spread, spread, 3), mass=1) for _ in range(count)]
    eyes = [sb.Pose(rng.uniform(-spread, spread, 3), random_turn(rng)) for _ in range(24)]
    eyes = [e for e in eyes if min(s.signed_distance(e.position)[0] for s in shapes) > 0.01]
    sight = sb.Sight(world, sb.Cone(fov, 6), balls, walls)
    views = sight.scan_many(eyes)
    assert views.targets == tuple(balls)
    assert np.array_equal(np.argwhere(views.visible), views.seen_pairs)
    for eye, view, row in zip(eyes, views, views.visible):
        assert list(view) == list(sight.scan(eye))
        assert set(view.seen) == set(np.array(balls)[row])
        for target in balls:
            if answer(view[target]) != engine_sighting(client, eye, fov, 6, target, 0.2, walls):
                # The engine's long rays and short ones may differ only where one grazes an edge.
                aim = Shape("sphere", (0.2,), p.getBasePositionAndOrientation(target, client)[0])
                assert analytic_sighting(eye, fov, 6, aim, dict(enumerate(shapes))) is None


def test_a_big_batch_equals_its_eyes_one_by_one(client, world):
    rng = np.random.default_rng(1)
    walls = [random_shape(rng, 12).build(client) for _ in range(300)]
    balls = [ball(client, rng.uniform(-12, 12, 3)) for _ in range(400)]
    eyes = [sb.Pose(rng.uniform(-12, 12, 3), random_turn(rng)) for _ in range(300)]
    for samples in (1, 3):
        sight = sb.Sight(world, sb.Cone(140, 5), balls, walls, samples=samples)
        singly = [sight.scan_many([eye]).fraction[0] for eye in eyes]
        assert np.array_equal(sight.scan_many(eyes).fraction, singly)
        assert np.sum(singly) > 1000


def test_a_crowd_finds_the_same_blockers_as_single_eyes_while_obstacles_tumble(client, world):
    rng = np.random.default_rng(2)
    scales = {"duck_vhacd.urdf": 12, "lego/lego.urdf": 30, "objects/mug.urdf": 10}
    scales |= {"table/table.urdf": 1, "tray/traybox.urdf": 2, "r2d2.urdf": 1}
    walls = [load(client, name, globalScaling=scale) for name, scale in scales.items()]
    walls += [random_shape(rng, 1).build(client) for _ in range(8)]
    walls += [box(client, (0, 0, 0), (half, 1, 0.5)) for half in (0.002, 0.02, 0.3)]
    p.setCollisionFilterGroupMask(walls[-1], -1, 0, 0, client)
    points = [sb.Point(at) for at in rng.uniform(-4, 4, (40, 3))]
    eyes = [sb.Pose(at) for at in rng.uniform(-4, 4, (100, 3))]
    sight, blockers = sb.Sight(world, sb.Cone(360, 20), points, walls), set()
    for _ in range(3):
        for wall in walls:
            move(client, wall, rng.uniform(-3, 3, 3), random_turn(rng))
        world.refresh()
        for eye, view in zip(eyes, sight.scan_many(eyes)):
            assert list(view) == list(sight.scan(eye))
            blockers |= {sighting.blocker.body for sighting in view if sighting.blocker}
    assert blockers == set(walls)


def test_overlap_sphere_is_exact(client, world):
    rng = np.random.default_rng(2)
    shapes = {s.build(client): s for s in (random_shape(rng, 4) for _ in range(80))}
    for center, radius in zip(rng.uniform(-4, 4, (40, 3)), rng.uniform(0.1, 3, 40)):
        found = world.overlap_sphere(center, radius)
        for body, shape in shapes.items():
            gap = shape.signed_distance(center)[0] - radius
            assert abs(gap) < 0.005 or (body in found) == (gap < 0)


def test_measurements_are_in_the_eyes_frame(client, world):
    target = ball(client, (0, 4, 2))
    s = look(world, target, sb.Pose.from_yaw((1, 1, 0), math.pi / 2))
    expected = math.sqrt(14), math.atan2(1, 3), math.atan2(2, math.sqrt(10))
    assert (s.distance, s.bearing, s.elevation) == pytest.approx(expected)
    assert (s.reason, s.visible, s.fraction, s.blocker) == ("visible", True, 1, None)
    assert s.position == pytest.approx((0, 4, 2))


def test_a_view_is_a_snapshot_and_prints_as_a_table(client, world):
    far, near, hidden = (ball(client, at) for at in [(6, -2, 0), (1, 0, 0), (6, 3, 0)])
    gone, wall = ball(client, (50, 0, 0)), box(client, (4, 2, 0))
    view = sb.Sight(world, sb.Cone(), [far, near, hidden, gone]).scan(EYE)
    p.disconnect(client)
    assert view.seen == [near, far]
    assert (near in view, hidden in view) == (True, False)
    assert view[hidden].blocker == sb.Link(wall, -1)
    assert view[hidden].blocked_at == pytest.approx((3.9, 1.95, 0), abs=0.003)
    assert math.isnan(view[gone].distance)
    assert str(view).splitlines() == [
        "target  reason   fraction  distance  bearing    elevation  blocker",
        "1       visible  1.00      1.00 m    +0.0 deg   +0.0 deg",
        "0       visible  1.00      6.32 m    -18.4 deg  +0.0 deg",
        "2       blocked  0.00      6.71 m    +26.6 deg  +0.0 deg   body 4 link -1",
        "1 out of range",
    ]


def test_a_target_centred_on_the_eye_is_visible(client, world):
    assert look(world, ball(client, (0, 0, 0)), field=sb.Cone(10)).visible


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("side", [-1, 1])
def test_an_eye_inside_a_solid_is_blocked_by_it(client, world, kind, side):
    solid = Shape(kind, (0.5, 0.5, 0.5), (side * 0.495, 0, 0)).build(client)
    assert answer(look(world, ball(client, (3, 0, 0)))) == ("blocked", solid)


@pytest.mark.parametrize("depth", [-0.002, 0, 0.002])
def test_an_eye_on_a_wall_sees_out_but_not_through(client, world, depth):
    wall = box(client, (depth - 0.1, 0, 0))
    field = sb.Cone(360)
    assert look(world, ball(client, (3, 1, 0)), field=field).visible
    assert answer(look(world, ball(client, (-3, 1, 0)), field=field)) == ("blocked", wall)


def test_layers_and_targets_can_change_between_scans(client, world):
    a, b, wall = ball(client, (3, 1, 0)), ball(client, (3, -1, 0)), box(client, (2, 0, 0))
    world.tag("prey", a)
    world.tag("walls")
    sight = sb.Sight(world, sb.Cone(), "prey", "walls")
    assert sight.scan(EYE).seen == [a]
    world.tag("prey", b)
    world.untag("prey", a)
    assert sight.scan(EYE).seen == [b]
    sight.targets = ["prey", a, sb.Point((1, 0, 0))]
    assert len(sight.scan(EYE).seen) == 3
    world.tag("walls", wall)
    assert sight.scan(EYE).seen == [sb.Point((1, 0, 0))]


def test_no_eyes_and_no_targets_give_empty_results(client, world):
    assert sb.Sight(world, sb.Cone(), [], samples=4).scan(EYE).seen == []
    views = sb.Sight(world, sb.Cone(), [ball(client, (1, 0, 0))]).scan_many([])
    assert (views.visible.shape, list(views)) == ((0, 1), [])


def test_two_worlds_do_not_disturb_each_other():
    with sb.World.connect() as first, sb.World.connect() as second:
        sights = [sb.Sight(w, sb.Cone(), [ball(w.client_id, (3, 0, 0))]) for w in (first, second)]
        box(second.client_id, (2, 0, 0))
        assert [sight.scan(EYE)[0].reason for sight in sights] == ["visible", "blocked"]
        move(first.client_id, 0, (30, 0, 0))
        assert [sight.scan(EYE)[0].reason for sight in sights] == ["out_of_range", "blocked"]
        first.close()
        assert sights[1].scan(EYE)[0].reason == "blocked"


@pytest.mark.parametrize("field", [sb.Cone(near=2), sb.Frustum(near=2)])
@pytest.mark.parametrize("samples", [1, 9])
def test_the_near_limit_hides_close_targets(client, world, field, samples):
    close, far = ball(client, (1, 0.3, 0)), ball(client, (3, -0.5, 0))
    view = sb.Sight(world, field, [close, far], samples=samples).scan(EYE)
    assert (view.seen, view[close].reason) == ([far], "out_of_range")


@pytest.mark.parametrize(
    "projection",
    [
        p.computeProjectionMatrixFOV(50, 1.6, 0.1, 20),
        p.computeProjectionMatrix(-0.02, 0.09, -0.07, 0.01, 0.1, 20),
    ],
)
def test_a_frustum_holds_what_its_matrix_projects(world, projection):
    field = sb.Frustum.from_projection(projection)
    assert (field.near, field.range) == pytest.approx((0.1, 20), rel=1e-4)
    eye, target, up = (1, 2, 3), (4, 0, 2), (0.3, 0, 1)
    points = np.random.default_rng(0).uniform(-8, 8, (3000, 3))
    to_camera = np.reshape(p.computeViewMatrix(eye, target, up), (4, 4))
    clip = np.c_[points, np.ones(3000)] @ to_camera @ np.reshape(projection, (4, 4))
    expected = (np.abs(clip[:, :3]) < clip[:, 3:]).all(1)
    sight = sb.Sight(world, field, [sb.Point(point) for point in points])
    assert np.array_equal(sight.scan_many([sb.Pose.look_at(eye, target, up)]).visible[0], expected)
    assert expected.sum() > 30


@pytest.mark.parametrize("make", ["collider", "visual", "point"])
@pytest.mark.parametrize("edge", [-0.5, 0, 0.5])
def test_the_fraction_is_the_uncovered_share_of_the_disc(client, world, make, edge):
    target = sb.Point((40, 0, 0), 1)
    if make != "point":
        target = ball(client, (40, 0, 0), 1, visual_only=make == "visual")
    wall = box(client, (38.5, edge - 2, 0), (0.01, 2, 2))
    share = (math.acos(edge) - edge * math.sqrt(1 - edge**2)) / math.pi
    s = look(world, target, field=sb.Cone(range=50), samples=128)
    assert (s.visible, s.blocker) == (True, None)
    assert s.fraction == pytest.approx(share, abs=0.05)
    shy = look(world, target, field=sb.Cone(range=50), samples=128, min_fraction=0.9)
    assert (shy.reason, shy.blocker.body, shy.fraction) == ("too_little", wall, s.fraction)


def test_samples_find_a_target_whose_centre_is_outside_the_cone(client, world):
    target = ball(client, (3, 3.2, 0), 0.5)
    assert look(world, target).reason == "outside_cone"
    assert 0.1 < look(world, target, samples=9).fraction < 0.5


NAN = float("nan")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: sb.Pose((0, NAN, 0)), "position"),
        (lambda w: sb.Pose((0, 0)), "3 finite"),
        (lambda w: sb.Pose("abc"), "3 finite"),
        (lambda w: sb.Pose((0, 0, 0), (0, 0, 0)), "4 finite"),
        (lambda w: sb.Pose((0, 0, 0), (0, 0, 0, 0)), "not zero"),
        (lambda w: sb.Pose.from_yaw((0, 0, 0), math.inf), "yaw"),
        (lambda w: sb.Pose.look_at((1, 1, 1), (1, 1, 1)), "not zero"),
        (lambda w: sb.Point((0, 0, 0), -1), "radius"),
        (lambda w: sb.Cone(0), r"\(0, 360\]"),
        (lambda w: sb.Cone(361), "361"),
        (lambda w: sb.Cone(NAN), "fov_deg"),
        (lambda w: sb.Cone(range=0), "range"),
        (lambda w: sb.Cone(near=10), "less than the range"),
        (lambda w: sb.Frustum(180), "h_fov_deg"),
        (lambda w: sb.Frustum.from_projection(np.eye(4).ravel()), "perspective"),
        (lambda w: sb.Mount(0, forward=(0, 0, 0)), "forward"),
        (lambda w: sb.Mount(0, up=(1, 0, 0)), "parallel"),
        (lambda w: sb.World("direct"), "client id"),
        (lambda w: w.tag("prey", 7), "unknown body 7; known: 0"),
        (lambda w: w.untag("pray", 0), "unknown layer 'pray'; known: 'prey'"),
        (lambda w: w.overlap_sphere((0, 0, NAN), 1), "center"),
        (lambda w: w.overlap_sphere((0, 0, 0), 0), "radius"),
        (lambda w: sb.Sight(w, sb.Cone(), "pray"), "known: 'prey'"),
        (lambda w: sb.Sight(w, sb.Cone(), 0), "or a list"),
        (lambda w: sb.Sight(w, sb.Cone(), [0.5]), "a body id"),
        (lambda w: sb.Sight(w, sb.Cone(), [0], [9]), "unknown body 9"),
        (lambda w: sb.Sight(w, sb.Cone(), [0], [sb.Point((0, 0, 0))]), "an obstacle"),
        (lambda w: sb.Sight(w, sb.Cone(), [sb.Link(0, 3)]), "unknown link"),
        (lambda w: sb.Sight(w, 90, [0]), "a Cone or a Frustum"),
        (lambda w: sb.Sight(w, sb.Cone(), [0], samples=0), "samples"),
        (lambda w: sb.Sight(w, sb.Cone(), [0], min_fraction=2), "min_fraction"),
        (lambda w: sb.Sight(w, sb.Cone(), [0]).scan((0, 0, 0)), "a Pose or a Mount"),
        (lambda w: sb.Sight(w, sb.Cone(), [0]).scan(sb.Mount(4)), "unknown body 4"),
        (lambda w: sb.Sight(w, sb.Cone(), [0]).scan(EYE)[5], "unknown target 5"),
    ],
)
def test_bad_input_names_its_cause(client, world, call, words):
    world.tag("prey", ball(client, (1, 0, 0)))
    with pytest.raises(sb.SightBulletError, match=words) as error:
        call(world)
    assert isinstance(error.value, ValueError)


def test_a_closed_client_is_an_error_even_when_its_id_is_reused(client, world):
    sight = sb.Sight(world, sb.Cone(), [ball(client, (1, 0, 0))])
    p.disconnect(client)
    with pytest.raises(sb.DisconnectedError):
        sight.scan(EYE)
    with sb.World.connect() as owned:
        first_id = owned.client_id
    with sb.World.connect() as successor:
        owned.close()
        assert successor.client_id == first_id
        with pytest.raises(sb.DisconnectedError):
            owned.overlap_sphere((0, 0, 0), 1)


def test_a_sampled_scan_names_the_blocker_that_hides_most(client, world):
    target = ball(client, (6, 0, 0), 1)
    for sign in (-1, 1):
        walls = [box(client, (4, sign * (y + 0.3), 0), (0.1, 2, 2)) for y in (2, -2)]
        assert answer(look(world, target, samples=32, obstacles=walls)) == ("blocked", walls[1])


def test_a_link_can_be_an_obstacle(client, world):
    arm, low, high = (
        load(client, "kuka_iiwa/model.urdf", (2, 0, 0)),
        *(sb.Point((4, 0, z)) for z in (0.5, 1.7)),
    )
    for geometry in ("collision", "visual"):
        sight = sb.Sight(
            world, sb.Cone(), [low, high], [sb.Link(arm, "lbr_iiwa_link_1")], geometry=geometry
        )
        view = sight.scan(EYE)
        assert (view.seen, view[low].blocker) == ([high], sb.Link(arm, 0))


def test_a_sighting_is_in_the_view_that_gave_it(client, world):
    sight = sb.Sight(world, sb.Cone(), [ball(client, (3, 0, 0)), ball(client, (-3, 0, 0))])
    view, other = sight.scan(EYE), sight.scan(sb.Pose((0, 1, 0)))
    assert [(s in view, s in other) for s in view] == [(True, False)] * 2


@pytest.mark.parametrize("geometry", ["collision", "visual"])
@pytest.mark.parametrize("samples", [2, 9])
def test_a_wall_that_fills_a_narrow_field_is_always_seen(client, world, geometry, samples):
    wall, rng = box(client, (1.5, 0, 0), (1, 30, 10)), np.random.default_rng(0)
    eyes = [sb.Pose.from_yaw((0, y, 0), yaw) for y, yaw in rng.uniform((-25, -1), (25, 1), (50, 2))]
    sight = sb.Sight(world, sb.Frustum(10, 10), [wall], samples=samples, geometry=geometry)
    views = sight.scan_many(eyes)
    assert views.visible.all()
    assert views.fraction.max() < 0.02


def test_a_thin_panel_hides_the_label_behind_it_and_not_the_one_before_it(client, world):
    box(client, (2, 0, 0), (0.0015, 0.5, 0.5))
    for x, reason in ((2.002, "blocked"), (1.998, "visible")):
        label = box(client, (x, 0.2 * (x > 2), 0), (0.0005, 0.05, 0.05))
        assert look(world, label, samples=32).reason == reason
