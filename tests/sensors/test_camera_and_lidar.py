import math

import numpy as np
import pybullet as p
import pytest
from PIL import Image

import sightbullet as sb
from tests.helpers.rendering import projection, render
from tests.helpers.shapes import ball, box, load, matrix, move, random_turn

EYE = sb.Pose((0, 0, 0))
both_geometries = pytest.mark.parametrize("geometry", ["visual", "collision"])
OFF_CENTRE = p.computeProjectionMatrix(-0.01, 0.03, -0.02, 0.005, 0.05, 30)


@both_geometries
@pytest.mark.parametrize("lens", [projection(50, 1.5), OFF_CENTRE])
def test_pixels_are_the_renderers(client, world, geometry, lens):
    rng = np.random.default_rng(0)
    for _ in range(12):
        move(
            client, box(client, (0, 0, 0), (0.2, 0.3, 0.4)), rng.uniform(-1, 1, 3), random_turn(rng)
        )
    eye = sb.Pose.look_at((4, 1, 2), (0, 0, 0), up=(0.2, 0, 1))
    image = sb.Camera(world, sb.Frustum.from_projection(lens), 90, 60, geometry).capture(eye)
    depth, body, _ = render(client, eye, lens, 90, 60)
    assert (image.depth.dtype, image.body.dtype, image.link.dtype) == (
        np.float32,
        np.int32,
        np.int32,
    )
    assert (image.body == body).mean() > 0.997
    same = (image.body == body) & (body >= 0)
    assert same.sum() > 500
    assert np.percentile(np.abs(image.depth[same] - depth[same]), 98) < 0.003
    assert np.isinf(image.depth[image.body < 0]).all()
    assert np.isnan(image.points[image.body < 0]).all()


@both_geometries
def test_a_detection_counts_what_a_screen_hides(client, world, geometry):
    """Pixels are 0.1 m apart at the crate's face, and the screen covers its left quarter."""
    crate, screen = (
        box(client, (5.5, 0, 0), (0.5, 0.96, 0.46)),
        box(client, (2.5, 1.275, 0), (0.001, 1, 2)),
    )
    behind = ball(client, (-3, 0, 0))
    image = sb.Camera(world, sb.Frustum(90, 90), 100, 100, geometry).capture(EYE)
    p.removeBody(screen, client)
    move(client, crate, (50, 0, 0))
    found = image.detect(crate)
    assert (found.pixels, found.box) == (15 * 9, (45, 45, 60, 54))
    assert found.occlusion == pytest.approx(4 / 19)
    assert image.detect(sb.Link(crate)).pixels == found.pixels
    absent = image.detect(behind)
    assert (absent.pixels, absent.box, math.isnan(absent.occlusion)) == (0, None, True)


def test_links_are_named_and_a_bodys_other_links_hide_one(client, world):
    arm = load(client, "kuka_iiwa/model.urdf")
    eye = sb.Pose.look_at((0.4, 0.1, 2.2), (0, 0, 0.8))
    image = sb.Camera(world, sb.Frustum.from_projection(projection()), 160, 160).capture(eye)
    link = render(client, eye, projection(), 160, 160)[2]
    assert (image.link == link).mean() > 0.998
    found = image.detect(sb.Link(arm, "lbr_iiwa_link_5"))
    assert found.pixels == pytest.approx((link == 4).sum(), abs=4)
    assert (found.occlusion > 0.2, image.detect(arm).occlusion) == (True, 0)


def test_intrinsics_put_each_point_in_its_own_pixel(client, world):
    box(client, (4, 0, 0), (0.1, 9, 9))
    given = [[300, 0, 31.5], [0, 250, 10], [0, 0, 1]]
    camera = sb.Camera.from_intrinsics(world, given, 80, 48)
    assert camera.intrinsics == pytest.approx(np.array(given))
    eye = sb.Pose.look_at((0, 1, 1), (4, 0, 0))
    forward, left, up = ((camera.capture(eye).points - eye.position) @ matrix(eye.orientation)).T
    assert 31.5 - 300 * left / forward == pytest.approx(np.indices((80, 48))[0], abs=1e-6)
    assert 10 - 250 * up / forward == pytest.approx(np.indices((80, 48))[1], abs=1e-6)


