"""What does and does not make an observed cell solid, or free again."""

import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers import rooms
from tests.helpers.shapes import Shape, box, load, move

BOUNDS, EYE = (-7, -7, 0, 7, 7, 2), sb.Pose((0, 0, 0.4))
ALL_ROUND = np.arange(-180, 180)


def solid_cells(space, xs=(-6.5, 6.5), ys=(-6.5, 6.5)):
    cells = np.stack(np.meshgrid(np.arange(*xs, 0.05), np.arange(*ys, 0.05)), -1) + 0.025
    return int((space.clearance(cells) == 0).sum())


@settings(max_examples=6)
@given(st.floats(0, 0.05), st.floats(0.2, 1.5), st.sampled_from([-15, -60]))
def test_a_noisy_lidar_leaves_an_empty_floor_free(noise, height, lowest_deg):
    with sb.World.connect() as world:
        box(world.client_id, (0, 0, -1), (20, 20, 1))
        lidar = sb.Lidar.rings(world, lowest_deg=lowest_deg, noise=noise)
        space = sb.FreeSpace.unknown(BOUNDS)
        for _ in range(5):
            space.observe(lidar.scan(sb.Pose((0, 0, height))))
    assert solid_cells(space) == 0 and space.known[100:180, 100:180].all()


def test_one_ray_neither_creates_nor_erases_an_obstacle(client, world):
    crate, space = box(client, (2.22, 0, 0.5), (0.2, 1, 0.5)), sb.FreeSpace.unknown(BOUNDS)
    one_ray = sb.Lidar(world, [0.5])
    space.observe(one_ray.scan(EYE))
    assert solid_cells(space) == 0
    space.observe(one_ray.scan(EYE))
    assert solid_cells(space) == 1
    move(client, crate, (4, 0, 0.5))
    space.observe(one_ray.scan(EYE))
    assert space.clearance((2.025, 0.025)) == 0


def test_one_short_ray_in_a_sweep_makes_no_bump_on_a_wall(client, world):
    box(client, (3.02, 0, 0.5), (0.02, 2, 0.5))
    box(client, (2.8, 0.0, 0.5), (0.004, 0.004, 0.5))  # a mote that one ray hits
    space = sb.FreeSpace.unknown(BOUNDS)
    space.observe(sb.Lidar(world, np.arange(-30, 30, 0.5)).scan(EYE))
    assert solid_cells(space, (2, 2.9)) == 0 and solid_cells(space, (2.9, 3.1)) > 60


@pytest.mark.parametrize("yaw", [0, 0.3, 0.7])
def test_a_distant_wall_has_no_gaps_but_its_door_stays_open(client, world, yaw):
    along = np.array([-math.sin(yaw), math.cos(yaw), 0])
    turn = p.getQuaternionFromEuler((0, 0, yaw))
    for side in (-1, 1):
        Shape("box", (0.001, 0.8, 1), (5.5, 0, 0) + side * 1.2 * along, turn).build(client)
    space = sb.FreeSpace.unknown(BOUNDS)
    space.observe(sb.Lidar(world, ALL_ROUND * 1.5 % 360).scan(EYE))  # 15 cm between hits
    face = (5.5, 0, 0) + np.r_[-1.8:-0.6:0.01, 0.6:1.8:0.01][:, None] * along
    assert space.clearance(face).max() < 0.05 and space.clearance((5.5, 0)) > 0.35


@pytest.mark.parametrize("rings", [1, 16])
def test_scans_between_the_boards_of_a_shelf_leave_it_solid(client, world, rings):
    space = sb.FreeSpace.unknown(BOUNDS)
    for z in (0.12, 0.73):
        box(client, (2, 0, z), (0.2, 0.8, 0.02))
    box(client, (4, 0, 1), (0.1, 4, 1))
    camera = sb.Camera(world, sb.Frustum(), 320, 240)
    space.observe(camera.capture(sb.Pose.look_at((0, 0, 1), (2, 0, 0.4))))
    for x in np.linspace(-1, 1, 20):
        space.observe(sb.Lidar.rings(world, rings).scan(sb.Pose((x, 0, 0.35))))
    assert not space.clearance([(1.85, y) for y in np.arange(-0.7, 0.7, 0.05)]).any()


@pytest.mark.parametrize("speed", [0, 0.04], ids=["still", "driving"])
@pytest.mark.parametrize(("rings", "rays"), [(1, 360), (16, 1024)])
def test_a_walker_leaves_no_trail(client, world, rings, rays, speed):
    box(client, (6, 0, 1), (0.05, 6, 1))
    walker = Shape("cylinder", (0.25, 1.7), (3, -2, 0.85)).build(client)
    lidar, space, counts = sb.Lidar.rings(world, rings, rays), sb.FreeSpace.unknown(BOUNDS), []
    for tick, y in enumerate([*np.arange(-2, 2, 0.1), *[50] * 25]):
        move(client, walker, (3, y, 0.85))
        space.observe(lidar.scan(sb.Pose.from_yaw((tick * speed - 2, 0, 0.4), tick * speed / 3)))
        counts.append(solid_cells(space, (2.5, 3.5), (-2.5, 2.5)))
    assert min(counts[:40]) > 3 and counts[-1] == 0


def test_lost_returns_prove_nothing(client, world):
    box(client, (2, 0, 0.5), (0.1, 1, 0.5))
    space = sb.FreeSpace.unknown(BOUNDS)
    space.observe(sb.Lidar(world, np.arange(-20, 20)).scan(EYE))
    before = solid_cells(space), space.known.sum()
    for _ in range(10):
        space.observe(sb.Lidar(world, ALL_ROUND, dropout=1).scan(EYE))
    assert (solid_cells(space), space.known.sum()) == before and before[0] > 20


def test_rays_that_rise_over_a_cupboard_do_not_make_the_floor_behind_it_known(client, world):
    load(client, "plane.urdf")
    box(client, (3, 0, 0.55), (0.1, 1, 0.55))
    space = sb.FreeSpace.unknown(BOUNDS)
    space.observe(sb.Lidar.rings(world).scan(EYE))
    assert space.known[140, 180] and not space.known[140, 220]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_furnished_room_is_mapped_saved_and_driven_with_no_sensor(tmp_path, noise):
    mapped = rooms.survey(2, noise)
    # One room's share of solid floor scatters round the mean, which the benchmark holds to 0.1%.
    assert mapped.solid_faces > 0.99 and mapped.solid_floor < 0.002
    assert rooms.drive_on_the_saved_map(mapped, tmp_path, 2).is_clean


def test_driving_along_a_wall_leaves_no_gaps_in_it(client, world):
    box(client, (0, 0.62, 0.5), (6, 0.1, 0.5))
    lidar, space = sb.Lidar(world, np.arange(-180, 180, 0.25)), sb.FreeSpace.unknown(BOUNDS)
    for tick in range(80):
        space.observe(lidar.scan(sb.Pose.from_yaw((tick / 10 - 4, 0, 0.4), tick / 77)))
    assert not space.clearance([(x, 0.525) for x in np.arange(-3.975, 4, 0.05)]).any()
