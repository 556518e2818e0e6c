"""The visual shapes and materials of one body, as they were read from PyBullet."""

from typing import NamedTuple

from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets.files import FileVersion
from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.unreadable import UnreadableReason


class Material(NamedTuple):
    """The colour and the texture of a visual shape, and whether its back faces are drawn."""

    color: Vec  # red, green and blue
    texture: Texture | None
    is_two_sided: bool


class LinkVisualShape(NamedTuple):
    """One visual shape, positioned relative to the link that carries it."""

    row_index: int  # the shape's position in what `getVisualShapeData` returns for the body
    link: int  # -1 for the base
    kind: int  # one of PyBullet's GEOM_ constants
    size: Vec  # a mesh's scale, or (radius, half length, 0) for a sphere, cylinder or capsule
    mesh: TriangleMesh | None  # None for a sphere, a cylinder or a capsule
    offset: Frame  # the shape's pose in the link's URDF frame
    material: Material = Material((1.0, 1.0, 1.0), None, False)


class Appearance(NamedTuple):
    """Everything that is needed to draw one body, apart from the poses of its links."""

    shapes: list[LinkVisualShape]  # the visible shapes, in order of link
    inertial_frame: Frame  # the base's inertial frame, relative to its URDF frame
    # Why shapes could not be read, by link index. The key WHOLE_BODY stands for every link.
    unreadable: dict[int, UnreadableReason]
    link_names: list[str]  # the base's name comes first
    # The mesh that was chosen for each file name that PyBullet reports, even for invisible shapes.
    meshes_by_name: dict[bytes, TriangleMesh]

    # A new body can reuse this body's id, and have the same `getVisualShapeData` although it looks
    # different. The remaining fields are used to detect such a replacement.
    file_versions: frozenset[FileVersion] = frozenset()  # the mesh and texture files that were read
    has_stale_mesh: bool = False  # the body uses a mesh that differs from the file now on disk
    # Some visual shapes get their pose from their link's collider. This maps each such link to the
    # collider's distances from a fixed point, which change if the collider does.
    collider_fingerprints: dict[int, Floats] | None = None
