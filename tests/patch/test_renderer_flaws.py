"""The patch draws shapes, files and soft bodies as the renderer does, flaws included."""

import io

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from PIL import Image

import sightbullet as sb
from tests.helpers import mesh_files
from tests.helpers.mesh_files import CORNERS, TRIANGLES, wearing
from tests.helpers.rendering import MODELS, add_model, drawn_pixels, mismatches, tumble
from tests.helpers.shapes import box, step
from tests.patch.comparing import EYE, assert_alike, both


def shape(client, kind, **options):
    look = p.createVisualShape(kind, **options, physicsClientId=client)
    return p.createMultiBody(0, -1, look, physicsClientId=client)


@pytest.mark.parametrize("name", MODELS)
def test_a_stock_model_is_the_renderers(patched, name):
    tumble(patched, add_model(patched, name), np.zeros(3), np.random.default_rng(2))
    for shadow in (0, 1):
        assert_alike(*both(patched, shadow=shadow, flags=1))


@pytest.mark.parametrize("kind", [p.GEOM_SPHERE, p.GEOM_CYLINDER, p.GEOM_CAPSULE])
@pytest.mark.parametrize(("radius", "length"), [(0.5, 0.1), (0.3, 0.6), (0.2, 1.5)])
def test_a_round_shape_is_the_renderers_polyhedron(patched, kind, radius, length):
    body = shape(
        patched, kind, radius=radius, length=length, visualFrameOrientation=(0.5, 0.1, 0.7, 0.5)
    )
    assert_alike(*both(patched))
    skin = p.loadTexture("colors16.png", patched)
    p.changeVisualShape(body, -1, textureUniqueId=skin, physicsClientId=patched)
    # Rounding can make Bullet split a cylinder's flat end differently, which shifts its texture.
    assert_alike(*both(patched), share=0.01 if kind == p.GEOM_CYLINDER else 0.003)


@pytest.mark.parametrize("name", ["humanoid_symmetric", "half_cheetah", "pusher"])
def test_the_capsules_of_an_mjcf_model_are_the_renderers(patched, name):
    bodies = p.loadMJCF(f"mjcf/{name}.xml", physicsClientId=patched)
    tumble(
        patched,
        max(bodies, key=lambda body: p.getNumJoints(body, patched)),
        np.zeros(3),
        np.random.default_rng(0),
    )
    assert_alike(*both(patched, flags=1))


@pytest.mark.parametrize("normal", [(0, 0, 1), (0.3, 0.2, 0.9), (0.8, 0.1, 0.5)])
def test_a_tilted_plane_is_drawn_level(patched, tmp_path, normal):
    collider = p.createCollisionShape(p.GEOM_PLANE, planeNormal=normal, physicsClientId=patched)
    body = p.createMultiBody(0, collider, physicsClientId=patched)
    assert_alike(*both(patched))
    p.removeBody(body, patched)
    plane = f'<geometry><plane normal="{mesh_files.words(normal)}"/></geometry>'
    (tmp_path / "a.urdf").write_text(
        f'<robot name="r"><link name="a"><collision>{plane}</collision></link></robot>'
    )
    p.loadURDF(str(tmp_path / "a.urdf"), physicsClientId=patched)
    assert_alike(*both(patched))


@pytest.mark.parametrize(
    "options",
    [
        {"meshScale": (-0.5, 0.5, 0.5), "fileName": "duck.obj"},
        {"rgbaColor": (200, 30, -1.3, 1), "fileName": "cube.obj"},
        {"vertices": CORNERS, "indices": TRIANGLES.ravel().tolist(), "uvs": CORNERS},
    ],
    ids=["mirrored", "colour above one", "uvs with three columns"],
)
def test_odd_arguments_have_the_renderers_effect(patched, options):
    shape(patched, p.GEOM_MESH, **options)
    assert_alike(*both(patched))


