import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from tests.helpers.shapes import Shape, ball, box, concave, load, move, random_shape

ROOM = (-5, -5, 0, 5, 5, 0.4)


@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_a_volume_is_the_distance_to_its_shapes_and_sides_within_a_cell(client, world, seed):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    shapes = [random_shape(rng, 1.1) for _ in range(5)]
    space = sb.FreeSpace(
        world, [s.build(client) for s in shapes], (-3, -3, -3, 3, 3, 3), level=False
    )
    points = rng.uniform(-3, 3, (3000, 3))
    exact = np.min(
        [*(s.signed_distance(points) for s in shapes), 3 - np.abs(points).max(1)], 0
    ).clip(0)
    errors = space.clearance(points) - exact
    assert np.abs(errors).max() < math.sqrt(3) * space.cell
    assert np.abs(errors).mean() < 0.4 * space.cell
    assert (space.clearance(points[exact == 0]) == 0).all()


def test_a_plan_has_a_tables_legs_and_not_its_top_or_the_floor(client, world, tmp_path):
    load(client, "plane.urdf")
    part = '<collision><origin xyz="{}"/><geometry><box size="{}"/></geometry></collision>'
    parts = [part.format(f"{x} {y} .35", ".1 .1 .7") for x in (-1, 1) for y in (-1, 1)]
    shapes = "".join([*parts, part.format("0 0 .7", "2.2 2.2 .05")])
    (tmp_path / "table.urdf").write_text(f'<robot name="t"><link name="a">{shapes}</link></robot>')
    load(client, str(tmp_path / "table.urdf"), (2, 0, 0), useFixedBase=True)
    ball(client, (2, 0, 0.2), mass=1)  # loose, so None leaves it out
    sb.PosedBody(world, sb.Chain(head=sb.Pose((2, 0, 0.2))))
    low, tall = (sb.FreeSpace(world, None, (*ROOM[:5], height)) for height in (0.4, 1))
    assert low.clearance([(2, 0), (3, 1)]) == pytest.approx([0.95 * math.sqrt(2), 0], abs=0.075)
    assert tall.clearance((2, 0)) == 0


def test_a_concave_mesh_has_a_hollow_and_its_hull_has_none(client, world):
    room = concave(client, "cube.obj", (4, 4, 4))
    assert sb.FreeSpace(world, [room], ROOM).clearance((0.5, 0)) == pytest.approx(1.5, abs=0.06)
    hull = load(client, "cube.urdf", globalScaling=4)
    assert sb.FreeSpace(world, [hull], ROOM).clearance((0.5, 0)) == 0


def test_a_route_takes_the_door_that_fits_and_follows_a_wall_that_moves(client, world, tmp_path):
    """Doors of 0.5 m at y = 0, and of 1.5 m at y = 4.25."""
    world.tag(
        "walls",
        box(client, (0, -2.625, 0), (0.05, 2.375, 1)),
        box(client, (0, 1.875, 0), (0.05, 1.625, 1)),
    )
    space = sb.FreeSpace(world, "walls", ROOM)

    def crossing(radius):
        route = space.route((-3, 0), (3, 0), radius, margin=radius)
        assert space.clearance(route).min() >= radius
        assert np.linalg.norm(np.diff(route, axis=0), axis=1).max() < 0.3
        return route[np.abs(route[:, 0]).argmin(), 1], route[-1, 0]

    assert crossing(0.15) == pytest.approx((0, 3), abs=0.1)
    assert crossing(0.5) == pytest.approx((4.25, 3), abs=0.25)
    assert -1.15 <= crossing(1)[1] <= -1.05  # within two cells of touching the wall
    move(client, world.members("walls")[0], (0, -9, 0))
    space.measure()
    assert crossing(1)[1] == pytest.approx(3, abs=0.1)
    sb.plot_free_space(space, tmp_path / "a.png", space.route((-3, 0), (3, 0), 0.5))
    with Image.open(tmp_path / "a.png") as picture:
        assert (np.asarray(picture.convert("RGB")) == (255, 146, 43)).all(2).sum() > 500


def test_a_door_stays_open_and_a_thin_slanted_wall_closed_in_a_200_metre_world(client, world):
    walls = [box(client, (0, y, 0), (0.1, 49.7, 1)) for y in (-50.3, 50.3)]
    walls.append(Shape("box", (0.001, 150, 1), (60, 0, 0), (0, 0, 0.1, 0.995)).build(client))
    space = sb.FreeSpace(world, walls, (-100, -100, 0, 100, 100, 0.5))
    assert space.route((-4, 5), (4, 5), 0.4)[-1, :2] == pytest.approx((4, 5), abs=0.1)
    assert space.route((-4, 5), (90, 0), 0.05)[-1, 0] < 62


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: sb.FreeSpace(w, None, (-1, -1, -0.5, 1, 1, 1)), "some free space"),
        (lambda w: sb.FreeSpace(w, None, (0, 0, 0, 9000, 9000, 1)), "at most 20,000,000"),
        (lambda w: sb.FreeSpace(w, None, (0, 0, 1, 1, 1, 1)), "each high above its low"),
        (lambda w: sb.FreeSpace(w, None, (0, 0, 1, 1)), "6 finite"),
        (lambda w: sb.FreeSpace(w, "wals", ROOM), "unknown layer"),
        (lambda w: sb.FreeSpace(w, None, ROOM).clearance((0, math.nan)), "finite"),
        (lambda w: sb.FreeSpace(w, None, ROOM).route((0, 0), "home", 1), "goal"),
    ],
)
def test_bad_input_names_its_cause(client, world, call, words):
    load(client, "plane.urdf")
    with pytest.raises(sb.InvalidValueError, match=words):
        call(world)
