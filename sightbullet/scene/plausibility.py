"""What a scene's author can hardly have meant. These only warn, since stored files must open."""

import math
from collections.abc import Iterator
from itertools import combinations

from sightbullet.scene import schema

_FAR = 2.0  # metres outside the arena


def scene_warnings(scene: schema.Scene) -> Iterator[str]:
    placed = [(index, spec) for index, spec in enumerate(scene.creatures) if spec.position]
    for (first, one), (second, other) in combinations(placed, 2):
        if math.dist(_head(one), _head(other)) < one.chain.radius + other.chain.radius:
            yield f"creatures[{first}] and creatures[{second}] start on one spot"
    for index, spec in enumerate(scene.creatures):
        if spec.body in ("dynamic", "crawling") and spec.chain.motion != schema.Spine().motion:
            yield f"creatures[{index}].chain.motion has no effect on a {spec.body} body"


def is_far_outside(arena: schema.Arena, low: tuple[float, ...], high: tuple[float, ...]) -> bool:
    """For the corners of an obstacle's AABB."""
    x, y = (side / 2 for side in arena.size)
    inside = zip((-x, -y, 0), (x, y, max(arena.height, arena.wall_height)), low, high)
    return any(start > most + _FAR or end < least - _FAR for least, most, start, end in inside)


def _head(spec: schema.Creature) -> tuple[float, ...]:
    return (*(spec.position or ()), spec.chain.radius)[:3]
