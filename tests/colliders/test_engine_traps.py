"""PyBullet's quirks, each of which would silently read as "visible" or disturb the host."""

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from sightbullet.engine import rays
from tests.helpers.looking import EYE, crowd, look
from tests.helpers.shapes import KINDS, Shape, ball, box, load, move, random_turn, step, terrain


def ray(client, start, end):
    return p.rayTest(start, end, physicsClientId=client)[0][0]


@pytest.mark.parametrize("extra", [0, 1])
def test_a_full_batch_of_rays_loses_none(client, extra):
    """A scan splits its rays before they get here, so it could not show a loss."""
    wall, count = box(client, (2, 0, 1), (0.1, 9, 9)), p.MAX_RAY_INTERSECTION_BATCH_SIZE + extra
    ends = np.linspace((4, -3, 1), (4, 3, 1), count)
    assert rays.cast(client, np.zeros_like(ends), ends)["body"].tolist() == [wall] * count


def test_bodies_that_are_no_obstacles_do_not_mask_the_nearest_wall(client, world):
    far = box(client, (3, 0, 1))
    near = Shape("box", (0.05, 1, 1), (2, 0, 1), (0, 0, 0.38, 0.92)).build(client)
    for x in (1.4, 1.7, 2, 2.5):
        ball(client, (x, 0, 1), 0.25)
    assert look(world, ball(client, (5, 0, 1)), obstacles=[far, near]).blocker.body == near


def test_an_eye_in_a_hull_is_blocked_but_a_concave_mesh_is_a_shell(client, world):
    inside, outside = ball(client, (1, 0, 1)), ball(client, (5, 0, 1))
    for flags, expected in [(0, False), (p.GEOM_FORCE_CONCAVE_TRIMESH, True)]:
        options = {"fileName": "cube.obj", "meshScale": (4, 4, 4), "flags": flags}
        shape = p.createCollisionShape(p.GEOM_MESH, **options, physicsClientId=client)
        room = p.createMultiBody(0, shape, -1, (0, 0, 1), physicsClientId=client)
        assert look(world, inside).visible == expected
        assert look(world, outside, obstacles=[room]).blocker.body == room
        assert (room in world.overlap_sphere((0, 0, 1), 1)) != expected
        p.removeBody(room, client)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("samples", [1, 9])
def test_a_collider_that_rays_miss_is_seen_and_blocks(client, world, kind, samples):
    wall, target = Shape(kind, (0.6,) * 3, (2, 0, 1)).build(client), ball(client, (4, 0, 1))
    assert look(world, target, samples=samples).blocker.body == wall
    p.setCollisionFilterGroupMask(wall, -1, 4, 4, client)
    assert ray(client, EYE.position, (4, 0, 1)) == target
    assert look(world, target, samples=samples).blocker.body == wall
    assert look(world, wall, samples=samples).fraction == 1
    move(client, target, (4, 2.5, 1))
    assert look(world, target, samples=samples).fraction == 1


@pytest.mark.parametrize("name", ["ant", "half_cheetah", "walker2d", "humanoid"])
def test_mjcf_robots_are_seen_and_block(client, world, name):
    robot = p.loadMJCF(f"mjcf/{name}.xml", physicsClientId=client)[-1]
    links = range(-1, p.getNumJoints(robot, client))
    extents = np.array([p.getAABB(robot, link, client) for link in links])
    solid = extents[np.ptp(extents, axis=1).min(1) > 0.02]
    x, y, z = solid[-1].mean(0)  # the middle of a limb
    eye = sb.Pose((x, y - 3, z))
    assert look(world, robot, eye, samples=16).fraction > 0.9
    assert look(world, sb.Point((x, y + 3, z)), eye).blocker.body == robot


def test_links_in_maximal_coordinates_block(client, world):
    robot = load(client, "r2d2.urdf", (3, 0, 0), useMaximalCoordinates=True)
    other = load(client, "r2d2.urdf", (3, 5, 0), useMaximalCoordinates=True)
    above, point = sb.Pose((0, 0, 0.38)), sb.Point((6, 0, 0.38))
    assert ray(client, above.position, point.position) == -1
    assert look(world, point, above).blocker.body == robot
    assert look(world, point, above, obstacles=[other]).visible
    assert look(world, robot, sb.Pose((3, 0, 3))).visible
    assert "maximal coordinates" in sb.Sight(world, sb.Cone(), [robot]).check(EYE)[0]


