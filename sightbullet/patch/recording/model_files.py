"""The few facts that the patch has to read from a URDF, SDF or MJCF file itself."""

import os
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.patch.recording.files import ClientFiles, folder_of
from sightbullet.patch.sources import AxisEnds, PlaneNormal
from sightbullet.visuals.assets import lenient_xml

# A mesh file's name, in an attribute of a URDF or an MJCF file, or in an element of an SDF file.
_MESH_NAME = re.compile(
    rb"""(?:filename\s*=\s*["']|file\s*=\s*["']|<uri>\s*)(?:\w+://)?([^"'<]+\.(?:obj|stl|dae))""",
    re.IGNORECASE,
)
_UP: Vec = 0.0, 0.0, 1.0


def read(files: ClientFiles, name: str) -> bytes | None:
    """Return the contents of the model file that PyBullet has just loaded, if it is found."""
    found_name = files.find(name)
    if found_name is None:
        return None
    opens_new_files = files.is_caching and not files.is_cached(found_name)
    contents = files.read(found_name)
    if contents and opens_new_files:
        _note_opened_meshes(files, found_name, contents)
    return contents


def _note_opened_meshes(files: ClientFiles, found_name: str, contents: bytes) -> None:
    """Note that PyBullet has opened every mesh that a model names, even those for colliders."""
    # PyBullet looks in the working directory, and then in the model's folder and those above it.
    folders = [""]
    folder = folder_of(found_name)
    while folder:
        folders.append(folder)
        folder = folder_of(folder[:-1])
    for name in map(os.fsdecode, set(_MESH_NAME.findall(contents))):
        for folder in folders:
            if files.read(folder + name) is not None:
                break


def link_count(contents: bytes) -> int:
    """Return the number of links in a URDF file, counting the base."""
    return len(lenient_xml.parse(contents).findall("link"))


def plane_normal(contents: bytes) -> PlaneNormal | None:
    """Return the normal that all the planes in a model file share, or None if they differ."""
    normals = set()
    for plane in lenient_xml.parse(contents).iter("plane"):
        text = plane.get("normal") or plane.findtext("normal")
        x, y, z = map(float, text.split()) if text else _UP
        normals.add((x, y, z))
    if len(normals) > 1:
        return None
    return PlaneNormal(normals.pop() if normals else _UP)  # An MJCF file has no <plane> elements.


def mjcf_axis_ends(contents: bytes) -> list[AxisEnds | None]:
    """Return the `fromto` of each capsule and cylinder in an MJCF file, or None if it has none.

    The order is that in which PyBullet reports the shapes of the file's bodies.
    """
    geoms: list[Element] = []
    for world in lenient_xml.parse(contents).findall("worldbody"):
        for child in world:
            geoms += [child] if child.tag == "geom" else _geoms_depth_first(child)
    return [_axis_ends(geom) for geom in geoms if geom.get("type") in ("capsule", "cylinder")]


def _geoms_depth_first(root: Element) -> Iterator[Element]:
    """Yield the geoms of an MJCF body and its descendants, each body's before its children's."""
    for body in root.iter("body"):
        yield from body.findall("geom")


def _axis_ends(geom: Element) -> AxisEnds | None:
    if "fromto" not in geom.attrib:
        return None
    # PyBullet reads these numbers in single precision.
    numbers = np.array(geom.attrib["fromto"].split()[:6], np.float32).tolist()
    return AxisEnds(tuple(numbers[:3]), tuple(numbers[3:]))
