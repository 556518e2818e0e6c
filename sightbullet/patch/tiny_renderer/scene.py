"""The shapes of all a client's bodies, packed for drawing and updated one body at a time."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.engine.skeleton import REST_FRAME_COLUMN_COUNT, Skeleton, pose_links
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame
from sightbullet.patch.bodies import RecordedBody
from sightbullet.patch.fallback import FallbackError, reason_for
from sightbullet.patch.tiny_renderer import shapes
from sightbullet.patch.tiny_renderer.drawing import SHAPE_DTYPE, Shape
from sightbullet.patch.tiny_renderer.pool import AssetPool, DrawnMesh, PoolFullError
from sightbullet.patch.tiny_renderer.shapes import DrawnShape
from sightbullet.support import tables
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, load_quat, load_vec
from sightbullet.visuals.assets.meshes import pack_corners

_WORLD_FRAME_ROW = 0  # A soft body's corners are in the world frame, which is the first frame.
_MAX_COLOR = 1e6  # Beyond this, PyBullet's conversion of a colour to a byte is undefined.
_NO_JOINTS = np.empty((0, 2), np.int64)
_NO_FRAMES = np.empty((0, REST_FRAME_COLUMN_COUNT))


class _DrawnBody(NamedTuple):
    """The shapes of one body that have triangles, with what is needed to pose them."""

    shapes: list[DrawnShape]
    inertial_frame: Frame
    is_soft: bool
    joints: Ints  # as in `Skeleton`, but empty if no link has a shape
    rest_frames: Floats  # as in `Skeleton`, but relative to the base's inertial frame


class Scene:
    """The visual shapes of one client, in the form that the drawing kernels take."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._bodies: dict[int, _DrawnBody] = {}  # in the order in which PyBullet draws them
        self._packed_shapes: dict[int, bytes] = {}  # each body's rows of `shapes`
        self._fallback_reasons: dict[int, str] = {}
        self.pool = AssetPool([], [])
        self._assemble()

    @property
    def fallback_reason(self) -> str:
        """Why only PyBullet can draw one of the bodies, or "" if there is no such body."""
        return next(iter(self._fallback_reasons.values()), "")

    def update(self, recorded: Mapping[int, RecordedBody], changed_ids: Iterable[int]) -> None:
        """Bring the given bodies up to date. A body that is not in `recorded` has been removed."""
        for body_id in changed_ids:
            self._fallback_reasons.pop(body_id, None)
            self._packed_shapes.pop(body_id, None)
            drawn = None
            if body_id in recorded:
                try:
                    drawn = _drawn_body(self._client, body_id, recorded[body_id])
                except Exception as error:
                    self._fallback_reasons[body_id] = reason_for(error)
            if drawn and drawn.shapes:
                self._bodies[body_id] = drawn
            else:
                self._bodies.pop(body_id, None)
        try:
            self._pack_new_bodies()
        except PoolFullError:
            used = [shape for body in self._bodies.values() for shape in body.shapes]
            used_textures = {shape.texture for shape in used if shape.texture}
            self._packed_shapes.clear()
            self.pool = AssetPool({shape.mesh for shape in used}, used_textures)
            self._pack_new_bodies()
        self._assemble()

    def read_poses(self) -> Floats:
        """Return the world frame (n, 7) of every shape, and move the soft bodies' corners."""
        client_id = self._client.id
        for body_id, mesh in self._soft_meshes.items():
            corners = bodies.soft_body_corners(client_id, body_id)
            if len(corners) != 3 * mesh.triangle_count or not np.isfinite(corners).all():
                raise FallbackError("a soft body's vertices do not match its mesh file")
            self.pool.move_corners(mesh, pack_corners(corners))
        return _shape_frames(
            self.shapes,
            bodies.base_pose_array(client_id, self._rigid_ids),
            self._joints,
            self._rest_frames,
            kinematics.joint_positions_of_bodies(client_id, self._link_counts),
        )

    def _pack_new_bodies(self) -> None:
        for body_id in self._bodies.keys() - self._packed_shapes.keys():
            body = self._bodies[body_id]
            rows = [_shape_row(shape, body.inertial_frame, self.pool) for shape in body.shapes]
            self._packed_shapes[body_id] = np.array(rows, SHAPE_DTYPE).tobytes()

    def _assemble(self) -> None:
        """Join the bodies' shapes into one table, and their joints into one kinematic forest.

        The forest's frames are the world's, then each rigid body's base, and then the links.
        """
        self._rigid_ids: list[int] = []
        self._soft_meshes: dict[int, DrawnMesh] = {}
        base_rows = []
        for body_id, body in self._bodies.items():
            if body.is_soft:
                self._soft_meshes[body_id] = body.shapes[0].mesh
                base_rows.append(_WORLD_FRAME_ROW)
            else:
                self._rigid_ids.append(body_id)
                base_rows.append(len(self._rigid_ids))
        link_counts = [len(body.joints) for body in self._bodies.values()]
        first_link_rows = list(accumulate(link_counts, initial=1 + len(self._rigid_ids)))[:-1]

        def frame_rows(links: Ints, counts: list[int]) -> Ints:
            """Return the row of each link's frame, given how many links belong to each body."""
            link_rows = np.repeat(first_link_rows, counts) + links
            return np.where(links < 0, np.repeat(base_rows, counts), link_rows)

        packed = bytearray().join([self._packed_shapes[body_id] for body_id in self._bodies])
        self.shapes: Table[Shape] = tables.from_bytes(packed, SHAPE_DTYPE)
        shape_counts = [len(body.shapes) for body in self._bodies.values()]
        self.shapes["frame_row"] = frame_rows(self.shapes["link"], shape_counts)
        jointed = {body_id: body for body_id, body in self._bodies.items() if len(body.joints)}
        self._link_counts = {body_id: len(body.joints) for body_id, body in jointed.items()}
        self._joints = np.vstack([_NO_JOINTS, *(body.joints for body in jointed.values())])
        # `pose_links` reads a parent's frame from the row after the one that is given here.
        self._joints[:, 1] = frame_rows(self._joints[:, 1], link_counts) - 1
        self._rest_frames = np.vstack([_NO_FRAMES, *(b.rest_frames for b in jointed.values())])