@both_geometries
@pytest.mark.parametrize("flat", [False, True])
def test_near_and_far_are_planes_or_spheres(client, world, geometry, flat):
    box(client, (0.6, 0, 0), (0.05, 0.3, 0.3))
    wall = box(client, (4.1, 0, 0), (0.1, 9, 9))
    image = sb.Camera(world, sb.Frustum(90, 90, 5, 1, flat=flat), 100, 100, geometry).capture(EYE)
    assert set(image.body.ravel()) == ({wall} if flat else {wall, -1})
    assert (image.body == wall).mean() == pytest.approx(1 if flat else math.pi * 9 / 64, abs=0.01)


def test_a_crate_in_a_far_corner_is_within_a_projections_flat_far_plane(client, world):
    corner, past = box(client, (4.4, 2.5, 2), (0.15,) * 3), box(client, (5.3, 0, 0), (0.15,) * 3)
    astride = box(client, (5.1, 1, 0), (0.15,) * 3)
    field = sb.Frustum.from_projection(p.computeProjectionMatrixFOV(70, 1, 0.1, 5))
    for samples in (1, 32):
        view = sb.Sight(world, field, [corner, past, astride], samples=samples).scan(EYE)
        assert (view.seen, view[past].reason) == ([astride, corner], "out_of_range")


def test_a_view_matrix_gives_its_eye():
    eye = sb.Pose.from_view_matrix(p.computeViewMatrix((1, 2, 3), (1, 6, 0), (1, 0, 0)))
    assert eye.position == pytest.approx((1, 2, 3), abs=1e-6)
    assert matrix(eye.orientation).T[[0, 2]] == pytest.approx(
        np.array([(0, 0.8, -0.6), (1, 0, 0)]), abs=1e-6
    )


def test_an_optical_mount_faces_along_z_with_y_down(client, world, tmp_path):
    joint = '<parent link="a"/><child link="cam_optical"/><origin rpy="-1.5707963 0 -1.5707963"/>'
    text = f'<link name="a"/><link name="cam_optical"/><joint name="j" type="fixed">{joint}</joint>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r">{text}</robot>')
    robot = load(client, str(tmp_path / "r.urdf"))
    sight = sb.Sight(world, sb.Frustum(), [sb.Point((3, 0, 0))])
    mount = sb.Mount.optical(robot, "cam_optical")
    assert matrix(sight.scan(mount).eye.orientation) == pytest.approx(np.eye(3), abs=1e-6)
    assert sight.check(mount) == []
    assert "Mount.optical" in sight.check(sb.Mount(robot, "cam_optical"))[0]


@both_geometries
def test_a_carried_pose_looks_through_its_carrier(client, world, geometry):
    drone, target = box(client, (0.5, 0, 0)), ball(client, (3, 0, 0))
    sight = sb.Sight(world, sb.Cone(), [drone, target], geometry=geometry)
    assert sight.scan(EYE).seen == [drone]
    assert sight.scan(EYE.carried_by(drone)).seen == [target]
    assert (
        sb.Camera(world, sb.Frustum(), 10, 10, geometry).capture(EYE.carried_by(drone)).body.max()
        == target
    )
    assert sb.Lidar(world, [0], geometry=geometry).scan(EYE.carried_by(drone)).body == target


@both_geometries
def test_a_lidar_measures_a_wall_at_exactly_the_angles_given(client, world, geometry):
    box(client, (0, 0.3, 0), (0.3, 0.05, 1))  # nearer than `near`
    wall, bearings, rises = (
        box(client, (0, 2.1, 0), (9, 0.1, 9)),
        [20, -40, 0, 0, 180, 75],
        [10, -30],
    )
    lidar = sb.Lidar(world, bearings, rises, range=6, near=0.7, geometry=geometry)
    sweep = lidar.scan(sb.Pose.from_yaw((0, 0, 0), math.pi / 2))
    exact = 2 / np.outer(np.cos(np.radians(rises)), np.cos(np.radians(bearings[:4])))
    assert sweep.ranges[:, :4] == pytest.approx(exact, abs=0.003)
    assert sweep.points[:, :4, 1] == pytest.approx(np.full((2, 4), 2), abs=0.003)
    assert sweep.body.tolist() == [[wall] * 4 + [-1] * 2] * 2
    assert np.isinf(sweep.ranges[:, 4:]).all()
    assert np.isnan(sweep.points[:, 4:]).all()


