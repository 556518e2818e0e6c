"""The readers of mesh files: every spelling gives the same triangles, and damage a named error."""

import re
import warnings

import numpy as np
import pybullet as p
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from sightbullet.visuals.assets import files, numbers
from sightbullet.visuals.unreadable import UnreadableError
from tests.helpers import mesh_files
from tests.helpers.mesh_files import CORNERS, QUADS, TRIANGLES, wearing
from tests.helpers.rendering import compare
from tests.helpers.shapes import matrix, random_turn

OBJ, DAE = mesh_files.obj(), mesh_files.collada()
BROKEN_MATERIAL = (
    b'<instance_geometry url="#cube"><bind_material><technique_common><instance_material '
    b'symbol="M" target="#gone"/></technique_common></bind_material></instance_geometry>'
)
ODD_LIBRARIES = b'<library_images><image id="i"/></library_images><library_lights><light id="l"/>'
CUBES = {
    "a.obj": OBJ,
    "quads.obj": mesh_files.obj(QUADS),
    "windows.OBJ": b"\xef\xbb\xbf" + OBJ.replace(b"\n", b"\r\n"),
    "latin.obj": b"# caf\xe9 \x85 \x0c f 1 2 3\n" + OBJ,
    "backslash.obj": b"# C:\\models\\\n" + OBJ,
    "indefinite.obj": b"vn -1.#IND00 -1.#IND00 1.#QNAN\nvt 1.#INF\n" + OBJ,
    "lost library.obj": b"mtllib gone.mtl\nusemtl gone\n" + OBJ + b"l 1 2\np 1\nf 1 2\n",
    "binary.stl": mesh_files.binary_stl(),
    "solid.stl": b"solid" + mesh_files.binary_stl()[5:],
    "ascii.stl": mesh_files.ascii_stl(),
    "capitals.STL": mesh_files.ascii_stl().upper().replace(b"\n", b"\r\n\t"),
    "a.dae": mesh_files.collada(unit=0.01),
    "quads.dae": mesh_files.collada(quads=True),
    "mirrored.dae": mesh_files.collada(nodes=["<scale>1 -1 1</scale>"]),
    "material.dae": DAE.replace(b'<instance_geometry url="#cube"/>', BROKEN_MATERIAL),
    "lights.dae": DAE.replace(b"</asset>", b"</asset>" + ODD_LIBRARIES + b"</library_lights>"),
    "loose.dae": b"\n  "
    + DAE.replace(b"<asset>", b"<asset><!-- a -- b --><title>R&D \xe9</title>"),
    "windows.dae": b"\xef\xbb\xbf" + DAE.replace(b"\n", b"\r\n"),
}


def read(folder, name, content):
    (folder / name).write_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return files.read_triangles(folder / name)


@pytest.mark.parametrize("name", CUBES)
def test_every_kind_of_file_gives_the_same_cube(tmp_path, name):
    a, b, c = read(tmp_path, name, CUBES[name]).corners.transpose(1, 0, 2)
    assert len(a) == 12
    assert (a * np.cross(b, c)).sum() / 6 == pytest.approx(1)  # its volume, if all face outward


@settings(max_examples=100)
@given(st.randoms(use_true_random=False))
def test_an_obj_reads_the_same_however_it_is_spelled(tmp_path, random):
    """Each face follows its own corners, so that relative indices differ from face to face."""
    lines, count = ["vt 0.25 0.75", "vn 0 0 2"], 0
    for face in TRIANGLES:
        for corner in CORNERS[face]:
            number = random.choice(["{:g}", "{:+.3f}", "{:e}"]).format
            extra = random.choice(["", " 1.0", " 0.2 0.3 0.4", " # a corner"])
            lines.append("v " + " ".join(map(number, corner)) + extra)
        count += 3
        form, first = (
            random.choice(["{}", "{}/1", "{}//1", "{}/-1/-1"]),
            random.choice([-3, count - 2]),
        )
        lines.append("f " + " ".join(form.format(first + step) for step in range(3)))
        lines.append(random.choice(["", "# note \\", "s off", "g part", "o thing", "usemtl a"]))
    blanks = " ", "  ", "\t", " \t"
    lines = [
        random.choice(["", *blanks]) + line.replace(" ", random.choice(blanks)) for line in lines
    ]
    found = read(tmp_path, "a.obj", random.choice(["\n", "\r\n", " \n"]).join(lines).encode())
    assert found.corners.tolist() == CORNERS[TRIANGLES].tolist()