def test_a_fine_mesh_has_the_renderers_holes(patched):
    """Each triangle covers less than 0.005 square pixels."""
    heights = {
        "numHeightfieldRows": 300,
        "numHeightfieldColumns": 300,
        "heightfieldData": [0] * 300**2,
    }
    terrain = p.createCollisionShape(
        p.GEOM_HEIGHTFIELD, meshScale=(0.002, 0.002, 1), **heights, physicsClientId=patched
    )
    p.createMultiBody(0, terrain, physicsClientId=patched)
    theirs, ours = both(patched)
    seen = sb.Camera(sb.World(patched), sb.Frustum(64), 96, 72).capture(EYE).body >= 0
    assert (
        mismatches(theirs, ours).sum() <= 2 and drawn_pixels(theirs, ours).sum() < 0.8 * seen.sum()
    )


U_SHAPE = np.array([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]) / 3 - 0.5
FILES = {
    "concave.obj": mesh_files.obj([np.arange(8)], np.column_stack([U_SHAPE, np.zeros(8)])),
    "points.obj": mesh_files.obj([]),
    "ascii.stl": mesh_files.ascii_stl(),
    "padded.stl": mesh_files.binary_stl() + b"\0\0",
    "quads.dae": mesh_files.collada(quads=True),
    "order.dae": mesh_files.collada(
        nodes=["<rotate>0 0 1 40</rotate><scale>1.2 .5 1</scale><rotate>1 0 0 30</rotate>"]
    ),
    "mirrored.dae": mesh_files.collada(nodes=["<scale>1 -1 1</scale>"]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_misread_as_the_renderer_misreads_it(patched, tmp_path, name):
    box(patched, (0, 0, -1), (2, 2, 0.1))
    wearing(patched, tmp_path / name, FILES[name])
    assert_alike(*both(patched))


@pytest.mark.parametrize(
    "content",
    [mesh_files.obj().replace(b"\n", b"\r"), b"v 0 0 0" + b" " * 1100 + b"\n" + mesh_files.obj()],
)
def test_an_obj_file_with_odd_lines_is_left_to_the_renderer(patched, recwarn, tmp_path, content):
    wearing(patched, tmp_path / "a.obj", content)
    assert not mismatches(*both(patched)).any()
    assert "lines of an OBJ file" in str(recwarn.pop(sb.SightBulletWarning).message)


def test_the_first_material_with_the_same_first_word_is_used(patched, tmp_path):
    for color in ("red", "blue"):
        Image.new("RGB", (2, 2), color).save(tmp_path / f"{color}.png")
    materials = "newmtl Material 1\nmap_Kd red.png\nnewmtl Material 2\nmap_Kd blue.png\n"
    (tmp_path / "a.mtl").write_text(materials)
    wearing(patched, tmp_path / "a.obj", b"mtllib a.mtl\nusemtl Material 2\n" + mesh_files.obj())
    assert_alike(*both(patched))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "I;16")],
        ("png", "P", {"bits": 4}),
        *[("jpeg", "RGB", {"subsampling": subsampling}) for subsampling in range(3)],
        ("jpeg", "RGB", {"progressive": True}),
        *[("jpeg", mode, {}) for mode in ("L", "CMYK")],
        *[("bmp", mode, {}) for mode in ("RGB", "L", "P")],
        *[("tga", mode, {"rle": rle}) for mode in ("RGB", "RGBA", "L") for rle in (False, True)],
        *[(kind, "RGB", {}) for kind in ("gif", "ppm", "tiff")],
    ],
)
def test_a_texture_is_drawn_only_if_the_renderer_can_decode_it(
    patched, tmp_path, kind, mode, options
):
    colors = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    image = Image.fromarray(colors).resize((41, 37), Image.Resampling.BICUBIC)
    file = io.BytesIO()
    (image.convert("L") if mode == "I;16" else image).convert(mode).save(file, kind, **options)
    (tmp_path / "skin").write_bytes(file.getvalue())
    skin = p.loadTexture(str(tmp_path / "skin"), patched)
    body = shape(patched, p.GEOM_SPHERE, radius=0.6)
    p.changeVisualShape(body, -1, textureUniqueId=skin, physicsClientId=patched)
    assert_alike(*both(patched))


