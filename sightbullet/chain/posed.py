"""A body that is put wherever its chain is."""

from collections.abc import Sequence
from itertools import pairwise

from numpy.typing import ArrayLike

from sightbullet.chain.chain import Chain
from sightbullet.engine import multibody
from sightbullet.engine.multibody import MOST_SPHERICAL, Part
from sightbullet.engine.world import World
from sightbullet.geometry import checks, vectors

GREEN = (0.2, 0.65, 0.35)


def anatomy(
    world: World, chain: Chain, color: ArrayLike, mass: float = 0, flat_belly: bool = False
) -> tuple[Sequence[Part], Sequence[Part]]:
    """The head and the striped segments behind it, and the face."""
    checks.instance("world", world, World)
    checks.instance("chain", chain, Chain)
    tint = checks.vector("color", color)
    stripes = tint, vectors.along((0.3, 0.3, 0.2), tint, 0.7)
    client, radii = world.client_id, chain.radii.tolist()
    parts = [multibody.head(client, radii[0], tint, mass)]
    for link, (joint, radius) in enumerate(zip(chain._joints, radii[1:]), 1):
        looks, drop = stripes[link % 2], (radii[0] - radius) * flat_belly
        parts.append(multibody.segment(client, parts[-1], joint.spacing, radius, looks, mass, drop))
    return parts, multibody.face(client, radii[0])


class PosedBody:
    """Colliders and joints for a `chain` in a `world`, in an RGB `color`. Nothing can push it.

    `bodies` holds its body ids: one for every 30 links, the head being the first one's base.
    """

    def __init__(self, world: World, chain: Chain, color: ArrayLike = GREEN) -> None:
        (head, *segments), face = anatomy(world, chain, color)
        self.chain, self._world = chain, world
        self.bodies: list[int] = []
        for start in range(0, len(segments), MOST_SPHERICAL):
            first, *rest = segments[start : start + MOST_SPHERICAL]
            parts = [Part() if start else head, first._replace(pivot=vectors.ORIGIN), *rest]
            frame = chain._frames[start]
            self.bodies.append(multibody.assemble(world.client_id, frame, parts, face, 0))
            face = []
        self.sync()

    def sync(self) -> None:
        """Put the body where the chain is now."""
        client, frames = self._world.client_id, self.chain._frames
        joints = [vectors.multiply(vectors.inverse(a[1]), b[1]) for a, b in pairwise(frames)]
        for body, start in zip(self.bodies, range(0, len(joints), MOST_SPHERICAL)):
            multibody.pose(client, body, frames[start], joints[start : start + MOST_SPHERICAL])
