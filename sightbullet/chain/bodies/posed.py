"""A kinematic PyBullet body that copies a chain's pose, and the shapes of every chain body."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from sightbullet.chain.chain import Chain
from sightbullet.engine import multibody, ownership
from sightbullet.engine.client import client_state
from sightbullet.engine.multibody import MAX_BALL_JOINTS, LinkSpec
from sightbullet.geometry import vectors
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.world import World

DEFAULT_COLOR = (0.2, 0.65, 0.35)  # green
# Every second link is a stripe, whose colour is the offset plus the scale times the body's colour.
_STRIPE_RGB_OFFSET = (0.3, 0.3, 0.2)
_STRIPE_RGB_SCALE = 0.7


def create_body_and_face_links(
    world: World, chain: Chain, color: ArrayLike, link_mass: float = 0, flat_belly: bool = False
) -> tuple[Sequence[LinkSpec], Sequence[LinkSpec]]:
    """Create a chain's PyBullet shapes, and return the link specs of its body and of its face.

    The body is a spherical head followed by a capsule for each link. The face is a decorative pair
    of eyes. If `flat_belly` is True, each capsule's underside is aligned with the head's.
    """
    checks.instance("world", world, World)
    checks.instance("chain", chain, Chain)
    base_color = checks.vector("color", color)
    stripe_color = vectors.add_scaled(_STRIPE_RGB_OFFSET, base_color, _STRIPE_RGB_SCALE)
    client = world.client_id
    head_radius, *link_radii = chain.radii.tolist()
    parts = [multibody.head_link_spec(client, head_radius, base_color, link_mass)]
    for link, (spacing, radius) in enumerate(zip(chain.spacing.tolist(), link_radii), 1):
        link_color = stripe_color if link % 2 else base_color
        drop = head_radius - radius if flat_belly else 0.0
        parent = parts[-1]
        parts.append(
            multibody.segment_link_spec(
                client, parent, spacing, radius, link_color, link_mass, drop
            )
        )
    return parts, multibody.face_link_specs(client, head_radius)


class PosedBody:
    """A kinematic body, with colliders and joints, that takes its pose from a `Chain`.

    The body has no mass, so nothing can push it. Call `sync` after moving the chain.

    Args:
        world: The world to add the body to.
        chain: The chain whose shape and pose the body takes.
        color: The body's RGB colour, with each component from 0 to 1.

    Attributes:
        bodies: The PyBullet body ids. A long chain is split into one PyBullet body for every 30
            links, and the head is the base of the first.
    """

    def __init__(self, world: World, chain: Chain, color: ArrayLike = DEFAULT_COLOR) -> None:
        (head, *segments), face = create_body_and_face_links(world, chain, color)
        self.chain = chain
        self._world = world
        client = client_state(world.client_id)
        # Each body is marked, to tell it from a later body that reuses its id. This maps each
        # body's id to the link that holds the mark, which must have no collider.
        marker_links = {}
        for start in range(0, len(segments), MAX_BALL_JOINTS):
            first_segment, *other_segments = segments[start : start + MAX_BALL_JOINTS]
            # The base sits at the centre of the first segment's parent, so the joint is there too.
            links = [first_segment._replace(joint_position=vectors.ORIGIN), *other_segments]
            base_frame = vectors.frame_at(internal(chain).frames, start)
            if start == 0:
                body = multibody.assemble(client.id, base_frame, [head, *links], face, 0)
                marker_links[body] = len(links)  # the first link of the face
            else:
                body = multibody.assemble(client.id, base_frame, [LinkSpec(), *links], [], 0)
                marker_links[body] = -1  # the base, which has no shapes
        self._owned_bodies = ownership.register_chain(client, marker_links)
        self.bodies: list[int] = list(marker_links)
        self.sync()

    def sync(self) -> None:
        """Move the body to the chain's current pose.

        This raises `NotFoundError` if any of `bodies` has been removed from the world.
        """
        client = self._world.client_id
        ownership.check_bodies_exist(client, self._owned_bodies)
        state = internal(self.chain)
        frames = state.frames
        batch_rotations, _ = state.joint_rotations_and_angles()
        rotations = batch_rotations[0].tolist()
        for index, body in enumerate(self._owned_bodies):
            start = index * MAX_BALL_JOINTS
            base_frame = frames[start].tolist()
            multibody.teleport(
                client, body.id, base_frame, rotations[start : start + MAX_BALL_JOINTS]
            )
