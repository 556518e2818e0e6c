"""Eyes: a free Pose, or a Mount that rides on a link."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine import poses
from sightbullet.engine.casting import LINK_LAG
from sightbullet.engine.client import Client
from sightbullet.engine.rays import Key
from sightbullet.engine.solids import TOLERANCE, Solid
from sightbullet.errors import invalid
from sightbullet.geometry import boxes, checks, vectors
from sightbullet.geometry.pose import Pose, facing
from sightbullet.geometry.vectors import Floats, Frame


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


Eye = Pose | Mount


class PlacedEyes:
    """Where some eyes are now, and which links each looks through."""

    def __init__(self, client: Client, eyes: Iterable[Eye]) -> None:
        self.sources = [*eyes]
        self.poses: list[Pose] = []
        self.bodies: dict[int, int] = {}  # by eye, for mounts only
        self.see_through: list[Container[Key]] = []
        for eye in self.sources:
            if isinstance(eye, Mount):
                self._add_mount(client, eye)
            elif isinstance(eye, Pose):
                self.poses.append(eye)
                self.see_through.append(())
            else:
                raise invalid("an eye", eye, "a Pose or a Mount")
        self.frames = _frames(self.poses)

    def _add_mount(self, client: Client, mount: Mount) -> None:
        body = client.require(mount.body)
        link = poses.link_index(body, mount.link)
        pose = Pose(*vectors.compose(poses.link_frames(body, [link])[0], mount._frame))
        housing = body.solid_links
        if mount.self_occlusion:
            housing = [own for own in housing if own == link or _encloses(Solid(body, own), pose)]
        self.bodies[len(self.poses)] = body.id
        self.poses.append(Pose.from_yaw(pose.position, pose.yaw) if mount.level else pose)
        self.see_through.append({(body.id, own) for own in housing})

    def surroundings(self, reach: float) -> boxes.Box:
        if len(self.poses) == 1:
            return boxes.around(self.poses[0].position, reach)
        origins = self.frames[:3] if self.poses else np.zeros((3, 1))
        return boxes.grown((*origins.min(1).tolist(), *origins.max(1).tolist()), reach)


def _frames(eyes: list[Pose]) -> Floats:
    """Columns (12, eyes) of the origin, forward, left and up."""
    if len(eyes) < 32:  # numpy's overhead repays itself from here
        return boxes.table([eye.position + vectors.axes(eye.orientation) for eye in eyes], 12).T
    x, y, z, *turn = boxes.table([eye.position + eye.orientation for eye in eyes], 7).T
    return np.array([x, y, z, *vectors.axes(tuple(turn))])


def _encloses(solid: Solid, eye: Pose) -> bool:
    near = boxes.gap(solid.box(), eye.position) <= LINK_LAG
    return near and bool(solid.contacts(eye.position, TOLERANCE))