def _drawn_body(client: Client, body_id: int, body: RecordedBody) -> _DrawnBody:
    """Return how a body is drawn, or raise an error if that is not known."""
    if body.fallback_reason:
        raise FallbackError(body.fallback_reason)
    drawn = [shapes.drawn_shape(shape, body.is_soft) for shape in body.shapes]
    drawn = [shape for shape in drawn if shape.mesh.triangle_count]
    if not all(abs(value) < _MAX_COLOR for shape in body.shapes for value in shape.rgba):
        raise FallbackError("a shape's colour is not a usable number")
    if all(shape.recorded.row.link < 0 for shape in drawn):
        return _DrawnBody(drawn, body.inertial_frame, body.is_soft, _NO_JOINTS, _NO_FRAMES)
    skeleton = _usable_skeleton(client, body_id)
    rest_frames = skeleton.rest_frames.copy()
    for link in np.flatnonzero(skeleton.joints[:, 1] < 0).tolist():
        frame = _in_inertial_frame(vectors.as_frame(rest_frames[link, :7]), body.inertial_frame)
        vectors.put_frame(rest_frames, link, frame)
    return _DrawnBody(drawn, body.inertial_frame, body.is_soft, skeleton.joints, rest_frames)


def _usable_skeleton(client: Client, body_id: int) -> Skeleton:
    """Return a body's kinematic tree, or raise if the poses of its links cannot be computed."""
    link_count = bodies.checked_link_count(client.id, body_id)
    skeleton = kinematics.skeleton_of(client, body_id, link_count)
    if skeleton.is_oversized:
        raise FallbackError(
            "a body has too many links for PyBullet to say where they are. If it has fixed joints, "
            "load it with URDF_MERGE_FIXED_LINKS"
        )
    if len(skeleton.joints) < link_count:
        raise FallbackError(
            "PyBullet does not report the joints of bodies from batchPositions. Call syncBodyInfo"
        )
    if not skeleton.reports_all_joints:
        raise FallbackError("PyBullet does not report the position of a planar joint")
    return skeleton


def _in_inertial_frame(frame: Frame, inertial_frame: Frame) -> Frame:
    """Convert a frame from a base's URDF frame to its inertial frame, whose pose PyBullet gives."""
    if inertial_frame == (ORIGIN, IDENTITY):
        return frame
    return vectors.compose(vectors.inverse_frame(inertial_frame), frame)


def _shape_row(shape: DrawnShape, inertial_frame: Frame, pool: AssetPool) -> tuple[object, ...]:
    """Return the fields of `Shape` for one shape, placing its mesh and its texture in the pool."""
    row = shape.recorded.row
    offset = row.position, row.orientation
    if row.link < 0:
        offset = _in_inertial_frame(offset, inertial_frame)
    *color, alpha = shape.recorded.rgba
    texture_place = 0, 1, 1
    if shape.texture:
        height, width, _ = shape.texture.pixels.shape
        texture_place = pool.place_texture(shape.texture), height, width
    return (
        row.body,
        row.link,
        _WORLD_FRAME_ROW,  # The right row is filled in when the bodies are joined.
        *offset,
        shape.scale,
        pool.place_mesh(shape.mesh),
        shape.mesh.cluster_count,
        color,
        *texture_place,
        alpha != 0,
        shape.recorded.is_two_sided,
    )


@kernel
def _shape_frames(
    shapes: Table[Shape],
    base_poses: Floats,
    joints: Ints,
    rest_frames: Floats,
    joint_positions: Floats,
) -> Floats:
    """Return each shape's frame (n, 7) in the world, by forward kinematics on all the bodies."""
    link_frames = np.empty((1 + len(base_poses) + len(joints), 7))
    vectors.put_frame(link_frames, _WORLD_FRAME_ROW, (ORIGIN, IDENTITY))
    for base in range(len(base_poses)):
        vectors.put_frame(link_frames, 1 + base, vectors.frame_at(base_poses, base))
    pose_links(link_frames, joints, rest_frames, joint_positions)
    frames = np.empty((len(shapes), 7))
    for index in range(len(shapes)):
        shape = shapes[index]
        offset = load_vec(shape.position), load_quat(shape.orientation)
        link_frame = vectors.frame_at(link_frames, shape.frame_row)
        vectors.put_frame(frames, index, vectors.compose(link_frame, offset))
    return frames
