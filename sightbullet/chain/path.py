"""The head's own path, which a retracing chain lies along."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

from sightbullet.chain.rule import Aim, Joint
from sightbullet.geometry.vectors import Frame, Vec, along, dot, forward, minus

_LENGTHS_KEPT = 3  # of the body; what is beyond the tail lets the head back up


@dataclass(frozen=True)
class Path:
    crumbs: tuple[Vec, ...]  # newest first, at least `gap` apart
    gap: float
    most: int

    @classmethod
    def behind(cls, head: Frame, joints: Sequence[Joint]) -> "Path":
        kept = _LENGTHS_KEPT * sum(joint.spacing for joint in joints)
        gap = max(min(joint.spacing for joint in joints) / 20, kept / 60_000)
        return cls((head[0], along(head[0], forward(head[1]), -kept)), gap, math.ceil(kept / gap))

    def shifted(self, shift: Vec) -> "Path":
        return replace(self, crumbs=tuple(along(crumb, shift) for crumb in self.crumbs))

    def visited(self, before: Vec, head: Frame) -> "Path":
        """The path once the head has come from `before`. Backing up takes the path in again."""
        position, ahead, crumbs = head[0], forward(head[1]), self.crumbs
        if dot(minus(position, before), ahead) < -1e-9 * self.gap:
            crumbs = tuple(
                dropwhile(lambda c: dot(minus(position, c), ahead) < self.gap / 2, crumbs)
            )
        elif not crumbs or math.dist(position, crumbs[0]) > self.gap * (1 - 1e-6):
            crumbs = (position, *crumbs[: self.most])
        return Path(crumbs, self.gap, self.most)

    def aim(self, joints: Sequence[Joint], old: Sequence[Frame]) -> Aim:
        """Each link goes where the path, followed back, leaves its parent's reach."""
        crumbs, index = self.crumbs, 0
        inside: Vec | None = None

        def aim(link: int, parent: Vec) -> Vec:
            nonlocal index, inside
            spacing = joints[link - 1].spacing
            # A corner right at the reach counts as beyond it: a tangent there would magnify noise.
            reach = spacing * (1 - 1e-10)
            while index < len(crumbs) and math.dist(crumbs[index], parent) < reach:
                inside = crumbs[index]
                index += 1
            if index == len(crumbs):
                return minus(old[link - 1][0], old[link][0])
            if inside is None or math.dist(inside, parent) >= reach:
                inside = parent  # a joint at its limit has pushed the parent off the path
            out, piece = minus(inside, parent), minus(crumbs[index], inside)
            a, b, c = dot(piece, piece), dot(out, piece), dot(out, out) - spacing * spacing
            inside = along(inside, piece, (math.sqrt(max(b * b - a * c, 0)) - b) / a)
            return minus(parent, inside)

        return aim