@settings(max_examples=600)
@given(st.sampled_from(sorted(CUBES)), st.randoms(use_true_random=False))
def test_a_damaged_file_gives_finite_triangles_or_an_error_that_names_it(tmp_path, name, random):
    content = bytearray(CUBES[name])
    junk = [b"", b"-", b"/", b"9" * 30, b"nan", b"<", b">", b"</p>", b"\0", b"\n", b"1e999", b"<!["]
    for _ in range(random.randint(1, 4)):
        start = random.randrange(len(content) + 1)
        content[start : start + random.choice([0, 1, 5, 60, 9999])] = random.choice(junk)
    try:
        found = read(tmp_path, name, bytes(content))
    except UnreadableError as error:
        assert name in str(error)
    else:
        assert np.isfinite(found.corners).all()


@settings(max_examples=60)
@given(st.integers(4, 30), st.integers(0, 2**32), st.sampled_from(["obj", "dae"]))
def test_the_triangles_of_a_concave_polygon_cover_exactly_its_area(tmp_path, count, seed, kind):
    rng = np.random.default_rng(seed)
    angles = (np.arange(count) + rng.uniform(0, 0.9, count)) * 2 * np.pi / count
    x, y = rng.uniform(0.1, 1, count) * (np.cos(angles), np.sin(angles))
    area = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2  # the shoelace formula
    turn = matrix(random_turn(rng))
    corners, face = np.column_stack([x, y, 0 * x]) @ turn.T, np.arange(count)
    content = mesh_files.obj([face], corners)
    if kind == "dae":
        content = re.sub(
            rb"<vcount>.*</p>",
            f"<vcount>{count}</vcount><p>{mesh_files.words(face.repeat(2))}</p>".encode(),
            mesh_files.collada(quads=True, corners=corners),
            flags=re.DOTALL,
        )
    a, b, c = read(tmp_path, f"a.{kind}", content).corners.transpose(1, 0, 2)
    areas = np.cross(b - a, c - a) @ turn[:, 2] / 2
    assert areas.min() > 0 and areas.sum() == pytest.approx(area)


def test_a_huge_concave_polygon_is_refused(tmp_path):
    angles = np.linspace(0, 6, 6000)
    star = (
        np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        * (1 + np.arange(6000) % 2)[:, None]
    )
    with pytest.raises(UnreadableError, match="concave polygon with more than 5,000 corners"):
        read(tmp_path, "a.obj", mesh_files.obj([np.arange(6000)], star))


@given(st.lists(st.floats(-1e9, 1e9), max_size=9), st.sampled_from(["{!r}", "{:E}", "{:+.4f}"]))
def test_numbers_are_parsed_as_python_parses_them(values, form):
    words = [form.format(value) for value in values]
    assert numbers.parse_floats("\n ".join(words)) == pytest.approx(
        [*map(float, words)], 1e-14, 1e-300
    )