def test_a_ridge_that_the_engine_leaks_still_blocks(client, world):
    heights = np.zeros((65, 65))
    heights[:, 40] = 3
    ground = terrain(client, heights)
    assert ray(client, (1, 0.3, 0.5), (31, 0.3, 8.5)) == -1
    s = look(world, sb.Point((31, 0.3, 8.5)), sb.Pose((1, 0.3, 0.5)), reach=50)
    assert s.blocker.body == ground


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.05, 0.05, 0.05), (0.1, 2, 1), (0.5, 0.5, 0.01)])
def test_terrain_never_leaks(client, world, scale):
    """The height depends on x alone, so the surface between points is known exactly."""
    rng, size = np.random.default_rng(3), 129
    unit = scale[0] / scale[2]
    profile = (np.sin(np.arange(size) / 5) * 3 + rng.uniform(0, 1, size)) * unit
    terrain(client, np.tile(profile, (size, 1)), scale)
    grid = (np.arange(size) - 64) * scale[0]

    def height(points):
        return np.interp(points[..., 0], grid, profile * scale[2])

    spots = rng.uniform(-60, 60, (130, 3)) * (scale[0], scale[1], 0)
    spots[:, 2] = height(spots) + rng.choice([0.5, 4, 20], 130) * scale[0]
    eyes, aims = spots[:30], spots[30:]
    sight = sb.Sight(world, sb.Cone(360, 1000), [sb.Point(aim) for aim in aims])
    visible = sight.scan_many([sb.Pose(eye) for eye in eyes]).visible
    share = np.linspace(0, 1, 1500)[:, None, None, None]
    lines = eyes[:, None] * (1 - share) + aims * share
    clearance = (lines[..., 2] - height(lines)).min(0) / scale[0]
    assert not visible[clearance < -0.1].any()
    assert visible[clearance > 0.2].all()
    assert 0.2 < visible.mean() < 0.8


@pytest.mark.parametrize("floor", ["plane.urdf", "endless"])
def test_a_point_on_the_floor_is_seen_and_one_under_it_is_not(client, world, floor):
    if floor == "endless":
        shape = p.createCollisionShape(p.GEOM_PLANE, physicsClientId=client)
        floor = p.createMultiBody(0, shape, physicsClientId=client)
    else:
        floor = load(client, floor)
    points = [sb.Point((x, x / 3, 0)) for x in np.linspace(0.1, 9, 60)]
    assert len(sb.Sight(world, sb.Cone(360), points).scan(EYE).seen) == 60
    assert look(world, sb.Point((3, 0, -0.05))).blocker.body == floor
    assert look(world, sb.Point((3, 0, 1)), sb.Pose((0, 0, -0.05))).blocker.body == floor
    assert world.overlap_sphere((0, 0, 1), 0.9) == []
    assert world.overlap_sphere((0, 0, 1), 1.1) == [floor]


def test_a_thin_wall_blocks(client, world):
    wall = box(client, (2, 0, 1), (0.0005, 1, 1))
    assert look(world, ball(client, (4, 0.3, 1))).blocker.body == wall


