"""The patched `getCameraImage` against the real one, on the same client."""

import os

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from tests.conftest import host_client
from tests.helpers.mesh_files import CORNERS, TRIANGLES, obj, wearing
from tests.helpers.rendering import RENDERER, as_arrays, mismatches, projection
from tests.helpers.shapes import box, load
from tests.patch.comparing import EYE, assert_alike, both

RED, GREEN = (1, 0, 0, 1), (0, 1, 0, 1)


@pytest.mark.parametrize("flags", [0, p.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX])
def test_the_reply_is_the_renderers(patched, flags):
    load(patched, "plane.urdf"), load(patched, "kuka_iiwa/model.urdf")
    theirs, ours = both(patched, flags=flags, renderer=p.ER_BULLET_HARDWARE_OPENGL)
    assert_alike(theirs, ours)
    assert type(ours) is tuple and ours[:2] == theirs[:2]
    assert (as_arrays(ours)[2][..., 3] == 255).all()
    for a, b in zip(theirs[2:], ours[2:]):
        assert (type(a), np.shape(a), np.array(a).dtype) == (
            type(b),
            np.shape(b),
            np.array(b).dtype,
        )
    assert_alike(*both(patched))


@settings(max_examples=32)
@given(st.tuples(*[st.sampled_from([1, -1])] * 4))
def test_mirrored_matrices_give_the_renderers_image(patched, signs):
    p.resetSimulation(physicsClientId=patched)
    load(patched, "duck_vhacd.urdf", globalScaling=9)
    view = np.reshape(EYE.view_matrix, (4, 4)) * (*signs[:2], 1, 1)
    lens = np.reshape(p.computeProjectionMatrix(-0.04, 0.06, -0.03, 0.05, 0.1, 9), (4, 4)) * (
        *signs[2:],
        1,
        1,
    )
    assert_alike(*both(patched, view.ravel(), tuple(lens.ravel())))


def test_light_arguments_last_and_are_handed_back(patched):
    box(patched, (0, 0, 0), (0.4, 0.4, 0.4))
    light, arguments = (
        {"lightDirection": (1, 0, 0.2), "lightAmbientCoeff": 0.2},
        (32, 32, EYE.view_matrix, projection()),
    )
    plain = p.getCameraImage(*arguments, physicsClientId=patched)[2]
    first = p.getCameraImage(*arguments, **light, physicsClientId=patched)
    p.resetSimulation(physicsClientId=patched), box(patched, (0, 0, 0), (0.4, 0.4, 0.4))
    assert np.array_equal(p.getCameraImage(*arguments, physicsClientId=patched)[2], first[2])
    sb.patch_pybullet().undo()
    assert_alike(RENDERER(*arguments, physicsClientId=patched), first)
    assert not np.array_equal(first[2], plain)


@pytest.mark.parametrize(
    "light",
    [
        {},
        {"lightDirection": (3, 1, 0.4), "lightDistance": 0.7},
        {"lightDirection": (1, -2, -1), "lightColor": (2, 0.5, 1), "lightSpecularCoeff": 0.6},
        {"lightDirection": (0, 0, 1), "shadow": 0},
        {"lightDistance": 0},
    ],
)
@pytest.mark.parametrize("planes", [(0.01, 100), (0.3, 2.5)])
def test_shadows_are_those_of_the_renderers_shadow_map(patched, light, planes):
    load(patched, "plane.urdf"), load(patched, "r2d2.urdf", (0, 0.1, 0.5), globalScaling=0.6)
    invisible = box(patched, (-0.3, 0.1, 0.9), (0.1, 0.1, 0.1))
    p.changeVisualShape(invisible, -1, rgbaColor=(1, 1, 1, 0), physicsClientId=patched)
    lens = p.computeProjectionMatrixFOV(60, 4 / 3, *planes)
    assert_alike(*both(patched, lens=lens, **{"shadow": 1} | light))


@pytest.mark.parametrize(
    "options",
    [
        {"view": tuple(np.round(EYE.view_matrix, 2))},
        {"lens": (1.5, 0.2, 0, 0, -0.3, *projection()[5:])},
        {"flags": p.ER_USE_PROJECTIVE_TEXTURE},
        {"view": np.reshape(EYE.view_matrix, (4, 4))},  # ignored, as its length is 4
    ],
)
def test_unusual_matrices_and_flags_give_the_renderers_image(patched, options):
    load(patched, "duck_vhacd.urdf", globalScaling=12)
    both(patched)
    assert_alike(*both(patched, **options))


