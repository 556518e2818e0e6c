"""Distorted cameras, judged by OpenCV's projection, by closed forms and by the pinhole."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers import lenses
from tests.helpers.lenses import CALIBRATIONS, calibrated, closed_room, intrinsics
from tests.helpers.rendering import TABLE_EYE, busy_table
from tests.helpers.shapes import Shape

EYE = sb.Pose.look_at((0.2, -0.1, 0.3), (1, 0.5, 0), up=(0.2, 0, 1))
ORIGIN = sb.Pose((0, 0, 0))
each_model = pytest.mark.parametrize("model", CALIBRATIONS)


@each_model
@pytest.mark.parametrize("geometry", ["visual", "collision"])
def test_each_pixels_point_is_on_a_wall_and_opencv_projects_it_there(world, model, geometry):
    closed_room(world.client_id)
    camera = calibrated(world, model, geometry=geometry)
    image = camera.capture(EYE)
    matrix = intrinsics(CALIBRATIONS[model][0], 160, 120)
    assert (image.body >= 0).all() and camera.intrinsics == pytest.approx(matrix)
    assert np.abs(image.points).max(2) == pytest.approx(2, abs=2e-3)
    assert lenses.reprojection_error(image, matrix, model, CALIBRATIONS[model][1]) < 0.002
    assert image.depth == pytest.approx(
        lenses.in_camera_frame(image, image.points)[..., 2], abs=1e-5
    )
    assert (image.depth.min() < 0) == (model == "equidistant")
    assert (image.normals * image.points).sum(2).mean() == pytest.approx(-2, abs=0.02)


@settings(max_examples=40)
@given(st.sampled_from([*CALIBRATIONS]), st.integers(0, 10**6))
def test_any_coefficients_give_right_rays_or_none_and_never_two_for_a_pixel(model, seed):
    rng = np.random.default_rng(seed)
    distortion = rng.normal(0, rng.choice([0.05, 0.5]), len(CALIBRATIONS[model][1]))
    distortion[2:4] *= 1 if model == "equidistant" else 0.05
    matrix = intrinsics(rng.uniform(0.15, 1), 64, 48)
    with sb.World.connect() as world:
        closed_room(world.client_id)
        camera = sb.Camera.from_intrinsics(
            world, matrix, 64, 48, distortion=distortion, model=model
        )
        image = camera.capture(ORIGIN)
    assert image.body[23, 33] >= 0
    assert lenses.reprojection_error(image, matrix, model, distortion) < 0.02
    # A point beyond a fold must not be sent to the pixel of a point before the fold.
    directions = rng.normal(size=(3000, 3))
    pixels = image.project(directions)
    is_inside = ((pixels >= 0) & (pixels <= (63, 47))).all(1)
    columns, rows = pixels[is_inside].round().astype(int).T
    shown = image.points[rows, columns]
    cosines = (shown * directions[is_inside]).sum(1) / np.linalg.norm(shown, axis=1)
    assert not (cosines / np.linalg.norm(directions[is_inside], axis=1) < 0.8).any()


@pytest.mark.parametrize("geometry", ["visual", "collision"])
def test_a_fold_is_masked_at_the_radius_that_calculus_gives(world, geometry):
    closed_room(world.client_id)
    matrix = [[50, 0, 50], [0, 50, 50], [0, 0, 1]]
    options = {"distortion": (-1 / 3, 0, 0, 0, 0), "geometry": geometry}
    image = sb.Camera.from_intrinsics(world, matrix, 101, 101, **options).capture(ORIGIN)
    is_valid = np.hypot(*(np.indices((101, 101)) - 50)) < 50 * 2 / 3  # r - r^3 / 3 peaks at r = 1
    assert np.array_equal(image.body >= 0, is_valid)
    assert np.isinf(image.depth[~is_valid]).all() and np.isnan(image.points[~is_valid]).all()
    assert (image.rgb[~is_valid] == 255).all()
    pixels = image.project([(1, 0.99, 0), (1, 1.01, 0), (-1, 0, 0)])
    assert np.isnan(pixels).any(1).tolist() == [False, True, True]


def test_a_fisheye_sees_a_ball_behind_it_and_ranges_by_distance(world):
    near, far = (Shape("sphere", (0.3,), (-1, y, 0)).build(world.client_id) for y in (2, -4))
    matrix = [[40, 0, 150], [0, 40, 150], [0, 0, 1]]
    camera = sb.Camera.from_intrinsics(world, matrix, 301, 301, range=3, model="equidistant")
    image = camera.capture(ORIGIN)
    angle, half = math.atan2(2, -1), math.asin(0.3 / math.sqrt(5))
    left, _, right, _ = image.detect(near).box
    assert (left, right) == tuple(math.ceil(150 - 40 * (angle + side)) for side in (half, -half))
    assert image.detect(far).pixels == 0 and (image.depth[image.body == near] < 0).all()
    assert sb.Sight(world, camera.field, [near, far]).scan(ORIGIN).seen == [near]


def test_a_tiny_distortion_gives_the_pinholes_picture_with_its_shadows_and_masks(world):
    _, objects = busy_table(world.client_id)
    options = {"light": sb.Light(shadows=True), "range": 2.5, "near": 0.6}
    pinhole, traced = (
        calibrated(world, "plumb_bob", distortion=(k1, 0, 0, 0, 0), **options).capture(TABLE_EYE)
        for k1 in (0, 1e-9)
    )
    traced = pickle.loads(pickle.dumps(traced))
    assert (pinhole.body == traced.body).mean() > 0.999 and (pinhole.body < 0).any()
    assert (np.abs(pinhole.rgb.astype(int) - traced.rgb).max(2) <= 1).mean() > 0.995
    assert np.isclose(pinhole.depth, traced.depth, 1e-4).mean() > 0.999
    for body in objects:
        expected, found = pinhole.detect(body), traced.detect(body)
        assert (expected.amodal_mask != found.amodal_mask).sum() <= 2


@each_model
def test_the_field_holds_every_pixel_and_there_is_no_projection_matrix(world, model):
    closed_room(world.client_id)
    camera = calibrated(world, model, 32, 24)
    points = 0.9 * camera.capture(ORIGIN).points.reshape(-1, 3)
    assert sb.Sight(world, camera.field, []).sees([ORIGIN], points).mean() > 0.99
    with pytest.raises(sb.InvalidValueError, match="no projection matrix"):
        _ = camera.projection_matrix


def test_coefficients_come_in_opencvs_shapes_and_zeros_make_a_pinhole(world):
    plain = calibrated(world, "plumb_bob", distortion=None)
    for zeros in (np.zeros((1, 5)), np.zeros((5, 1), np.float32), [0] * 5):
        camera = calibrated(world, "plumb_bob", distortion=zeros)
        assert camera.projection_matrix == plain.projection_matrix


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"distortion": [0.1] * 4}, "5 coefficients for the model 'plumb_bob': k1, k2, p1, p2, k3"),
        ({"distortion": [0] * 5, "model": "rational_polynomial"}, "8 coefficients"),
        ({"distortion": [0] * 5, "model": "equidistant"}, "4 coefficients"),
        ({"distortion": [math.nan] * 5}, "distortion must be"),
        ({"distortion": "abcde"}, "distortion must be"),
        ({"model": "fisheye"}, "model must be.*equidistant"),
        ({"distortion": [-1e9, 0, 0, 0, 0]}, "folds back"),
    ],
)
def test_a_bad_calibration_is_refused(world, options, cause):
    with pytest.raises(sb.InvalidValueError, match=cause):
        sb.Camera.from_intrinsics(world, intrinsics(0.5, 64, 48), 64, 48, **options)


def test_a_map_takes_nothing_from_pixels_that_have_no_ray(world):
    Shape("box", (0.1, 5, 1), (3.1, 0, 1)).build(world.client_id)
    matrix = [[50, 0, 100], [0, 50, 20], [0, 0, 1]]
    camera = sb.Camera.from_intrinsics(world, matrix, 201, 41, distortion=(-1 / 3, 0, 0, 0, 0))
    space = sb.FreeSpace.unknown((-4, -4, 0, 4, 4, 1))
    space.observe(camera.capture(sb.Pose((0, 0, 0.5))))
    y, x = (np.indices(space.known.shape) + 0.5) * space.cell - 4
    assert (
        not space.known[np.abs(y) > x + 0.15].any() and space.known[np.hypot(x - 1, y) < 0.2].all()
    )
    assert space.clearance((3, 0)) < 0.1