@pytest.mark.parametrize(
    "node", ["<rotate>1 2 3 70</rotate><scale>1 3 .5</scale>", "<scale>-2 1 1</scale>"]
)
def test_collada_normals_stay_perpendicular_to_their_surface(tmp_path, node):
    """The file's normals are those of the sphere through the cube's corners."""
    plain, moved = (read(tmp_path, "a.dae", mesh_files.collada(nodes=[n])) for n in ("", node))
    order = slice(None, None, -1 if "-" in node else 1)  # mirroring reverses the corners
    linear = np.linalg.lstsq(
        plain.corners.reshape(-1, 3), moved.corners[:, order].reshape(-1, 3), rcond=None
    )[0]
    tangents = np.cross(plain.normals, (0.3, 0.5, 0.7)) @ linear
    assert (moved.normals[:, order] * tangents).sum(2) == pytest.approx(0, abs=1e-9)
    assert ((moved.normals * moved.corners).sum(2) > 0).all()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("points.obj", mesh_files.obj([])),
        ("nan.obj", mesh_files.obj(corners=CORNERS * np.nan)),
        ("nan.stl", mesh_files.binary_stl(CORNERS * np.nan)),
        ("no nodes.dae", mesh_files.collada(nodes=[])),
    ],
)
def test_a_mesh_with_nothing_to_draw_is_absent(client, world, tmp_path, name, content):
    wearing(client, tmp_path / name, content, (2, 0, 0))
    wearing(client, tmp_path / "cube.obj", OBJ, (5, 0, 0))
    assert sb.Lidar(world, [0]).scan(sb.Pose((0, 0, 0))).ranges[0, 0] == pytest.approx(4.5)


def test_a_symbolic_link_gives_a_mesh_its_format_and_its_materials(client, world, tmp_path):
    """As in a dataset's cache, where the files themselves are named by their hashes."""
    body = mesh_files.textured_square(client, tmp_path, Image.new("RGB", (2, 2), "red"))
    (tmp_path / "blobs").mkdir()
    (tmp_path / "square.obj").rename(tmp_path / "blobs" / "3fa9")
    (tmp_path / "square.obj").symlink_to(tmp_path / "blobs" / "3fa9")
    image = sb.Camera(world, sb.Frustum(), 9, 9).capture(sb.Pose((0, 0, 0)))
    assert image.body[4, 4] == body and image.rgb[4, 4, 0] > 100 > image.rgb[4, 4, 1]


def test_a_collada_scene_that_contains_itself_is_refused(tmp_path):
    circle = DAE.replace(b"<node>", b'<node id="n"><instance_node url="#n"/>')
    with pytest.raises(UnreadableError, match="more than 200,000 parts"):
        read(tmp_path, "a.dae", circle)


def test_collada_applies_every_transform_of_a_node_in_order(tmp_path):
    node = "<translate>1 0 0</translate><rotate>0 0 1 90</rotate><translate>2 0 0</translate>"
    corners = read(tmp_path, "a.dae", mesh_files.collada(unit=0.5, nodes=[node])).corners
    assert (corners.min((0, 1)) + corners.max((0, 1))) / 2 == pytest.approx((0.5, 1, 0))


@pytest.mark.parametrize("kind", ["obj", "stl"])
def test_another_programs_export_reads_as_it_was_written(tmp_path, kind):
    ball = trimesh.creation.icosphere(3)
    ball.export(tmp_path / f"a.{kind}")
    assert np.allclose(
        files.read_triangles(tmp_path / f"a.{kind}").corners, ball.triangles, atol=1e-6
    )


@pytest.mark.parametrize("name", ["backslash.obj", "indefinite.obj", "material.dae", "loose.dae"])
def test_the_renderer_does_draw_the_odd_files(client, world, tmp_path, name):
    wearing(client, tmp_path / name, CUBES[name])
    drawn, same, near = compare(world, sb.Pose.look_at((2, 1, 1), (0, 0, 0)))
    assert min(same, near) > 0.995 * drawn > 1000


@pytest.mark.parametrize("scale", [(-1, 2, 3), (1, -2, -3), (-1, -2, -3)])
def test_a_mirrored_mesh_keeps_its_outside(client, world, scale):
    look = p.createVisualShape(
        p.GEOM_MESH, fileName="cube.obj", meshScale=scale, physicsClientId=client
    )
    body, eye = (
        p.createMultiBody(0, -1, look, (5, 0.2, 0.1), physicsClientId=client),
        sb.Pose((0, 0, 0)),
    )
    assert sb.Lidar(world, [0]).scan(eye).ranges[0, 0] == pytest.approx(4.5)
    depth = sb.Camera(world, sb.Frustum()).capture(eye).depth
    assert depth[np.isfinite(depth)] == pytest.approx(4.5)
    points, normals = world.snapshot().surface(body, 60)
    assert (((points - (5, 0.2, 0.1)) * normals).sum(1) > 0).all()
