"""Finds settings in a scene that are valid but are probably mistakes.

These give warnings and not errors, because existing scene files must keep opening.
"""

import math
from collections.abc import Iterator
from itertools import combinations

from sightbullet.scene import schema

_MAX_DISTANCE_OUTSIDE_ARENA = 2.0  # Metres. An obstacle farther out gets a warning.


def scene_warnings(scene: schema.Scene) -> Iterator[str]:
    """Yield warnings about creatures whose heads overlap at the start, and about ignored keys."""
    positioned = [
        (index, creature) for index, creature in enumerate(scene.creatures) if creature.position
    ]
    for (first_index, first), (second_index, second) in combinations(positioned, 2):
        distance = math.dist(_head_position(first), _head_position(second))
        if distance < first.chain.radii[0] + second.chain.radii[0]:
            yield f"creatures[{first_index}] and creatures[{second_index}] start on one spot"
    default_motion = schema.ChainSettings().motion
    for index, creature in enumerate(scene.creatures):
        if creature.body in ("dynamic", "crawling") and creature.chain.motion != default_motion:
            yield f"creatures[{index}].chain.motion has no effect on a {creature.body} body"
    for index, prey in enumerate(scene.prey):
        if prey.chain and prey.radius != schema.Prey().radius:
            yield f"prey[{index}].radius has no effect on a chain; set chain.radius instead"


def is_far_outside(arena: schema.Arena, low: tuple[float, ...], high: tuple[float, ...]) -> bool:
    """Return whether a bounding box, given by its two corners, is far outside the arena."""
    max_x, max_y = (side / 2 for side in arena.size)
    arena_low = -max_x, -max_y, 0
    arena_high = max_x, max_y, max(arena.height, arena.wall_height)
    return any(
        low[axis] > arena_high[axis] + _MAX_DISTANCE_OUTSIDE_ARENA
        or high[axis] < arena_low[axis] - _MAX_DISTANCE_OUTSIDE_ARENA
        for axis in range(3)
    )


def _head_position(creature: schema.Creature) -> tuple[float, ...]:
    """Return the (x, y, z) at which a creature's head starts. The scene must give a position."""
    position = creature.position or ()
    if creature.swims:
        return position
    return *position, creature.chain.radii[0]  # The head rests on the floor.
