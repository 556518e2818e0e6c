"""Eyes: a free Pose, or a Mount that rides on a link."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.colliders.snapshot import Colliders
from sightbullet.colliders.solid import TOLERANCE
from sightbullet.engine import bodies, kinematics, ownership
from sightbullet.engine.client import Client
from sightbullet.errors import invalid
from sightbullet.geometry import aabb, checks, vectors
from sightbullet.geometry.lines import NO_KEY, NO_LINK, WHOLE_BODY, Housings, Key
from sightbullet.geometry.pose import Pose, facing, unchecked_pose
from sightbullet.geometry.vectors import ORIGIN, Frame


@dataclass(frozen=True)
class Mount:
    """An eye on a `link` of a `body`, by name or index; None is the base.

    `offset` (3,) in metres, `forward` (3,) and `up` (3,) are in the link's URDF frame. `up` rolls
    a frustum, and by default leans toward +Z. `level=True` keeps only the eye's yaw. The body is
    no target and hides nothing; with `self_occlusion=True` it blocks the view, except for this
    link and any link that encloses the eye.
    """

    body: int
    link: int | str | None = None
    offset: ArrayLike = (0, 0, 0)
    forward: ArrayLike = (1, 0, 0)
    level: bool = False
    self_occlusion: bool = False
    up: ArrayLike | None = None
    _frame: Frame = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.link is not None and not isinstance(self.link, str):
            checks.settle(self, link=checks.integer("link", self.link, -1))
        offset = checks.vector("offset", self.offset)
        forward = checks.direction("forward", self.forward)
        up = None if self.up is None else checks.direction("up", self.up)
        checks.settle(self, body=checks.integer("body", self.body, 0), offset=offset)
        checks.settle(self, forward=forward, up=up, _frame=(offset, facing(forward, up)))

    @classmethod
    def optical(
        cls,
        body: int,
        link: int | str | None,
        offset: ArrayLike = (0, 0, 0),
        self_occlusion: bool = False,
    ) -> "Mount":
        """An eye on a ROS optical frame, in which +Z is forward and +Y is down."""
        return cls(body, link, offset, (0, 0, 1), self_occlusion=self_occlusion, up=(0, -1, 0))


Eye = Pose | Mount


class PlacedEyes:
    """Where some eyes are now, and what carries them."""

    def __init__(self, client: Client, eyes: Iterable[Eye]) -> None:
        self.sources = [*eyes]
        self.poses: list[Pose] = []
        # By eye: the link that it is on, or the WHOLE_BODY if it looks through all of that.
        self._carriers: dict[int, Key] = {}
        self._client = client
        for eye in self.sources:
            if isinstance(eye, Mount):
                self._add_mount(eye)
                continue
            if not isinstance(eye, Pose):
                raise invalid("an eye", eye, "a Pose or a Mount")
            if eye.carrier is not None:
                bodies.require(client.id, eye.carrier)
                self._carriers[len(self.poses)] = eye.carrier, WHOLE_BODY
            self.poses.append(eye)
        self.frames = vectors.table([pose.position + pose.orientation for pose in self.poses], 7)

    def _add_mount(self, mount: Mount) -> None:
        link = kinematics.link_index(self._client, mount.body, mount.link)
        frame = kinematics.link_frame(self._client, mount.body, link)
        pose = unchecked_pose(*vectors.compose(frame, mount._frame))
        self._carriers[len(self.poses)] = mount.body, link if mount.self_occlusion else WHOLE_BODY
        self.poses.append(Pose.from_yaw(pose.position, pose.yaw) if mount.level else pose)

    def unseen_body(self) -> int:
        """A body that every eye looks through, and so need not be read, or -1."""
        if len(self._carriers) == len(self.poses) and len(keys := {*self._carriers.values()}) == 1:
            body, link = keys.pop()
            return body if link == WHOLE_BODY else -1
        return -1

    def surroundings(self, reach: float) -> aabb.AABB:
        if len(self.poses) > 1:
            return aabb.grown(aabb.of_points(self.frames[:, :3]), reach)
        center = self.poses[0].position if self.poses else ORIGIN
        return aabb.grown((center, center), reach)

    def housings(self, colliders: Colliders | None) -> Housings:
        """The links that each eye looks through."""
        if not self._carriers:
            return np.empty((len(self.poses), 0, 2), np.int64)
        keys: list[list[Key]] = [[] for _ in self.poses]
        for eye, carrier in self._carriers.items():
            keys[eye] += self._housing(carrier, self.poses[eye], colliders)
        most = max(map(len, keys))
        return np.array([own + [NO_KEY] * (most - len(own)) for own in keys], np.int64)

    def _housing(self, carrier: Key, eye: Pose, colliders: Colliders | None) -> Iterator[Key]:
        yield carrier
        for body in ownership.whole_chain(self._client, carrier[0]):
            yield body, WHOLE_BODY if carrier[1] == WHOLE_BODY else NO_LINK
            if carrier[1] != WHOLE_BODY and colliders:
                for row in colliders.rows_of((body, WHOLE_BODY)):
                    solid = colliders.solid(row)
                    is_near = aabb.gap_squared(solid.box, eye.position) <= TOLERANCE**2
                    if is_near and solid.contacts(eye.position, TOLERANCE):
                        yield body, solid.link
