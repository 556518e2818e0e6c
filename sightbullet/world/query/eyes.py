"""Eyes, the viewpoints of sensors. An eye is a free `Pose`, or a `Mount` that moves with a link."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, orientation_facing, unchecked_pose
from sightbullet.geometry.rays import NO_KEY, NO_LINK, WHOLE_BODY, IgnoredLinks, LinkKey
from sightbullet.geometry.vectors import Frame
from sightbullet.support import arrays, checks
from sightbullet.world.geometry import Geometry
from sightbullet.world.state import WorldState


@dataclass(frozen=True)
class Mount:
    """An eye that is fixed to a link of a body, and moves with that link.

    The body that carries the eye is never one of that eye's targets.

    Args:
        body: The PyBullet id of the body that carries the eye.
        link: The name or index of the link. None means the base.
        offset: (3,) the eye's position in the link's URDF frame, in metres.
        forward: (3,) the direction in which the eye looks, in the link's URDF frame.
        level: If True, the eye keeps its yaw but stays horizontal, with no pitch or roll.
        self_occlusion: Whether the body appears in the eye's view and blocks it. None means True
            for a `Camera`, and False for any other sensor. On collision geometry, the mount's own
            link and any link that encloses the eye never block the view.
        up: (3,) the direction of the top of the view, in the link's URDF frame. It sets the roll
            of a frustum. None puts the top as close to the link's +Z as possible.
    """

    body: int
    link: int | str | None = None
    offset: ArrayLike = (0, 0, 0)
    forward: ArrayLike = (1, 0, 0)
    level: bool = False
    self_occlusion: bool | None = None
    up: ArrayLike | None = None
    _frame_in_link: Frame = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.link is not None and not isinstance(self.link, str):
            checks.set_frozen(self, link=checks.integer("link", self.link, -1))
        offset = checks.vector("offset", self.offset)
        forward = checks.direction("forward", self.forward)
        up = None if self.up is None else checks.direction("up", self.up)
        body = checks.integer("body", self.body, 0)
        checks.set_frozen(self, body=body, offset=offset, forward=forward, up=up)
        checks.set_frozen(self, _frame_in_link=(offset, orientation_facing(forward, up)))

    @classmethod
    def optical(
        cls,
        body: int,
        link: int | str | None,
        offset: ArrayLike = (0, 0, 0),
        self_occlusion: bool | None = None,
    ) -> "Mount":
        """Return a mount on a ROS optical frame, in which +Z is forward and +Y is down.

        Args:
            body: The PyBullet id of the body that carries the eye.
            link: The name or index of the link that is the optical frame. None means the base.
            offset: (3,) the eye's position in the optical frame, in metres.
            self_occlusion: Whether the body appears in the eye's view and blocks it. None means
                True for a `Camera`, and False for any other sensor.
        """
        return cls(body, link, offset, (0, 0, 1), self_occlusion=self_occlusion, up=(0, -1, 0))


Eye = Pose | Mount
"""The viewpoint of a sensor: a `Pose` in the world, or a `Mount` that moves with a link."""


class PlacedEyes:
    """The eyes of one query, resolved to world poses, with the links that each eye looks through.

    An eye's carrier is the body that it is mounted on, or the body that its `Pose` names.

    Args:
        state: The live world or the snapshot in which mounts are placed.
        eyes: The eyes, as the user gave them.
        sees_carrier: Whether a mount's body blocks its view, if its `self_occlusion` is None.

    Attributes:
        poses: The pose of each eye in the world.
        frames: (n, 7) the same poses as an array of positions and quaternions.
        ignored_links: The links that each eye looks through, once `find_ignored_links` has run.
    """

    def __init__(self, state: WorldState, eyes: Iterable[Eye], sees_carrier: bool = False) -> None:
        self.given_eyes = list(eyes)  # the eyes as the user gave them
        self.poses: list[Pose] = []
        # Maps an eye's index to the (body, link) that the eye is on. The link is WHOLE_BODY if no
        # part of that body can block the eye's view.
        self._carriers: dict[int, LinkKey] = {}
        self._state = state
        for index, eye in enumerate(self.given_eyes):
            if isinstance(eye, Mount):
                self._add_mount(index, eye, sees_carrier)
            elif isinstance(eye, Pose):
                if eye.carrier is not None:
                    state.link_index(eye.carrier, None)  # raises if there is no such body
                    self._carriers[index] = eye.carrier, WHOLE_BODY
                self.poses.append(eye)
            else:
                raise invalid("an eye", eye, "a Pose or a Mount")
        self.frames = arrays.float_array(
            [pose.position + pose.orientation for pose in self.poses], 7
        )
        self.ignored_links: IgnoredLinks = np.empty((len(self.poses), 0, 2), np.int64)

    def frame(self, eye: int) -> Frame:
        """Return the position and orientation of the eye with this index."""
        return self.poses[eye].position, self.poses[eye].orientation

    def _add_mount(self, index: int, mount: Mount, sees_carrier: bool) -> None:
        """Append a mount's world pose, and record the link that carries it."""
        link = self._state.link_index(mount.body, mount.link)
        link_frame = self._state.link_frame(mount.body, link)
        pose = unchecked_pose(*vectors.compose(link_frame, mount._frame_in_link))
        self_occlusion = sees_carrier if mount.self_occlusion is None else mount.self_occlusion
        self._carriers[index] = mount.body, link if self_occlusion else WHOLE_BODY
        self.poses.append(Pose.from_yaw(pose.position, pose.yaw) if mount.level else pose)

    def carrier_bodies(self, eye: int) -> list[int]:
        """Return the ids of the bodies that carry an eye: none, one, or all those of a chain."""
        if eye not in self._carriers:
            return []
        body, _ = self._carriers[eye]
        return self._state.chain_bodies(body)

    def body_all_eyes_look_through(self) -> int:
        """Return a body that every eye looks through, and so need not be read; -1 for none."""
        distinct_carriers = set(self._carriers.values())
        if len(self._carriers) != len(self.poses) or len(distinct_carriers) != 1:
            return -1
        body, link = distinct_carriers.pop()
        return body if link == WHOLE_BODY else -1

    def find_ignored_links(self, geometries: Sequence[Geometry], sees_own_link: bool) -> None:
        """Fill in `ignored_links`: for each eye, the links of its own body that cannot block it.

        `sees_own_link` says whether a mount with `self_occlusion` can be blocked by its own link.
        """
        if not self._carriers:
            return
        keys_by_eye: list[list[LinkKey]] = [[] for _ in self.poses]
        for eye, carrier in self._carriers.items():
            if not sees_own_link:
                keys_by_eye[eye].append(carrier)
            keys_by_eye[eye] += self._links_looked_through(self.poses[eye], carrier, geometries)
        width = max(map(len, keys_by_eye))
        padded = [keys + [NO_KEY] * (width - len(keys)) for keys in keys_by_eye]
        self.ignored_links = np.array(padded, np.int64)

    def _links_looked_through(
        self, eye: Pose, carrier: LinkKey, geometries: Sequence[Geometry]
    ) -> Iterator[LinkKey]:
        """Yield the links that cannot block an eye: all of its body's, or those that enclose it."""
        carrier_body, carrier_link = carrier
        for body in self._state.chain_bodies(carrier_body):
            if carrier_link == WHOLE_BODY:
                yield body, WHOLE_BODY
            else:
                yield body, NO_LINK  # hides no link, but stops the body from being a target
                for geometry in geometries:
                    yield from geometry.links_enclosing(body, eye.position)