TETRAHEDRA = """# vtk DataFile Version 2.0
two tetrahedra
ASCII
DATASET UNSTRUCTURED_GRID
POINTS 5 double
0 0 0
0.9 0 0
0 0.9 0
0 0 0.9
0.7 0.7 0.7
CELLS 2 10
4 0 1 2 3
4 1 2 3 4
CELL_TYPES 2
10
10
"""


def load_soft_body(client, folder, kind):
    options = {"mass": 1, "useMassSpring": 1, "physicsClientId": client}
    pose = (0, 0, 0.2), (0.1, 0.2, 0.3, 0.927)
    p.resetSimulation(p.RESET_USE_DEFORMABLE_WORLD, client), p.setGravity(0, 0, -10, client)
    if kind == "vtk":
        (folder / "a.vtk").write_text(TETRAHEDRA)
        return p.loadSoftBody(str(folder / "a.vtk"), *pose, **options)
    cloth = p.loadSoftBody(f"{pybullet_data.getDataPath()}/cloth_z_up.obj", *pose, 0.6, **options)
    p.createSoftBodyAnchor(cloth, 0, -1, -1, physicsClientId=client)
    return cloth


@pytest.mark.parametrize("kind", ["obj", "vtk"])
def test_a_soft_body_is_the_renderers_as_it_moves_and_changes(patched, tmp_path, kind):
    body = load_soft_body(patched, tmp_path, kind)
    for change in (
        {},
        {"rgbaColor": (1, 0.5, 0.2, 1)},
        {"textureUniqueId": p.loadTexture("uvmap.png", patched)},
    ):
        p.changeVisualShape(body, -1, **change, physicsClientId=patched)
        assert_alike(*both(patched, shadow=1))
        step(patched, 15)
    p.changeVisualShape(body, -1, flags=0, physicsClientId=patched)  # one-sided
    box(patched, (0, 0, -1), (2, 2, 0.1))
    assert_alike(*both(patched, shadow=1))


def test_our_camera_draws_a_soft_bodys_texture(client, world, tmp_path):
    """The ambient light alone shows the texture, whatever the normals are."""
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8)).save(
        tmp_path / "a.png"
    )
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd a.png\n")
    grid = np.mgrid[:6, :6].reshape(2, -1).T / 5
    firsts = [first + 1 for first in range(30) if first % 6 < 5]
    lines = [f"v {x - 0.5} {y - 0.5} 0\nvt {x} {y * y}" for x, y in grid]
    lines += ["f " + " ".join(f"{i + j}/{i + j}" for j in (0, 6, 7, 1)) for i in firsts]
    (tmp_path / "a.obj").write_text("\n".join(["mtllib a.mtl", "usemtl m", *lines]))
    p.resetSimulation(p.RESET_USE_DEFORMABLE_WORLD, client)
    p.loadSoftBody(str(tmp_path / "a.obj"), mass=1, useMassSpring=1, physicsClientId=client)
    step(client)
    camera = sb.Camera(
        world, sb.Frustum(), 96, 72, light=sb.Light(ambient=1, diffuse=0, specular=0)
    )
    light = {"lightAmbientCoeff": 1, "lightDiffuseCoeff": 0, "lightSpecularCoeff": 0}
    theirs = np.reshape(both(client, lens=camera.projection_matrix, **light)[0][2], (72, 96, 4))
    image = camera.capture(EYE)
    is_alike = (theirs[..., :3] == image.rgb).all(2)[image.body >= 0]
    assert is_alike.mean() > 0.99 and len(np.unique(image.rgb.reshape(-1, 3), axis=0)) > 20
