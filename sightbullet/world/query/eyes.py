"""Eyes: a free Pose, or a Mount that rides on a link."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, facing, unchecked_pose
from sightbullet.geometry.rays import NO_KEY, NO_LINK, WHOLE_BODY, IgnoredLinks, LinkKey
from sightbullet.geometry.vectors import Frame
from sightbullet.support import arrays, checks
from sightbullet.world.geometry import Geometry
from sightbullet.world.state import WorldState


@dataclass(frozen=True)
class Mount:
    """An eye on a `link` of a `body`, by name or index; None is the base.

    `offset` (3,) in metres, `forward` (3,) and `up` (3,) are in the link's URDF frame. `up` rolls
    a frustum, and by default leans toward +Z. `level=True` keeps only the eye's yaw. The body is
    no target. `self_occlusion` says whether it is in the view and blocks it, which by default is so
    for a `Camera` alone. On colliders, this link and any that encloses the eye never block.
    """

    body: int
    link: int | str | None = None
    offset: ArrayLike = (0, 0, 0)
    forward: ArrayLike = (1, 0, 0)
    level: bool = False
    self_occlusion: bool | None = None
    up: ArrayLike | None = None
    _frame: Frame = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.link is not None and not isinstance(self.link, str):
            checks.set_frozen(self, link=checks.integer("link", self.link, -1))
        offset = checks.vector("offset", self.offset)
        forward = checks.direction("forward", self.forward)
        up = None if self.up is None else checks.direction("up", self.up)
        checks.set_frozen(self, body=checks.integer("body", self.body, 0), offset=offset)
        checks.set_frozen(self, forward=forward, up=up, _frame=(offset, facing(forward, up)))

    @classmethod
    def optical(
        cls,
        body: int,
        link: int | str | None,
        offset: ArrayLike = (0, 0, 0),
        self_occlusion: bool | None = None,
    ) -> "Mount":
        """An eye on a ROS optical frame, in which +Z is forward and +Y is down."""
        return cls(body, link, offset, (0, 0, 1), self_occlusion=self_occlusion, up=(0, -1, 0))


Eye = Pose | Mount


class PlacedEyes:
    """Where some eyes are now, and what carries them."""

    def __init__(self, state: WorldState, eyes: Iterable[Eye], sees_carrier: bool = False) -> None:
        self.sources = [*eyes]
        self.poses: list[Pose] = []
        # By eye: the link that it is on, or the WHOLE_BODY if it looks through all of that.
        self._carriers: dict[int, LinkKey] = {}
        self._state = state
        for eye in self.sources:
            if isinstance(eye, Mount):
                self._add_mount(eye, sees_carrier)
                continue
            if not isinstance(eye, Pose):
                raise invalid("an eye", eye, "a Pose or a Mount")
            if eye.carrier is not None:
                state.link_index(eye.carrier, None)
                self._carriers[len(self.poses)] = eye.carrier, WHOLE_BODY
            self.poses.append(eye)
        self.frames = arrays.float_array(
            [pose.position + pose.orientation for pose in self.poses], 7
        )
        self.ignored_links: IgnoredLinks = np.empty((len(self.poses), 0, 2), np.int64)

    def frame(self, eye: int) -> Frame:
        return self.poses[eye].position, self.poses[eye].orientation

    def _add_mount(self, mount: Mount, sees_carrier: bool) -> None:
        link = self._state.link_index(mount.body, mount.link)
        frame = self._state.link_frame(mount.body, link)
        pose = unchecked_pose(*vectors.compose(frame, mount._frame))
        is_seen = sees_carrier if mount.self_occlusion is None else mount.self_occlusion
        self._carriers[len(self.poses)] = mount.body, link if is_seen else WHOLE_BODY
        self.poses.append(Pose.from_yaw(pose.position, pose.yaw) if mount.level else pose)

    def carrying(self, eye: int) -> list[int]:
        """The bodies that carry an eye."""
        return self._state.whole_chain(self._carriers[eye][0]) if eye in self._carriers else []

    def unseen_body(self) -> int:
        """A body that every eye looks through, and so need not be read, or -1."""
        if len(self._carriers) == len(self.poses) and len(keys := {*self._carriers.values()}) == 1:
            body, link = keys.pop()
            return body if link == WHOLE_BODY else -1
        return -1

    def look_through(self, geometries: Sequence[Geometry], sees_own_link: bool) -> None:
        """Sets `ignored_links`."""
        if not self._carriers:
            return
        keys: list[list[LinkKey]] = [[] for _ in self.poses]
        for eye, carrier in self._carriers.items():
            if not sees_own_link:
                keys[eye].append(carrier)
            keys[eye] += self._ignored_by(self.poses[eye], carrier, geometries)
        most = max(map(len, keys))
        self.ignored_links = np.array(
            [own + [NO_KEY] * (most - len(own)) for own in keys], np.int64
        )

    def _ignored_by(
        self, eye: Pose, carrier: LinkKey, geometries: Sequence[Geometry]
    ) -> Iterator[LinkKey]:
        for body in self._state.whole_chain(carrier[0]):
            yield body, WHOLE_BODY if carrier[1] == WHOLE_BODY else NO_LINK
            for geometry in geometries if carrier[1] != WHOLE_BODY else ():
                yield from geometry.enclosing(body, eye.position)
