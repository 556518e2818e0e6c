"""Colour against the renderer; normals, shadows, masks and matrices against closed forms."""

import pickle

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from sightbullet.visuals.assets import textures
from tests.helpers.mesh_files import textured_square
from tests.helpers.rendering import MODELS, add_model, as_arrays, projection, random_eye, tumble
from tests.helpers.shapes import KINDS, Shape, ball, box, load, random_turn

EYE, FIELD = sb.Pose((0, 0, 0)), sb.Frustum.from_projection(projection())
ABOVE = sb.Pose.look_at((0, 0, 6), (0, 0, 0), up=(1, 0, 0))


def share_alike(client, camera, eye, **light):
    size, matrices = (camera.width, camera.height), (eye.view_matrix, camera.projection_matrix)
    reply = p.getCameraImage(*size, *matrices, **light, physicsClientId=client)
    _, _, colors, _, ids = as_arrays(reply)
    image = camera.capture(eye)
    assert (ids >= 0).sum() > 500
    return (np.abs(colors[..., :3] - image.rgb.astype(int)).max(2) <= 3)[ids >= 0].mean()


@pytest.mark.parametrize("name", MODELS)
def test_a_stock_model_has_the_renderers_colours(client, world, name):
    rng = np.random.default_rng(1)
    tumble(client, add_model(client, name), np.zeros(3), rng)
    assert share_alike(client, sb.Camera(world, FIELD, 200, 200), random_eye(rng, 1.3)) > 0.98


def test_a_light_of_ones_own_and_a_plane_are_the_renderers(client, world):
    add_model(client, "duck")
    p.createMultiBody(
        0, p.createCollisionShape(p.GEOM_PLANE, physicsClientId=client), physicsClientId=client
    )
    camera = sb.Camera(world, FIELD, light=sb.Light((3, 1, 2), (1, 0.5, 0.2), 0.3, 0.9, 0.4))
    light = {"lightDirection": (3, 1, 2), "lightColor": (1, 0.5, 0.2), "lightAmbientCoeff": 0.3}
    light |= {"lightDiffuseCoeff": 0.9, "lightSpecularCoeff": 0.4}
    assert share_alike(client, camera, sb.Pose.look_at((1.5, 1.1, 1), (0, 0, 0)), **light) > 0.99


@settings(max_examples=30)
@given(st.sampled_from(KINDS), st.sampled_from(["visual", "collision"]), st.integers(0, 2**32))
def test_normals_are_the_surfaces_own(client, world, kind, geometry, seed):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    shape = Shape(kind, tuple(rng.uniform(0.4, 0.8, 3)), (3, 0, 0), random_turn(rng))
    body = shape.build(client)
    image = sb.Camera(world, FIELD, 40, 40, geometry).capture(EYE)
    points, normals = image.points[image.body == body], image.normals[image.body == body]
    rise = (shape.signed_distance(points + 0.01 * normals) - shape.signed_distance(points)) / 0.01
    assert np.percentile(rise, 10) > 0.99
    assert (
        np.isnan(image.normals[image.body < 0]).all() and (image.rgb[image.body < 0] == 255).all()
    )
    assert image.rgb[image.body == body].max() < 255


@settings(max_examples=20)
@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5), st.booleans())
def test_a_balls_shadow_is_where_the_light_puts_it(client, world, x, y, is_orthographic):
    p.resetSimulation(physicsClientId=client)
    floor, _ = box(client, (0, 0, -0.5), (40, 40, 0.5)), ball(client, (0.2, 0.1, 1), 0.6)
    field = sb.Frustum(size=(6, 6)) if is_orthographic else sb.Frustum(60, 60)
    lit, image = (
        sb.Camera(world, field, 96, 96, light=sb.Light((x, y, 1), shadows=on)).capture(ABOVE)
        for on in (False, True)
    )
    toward = np.array([x, y, 1]) / np.linalg.norm([x, y, 1])
    off_axis = np.linalg.norm(np.cross(image.points - (0.2, 0.1, 1), toward), axis=2)
    is_darker = (image.rgb < lit.rgb).any(2)
    assert is_darker[(image.body == floor) & (off_axis < 0.55)].all()
    assert not is_darker[(image.body == floor) & (off_axis > 0.65)].any()
    assert not is_darker[image.normals @ toward > 0.1][
        image.body[image.normals @ toward > 0.1] != floor
    ].any()


def test_masks_are_what_is_seen_and_what_would_be(client, world):
    target, camera = ball(client, (4, 0, 0), 1), sb.Camera(world, FIELD)
    alone = camera.capture(EYE).body == target
    box(client, (2, 0.5, 0), (0.1, 0.5, 1))
    image = camera.capture(EYE)
    found = image.detect(target)
    assert np.array_equal(found.mask, image.body == target) and np.array_equal(
        found.amodal_mask, alone
    )
    assert found.mask.sum() < 0.6 * alone.sum()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.booleans())
