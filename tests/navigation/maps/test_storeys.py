"""Goals above and below the one storey that a floor plan maps."""

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.shapes import box

BOUNDS, ROVER = (-4, -4, 0.05, 4, 4, 0.4), sb.Handling(1, 0.2)


def status(space, goal, start):
    navigator = sb.Navigator(space, ROVER)
    for time in (0.0, 0.1):
        navigator.toward(goal, sb.Pose(start), time)
    return navigator.status


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ((1, 0), "arrived"),
        ((1, 0, 1.52), "arrived"),
        ((1, 0, 1.7), "arrived"),
        ((1, 0, 4), "arrived"),
        ((1, 0, 0), "unreachable"),
        ((1, 0, -0.01), "unreachable"),
        (sb.Pose((1, 0, 0.2)), "unreachable"),
    ],
)
def test_a_goal_beneath_a_deck_is_unreachable(client, world, goal, expected):
    ground = [box(client, (0, 0, -0.1), (4, 4, 0.1)), box(client, (1, 0, 1.5), (2, 2, 0.05))]
    assert status(sb.FreeSpace(world, [], BOUNDS, ground=ground), goal, (1, 0, 1.7)) == expected


def test_a_goal_on_top_of_an_overhead_obstacle_is_unreachable(client, world):
    floor, deck = box(client, (0, 0, -0.1), (4, 4, 0.1)), box(client, (1, 0, 1.5), (2, 2, 0.05))
    space = sb.FreeSpace(world, [deck], BOUNDS, ground=[floor])
    assert [status(space, (1, 0, z), (1, 0, 0.2)) for z in (1, 1.7)] == ["arrived", "unreachable"]


@pytest.mark.parametrize("kind", ["hill", "platform"])
def test_a_goal_at_zero_inside_solid_ground_means_its_top(client, world, kind):
    if kind == "hill":
        options = {"numHeightfieldRows": 9, "numHeightfieldColumns": 9, "physicsClientId": client}
        shape = p.createCollisionShape(p.GEOM_HEIGHTFIELD, heightfieldData=np.zeros(81), **options)
        top = p.createMultiBody(0, shape, -1, (0, 0, 1), physicsClientId=client)
    else:
        top = box(client, (0, 0, 0.5), (3, 3, 0.5))
    space = sb.FreeSpace(world, [], BOUNDS, ground=[box(client, (0, 0, -0.1), (4, 4, 0.1)), top])
    assert status(space, (1, 0, 0), (1, 0, 1.2)) == "arrived"


def test_a_robot_beneath_a_deck_has_not_arrived_on_top_of_it(client, world):
    ground = [box(client, (0, 0, -0.1), (4, 4, 0.1)), box(client, (1, 0, 1.5), (2, 2, 0.05))]
    space = sb.FreeSpace(world, [], BOUNDS, ground=ground)
    assert status(space, (1, 0, 1.55), (1, 0, 0.1)) == "unreachable"
