"""Ray fans, outlines and coverage maps, against plane geometry."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.shapes import ball, box, concave, load

EYE = sb.Pose((0, 0, 1))


def shaded_sector(client, near, half):
    """A box 1 m deep in a cone of 120 degrees and 8 m, and the exact area left in view."""
    wall = box(client, (near + 0.5, 0, 1), (0.5, half, 1))
    return wall, 8**2 * (math.radians(60) - math.atan(half / near)) + near * half


def test_a_fan_measures_a_wall_from_right_to_left(client, world):
    wall = box(client, (2.1, 5, 1), (0.1, 5, 1))
    fan = sb.Sight(world, sb.Cone(90, 8), []).fan(EYE, 6)
    assert np.degrees(fan.bearings) == pytest.approx([-37.5, -22.5, -7.5, 7.5, 22.5, 37.5])
    assert fan.distances == pytest.approx([8, 8, 8, *2 / np.cos(fan.bearings[3:])], abs=0.003)
    assert fan.hits == (None,) * 3 + (sb.Link(wall),) * 3


def test_a_fan_turns_with_its_mount_and_passes_its_own_body_and_other_layers(client, world):
    robot = load(client, "r2d2.urdf", (0, 0, 1), (0, 0, 1, 1))
    ball(client, (0, 1.5, 1))
    wall = box(client, (0, 3.1, 1), (2, 0.1, 1))
    fan = sb.Sight(world, sb.Frustum(), [], [wall, robot]).fan(sb.Mount(robot), 1)
    assert (fan.distances[0], fan.hits) == (pytest.approx(3, abs=0.003), (sb.Link(wall),))


@given(near=st.floats(1, 5), half=st.floats(0.2, 1.5))
def test_an_outline_has_the_shadows_corners_and_area(client, world, near, half):
    wall, area = shaded_sector(client, near, half)
    corners = sb.Sight(world, sb.Cone(120, 8), [], [wall]).outline(EYE)
    x, y, _ = corners.T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pytest.approx(area, abs=0.15)
    for side in (-half, half):
        assert np.linalg.norm(corners - (near, side, 1), axis=1).min() < 0.015


def test_coverage_is_a_sector_less_a_shadow(client, world):
    _, area = shaded_sector(client, 3, 1)
    sight = sb.Sight(world, sb.Cone(120, 8), [])
    coverage = sb.map_coverage(sight, [EYE], (-1, -8, 9, 8), height=1, cell=0.05)
    assert coverage.counts.shape == (320, 200)
    assert coverage.counts.sum() * 0.05**2 == pytest.approx(area, rel=0.003)
    wall = np.s_[140:180, 80:100]  # a cell that only touches it may count too
    assert coverage.solid[wall].all() and coverage.solid.sum() <= 21 * 41
    assert coverage.share == pytest.approx(area / (160 - 2), rel=0.003)


def test_coverage_counts_each_eye_with_rows_up_in_y(world, tmp_path):
    eyes = [sb.Pose.look_at((x, 2.5, 3), (x, 2.5, 0)) for x in (0.5, 1.5)]
    sight = sb.Sight(world, sb.Cone(2 * math.degrees(math.atan(1.2 / 3))), [])
    coverage = sb.map_coverage(sight, eyes, (0, 0, 4, 3), height=0, cell=1)
    assert coverage.counts.tolist() == [[0, 0, 0, 0], [1, 1, 0, 0], [2, 2, 1, 0]]
    coverage.plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("area", "cell", "words"),
    [((0, 0, -1, 1), 0.1, "x min"), ((0, 0, 9, 9), 1e-4, "4,000,000"), ((0, 0, 1), 1, "area")],
)
def test_a_bad_grid_is_refused(world, area, cell, words):
    with pytest.raises(sb.InvalidValueError, match=words):
        sb.map_coverage(sb.Sight(world, sb.Cone(), []), [EYE], area, 0, cell)


def test_a_fan_starts_at_near(client, world):
    box(client, (0.5, 0, 1))
    wall = box(client, (3.1, 0, 1))
    fan = sb.Sight(world, sb.Cone(near=1), []).fan(EYE, 1)
    assert (fan.distances[0], fan.hits) == (pytest.approx(3, abs=0.003), (sb.Link(wall),))


def test_an_outline_finds_a_pole_between_its_first_rays(client, world):
    box(client, (6, 0.05, 1), (0.01, 0.01, 1))
    corners = sb.Sight(world, sb.Cone(90, 8), []).outline(EYE)
    assert np.linalg.norm(corners - (6, 0.05, 1), axis=1).min() < 0.02


@pytest.mark.parametrize(("depth", "area"), [(1, 6 * 0.1), (0.01, 2 * 0.1)])
def test_coverage_draws_a_concave_mesh_as_a_shell(client, world, depth, area):
    concave(client, "cube.obj", (depth, 2, 2), (3.52, 0, 1))
    coverage = sb.map_coverage(sb.Sight(world, sb.Cone(120, 8), []), EYE, (-1, -4, 7, 4), 1)
    assert coverage.solid.sum() * 0.01 == pytest.approx(area, rel=0.15)


def test_coverage_inside_a_concave_room_leaves_its_shadows_blind(client, world):
    concave(client, "cube.obj", (6.04, 6.04, 6))
    coverage = sb.map_coverage(sb.Sight(world, sb.Cone(90), []), EYE, (-4, -4, 4, 4), 1)
    assert not coverage.solid[12:-12, 12:-12].any()
    assert coverage.solid[40].sum() == 2
