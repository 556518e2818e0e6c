"""Two ways to push a chain's links out of obstacles, within its spacings and joint limits.

Shifting only the touching links is cheap, and nearly always enough. It fails when their joints are
at their limits, as when a curled tail hooks on a corner. Then joints farther forward must bend.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.chain.ik.solver import ArmSolver, Residuals, normalized_bends
from sightbullet.chain.state import ChainState
from sightbullet.colliders.contacts import Contact
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support import arrays


class Push(NamedTuple):
    """A request to move one link of a chain."""

    link: int  # counting the head as 0
    direction: Vec
    distance: float  # metres


def limited_pushes(contacts: Sequence[Contact], max_distance: float, swims: bool) -> list[Push]:
    """Return a push for each contact. Only a swimmer is pushed up or down."""
    return [
        Push(link, (x, y, z if swims else 0.0), min(depth, max_distance))
        for _, link, (x, y, z), depth, _ in contacts
    ]


def shift_links(chain: ChainState, pushes: Sequence[Push]) -> None:
    """Shift the pushed links, and let the links behind them follow."""
    offsets = [vectors.ORIGIN] * len(chain.frames)
    for link, direction, distance in pushes:
        # A link's capsule runs from its parent's centre to its own, so both centres are pushed.
        # The head is the exception: only its own contacts push it.
        for center in (link, link - 1) if link > 1 else (link,):
            shortfall = distance - vectors.dot(offsets[center], direction)
            offsets[center] = vectors.add_scaled(offsets[center], direction, max(shortfall, 0.0))
    chain.nudge(arrays.float_array(offsets, 3))


def bend_joints(chain: ChainState, pushes: Sequence[Push]) -> None:
    """Move the pushed links by inverse kinematics, with the least change to all the joints."""
    links, directions, distances = map(np.array, zip(*pushes))
    frames = chain.frames
    middles = (frames[links, :3] + frames[np.maximum(links - 1, 0), :3]) / 2
    residuals = Residuals(links, np.zeros_like(links), middles, directions, distances)
    (angles,) = chain.joint_angles()
    solver = ArmSolver(frames, chain.joints, angles[:, 2].copy())
    bent_frames = solver.step_once(normalized_bends(chain.joints, angles), residuals)
    chain.nudge(bent_frames[:, :3] - frames[:, :3])
