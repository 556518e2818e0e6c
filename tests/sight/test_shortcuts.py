"""A scan skips work where it can. No shortcut may change an answer."""

import math
from itertools import compress

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.reference import analytic_sighting
from tests.helpers.shapes import Shape, ball, box, random_shape, terrain

EYE = sb.Pose((0, 0, 0))
GEOMETRIES = ["collision", "visual"]


def fraction(world, target, field, geometry, eye=EYE):
    sight = sb.Sight(world, field, [target], samples=256, geometry=geometry)
    return sight.scan(eye)[target].fraction


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_bar_across_the_blind_spot_is_cut_though_its_corners_are_in_view(client, world, geometry):
    bar = box(client, (-20, 0, 0), (0.01, 6, 0.1))
    blind = 2 * math.degrees(math.atan(3 / 20))
    share = fraction(world, bar, sb.Cone(360 - blind, 30), geometry)
    assert share == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_bar_is_cut_by_the_near_limit_though_its_corners_are_beyond_it(client, world, geometry):
    bar = box(client, (20, 0, 0), (0.01, 6, 0.1))
    share = fraction(world, bar, sb.Cone(90, 30, near=math.hypot(19.99, 3)), geometry)
    assert share == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("height", [0.016, 1])
def test_a_kerb_hides_the_foot_of_what_stands_behind_it(client, world, geometry, height):
    panel = box(client, (3, 0, 0), (0.001, height / 2, height / 2))
    box(client, (2.99, 0, -height / 4 - 0.5), (0.001, 2, 0.5))
    assert fraction(world, panel, sb.Cone(), geometry) == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("distance", [0.1, 5, 9.9])
def test_a_screen_hides_half_of_a_panel_wherever_it_stands(client, world, geometry, distance):
    panel = box(client, (10, 0, 0), (0.01, 2, 2))
    box(client, (distance, 3, 0), (0.01, 3, 3))
    assert fraction(world, panel, sb.Cone(90, 20), geometry) == pytest.approx(0.5, abs=0.06)


def test_a_sheet_hides_the_thin_base_of_a_tall_visual_target(client, world):
    plate_and_pole = {
        "halfExtents": [(0.5, 0.5, 0.0005), (0.005, 0.005, 1)],
        "visualFramePositions": [(0, 0, 0), (0, 0, 1)],
    }
    shape = p.createVisualShapeArray([p.GEOM_BOX] * 2, **plate_and_pole, physicsClientId=client)
    stand = p.createMultiBody(0, -1, shape, physicsClientId=client)
    box(client, (0, 0, 0.002), (1, 1, 0.0005), visual_only=True)
    above = sb.Pose.look_at((1, 0, 8), (0, 0, 0))
    assert fraction(world, stand, sb.Cone(), "visual", above) < 0.1


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("reach", [4, 14], ids=["a shared search", "a search for each line"])
def test_lines_among_many_obstacles_agree_with_geometry(client, world, geometry, reach):
    rng = np.random.default_rng(0)
    shapes = {s.build(client): s for s in (random_shape(rng, 8, (0.1, 0.5)) for _ in range(500))}
    spots = rng.uniform(-1, 1, (150, 3)) * reach / 1.75
    balls = [Shape("sphere", (0.01,), at) for at in spots]
    centers = np.array([shape.position for shape in shapes.values()])
    points = [sb.Point(shape.position, 0.01) for shape in balls]
    view = sb.Sight(world, sb.Cone(360, reach), points, geometry=geometry).scan(EYE)
    reasons = []
    for point, shape in zip(points, balls):
        along = (centers @ shape.position / (shape.position @ shape.position)).clip(0, 1)
        is_near = np.linalg.norm(centers - np.outer(along, shape.position), axis=1) < 1.1
        if expected := analytic_sighting(
            EYE, 360, reach, shape, dict(compress(shapes.items(), is_near))
        ):
            assert view[point].reason == expected[0]
            reasons.append(expected[0])
    assert min(reasons.count("visible"), reasons.count("blocked")) >= 5


def test_each_of_several_eyes_finds_a_thousand_targets(world):
    points = [sb.Point(at) for at in np.random.default_rng(0).uniform(-1, 1, (1000, 3))]
    assert sb.Sight(world, sb.Cone(360), points).scan_many([EYE] * 3).visible.all()


def test_a_line_that_grazes_forty_boxes_is_blocked_by_the_wall_behind_them(client, world):
    for index in range(40):
        ball(client, (1 + index / 5, 0.08, 0.08), 0.09)
    wall, lamp = box(client, (9.5, 0, 0)), sb.Point((9.9, 0, 0))
    assert sb.Sight(world, sb.Cone(), [lamp]).scan(EYE)[lamp].blocker == sb.Link(wall, -1)


def test_terrain_that_takes_the_id_of_a_box_is_known_for_terrain_in_every_scan(client, world):
    """The engine's long rays leak through this ridge, and some then hit the next one."""
    lamps = [sb.Point((31, 0.3, z)) for z in np.linspace(1, 9, 30)]
    sight, eye = sb.Sight(world, sb.Cone(90, 50), lamps), sb.Pose((1, 0.3, 0.5))
    wall = box(client, (8, 0, 0), (1, 5, 5))
    assert not sight.scan(eye).seen
    p.removeBody(wall, client)
    heights = np.zeros((65, 65))
    heights[:, 40], heights[:, 50:55] = 3, 12
    assert terrain(client, heights) == wall
    for _ in range(2):
        view = sight.scan(eye)
        assert all(7 < view[lamp].blocked_at[0] < 8 for lamp in lamps)
