"""What one body looks like."""

from typing import NamedTuple

from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets.files import Version
from sightbullet.visuals.assets.meshes import Mesh
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.unreadable import Unreadable


class Paint(NamedTuple):
    color: Vec
    texture: Texture | None
    is_two_sided: bool


class Shape(NamedTuple):
    row: int  # among the body's rows of `getVisualShapeData`
    link: int
    kind: int
    size: Vec  # a mesh's scale, or a round shape's radius and half its length
    mesh: Mesh | None
    offset: Frame  # from the link's URDF frame
    paint: Paint = Paint((1.0, 1.0, 1.0), None, False)


class Appearance(NamedTuple):
    shapes: list[Shape]
    inertial: Frame  # of the base, in its URDF frame
    unreadable: dict[int, Unreadable]  # by link, or for the WHOLE_BODY
    link_names: list[str]  # the base's first
    meshes: dict[bytes, Mesh]  # by the file names in its rows, those with alpha 0 too
    texture_fault: str = ""  # why it lacks the renderer's textures, if it does
    # What follows tells when a body with the same rows has taken its id.
    files: frozenset[Version] = frozenset()  # as they were when it was read
    is_outdated: bool = False  # it wears a mesh that its file no longer holds
    probed: dict[int, Floats] | None = None  # for each link whose collider was measured
