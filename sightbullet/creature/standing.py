"""Stands a body with legs on a level floor, for a creature that has no `ground` to follow."""

import numpy as np

from sightbullet.chain.bodies.anatomy import Anatomy
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.state import ChainState
from sightbullet.engine import ownership
from sightbullet.errors import invalid
from sightbullet.geometry.height_grid import HeightGrid, level_grid
from sightbullet.support.internals import internal
from sightbullet.world.ground import Ground
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.world import World


def level_floor_under(world: World, body: PosedBody, floor_height: float | None) -> HeightGrid:
    """Return the floor that a body will stand on. Raises an error if the legs cannot reach it."""
    anatomy = internal(body).anatomy
    head_height = body.chain.head.position[2]
    if floor_height is None:
        floor_height = _height_of_surface_below_head(world, body)
    leg_length = float((2 * anatomy.legs["segment_length"] + anatomy.legs["foot_radius"]).min())
    if abs(head_height - floor_height) > leg_length + body.chain.radii.max():
        allowed = (
            f"near the floor at z = {floor_height:.3g}, since legs of {leg_length:.3g} m are too "
            f"short to reach the ground from there"
        )
        raise invalid("the head's height", head_height, allowed)
    return level_grid(floor_height, cell_size=leg_length)


def move_to_standing_height(chain: ChainState, anatomy: Anatomy, floor: HeightGrid) -> None:
    """Raise or lower the whole chain, so that the head is at the standing height."""
    frames = chain.all_frames.copy()
    frames[..., 2] += floor.heights.item() + anatomy.standing_height - chain.head.position[2]
    chain.set_frames(frames)


def _height_of_surface_below_head(world: World, body: PosedBody) -> float:
    """Return the height of the first fixed surface below the head, or 0 if there is none."""
    client = internal(world).client()
    fixed_bodies = LiveSelection(world, "ground", ownership.fixed_bodies_except_chains(client))
    x, y, z = body.chain.head.position
    top_of_head = z + float(body.chain.radii[0])
    height = Ground(world, fixed_bodies).heights_under(np.array([x, y]), ceiling=top_of_head)
    return float(np.nan_to_num(height))