def test_a_distant_camera_tells_near_surfaces_apart(patched):
    """This is how Ravens imitates an orthographic camera."""
    (
        load(patched, "cube.urdf", (0, 0, 0), (0.1, 0.2, 0.3, 0.9)),
        box(patched, (0.1, 0, 0), (0.7, 0.5, 0.1)),
    )
    view = p.computeViewMatrix((0, 0, 1000), (0, 0, 0), (0.1, 1, 0))
    theirs, ours = map(
        as_arrays, both(patched, view, p.computeProjectionMatrixFOV(0.1, 4 / 3, 999, 1001))
    )
    assert (theirs[4] == ours[4]).mean() > 0.998 and np.median(np.abs(theirs[3] - ours[3])) < 1e-4


def test_a_call_with_no_matrices_keeps_the_last_clipping_planes():
    def frames():
        with host_client() as client:
            load(client, "plane.urdf"), load(client, "r2d2.urdf")
            first = p.getCameraImage(64, 48, physicsClientId=client)
            p.getCameraImage(
                8,
                8,
                EYE.view_matrix,
                p.computeProjectionMatrixFOV(9, 1, 0.5, 4),
                physicsClientId=client,
            )
            second = p.getCameraImage(64, 48, physicsClientId=client)
            patch.undo()
            return first, second, p.getCameraImage(64, 48, physicsClientId=client)

    with sb.patch_pybullet() as patch:
        ours = frames()
    for pair in zip(frames(), ours):
        assert_alike(*pair)
    assert not patch.report().fallbacks


def test_an_image_clears_the_flags_of_the_last_urdf(patched, tmp_path):
    load(patched, "cube.urdf", (9, 9, 9), flags=p.URDF_USE_MATERIAL_COLORS_FROM_MTL)
    p.getCameraImage(8, 8, EYE.view_matrix, projection(), physicsClientId=patched)
    look = p.createVisualShape(
        p.GEOM_MESH, fileName="duck.obj", rgbaColor=RED, physicsClientId=patched
    )
    body = p.createMultiBody(0, -1, look, physicsClientId=patched)
    assert p.getVisualShapeData(body, physicsClientId=patched)[0][7] == RED


def test_textures_and_single_shapes_colours_are_followed(patched):
    parts = {
        "halfExtents": [(0.2, 0.2, 0.2)] * 2,
        "visualFramePositions": [(0, -0.3, 0), (0, 0.3, 0)],
    }
    look = p.createVisualShapeArray([p.GEOM_BOX] * 2, **parts, physicsClientId=patched)
    body, skin = (
        p.createMultiBody(0, -1, look, physicsClientId=patched),
        p.loadTexture("uvmap.png", patched),
    )
    for change in (
        {"textureUniqueId": skin},
        {"shapeIndex": 1, "rgbaColor": RED},
        {"shapeIndex": 0, "textureUniqueId": -1, "rgbaColor": GREEN},
        {"shapeIndex": 1, "rgbaColor": (1, 1, 1, 0)},
        {"rgbaColor": (0.5, 0.7, 1, 1)},
        {"textureUniqueId": 99},
    ):
        p.changeVisualShape(body, -1, **change, physicsClientId=patched)
        assert_alike(*both(patched))


@pytest.mark.parametrize("caching", [0, 1])
def test_a_texture_file_that_is_rewritten_gives_what_the_engine_loaded(patched, tmp_path, caching):
    p.setPhysicsEngineParameter(enableFileCaching=caching, physicsClientId=patched)
    for color in ("red", "blue", "green"):
        if color != "blue":
            p.resetSimulation(physicsClientId=patched)
            body = box(patched, (0, 0, 0), (0.4, 0.4, 0.4))
        Image.new("RGB", (2, 2), color).save(tmp_path / "a.png")
        skin = p.loadTexture(str(tmp_path / "a.png"), patched)
        os.remove(tmp_path / "a.png")
        p.changeVisualShape(body, -1, -1, skin, (1, 1, 1, 1), physicsClientId=patched)
        assert_alike(*both(patched))
    p.setPhysicsEngineParameter(enableFileCaching=1, physicsClientId=patched)