def test_noise_and_dropout_are_as_stated_and_repeat_with_a_seed(client, world):
    box(client, (2.1, 0, 0))
    first, again, other = (
        sb.Lidar(world, [0] * 4000, noise=0.05, dropout=0.2, seed=seed).scan(EYE)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first.ranges, again.ranges)
    assert not np.array_equal(first.ranges, other.ranges)
    kept = first.ranges[first.body >= 0]
    assert (len(kept) / 4000, kept.mean(), kept.std()) == pytest.approx((0.8, 2, 0.05), rel=0.04)


def test_rings_are_evenly_spaced_with_no_ray_twice(world):
    lidar = sb.Lidar.rings(world, 3, 4, -10, 30, range=5)
    assert (lidar.bearings_deg.tolist(), lidar.elevations_deg.tolist()) == (
        [-180, -90, 0, 90],
        [-10, 10, 30],
    )
    assert lidar.scan(EYE).ranges.shape == (3, 4)


def test_an_image_saves_as_a_picture_whose_labels_stay_text(client, world, tmp_path):
    crate = box(client, (3, 0, 0))
    image = sb.Camera(world, sb.Frustum()).capture(EYE)
    sb.plot_image(image, tmp_path / "a.png", {crate: r"$\oops$"})
    sb.plot_image(sb.Camera(world, sb.Frustum(range=1)).capture(EYE), tmp_path / "empty.png")
    for name, has_body in (("a.png", True), ("empty.png", False)):
        with Image.open(tmp_path / name) as picture:
            blue = (np.asarray(picture.convert("RGB")) == (31, 119, 180)).all(2).sum()
        assert (blue > 10_000) == has_body


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: sb.Camera(w, sb.Cone()), "a Frustum"),
        (lambda w: sb.Camera(w, sb.Frustum(), 0), "width"),
        (lambda w: sb.Camera(w, sb.Frustum(), 10**5, 10**5), "16,777,216 pixels"),
        (lambda w: sb.Camera(w, sb.Frustum(), geometry="drawn"), "'collision' or 'visual'"),
        (lambda w: sb.Camera.from_intrinsics(w, [[1, 1, 0], [0, 1, 0], [0, 0, 1]], 8, 8), "fx"),
        (lambda w: sb.Camera.from_intrinsics(w, [[1, 2], [3]], 8, 8), "9 finite"),
        (lambda w: sb.Camera(w, sb.Frustum()).capture(EYE).detect(7), "unknown body 7"),
        (lambda w: sb.Camera(w, sb.Frustum()).capture(EYE).detect(sb.Point((1, 0, 0))), "a Link"),
        (lambda w: sb.Camera(w, sb.Frustum()).capture(EYE.carried_by(7)), "unknown body 7"),
        (lambda w: sb.Lidar(w, []), "at least one angle"),
        (lambda w: sb.Lidar(w, [math.nan]), "bearings_deg"),
        (lambda w: sb.Lidar(w, [0], [91]), "-90 to 90"),
        (lambda w: sb.Lidar(w, range(10**10)), "4,000,000"),
        (lambda w: sb.Lidar.rings(w, 10**5, 10**5), "4,000,000"),
        (lambda w: sb.Lidar(w, [0], near=40), "less than the range"),
        (lambda w: sb.Lidar(w, [0], dropout=2), "dropout"),
        (lambda w: sb.Pose.from_view_matrix(projection()), "a view matrix"),
    ],
)
def test_bad_input_names_its_cause(world, call, words):
    with pytest.raises(sb.InvalidValueError, match=words):
        call(world)
