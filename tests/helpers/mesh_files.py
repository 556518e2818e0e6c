"""Mesh files of each kind, and bodies that wear them."""

import struct

import numpy as np

from tests.helpers.shapes import load

CORNERS = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
TRIANGLES = np.vstack([QUADS[:, [0, 1, 2]], QUADS[:, [0, 2, 3]]])


def words(numbers):
    return " ".join(map(str, np.ravel(numbers).tolist()))


def obj(faces=TRIANGLES, corners=CORNERS):
    lines = [f"v {words(corner)}" for corner in corners] + [f"f {words(f + 1)}" for f in faces]
    return "\n".join([*lines, ""]).encode()


def binary_stl(corners=CORNERS):
    facets = (struct.pack("<12x9f2x", *corners[face].ravel()) for face in TRIANGLES)
    return struct.pack("<80xI", len(TRIANGLES)) + b"".join(facets)


def ascii_stl():
    loops = ("".join(f"vertex {words(corner)}\n" for corner in CORNERS[f]) for f in TRIANGLES)
    facets = (f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    return f"solid cube\n{''.join(facets)}endsolid cube\n".encode()


def collada(unit=1, up="Z_UP", nodes=("",), quads=False, corners=CORNERS):
    """A cube for each of `nodes`, which are COLLADA transforms."""
    faces = QUADS if quads else TRIANGLES
    kind, counts = (
        ("polylist", f"<vcount>{words([4] * 6)}</vcount>") if quads else ("triangles", "")
    )
    sources = "".join(
        f"""<source id="{name}"><float_array id="{name}s" count="24">{words(values)}</float_array>
        <technique_common><accessor source="#{name}s" count="8" stride="3">
        <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
        </accessor></technique_common></source>"""
        for name, values in (("point", corners / unit), ("normal", CORNERS))
    )
    placed = "".join(f'<node>{node}<instance_geometry url="#cube"/></node>' for node in nodes)
    return f"""<?xml version="1.0"?>
    <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset><unit meter="{unit}" name="unit"/><up_axis>{up}</up_axis></asset>
    <library_geometries><geometry id="cube"><mesh>{sources}
    <vertices id="corners"><input semantic="POSITION" source="#point"/></vertices>
    <{kind} count="{len(faces)}"><input semantic="VERTEX" source="#corners" offset="0"/>
    <input semantic="NORMAL" source="#normal" offset="1"/>{counts}
    <p>{words(faces.repeat(2))}</p></{kind}></mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="scene">{placed}</visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#scene"/></scene></COLLADA>""".encode()


LONG = CORNERS * (0.3, 0.5, 0.8)
COLLADA_FILES = {
    "plain": collada(corners=LONG),
    "in millimetres": collada(unit=0.001, corners=LONG),
    "Y up": collada(up="Y_UP", corners=LONG),
    "two nodes": collada(
        corners=LONG,
        nodes=(
            "<translate>0.3 0 0</translate>",
            "<matrix>0 -1 0 0 1 0 0 .4 0 0 1 .2 0 0 0 1</matrix>",
        ),
    ),
}


def wearing(client, path, content, position=(0, 0, 0), collider="", scale="1 1 1"):
    """A body whose visual shape is this file."""
    path.write_bytes(content)
    visual = f'<visual><geometry><mesh filename="{path}" scale="{scale}"/></geometry></visual>'
    solid = collider and f"<collision><geometry>{collider}</geometry></collision>"
    urdf = path.with_name(f"{path.name}.urdf")
    urdf.write_text(f'<robot name="r"><link name="a">{visual}{solid}</link></robot>')
    return load(client, str(urdf), position)


def textured_square(client, folder, skin):
    """It faces the origin from 3 m along X. `skin` is an image, a file's bytes, or None."""
    if skin is not None:
        file = folder / "skin.png"
        file.write_bytes(skin) if isinstance(skin, bytes) else skin.save(file)
    (folder / "square.mtl").write_text("newmtl skin\nmap_Kd skin.png\n")
    corners = "v 3 1 -1\nv 3 -1 -1\nv 3 -1 1\nv 3 1 1\nvt -1 0\nvt 1 0\nvt 1 1\nvt -1 1\n"
    text = f"mtllib square.mtl\nusemtl skin\n{corners}f 1/1 2/2 3/3 4/4\n"
    return wearing(client, folder / "square.obj", text.encode())