def test_meshes_from_vertices_are_on_the_right_links(patched):
    """The engine renumbers links depth first, and draws no collider that is made from vertices."""
    mesh = {"vertices": CORNERS, "indices": TRIANGLES.ravel().tolist(), "physicsClientId": patched}
    looks = [
        p.createVisualShape(
            p.GEOM_MESH, meshScale=(0.3, 0.3, 0.3), **{**mesh, "vertices": CORNERS * (1, k, 1 / k)}
        )
        for k in (0.5, 1, 2)
    ]
    solid, turns, zeros = (
        p.createCollisionShape(p.GEOM_MESH, **mesh),
        [(0, 0, 0, 1)] * 3,
        [(0, 0, 0)] * 3,
    )
    places = (0, -0.4, 0), (0, 0.4, 0), (0.4, 0, 0)
    links = (
        [1] * 3,
        [-1] * 3,
        looks,
        places,
        turns,
        zeros,
        turns,
        [0, 0, 1],
        [p.JOINT_FIXED] * 3,
        zeros,
    )
    p.createMultiBody(
        0, solid, -1, zeros[0], turns[0], zeros[0], turns[0], *links, physicsClientId=patched
    )
    assert_alike(*both(patched, flags=1))


def test_a_mesh_is_kept_though_its_file_goes_at_once_or_is_on_the_search_path(patched, tmp_path):
    (tmp_path / "cube.obj").write_bytes(obj(corners=CORNERS * 0.7))
    p.setAdditionalSearchPath(str(tmp_path), patched)
    look = p.createVisualShape(p.GEOM_MESH, fileName="cube.obj", physicsClientId=patched)
    p.createMultiBody(0, -1, look, physicsClientId=patched)
    os.remove(tmp_path / "cube.obj")
    assert_alike(*both(patched))
    assert sb.Lidar(sb.World(patched), [0]).scan(sb.Pose((-1, 0, 0))).ranges[0, 0] == pytest.approx(
        0.65
    )


@pytest.mark.parametrize(
    "source", ["data", "heightmaps/wm_height_out.png", "heightmaps/ground0.txt"]
)
def test_a_heightfield_is_the_renderers(patched, source):
    heights = np.random.default_rng(0).uniform(0, 0.1, 12 * 9)
    data = {"heightfieldData": heights, "numHeightfieldRows": 12, "numHeightfieldColumns": 9}
    given = data | {"meshScale": (0.2, 0.3, 1)} if source == "data" else {"fileName": source}
    given = {"meshScale": (0.02, 0.02, 0.05)} | given
    shape = p.createCollisionShape(p.GEOM_HEIGHTFIELD, **given, physicsClientId=patched)
    p.createMultiBody(0, shape, physicsClientId=patched)
    assert_alike(*both(patched))


def test_every_sensor_sees_recorded_terrain_with_no_engine_even_once_it_is_replaced(patched):
    size = {"numHeightfieldRows": 3, "numHeightfieldColumns": 3, "physicsClientId": patched}
    peak, world = np.eye(9)[4], sb.World(patched)
    shape = p.createCollisionShape(
        p.GEOM_HEIGHTFIELD, heightfieldData=peak, meshScale=(1, 1, 2), **size
    )
    p.createMultiBody(0, shape, -1, (0, 0, 1), physicsClientId=patched)
    before = world.snapshot()
    p.createCollisionShape(
        p.GEOM_HEIGHTFIELD, heightfieldData=3 * peak, replaceHeightfieldIndex=shape, **size
    )
    after = world.snapshot()
    p.disconnect(patched)
    assert [one.cast((0, 0, 9), (0, 0, -1)).distances for one in (before, after)] == [7, 3]


@pytest.mark.parametrize("spread", [0.5, 3])
def test_replaced_heights_are_drawn_only_when_the_renderer_takes_them(patched, spread):
    size = {"numHeightfieldRows": 9, "numHeightfieldColumns": 7, "physicsClientId": patched}
    first, second = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 63))
    shape = p.createCollisionShape(
        p.GEOM_HEIGHTFIELD, heightfieldData=first, meshScale=(0.2, 0.2, 1), **size
    )
    body = p.createMultiBody(0, shape, physicsClientId=patched)
    before = both(patched)[0]
    p.createCollisionShape(
        p.GEOM_HEIGHTFIELD, heightfieldData=second * spread, replaceHeightfieldIndex=shape, **size
    )
    assert_alike(*both(patched))
    assert mismatches(before, both(patched)[0]).any() == (spread < 1)
    p.removeBody(body, patched), p.createMultiBody(0, shape, physicsClientId=patched)
    assert_alike(*both(patched))


