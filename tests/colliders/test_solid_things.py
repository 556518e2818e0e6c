"""Solids that the engine's usual queries overlook: replaced terrain, cloth, and hidden links."""

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.shapes import load, step

BOUNDS = (-3, -3, 0.05, 3, 3, 1)
UPRIGHT_SHEET = p.getQuaternionFromEuler((0, np.pi / 2, 0))


def cloth(client, position, orientation=(0, 0, 0, 1), scale=1):
    p.resetSimulation(p.RESET_USE_DEFORMABLE_WORLD, client)
    options = {"scale": scale, "mass": 1, "useMassSpring": 1, "physicsClientId": client}
    return p.loadSoftBody("cloth_z_up.obj", position, orientation, **options)


@pytest.mark.parametrize("geometry", ["collision", "visual"])
def test_terrain_that_is_replaced_in_place_blocks_at_its_new_height(client, world, geometry):
    x = np.linspace(-3, 3, 33)
    hill = np.exp(-(x[:, None] ** 2) - x**2).ravel()
    size = {"numHeightfieldRows": 33, "numHeightfieldColumns": 33, "physicsClientId": client}
    shape = p.createCollisionShape(p.GEOM_HEIGHTFIELD, heightfieldData=0.1 * hill, **size)
    p.createMultiBody(0, shape, -1, (0, 0, 0.05), physicsClientId=client)
    beyond, lidar = sb.Point((12, 0.1, 1)), sb.Lidar(world, [0], geometry=geometry)
    sight = sb.Sight(world, sb.Cone(90, 40), [beyond], geometry=geometry)
    for top in (0.1, 2, 0.5, -3, 4):
        data = {"heightfieldData": top * hill, "replaceHeightfieldIndex": shape}
        p.createCollisionShape(p.GEOM_HEIGHTFIELD, **data, **size)
        assert sight.scan(sb.Pose((-12, 0.1, 1)))[beyond].visible == (top < 1)
        down = sb.Pose.look_at((0.01, 0.01, 9), (0.01, 0.01, 0))
        assert lidar.scan(down).ranges[0, 0] == pytest.approx(9 - top, abs=0.01)


@pytest.mark.parametrize("geometry", ["collision", "visual"])
def test_a_cloth_is_refused_until_the_first_step_and_then_blocks(client, world, geometry):
    body, under = cloth(client, (2, 2, 1)), sb.Point((2, 2, 0))
    sight = sb.Sight(world, sb.Cone(), [under], geometry=geometry)
    eye = sb.Pose.look_at((2.1, 2.13, 3), (2, 2, 0))
    with pytest.raises(sb.UnknownShapeError, match=f"body {body} .*Take a step first"):
        sight.scan(eye)
    step(client)
    assert sight.scan(eye)[under].blocker.body == body


def test_a_cloths_range_is_that_of_its_surface(client, world):
    body = cloth(client, (0, 0, 0))
    step(client)
    assert [world.overlap_sphere((0.25, 0.25, 0.1), r) for r in (0.09, 0.11)] == [[], [body]]


def test_free_space_and_a_posed_creature_keep_out_of_a_cloth(client, world):
    curtain = cloth(client, (1, 0, 0.5), UPRIGHT_SHEET, scale=2)
    step(client)
    space = sb.FreeSpace(world, [curtain], BOUNDS)
    assert space.clearance([(1, 0.3), (0, 0), (1, 2.4)]) == pytest.approx((0, 1, 0.4), abs=0.06)
    body = sb.PosedBody(world, sb.Chain(4, head=sb.Pose((0, 0.3, 0.3))))
    snake = sb.Creature(body, sb.Sight(world, sb.Cone(), []), [curtain])
    snake.command = sb.Command(1)
    for _ in range(45):
        snake.update(1 / 60, look=False)
    assert 0.7 < snake.pose.position[0] < 1


def test_links_in_maximal_coordinates_are_not_overlooked_as_obstacles(client, world):
    table = load(client, "table/table.urdf", useMaximalCoordinates=True)
    assert sb.FreeSpace(world, [table], BOUNDS).clearance((0, 0)) == 0
    robot = load(client, "r2d2.urdf", (2, 0, 0.5), useMaximalCoordinates=True)
    body = sb.PosedBody(world, sb.Chain(4, head=sb.Pose((0, 2, 0.3))))
    snake = sb.Creature(body, sb.Sight(world, sb.Cone(), []), [robot])
    snake.command = sb.Command(1)
    for query in (lambda: sb.FreeSpace(world, [robot], BOUNDS), lambda: snake.update(0.1)):
        with pytest.raises(sb.UnknownShapeError, match=f"body {robot} .*useMaximalCoordinates"):
            query()
