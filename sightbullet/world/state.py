"""Where a world's bodies and links are: now, or as they were at one moment."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from sightbullet.engine import bodies, kinematics, ownership
from sightbullet.engine.client import Client
from sightbullet.engine.skeleton import COORDINATES, SPHERICAL, Skeleton, forward_kinematics
from sightbullet.errors import InvalidValueError, invalid, not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import ORIGIN, Frame
from sightbullet.support import checks
from sightbullet.support.arrays import Floats


class LinkLookup(Protocol):
    def link_index(self, body: int, link: int | str | None) -> int:
        """Raises `NotFoundError` if there is no such body or link."""


class LinkNames(NamedTuple):
    """Those of each body at one moment, the base's first."""

    by_body: dict[int, list[str]]

    def link_index(self, body: int, link: int | str | None) -> int:
        if body not in self.by_body:
            raise not_found("body", body, self.by_body)
        names = self.by_body[body]
        return kinematics.index_of(body, link, len(names) - 1, lambda _: names)


class WorldState(LinkLookup, Protocol):
    def link_frame(self, body: int, link: int) -> Frame:
        """Its URDF frame in the world."""

    def whole_chain(self, body: int) -> list[int]:
        """The bodies that one chain is split over. Any other body is alone."""


class LiveState(NamedTuple):
    client: Callable[[], Client]  # a host may replace its client at any time

    def link_index(self, body: int, link: int | str | None) -> int:
        return kinematics.link_index(self.client(), body, link)

    def link_frame(self, body: int, link: int) -> Frame:
        return kinematics.link_frame(self.client(), body, link)

    def whole_chain(self, body: int) -> list[int]:
        return ownership.whole_chain(self.client(), body)


@dataclass(frozen=True)
class FrozenState:
    ids: tuple[int, ...]  # in order; the next three have a row for each
    bases: Floats  # (n, 7): their inertial frames
    inertials: list[Frame]  # those frames in the URDF's
    base_names: list[bytes | None]
    link_counts: dict[int, int]  # of the bodies that have links, as are the rest
    skeletons: dict[int, Skeleton]
    frames: dict[int, Floats]  # as from `kinematics.link_frames`, unless it is oversized
    positions: dict[int, Floats]  # of the joints, if the engine tells them
    chains: dict[int, list[int]]

    @classmethod
    def read(cls, client: Client, ids: tuple[int, ...], inertials: list[Frame]) -> "FrozenState":
        names = bodies.base_names(client.id, ids)
        count = bodies.link_counts if None in names else bodies.joint_counts
        counts = {body: links for body, links in zip(ids, count(client.id, ids)) if links}
        skeletons, frames, positions = {}, {}, {}
        for body, links in counts.items():
            skeleton = skeletons[body] = kinematics.skeleton_of(client, body, links)
            if not skeleton.is_oversized:
                frames[body] = kinematics.link_frames(client, body, links, skeleton)
                if skeleton.is_exact:
                    positions[body] = kinematics.joint_positions(client.id, body, links)
        chains = {body: ownership.whole_chain(client, body) for body in counts}
        bases = bodies.base_table(client.id, ids)
        return cls(ids, bases, inertials, names, counts, skeletons, frames, positions, chains)

    def link_index(self, body: int, link: int | str | None) -> int:
        self._row_of(body)
        return kinematics.index_of(body, link, self.link_counts.get(body, 0), self._link_names)

    def link_frame(self, body: int, link: int) -> Frame:
        if link < 0:
            row = self._row_of(body)
            return self._urdf_frame(row, vectors.as_frame(self.bases[row]))
        if body not in self.frames:
            raise kinematics.oversized(body)
        return vectors.as_frame(self.frames[body][link + 1])

    def whole_chain(self, body: int) -> list[int]:
        return self.chains.get(body, [body])

    def moved(self, body: int, pose: Pose | None, joints: Mapping[Any, Any]) -> "FrozenState":
        row, bases = self._row_of(body), self.bases.copy()
        if pose:
            bases[row] = pose.position + pose.orientation
        if body not in self.link_counts:
            for joint in joints:
                raise not_found(f"joint of body {body}:", joint, ())
            return replace(self, bases=bases)
        if body not in self.positions:
            raise InvalidValueError(
                f"body {body} cannot be moved, since PyBullet does not tell its joints: it has a "
                f"planar joint or too many links, or was made in a batch"
            )
        skeleton, positions = self.skeletons[body], self.positions[body].copy()
        for joint, value in joints.items():
            _set_joint(body, skeleton, positions, joint, value)
        base = self._urdf_frame(row, vectors.as_frame(bases[row]))
        frames = forward_kinematics(base, skeleton.joints, skeleton.rest, positions)
        all_frames, all_positions = self.frames | {body: frames}, self.positions | {body: positions}
        return replace(self, bases=bases, frames=all_frames, positions=all_positions)

    def _row_of(self, body: int) -> int:
        row = bisect_left(self.ids, body)
        if self.ids[row : row + 1] != (body,):
            raise not_found("body", body, self.ids)
        return row

    def _urdf_frame(self, row: int, base: Frame) -> Frame:
        return kinematics.urdf_frame(base, self.inertials[row])

    def _link_names(self, body: int) -> list[str]:
        base, skeleton = self.base_names[self._row_of(body)], self.skeletons.get(body)
        if base is None:
            return []
        return [base.decode(errors="replace"), *(skeleton.link_names if skeleton else ())]


def _set_joint(body: int, skeleton: Skeleton, positions: Floats, joint: Any, value: Any) -> None:
    names = skeleton.joint_names
    known = names if isinstance(joint, str) else range(len(names))
    if joint not in known:
        raise not_found(f"joint of body {body}:", joint, known)
    index = known.index(joint)
    kind, start = skeleton.infos[index][2], skeleton.starts[index]
    if kind not in COORDINATES:
        raise invalid(f"each joint of body {body}", joint, "one that moves, and not a fixed one")
    if kind == SPHERICAL:
        turn = checks.numbers(f"joint {joint!r}", value, 4)
        positions[start : start + 4] = Pose(ORIGIN, turn).orientation
    else:
        positions[start] = checks.number(f"joint {joint!r}", value)