def test_matrices_go_out_and_come_back_and_project_finds_each_pixel(client, world, seed, is_flat):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    eye, _ = random_eye(rng, 3), box(client, (0, 0, 0), (0.7, 0.8, 0.9))
    size = tuple(rng.uniform(1, 3, 2)) if is_flat else None
    field = sb.Frustum(
        *rng.uniform(30, 80, 2), 9, 0.1, tuple(rng.uniform(-0.2, 0.2, 2)), True, size
    )
    camera = sb.Camera(world, field, 40, 30)
    twin = sb.Camera(world, sb.Frustum.from_projection(camera.projection_matrix), 40, 30)
    image = camera.capture(eye)
    seen, grid = image.body >= 0, np.dstack(np.indices((30, 40))[::-1])
    for pose in (
        sb.Pose.from_view_matrix(eye.view_matrix),
        sb.Pose.from_extrinsics(eye.extrinsics),
    ):
        assert np.allclose(twin.capture(pose).depth, image.depth)
    assert np.abs(image.project(image.points[seen]) - grid[seen]).max() < 1e-3
    points = np.c_[image.points[seen], np.ones(seen.sum())]
    clip = (
        points @ np.reshape(eye.view_matrix, (4, 4)) @ np.reshape(camera.projection_matrix, (4, 4))
    )
    assert np.allclose(
        clip[:, :2] / clip[:, 3:], (grid[seen] + (0, 1)) / (20, -15) + (-1, 1), atol=1e-4
    )
    if not is_flat:
        by_opencv = (points @ eye.extrinsics.T)[:, :3] @ camera.intrinsics.T
        assert np.allclose(by_opencv[:, :2] / by_opencv[:, 2:], grid[seen], atol=1e-3)
        assert np.isnan(image.project(np.multiply(eye.position, 2))).all()


@pytest.mark.parametrize("geometry", ["visual", "collision"])
def test_an_orthographic_camera_has_parallel_rays_and_exact_depths(client, world, geometry):
    high, _ = box(client, (0, 1, 2), (0.52, 0.52, 1)), ball(client, (0, -1, 0), 0.9)
    field = sb.Frustum(range=7, near=-1, size=(4, 4))
    image, slack = sb.Camera(world, field, 40, 40, geometry).capture(ABOVE), 1e-5
    assert image.detect(high).box == (5, 14, 16, 25)
    slack = 0.002 if geometry == "collision" else 1e-5
    assert image.depth[19, [10, 30, 35]] == pytest.approx([3, 5.1, 6 - 0.56**0.5], abs=slack)
    with pytest.raises(sb.InvalidValueError, match="orthographic"):
        sb.Sight(world, field, [])


def test_colour_needs_no_engine_and_no_file(client, world, tmp_path):
    textured_square(client, tmp_path, Image.new("RGB", (2, 2), (200, 100, 0)))
    image = sb.Camera(world, FIELD, 8, 8, light=sb.Light(ambient=1, diffuse=0, specular=0)).capture(
        EYE
    )
    p.disconnect(client), (tmp_path / "skin.png").unlink()
    assert pickle.loads(pickle.dumps(image)).rgb[4, 4].tolist() == [200, 100, 0]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "missing", "junk"])
def test_every_kind_of_texture_file_gives_what_the_renderer_gives(client, world, tmp_path, mode):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8))
    skin = (
        {"missing": None, "junk": b"\x89PNG junk"}.get(mode)
        if mode.islower()
        else noise.convert(mode)
    )
    textured_square(client, tmp_path, skin)
    assert share_alike(client, sb.Camera(world, FIELD), sb.Pose((0, 0.01, 0.02))) > 0.99


def test_a_texture_past_the_limit_is_refused_for_colour_alone(client, world, tmp_path, monkeypatch):
    textured_square(client, tmp_path, Image.new("RGB", (9, 9)))
    monkeypatch.setattr(textures, "MAX_TEXTURE_PIXELS", 80)
    image = sb.Camera(world, FIELD).capture(EYE)
    assert np.isfinite(image.depth).any()
    with pytest.raises(sb.InvalidValueError, match=r"pixels of .*skin\.png must be at most 80"):
        _ = image.rgb


def test_a_texture_that_the_engine_has_and_we_lack_is_an_error(client, world, tmp_path):
    body = textured_square(client, tmp_path, Image.new("RGB", (2, 2)))
    (tmp_path / "skin.png").unlink()
    with pytest.raises(sb.UnknownShapeError, match=rf"colour of body {body} .*skin\.png"):
        _ = sb.Camera(world, FIELD).capture(EYE).rgb


def test_a_change_of_colour_shows_at_once(client, world):
    cube, camera = load(client, "cube_small.urdf", (0.2, 0, 0)), sb.Camera(world, FIELD, 8, 8)
    for color in ((1, 0, 0), (0, 0, 1)):
        p.changeVisualShape(cube, -1, rgbaColor=(*color, 1), physicsClientId=client)
        assert (camera.capture(EYE).rgb[4, 4] > 0).tolist() == [*map(bool, color)]


@pytest.mark.parametrize(
    "bad",
    [{"direction": (0, 0, 0)}, {"color": (1, -1, 0)}, {"ambient": np.nan}, {"shadows": "yes"}],
)
def test_a_bad_light_is_named(bad):
    with pytest.raises(sb.InvalidValueError, match=next(iter(bad))):
        sb.Light(**bad)
