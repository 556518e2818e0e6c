"""How far a chain is into itself or into another, measured between spheres along its links."""

import numpy as np

SPHERES_PER_LINK = 9


def spheres(positions, radii):
    """The centre and radius of each sphere, and the link that it is on. The head is link 0."""
    ends = np.asarray(positions)
    starts = np.vstack([ends[:1], ends[:-1]])
    fractions = np.linspace(0, 1, SPHERES_PER_LINK)[:, None]
    centers = starts[:, None] + (ends - starts)[:, None] * fractions
    links = np.arange(len(ends)).repeat(SPHERES_PER_LINK)
    return centers.reshape(-1, 3), np.broadcast_to(radii, len(ends))[links], links


def depths(one, other):
    squared = (one[0] ** 2).sum(1)[:, None] + (other[0] ** 2).sum(1) - 2 * one[0] @ other[0].T
    return one[1][:, None] + other[1] - np.sqrt(squared.clip(0))


def depth_in_itself(positions, radii, nearest=2):
    """The deepest overlap of links that are `nearest` or more apart; negative if there is a gap."""
    own = spheres(positions, radii)
    return depths(own, own)[own[2][:, None] + nearest <= own[2]].max(initial=-np.inf)


def depth_between(positions, radii, other_positions, other_radii):
    return depths(spheres(positions, radii), spheres(other_positions, other_radii)).max()
