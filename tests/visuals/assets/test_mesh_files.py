"""The readers of mesh files: every spelling gives the same triangles, and damage a named error."""

import warnings

import numpy as np
import pybullet as p
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from sightbullet.visuals.assets import files
from sightbullet.visuals.unreadable import UnreadableError
from tests.helpers import mesh_files
from tests.helpers.mesh_files import CORNERS, QUADS, TRIANGLES, wearing
from tests.helpers.rendering import compare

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
        assert len(found.corners) and np.isfinite(found.corners).all()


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