def with_links(client, count=1, **options):
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.3, 0.2, 0.1), physicsClientId=client)
    zero, upright = (0, 0, 0), (0, 0, 0, 1)
    link = 1, shape, -1, (0, 0.1, 0.3), upright, zero, upright, 0, p.JOINT_REVOLUTE, (0, 0, 1)
    links = ([field] * count for field in link)
    p.createMultiBody(
        0, shape, -1, zero, upright, zero, upright, *links, **options, physicsClientId=client
    )


def with_stale_texture(client):
    skin = p.loadTexture("uvmap.png", client)
    p.resetSimulation(physicsClientId=client), load(client, "duck_vhacd.urdf")
    p.changeVisualShape(load(client, "cube.urdf"), -1, textureUniqueId=skin, physicsClientId=client)


def test_bodies_made_in_a_batch_are_drawn_once_pybullet_reports_their_joints(patched, recwarn):
    with_links(patched, batchPositions=[(0, y, 0) for y in (-0.6, 0, 0.6)])
    assert_alike(*both(patched))
    assert "syncBodyInfo" in str(recwarn.pop(sb.SightBulletWarning).message)
    p.syncBodyInfo(patched)
    assert_alike(*both(patched))
    assert sum(sb.patch_pybullet().report().fallbacks.values()) == 1


@pytest.mark.parametrize(
    ("make", "options", "why"),
    [
        (lambda c: load(c, "r2d2.urdf", useMaximalCoordinates=True), {}, "useMaximalCoordinates"),
        (lambda c: with_links(c, useMaximalCoordinates=True), {}, "useMaximalCoordinates"),
        (lambda c: with_links(c, count=127), {}, "URDF_MERGE_FIXED_LINKS"),
        (with_stale_texture, {}, "Load the texture again"),
        (id, {"lens": tuple(np.diag([1, 1, -0.2, 1]).ravel())}, "not a perspective"),
        (id, {"view": (0,) * 16}, "view matrix"),
        (id, {"lightDirection": (0, 0, 0)}, "no direction"),
    ],
)
def test_what_it_cannot_draw_goes_to_the_renderer_with_one_warning(
    patched, recwarn, make, options, why
):
    box(patched, (0, 0, 0), (0.3, 0.3, 0.3))
    p.getCameraImage(
        4, 4, EYE.view_matrix, projection(), lightColor=(1, 0, 0), physicsClientId=patched
    )
    make(patched)
    for _ in range(2):
        ours = both(patched, **options)[1]
        theirs = both(patched, lightColor=(1, 0, 0), **options)[0]
        assert all(np.array_equal(a, b, equal_nan=True) for a, b in zip(theirs, ours))
    warning = recwarn.pop(sb.SightBulletWarning)
    assert why in str(warning.message) and warning.filename == both.__code__.co_filename


def test_a_non_unit_quaternion_is_left_to_the_renderer_while_it_displaces_links(patched, recwarn):
    def fallbacks_after_a_frame():
        assert_alike(*both(patched))
        return sum(sb.patch_pybullet().report().fallbacks.values())

    robot, cube = load(patched, "r2d2.urdf"), box(patched, (0, 0, 0))
    p.resetBasePositionAndOrientation(cube, (0, 0.8, 0), (0, 0, 1, 1), patched)
    assert fallbacks_after_a_frame() == 0
    for count in (1, 2):
        p.resetBasePositionAndOrientation(robot, (0, 0, 0), (0, 0, 0.7, 0.7), patched)
        assert fallbacks_after_a_frame() == count
        if count == 1:
            p.resetBasePositionAndOrientation(robot, (0, 0, 0), (0, 0, 0.6, 0.8), patched)
        else:
            p.setGravity(0, 0, -10, patched), p.stepSimulation(patched)
        assert fallbacks_after_a_frame() == count
    assert "unit quaternion" in str(recwarn.pop(sb.SightBulletWarning).message)


def test_the_light_lasts_when_the_camera_is_patched_a_second_time():
    with sb.patch_pybullet(camera=False), host_client() as client:
        load(client, "cube.urdf")
        with sb.patch_pybullet():
            both(client, lightAmbientCoeff=0.1)
        with sb.patch_pybullet():
            assert_alike(*both(client))


def test_recolouring_a_mesh_that_is_left_to_the_renderer_spoils_nothing(patched, tmp_path):
    body = wearing(patched, tmp_path / "a.obj", obj().replace(b"\n", b"\r"))
    p.changeVisualShape(body, -1, shapeIndex=0, rgbaColor=RED, physicsClientId=patched)
    p.removeBody(body, patched), load(patched, "cube.urdf")
    assert_alike(*both(patched))
