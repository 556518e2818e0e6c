"""Stereo depth, judged by the closed forms for its noise and its shadows."""

import gymnasium
import numpy as np
import pytest

import sightbullet as sb
from sightbullet.rl import SightObservation
from tests.helpers import lenses
from tests.helpers.shapes import Shape

FX, BASELINE = 400, 0.06
MATRIX = [[FX, 0, 200], [0, FX, 20], [0, 0, 1]]
ORIGIN = sb.Pose((0, 0, 0))


def panel(world, depth, left=20, right=-20):
    shape = Shape("box", (0.001, (left - right) / 2, 9), (depth + 0.001, (left + right) / 2, 0))
    return shape.build(world.client_id)


def stereo_camera(world, noise_px=0, seed=0, baseline=BASELINE, **options):
    stereo = sb.Stereo(baseline, noise_px, seed)
    return sb.Camera.from_intrinsics(world, MATRIX, 400, 40, stereo=stereo, **options)


@pytest.mark.parametrize("distortion", [None, (-0.2, 0.05, 0, 0, 0)])
@pytest.mark.parametrize("depth", [0.5, 2, 6])
def test_noise_grows_with_the_square_of_the_depth(world, depth, distortion):
    panel(world, depth)
    image = stereo_camera(world, 0.1, distortion=distortion).capture(ORIGIN)
    has_return = np.isfinite(image.depth)
    assert image.depth[has_return].std() == pytest.approx(0.1 * depth**2 / FX / BASELINE, rel=0.03)
    assert np.median(image.depth[has_return]) == pytest.approx(depth, rel=0.002)
    assert np.array_equal(has_return, np.isfinite(image.points[..., 0]))
    assert image.points[has_return, 0] == pytest.approx(image.depth[has_return], rel=1e-6)


@pytest.mark.parametrize("geometry", ["visual", "collision"])
@pytest.mark.parametrize(("near", "far", "width"), [(0.5, 3, 0.2), (1, 2, 0.3), (0.5, 3, 0.0125)])
def test_holes_lie_left_of_a_near_object_and_along_the_left_edge(world, geometry, near, far, width):
    shift = near / FX / 2  # puts the edges between pixels, where rounding cannot decide them
    wall, _ = panel(world, far), panel(world, near, shift, shift - width)
    image = stereo_camera(world, geometry=geometry).capture(ORIGIN)
    (holes,) = np.isinf(image.depth[20]).nonzero()
    edge, shadow = holes[holes < 100], holes[holes >= 100]
    disparity_step = FX * BASELINE * (1 / near - 1 / far)
    assert len(edge) == pytest.approx(FX * BASELINE / far, abs=1)
    # The shadow of a thin pole is only as wide as the pole, and lies apart from it.
    assert len(shadow) == pytest.approx(min(disparity_step, FX * width / near), abs=1)
    assert shadow[0] == pytest.approx(200 - disparity_step, abs=1)
    assert (image.body[20, holes] == wall).all()


def test_colour_ids_and_normals_stay_true_and_a_slanted_floor_has_no_holes(world):
    Shape("box", (30, 30, 0.1), (0, 0, -0.15)).build(world.client_id)
    field = sb.Frustum(90, 60, 20)
    true, measured = (
        sb.Camera(world, field, 160, 120, stereo=stereo).capture(ORIGIN)
        for stereo in (None, sb.Stereo(0.01, 0))
    )
    for name in ("rgb", "body", "link", "normals"):
        assert np.array_equal(getattr(true, name), getattr(measured, name), equal_nan=True)
    assert np.array_equal(true.depth[:, 16:], measured.depth[:, 16:])


def test_noise_is_seeded_fresh_in_each_frame_and_never_out_of_range(world):
    panel(world, 9)

    def frames(seed):
        camera = stereo_camera(world, 2, seed)
        return np.array([camera.capture(ORIGIN).depth for _ in range(2)])

    first = frames(0)
    assert np.array_equal(first, frames(0))
    assert not np.array_equal(first, frames(1)) and not np.array_equal(*first)
    assert ((first > 0) & (first <= 10) | (first == np.inf)).all()


def test_a_map_does_not_take_a_hole_for_free_space(world):
    panel(world, 3), panel(world, 1, 0, -0.3)
    camera, space = (
        stereo_camera(world, 0.1, baseline=0.3),
        sb.FreeSpace.unknown((0, -4, -1, 8, 4, 1)),
    )
    for _ in range(5):
        space.observe(camera.capture(ORIGIN))
    y, x = (np.indices(space.known.shape) + 0.5) * space.cell
    y -= 4
    assert not space.known[x > 3.15].any()
    assert not space.known[(x > 1.5) & (y / x > 0.05) & (y / x < 0.15)].any()  # the shadow
    assert space.clearance((3, 0.9)) < 0.1 and space.clearance((2, 0.6)) > 0.5


def test_a_fisheye_measures_no_depth_beyond_90_degrees(world):
    lenses.closed_room(world.client_id)
    true, measured = (
        lenses.calibrated(world, "equidistant", stereo=stereo).capture(ORIGIN).depth
        for stereo in (None, sb.Stereo(noise_px=0))
    )
    assert np.isinf(measured[true < 0]).all() and (true < 0).any()
    assert np.array_equal(measured[true > 1], true[true > 1])


def test_bad_settings_are_refused(world):
    for make, cause in [
        (lambda: sb.Stereo(baseline=0), "baseline"),
        (lambda: sb.Stereo(noise_px=-1), "noise_px"),
        (lambda: sb.Stereo(seed=-1), "seed"),
        (lambda: sb.Camera(world, sb.Frustum(), stereo=0.055), "stereo must be"),
        (lambda: sb.Camera(world, sb.Frustum(size=(1, 1)), stereo=sb.Stereo()), "orthographic"),
    ]:
        with pytest.raises(sb.InvalidValueError, match=cause):
            make()


class StillEnv(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}


@pytest.mark.parametrize(
    ("model", "stereo"),
    [("plumb_bob", sb.Stereo(0.2)), ("plumb_bob", None), ("equidistant", sb.Stereo(0.2))],
)
def test_an_observation_stays_in_its_space(world, model, stereo):
    lenses.closed_room(world.client_id)
    camera = lenses.calibrated(world, model, 32, 24, stereo=stereo)
    env = SightObservation(
        StillEnv(), lambda env: (camera, ORIGIN), slots=0, camera=(24, 32), color=True
    )
    observation, _ = env.reset()
    depth = observation["camera_depth"]
    assert observation in env.observation_space and (depth == 10).any() == bool(stereo)
    assert depth[12, 16] == pytest.approx(2, abs=0.4) and depth.min() > 1
