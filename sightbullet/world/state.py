"""Looking up links and their poses, in the live world or in a snapshot."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from sightbullet.engine import bodies, kinematics, ownership
from sightbullet.engine.client import Client
from sightbullet.engine.skeleton import (
    JOINT_COORDINATE_COUNTS,
    SPHERICAL,
    Skeleton,
    forward_kinematics,
)
from sightbullet.errors import InvalidValueError, invalid, not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import ORIGIN, Frame
from sightbullet.support import checks
from sightbullet.support.arrays import Floats

_JOINT_TYPE_FIELD = 2  # the position of the joint's type in a result of `getJointInfo`


class LinkLookup(Protocol):
    """Anything that can resolve a link's name or index."""

    def link_index(self, body: int, link: int | str | None) -> int:
        """Return the index of a link that is given by name or by index. None means the base, -1.

        Raises `NotFoundError` if there is no such body or link.
        """


class LinkNames(NamedTuple):
    """Finds link indices from stored names, so it still works after the world changes."""

    by_body: dict[int, list[str]]  # each list starts with the name of the base

    def link_index(self, body: int, link: int | str | None) -> int:
        if body not in self.by_body:
            raise not_found("body", body, self.by_body)
        names = self.by_body[body]
        return kinematics.resolve_link_index(body, link, len(names) - 1, lambda _: names)


class WorldState(LinkLookup, Protocol):
    """What a sensor needs to know about the bodies, whether in the live world or in a snapshot."""

    def link_frame(self, body: int, link: int) -> Frame:
        """Return the pose of a link's URDF frame in world coordinates."""

    def chain_bodies(self, body: int) -> list[int]:
        """Return the ids of all the bodies of the `Chain` that a body is in, or just its own id.

        A long chain is split over several bodies, since PyBullet limits the joints of each.
        """


class LiveState(NamedTuple):
    """Looks up links and their poses in the live world, by asking PyBullet at every call."""

    get_client: Callable[[], Client]  # a function, since a program may replace its client

    def link_index(self, body: int, link: int | str | None) -> int:
        return kinematics.link_index(self.get_client(), body, link)

    def link_frame(self, body: int, link: int) -> Frame:
        return kinematics.link_frame(self.get_client(), body, link)

    def chain_bodies(self, body: int) -> list[int]:
        return ownership.chain_body_ids(self.get_client(), body)


