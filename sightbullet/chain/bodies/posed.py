"""A body that is put wherever its chain is."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from sightbullet.chain.chain import Chain
from sightbullet.engine import multibody, ownership
from sightbullet.engine.client import client_state
from sightbullet.engine.multibody import MAX_BALL_JOINTS, Part
from sightbullet.geometry import vectors
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.world import World

GREEN = (0.2, 0.65, 0.35)


def anatomy(
    world: World, chain: Chain, color: ArrayLike, mass: float = 0, flat_belly: bool = False
) -> tuple[Sequence[Part], Sequence[Part]]:
    """The head and the striped segments behind it, and the face."""
    checks.instance("world", world, World)
    checks.instance("chain", chain, Chain)
    tint = checks.vector("color", color)
    stripes = tint, vectors.add_scaled((0.3, 0.3, 0.2), tint, 0.7)
    client, radii = world.client_id, chain.radii.tolist()
    parts = [multibody.head(client, radii[0], tint, mass)]
    for link, (spacing, radius) in enumerate(zip(chain.spacing.tolist(), radii[1:]), 1):
        looks, drop = stripes[link % 2], (radii[0] - radius) * flat_belly
        parts.append(multibody.segment(client, parts[-1], spacing, radius, looks, mass, drop))
    return parts, multibody.face(client, radii[0])


class PosedBody:
    """Colliders and joints for a `chain` in a `world`, in an RGB `color`. Nothing can push it.

    `bodies` holds its body ids: one for every 30 links, the head being the first one's base. Once
    any has been removed, `sync` raises `NotFoundError`.
    """

    def __init__(self, world: World, chain: Chain, color: ArrayLike = GREEN) -> None:
        (head, *segments), face = anatomy(world, chain, color)
        self.chain, self._world = chain, world
        client, marked = client_state(world.client_id), {}
        for start in range(0, len(segments), MAX_BALL_JOINTS):
            first, *rest = segments[start : start + MAX_BALL_JOINTS]
            parts = [Part() if start else head, first._replace(pivot=vectors.ORIGIN), *rest]
            frame = vectors.frame_at(internal(chain).frames, start)
            body = multibody.assemble(client.id, frame, parts, [] if start else face, 0)
            marked[body] = -1 if start else len(parts) - 1  # a link with no collider
        self._own = ownership.claim(client, marked)
        self.bodies: list[int] = [*marked]
        self.sync()

    def sync(self) -> None:
        """Put the body where the chain is now."""
        client = self._world.client_id
        ownership.require(client, self._own)
        state = internal(self.chain)
        frames = state.frames
        joints = state.joint_states()[0][0].tolist()
        for index, body in enumerate(self._own):
            start = index * MAX_BALL_JOINTS
            base = frames[start].tolist()
            multibody.pose(client, body.id, base, joints[start : start + MAX_BALL_JOINTS])