@pytest.mark.parametrize("flags", [0, p.RESET_USE_DEFORMABLE_WORLD])
def test_soft_bodies_block_and_are_seen(client, world, flags):
    p.resetSimulation(flags, client)
    cloth = p.loadSoftBody("cloth_z_up.obj", (0, 0, 2), physicsClientId=client)
    world.refresh()  # the engine sometimes leaves a new soft body out of its broadphase
    assert "is soft" in sb.Sight(world, sb.Cone(), [cloth]).check(EYE)[0]
    step(client, flags)
    assert look(world, ball(client, (0.1, 0.2, 3))).blocker.body == cloth
    assert look(world, cloth).distance == pytest.approx(1)
    assert look(world, cloth, samples=8).fraction == 1
    assert look(world, cloth, reach=0.9).reason == "out_of_range"
    assert cloth in world.overlap_sphere(EYE.position, 1.2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("many", [False, True])
def test_a_visual_only_body_is_seen_by_its_shape(client, world, kind, many):
    shape = Shape(kind, (0.3, 0.5, 0.2), (4, 0, 1), random_turn(np.random.default_rng(1)))
    goal, gap = shape.build(client, visual_only=True), shape.signed_distance(EYE.position)[0]
    targets = [goal, *(crowd(client) if many else [])]
    for reach, seen in [(gap - 0.01, []), (gap + 0.01, [goal])]:
        sight = sb.Sight(world, sb.Cone(range=reach), targets)
        assert sight.scan(EYE).seen == seen
    assert look(world, ball(client, (6, 0, 1))).visible
    p.changeVisualShape(goal, -1, rgbaColor=(1, 1, 1, 0), physicsClientId=client)
    assert sight.scan(EYE).seen == []
    assert "alpha" in sight.check(EYE)[0]


def test_a_visual_mesh_counts_at_its_offset(client, world):
    options = {"fileName": "cube.obj", "visualFramePosition": (0, 2, 0)}
    shape = p.createVisualShape(p.GEOM_MESH, **options, physicsClientId=client)
    goal = p.createMultiBody(0, -1, shape, (4, 0, 1), (0, 0, 1, 0), physicsClientId=client)
    assert look(world, goal).position == pytest.approx((4, -2, 1), abs=0.005)
    assert look(world, goal, reach=np.hypot(3.5, 1.5) + 0.02).visible


def test_a_goal_sunk_past_its_centre_is_still_seen(client, world):
    load(client, "plane.urdf")
    for options in ({}, {"visual_only": True}):
        goal = ball(client, (1, 0, -0.05), 0.3, **options)
        assert look(world, goal).visible
        p.removeBody(goal, client)
    assert look(world, sb.Point((1, 0, -0.05), 0.3)).visible


def test_the_centre_is_that_of_the_geometry_not_the_inertial_frame(client, world):
    target = ball(client, (3, 0, 1), mass=1, baseInertialFramePosition=(0, 2, 0))
    assert look(world, target).position == pytest.approx((3, 0, 1))


def test_a_body_whose_base_is_empty_is_found_by_its_links(client, world):
    husky = load(client, "husky/husky.urdf", (3, 0, 0))
    assert world.overlap_sphere((2, 0, 0.2), 0.55) == [husky]
    assert world.overlap_sphere((2, 0, 0.2), 0.4) == []
    assert look(world, husky, sb.Pose((2, 0, 0.2)), reach=0.55).visible


def test_a_body_of_too_many_links_blocks_but_is_no_target(client, world, tmp_path):
    parts = "".join(
        f"""<link name="{i}"><collision><geometry><sphere radius="0.2"/></geometry></collision>
        </link><joint name="{i}" type="fixed"><parent link="base"/><child link="{i}"/>
        <origin xyz="0 {i - 135} 0"/></joint>"""
        for i in range(140)
    )
    path = tmp_path / "beads.urdf"
    path.write_text(f'<robot name="beads"><link name="base"/>{parts}</robot>')
    body = load(client, str(path), (2, 0, 1))
    assert look(world, ball(client, (4, 0, 1))).blocker.body == body
    assert world.overlap_sphere(EYE.position, 1.9) == [body]
    with pytest.raises(sb.InvalidValueError, match="at most 128"):
        look(world, body)


def test_bodies_made_in_a_batch_are_seen_and_block(client, world):
    near, far, _ = ball(client, (0, 0, 0), batchPositions=[(2, 0, 1), (4, 0, 1), (0, 9, 9)])
    view = sb.Sight(world, sb.Cone(), [near, far], samples=4).scan(EYE)
    assert (view.seen, view[far].blocker.body) == ([near], near)


@pytest.mark.parametrize("trap", ["filtered", "restored"])
def test_a_concave_wall_that_rays_miss_still_blocks(client, world, trap):
    options = {
        "fileName": "cube.obj",
        "meshScale": (0.2, 4, 4),
        "flags": p.GEOM_FORCE_CONCAVE_TRIMESH,
    }
    shape = p.createCollisionShape(p.GEOM_MESH, **options, physicsClientId=client)
    wall = p.createMultiBody(0, shape, -1, (3, 0, 1), (0, 0, 0.25, 0.97), physicsClientId=client)
    if trap == "filtered":
        p.setCollisionFilterGroupMask(wall, -1, 0, 0, client)
    else:
        state = p.saveState(client)
        move(client, wall, (3, 30, 0))
        step(client)
        p.restoreState(state, physicsClientId=client)
    points = [sb.Point((6, y, z)) for y, z in np.random.default_rng(0).uniform(-1, 1, (100, 2))]
    assert ray(client, EYE.position, points[0].position) == -1
    beside = sb.Point((6, 5.9, 1))
    assert sb.Sight(world, sb.Cone(), [*points, beside]).scan(EYE).seen == [beside]


def test_a_whole_building_can_be_a_sampled_target(client, world):
    temple = load(client, "samurai.urdf")
    assert look(world, temple, sb.Pose((0, 0, 1.5)), reach=30, samples=9).visible
