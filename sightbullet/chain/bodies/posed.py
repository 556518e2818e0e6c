"""A kinematic PyBullet body that copies a chain's pose, and that may have legs and fins."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain import rule
from sightbullet.chain.bodies.anatomy import Anatomy
from sightbullet.chain.bodies.limbs import Fins, Legs, checked_limbs
from sightbullet.chain.bodies.shapes import DEFAULT_COLOR, create_body_and_face_links
from sightbullet.chain.chain import Chain
from sightbullet.engine import multibody, ownership
from sightbullet.engine.client import Capsules, MarkedBody, client_state
from sightbullet.engine.multibody import Branch, LinkSpec
from sightbullet.geometry import vectors
from sightbullet.support import checks
from sightbullet.support.internals import Facade, internal
from sightbullet.world.world import World

_LIMB_TO_BODY_BRIGHTNESS_RATIO = 0.8


class Section(NamedTuple):
    """A run of a chain's links, with their limbs, that is one PyBullet body.

    The body's first links are the chain's links from `base_link + 1` to `last_link`.
    """

    body: MarkedBody
    base_link: int  # the chain's link at whose centre the body's base is; 0 is the head
    last_link: int
    hinge_rows: list[int]  # the rows of `Anatomy.hinge_angles` for the body's next links


class PosedSections:
    """The PyBullet bodies behind a `PosedBody`.

    Attributes:
        anatomy: The limbs, whose angles `sync` copies to PyBullet along with the chain's pose.
        sections: The PyBullet bodies, from the head to the tail.
    """

    def __init__(
        self, world: World, chain: Chain, color: ArrayLike, limbs: Sequence[Legs | Fins]
    ) -> None:
        checks.instance("chain", chain, Chain)
        self._world = world
        self._chain = internal(chain)
        self.anatomy = Anatomy(checked_limbs(limbs, len(chain.spacing)), chain.radii)
        spine, face = create_body_and_face_links(world, chain, color)
        client = client_state(world.client_id)
        limb_color = vectors.scaled(checks.vector("color", color), _LIMB_TO_BODY_BRIGHTNESS_RATIO)
        rows = count()
        all_limbs = [
            _Limb(link, specs, [next(rows) for _ in specs])
            for link, specs in self.anatomy.create_limb_links(client.id, limb_color)
        ]
        self.sections = [
            _assemble_section(client.id, spine, face, all_limbs, base_link, last_link)
            for base_link, last_link in _split_into_sections(len(spine) - 1, all_limbs)
        ]
        self._bodies = [section.body for section in self.sections]
        ownership.register_chain(client, self._bodies)

        self._synced_frames = np.empty_like(self._chain.frames)
        for body, base_link, last_link, _ in self.sections:
            links = slice(base_link, last_link + 1)
            radii = self.anatomy.clearance_radii[links]
            client.posed_capsules[body.id] = Capsules(body, self._synced_frames[links], radii)
        self.sync()

    def sync(self) -> None:
        """Move the bodies to the chain's pose, and the limbs to their angles."""
        client = self._world.client_id
        ownership.check_bodies_exist(client, self._bodies)
        frames = self._synced_frames
        frames[:] = self._chain.frames
        rotations = rule.compute_joint_rotations(frames).tolist()
        for body, base_link, last_link, hinge_rows in self.sections:
            joint_positions = rotations[base_link:last_link]
            if hinge_rows:
                joint_positions += self.anatomy.hinge_angles[hinge_rows, None].tolist()
            multibody.teleport(client, body.id, frames[base_link].tolist(), joint_positions)


class _Limb(NamedTuple):
    link: int  # the chain's link that carries the limb
    specs: list[LinkSpec]
    hinge_rows: list[int]  # the rows of `Anatomy.hinge_angles`, one for each spec


def _split_into_sections(link_count: int, limbs: Sequence[_Limb]) -> Iterator[tuple[int, int]]:
    """Yield the base link and last link of the longest runs that each fit in one multibody."""
    hinge_counts = np.zeros(link_count + 1, int)
    for limb in limbs:
        hinge_counts[limb.link] += len(limb.specs)
    base_link = 0
    coordinate_count = hinge_counts[0]
    for link in range(1, link_count + 1):
        needed = multibody.COORDINATES_PER_BALL_JOINT + hinge_counts[link]
        if coordinate_count + needed > multibody.MAX_JOINT_COORDINATES:
            yield base_link, link - 1
            base_link = link - 1
            coordinate_count = 0
        coordinate_count += needed
    yield base_link, link_count


def _assemble_section(
    client: int,
    spine: Sequence[LinkSpec],
    face: Sequence[LinkSpec],
    all_limbs: Sequence[_Limb],
    base_link: int,
    last_link: int,
) -> Section:
    """Create the PyBullet body for one run of links, and mark the body as sightbullet's own."""
    has_head = base_link == 0
    first_segment, *other_segments = spine[base_link + 1 : last_link + 1]
    # The base sits at the centre of the first segment's parent, so the joint is there too.
    parts = [
        spine[0] if has_head else LinkSpec(),
        first_segment._replace(joint_position=vectors.ORIGIN),
        *other_segments,
    ]
    first_link = 0 if has_head else base_link + 1
    limbs = [limb for limb in all_limbs if first_link <= limb.link <= last_link]
    limbs.sort(key=lambda limb: -limb.link)  # rearmost first, the order that `assemble` keeps
    branches = [Branch(limb.link - base_link, limb.specs) for limb in limbs]
    if has_head:
        branches += [Branch(0, [spec]) for spec in face]
    body = multibody.assemble(client, (vectors.ORIGIN, vectors.IDENTITY), parts, branches)

    hinge_rows = [row for limb in limbs for row in limb.hinge_rows]
    # The ownership mark needs a link with no collider: the base of a later section, or the first
    # link of the face, which is numbered after the spine and the limbs.
    marked_link = last_link + len(hinge_rows) if has_head else -1
    return Section(
        ownership.mark_as_owned(client, body, marked_link), base_link, last_link, hinge_rows
    )


class PosedBody(Facade[PosedSections]):
    """A kinematic body, with colliders and joints, that takes its pose from a `Chain`.

    The body has no mass, so nothing can push it. Call `sync` after moving the chain.

    Args:
        world: The world to add the body to.
        chain: The chain whose shape and pose the body takes.
        color: The body's RGB colour, with each component from 0 to 1.
        limbs: `Legs` and `Fins`, at most one pair on each link. A `Creature` moves them. Otherwise
            they keep a resting pose.

    Attributes:
        bodies: The PyBullet body ids. A long chain is split into one PyBullet body for every 30
            links, or fewer links with limbs. The head is the base of the first.
    """

    def __init__(
        self,
        world: World,
        chain: Chain,
        color: ArrayLike = DEFAULT_COLOR,
        *,
        limbs: Sequence[Legs | Fins] = (),
    ) -> None:
        self._internal = PosedSections(world, chain, color, limbs)
        self.chain = chain
        self.bodies: list[int] = [section.body.id for section in self._internal.sections]

    def sync(self) -> None:
        """Move the body to the chain's current pose.

        This raises `NotFoundError` if any of `bodies` has been removed from the world.
        """
        self._internal.sync()
