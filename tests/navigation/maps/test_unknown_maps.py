"""Maps that are filled in from sweeps and images."""

import numpy as np
import pytest
from PIL import Image

import sightbullet as sb
from tests.helpers import courses, houses
from tests.helpers.shapes import box, load, move

BOUNDS, EYE = (-5, -4, 0, 5, 4, 1), sb.Pose((0, 0, 0.3))


def is_known(space, x, y):
    return space.known[int((y + 4) / space.cell), int((x + 5) / space.cell)]


def sensors(world):
    lidar = sb.Lidar(world, np.linspace(-45, 45, 361), range=4.5)
    return {
        "lidar": lidar.scan,
        "camera": sb.Camera(world, sb.Frustum(90, 70, 4.5), 320, 48).capture,
    }


@pytest.mark.parametrize("kind", ["lidar", "camera"])
def test_hits_are_marked_the_floor_is_not_and_what_has_moved_is_cleared(client, world, kind):
    load(client, "plane.urdf")
    crate, space = box(client, (2.5, 1, 0.5), (0.5, 0.3, 0.5)), sb.FreeSpace.unknown(BOUNDS)
    assert (
        space.known.shape == (160, 200) and not space.known.any() and space.clearance((2, 1)) > 2.9
    )
    space.observe(sensors(world)[kind](EYE))
    assert space.clearance([(2.02, 1), (1, 1), (1, -1)]) == pytest.approx([0, 1, 1.97], abs=0.06)
    assert [is_known(space, *at) for at in ((3, -1), (3.8, 1.5), (-1, 0), (4.8, 0))] == [1, 0, 0, 0]
    move(client, crate, (0, 9, 0))
    for _ in range(4):
        space.observe(sensors(world)[kind](EYE))
    assert space.clearance((2, 1)) > 2.9 and is_known(space, 3.8, 1.5)


def test_a_ray_over_a_low_box_or_a_lost_return_or_a_grazing_ray_clears_nothing(client, world):
    box(client, (2, 0, 0.2), (0.1, 3, 0.2))
    space, everywhere = sb.FreeSpace.unknown(BOUNDS), np.linspace(-180, 180, 721)
    wall = np.c_[np.full(100, 1.91), np.linspace(-2.5, 2.5, 100)]
    for y in (-2, 0, 2):
        space.observe(sb.Lidar(world, everywhere).scan(sb.Pose((1, y, 0.3))))
    space.observe(sb.Lidar(world, everywhere, dropout=0.9).scan(EYE))
    space.observe(sb.Lidar(world, everywhere).scan(sb.Pose((1.7, -2.9, 0.3))))
    assert not is_known(space, 3, 0)
    space.observe(sb.Lidar(world, everywhere).scan(sb.Pose((0, 0, 0.8))))
    assert not space.clearance(wall).any()


def test_a_camera_does_not_map_its_own_robot(client, world):
    robot, space = load(client, "husky/husky.urdf"), sb.FreeSpace.unknown(BOUNDS)
    image = sb.Camera(world, sb.Frustum()).capture(
        sb.Mount(robot, None, (-0.4, 0, 0.8), (1, 0, -1))
    )
    space.observe(image)
    assert (image.body == robot).sum() > 1000 and space.clearance((0, 0)) > 3.9


@pytest.mark.parametrize("seed", range(500, 503))
def test_the_navigator_crosses_clutter_that_it_has_never_seen(seed):
    assert houses.through_posts_blind(courses.clutter(seed)).is_clean


def test_a_hunter_explores_and_the_plot_shows_what_is_known_and_believed(tmp_path):
    home = houses.house(500, 2, 2)
    with home.built() as world:
        space, floor = sb.FreeSpace.unknown(home.bounds), home.floor()
        lidar, sight = sb.Lidar.rings(world, 1, 720, range=6), sb.Sight(world, houses.EYESIGHT, [])
        hunter, robot = sb.Hunter(space, houses.WALKER), courses.Robot(houses.WALKER, 1, 1, 0, 4)
        for tick in range(500):
            space.observe(lidar.scan(eye := houses.eye_of(robot)))
            robot.step(hunter.update(eye, sight.scan(eye), tick / 10), 0.1)
            if tick == 5:
                sb.plot_free_space(space, tmp_path / "known.png")
                sb.plot_free_space(space, tmp_path / "belief.png", belief=hunter.belief)
    columns, rows = (floor[:, :2] / space.cell).astype(int).T
    assert space.known[rows, columns].mean() > 0.97
    assert home.gaps(np.add(robot.track, (0, 0, 0.2))).min() > houses.WALKER.radius
    known, belief = (
        np.array(Image.open(tmp_path / f"{n}.png").convert("RGB"), int) for n in ("known", "belief")
    )
    assert (known == 191).all(2).mean() > 0.15 and (
        belief[..., 2] > belief[..., 1] + 40
    ).mean() > 0.15


def test_each_kind_of_space_refuses_the_others_call(world):
    sweep, measured = sb.Lidar(world, [0]).scan(EYE), sb.FreeSpace(world, [], BOUNDS)
    assert measured.known.all()
    with pytest.raises(sb.InvalidValueError, match=r"only a FreeSpace\.unknown"):
        measured.observe(sweep)
    with pytest.raises(sb.InvalidValueError, match="use observe"):
        sb.FreeSpace.unknown(BOUNDS).measure()
    with pytest.raises(sb.InvalidValueError, match="Sweep or"):
        sb.FreeSpace.unknown(BOUNDS).observe(sweep.ranges)
