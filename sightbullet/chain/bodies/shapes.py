"""The shapes that every kind of chain body has: a head, a capsule for each link, and two eyes."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from sightbullet.chain.chain import Chain
from sightbullet.engine import multibody
from sightbullet.engine.multibody import LinkSpec
from sightbullet.geometry import vectors
from sightbullet.support import checks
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