@dataclass(frozen=True)
class FrozenState:
    """The links and poses of all bodies at one moment. Lookups make no calls to PyBullet."""

    ids: tuple[int, ...]  # sorted body ids; the next three fields have a row for each
    base_poses: Floats  # (n, 7) the pose of each base's inertial frame in the world
    inertial_offsets: list[Frame]  # each base's inertial frame, relative to its URDF frame
    base_names: list[bytes | None]  # None for a body that was made in a batch
    # The dicts below are keyed by body id, and cover only bodies with links besides the base.
    link_counts: dict[int, int]
    skeletons: dict[int, Skeleton]
    link_frames: dict[int, Floats]  # (links + 1, 7) URDF frames; absent if there are too many links
    joint_positions: dict[int, Floats]  # absent if PyBullet does not report the body's joints
    chains: dict[int, list[int]]  # the ids of all the bodies in the same `Chain` as each body

    @classmethod
    def read(
        cls, client: Client, ids: tuple[int, ...], inertial_offsets: list[Frame]
    ) -> "FrozenState":
        """Capture the current poses of the listed bodies. `ids` must be sorted."""
        base_names = bodies.base_names(client.id, ids)
        if None in base_names:  # a body made in a batch reports no joints, even if it has some
            counts = bodies.link_counts(client.id, ids)
        else:
            counts = bodies.joint_counts(client.id, ids)
        link_counts = {body: count for body, count in zip(ids, counts) if count}

        skeletons = {}
        link_frames = {}
        joint_positions = {}
        for body, link_count in link_counts.items():
            skeleton = kinematics.skeleton_of(client, body, link_count)
            skeletons[body] = skeleton
            if not skeleton.is_oversized:
                link_frames[body] = kinematics.link_frames(client, body, link_count, skeleton)
                if skeleton.reports_all_joints:
                    joint_positions[body] = kinematics.joint_positions(client.id, body, link_count)
        return cls(
            ids=ids,
            base_poses=bodies.base_pose_array(client.id, ids),
            inertial_offsets=inertial_offsets,
            base_names=base_names,
            link_counts=link_counts,
            skeletons=skeletons,
            link_frames=link_frames,
            joint_positions=joint_positions,
            chains={body: ownership.chain_body_ids(client, body) for body in link_counts},
        )

    def link_index(self, body: int, link: int | str | None) -> int:
        self._index_of_body(body)  # raises if there is no such body
        return kinematics.resolve_link_index(
            body, link, self.link_counts.get(body, 0), self._link_names
        )

    def link_frame(self, body: int, link: int) -> Frame:
        if link < 0:
            return self._base_urdf_frame(self.base_poses, self._index_of_body(body))
        if body not in self.link_frames:
            raise kinematics.oversized_body_error(body)
        return vectors.as_frame(self.link_frames[body][link + 1])

    def chain_bodies(self, body: int) -> list[int]:
        return self.chains.get(body, [body])

    def moved(self, body: int, pose: Pose | None, joints: Mapping[Any, Any]) -> "FrozenState":
        """Return a copy in which one body has a new base pose, new joint positions, or both."""
        row = self._index_of_body(body)
        base_poses = self.base_poses.copy()
        if pose is not None:
            base_poses[row] = pose.position + pose.orientation
        if body not in self.link_counts:
            if joints:
                raise not_found(f"joint of body {body}:", next(iter(joints)), ())
            return replace(self, base_poses=base_poses)
        if body not in self.joint_positions:
            raise InvalidValueError(
                f"body {body} cannot be moved, since PyBullet does not tell its joints: it has a "
                f"planar joint or too many links, or was made in a batch"
            )

        skeleton = self.skeletons[body]
        positions = self.joint_positions[body].copy()
        for joint, value in joints.items():
            _set_joint_position(body, skeleton, positions, joint, value)
        base_frame = self._base_urdf_frame(base_poses, row)
        frames = forward_kinematics(base_frame, skeleton.joints, skeleton.rest_frames, positions)
        return replace(
            self,
            base_poses=base_poses,
            link_frames=self.link_frames | {body: frames},
            joint_positions=self.joint_positions | {body: positions},
        )

    def _index_of_body(self, body: int) -> int:
        """Return a body's index in `ids`, or raise `NotFoundError`."""
        row = bisect_left(self.ids, body)
        if row == len(self.ids) or self.ids[row] != body:
            raise not_found("body", body, self.ids)
        return row

    def _base_urdf_frame(self, base_poses: Floats, row: int) -> Frame:
        """Convert the pose of a base's inertial frame to the pose of its URDF frame."""
        return kinematics.urdf_frame(vectors.as_frame(base_poses[row]), self.inertial_offsets[row])

    def _link_names(self, body: int) -> list[str]:
        """Return a body's link names, starting with the base. A body made in a batch has none."""
        base_name = self.base_names[self._index_of_body(body)]
        if base_name is None:
            return []
        names = [base_name.decode(errors="replace")]
        if body in self.skeletons:
            names += self.skeletons[body].link_names
        return names


def _set_joint_position(
    body: int, skeleton: Skeleton, positions: Floats, joint: Any, value: Any
) -> None:
    """Check a user's position for one joint (a name or an index), and store it in `positions`."""
    names = skeleton.joint_names
    valid_joints = names if isinstance(joint, str) else range(len(names))
    if joint not in valid_joints:
        raise not_found(f"joint of body {body}:", joint, valid_joints)
    index = valid_joints.index(joint)
    joint_type = skeleton.joint_infos[index][_JOINT_TYPE_FIELD]
    start = skeleton.coordinate_starts[index]
    if joint_type not in JOINT_COORDINATE_COUNTS:
        raise invalid(f"each joint of body {body}", joint, "one that moves, and not a fixed one")
    if joint_type == SPHERICAL:
        quaternion = checks.numbers(f"joint {joint!r}", value, 4)
        positions[start : start + 4] = Pose(ORIGIN, quaternion).orientation  # Pose normalises it
    else:
        positions[start] = checks.number(f"joint {joint!r}", value)
