"""Finds, reads and validates scenes, which may come from TOML files or from dicts."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import pybullet_data

from sightbullet import limits
from sightbullet.errors import SceneError, invalid
from sightbullet.scene import schema
from sightbullet.scene.explain import describe_validation_error
from sightbullet.scene.schema import Scene

_NESTED_TOO_DEEPLY_MESSAGE = (
    f"nested too deeply; at most {limits.MAX_SCENE_DEPTH} levels are allowed"
)
# Matches a dotted key (a.b.c...) with too many parts. The TOML parser's time is quadratic in the
# number of parts, so such a key is rejected before parsing.
_OVERLONG_DOTTED_KEY_PATTERN = re.compile(
    rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{limits.MAX_SCENE_DEPTH}}}"""
)
# The keys whose value is one of a fixed set of words. Those words are case-insensitive.
_KEYS_WITH_ENUM_VALUES = ("shape", "motion", "body", "geometry")
# The (minimum, maximum) number of links for each kind of creature body that has mass.
_LINK_COUNT_RANGE_BY_BODY_KIND = {
    "dynamic": limits.DYNAMIC_LINK_RANGE,
    "crawling": limits.CRAWLING_LINK_RANGE,
}
_PACKAGE_FOLDER = Path(__file__).parents[1]

SceneSource = str | os.PathLike[str] | Mapping[str, Any]
"""A scene to open: the name of a shipped scene such as "arena", the path of a TOML scene file, or
a dict with the same keys as a scene file."""


def shipped_scenes() -> dict[str, Path]:
    """Return the path of each scene file that comes with sightbullet, by the scene's name."""
    folder = _PACKAGE_FOLDER / "scenes"
    if not folder.is_dir():  # In a Git clone, the scenes are beside the package, not inside it.
        folder = _PACKAGE_FOLDER.parent / "scenes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def _find_scene_file(source: SceneSource) -> Path | None:
    """Return the path of a scene's file, or None if the scene is given as a dict."""
    if isinstance(source, Mapping):
        return None
    if not isinstance(source, str | os.PathLike):
        raise invalid("scene", source, "a shipped scene's name, a path, or a dict")
    if os.path.isfile(source):
        return Path(source)
    if path := shipped_scenes().get(str(source).lower()):
        return path
    raise SceneError(
        f"{source}: no such file; the shipped scenes are {', '.join(shipped_scenes())}"
    )


def display_name(source: SceneSource) -> str:
    """Return what error messages call a scene: its file's path, or "the scene" for a dict."""
    return str(_find_scene_file(source) or "the scene")


def load(source: SceneSource) -> Scene:
    """Read and validate a scene, or raise `SceneError`. File paths in the result are absolute."""
    path = _find_scene_file(source)
    try:
        raw_data = _read_toml(path) if path else source
        data = _normalize_raw_data(raw_data, value_counter=count(1))
        _check_format_version(data)
        try:
            scene = msgspec.convert(data, Scene)
        except msgspec.ValidationError as error:
            raise ValueError(describe_validation_error(error, data)) from None
        _check_cross_key_rules(scene)
        scene_folder = path.parent if path else Path()
        obstacles = tuple(
            _resolve_obstacle_file(scene_folder, index, obstacle)
            for index, obstacle in enumerate(scene.obstacles)
        )
    except (OSError, ValueError) as error:
        raise SceneError(f"{display_name(source)}: {error}") from None
    return msgspec.structs.replace(scene, obstacles=obstacles)


def _read_toml(path: Path) -> Any:
    """Parse a TOML file. Raises ValueError if the file is malformed or past the size limits."""
    if path.stat().st_size > limits.MAX_SCENE_BYTES:
        raise ValueError(f"too large; at most {limits.MAX_SCENE_BYTES:,} bytes are allowed")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _OVERLONG_DOTTED_KEY_PATTERN.search(text):
            raise ValueError(_NESTED_TOO_DEEPLY_MESSAGE)
        return msgspec.toml.decode(text)
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None
    except msgspec.DecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(_NESTED_TOO_DEEPLY_MESSAGE) from None


def _check_format_version(data: Any) -> None:
    """Reject a scene that is empty, or that was written for a newer version of the format."""
    if not data:
        raise ValueError("empty; a scene needs format = 1 and at least one [[creatures]]")
    version = data.get("format")
    if isinstance(version, int | float) and version > schema.FORMAT_VERSION:
        raise ValueError(
            f"format {version} is newer than this sightbullet, which reads format "
            f"{schema.FORMAT_VERSION}; upgrade sightbullet"
        )


def _normalize_raw_data(
    value: Any, value_counter: Iterator[int], key: str = "", depth: int = 0
) -> Any:
    """Return a copy of raw scene data in which equivalent spellings are made the same.

    Keys and enum values such as "Box" become lower case, 12.0 becomes 12, tuples and NumPy arrays
    become lists, and paths become strings. `key` is the key under which the value is stored.
    `value_counter` counts values across the recursive calls, so that a huge dict is rejected.
    """
    if next(value_counter) > limits.MAX_SCENE_BYTES:
        raise ValueError(f"too large; at most {limits.MAX_SCENE_BYTES:,} values are allowed")
    if depth > limits.MAX_SCENE_DEPTH:
        raise ValueError(_NESTED_TOO_DEEPLY_MESSAGE)
    if hasattr(value, "tolist"):  # The value is a NumPy array or scalar.
        value = value.tolist()
    if isinstance(value, Mapping):
        table = {}
        for name, item in value.items():
            if not isinstance(name, str):
                raise ValueError(f"a key must be text; got {name!r:.80}")
            if name.lower() in table:
                raise ValueError(f"the key {name.lower()} is given twice, in different letter case")
            table[name.lower()] = _normalize_raw_data(item, value_counter, name.lower(), depth + 1)
        return table
    if isinstance(value, list | tuple):
        return [_normalize_raw_data(item, value_counter, key, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and key in _KEYS_WITH_ENUM_VALUES:
        return value.lower()
    return value


def _resolve_obstacle_file(
    scene_folder: Path, index: int, obstacle: schema.Obstacle
) -> schema.Obstacle:
    """Return the obstacle with its `file` as an absolute path, after checking `seed` and `mass`.

    The file is looked for in the scene's folder first, and then in `pybullet_data`.
    """
    if isinstance(obstacle, schema.Terrain) and (obstacle.file is None) == (obstacle.seed is None):
        raise ValueError(f"obstacles[{index}] is terrain, which needs either a seed or a file")
    if (
        not isinstance(obstacle, schema.Urdf | schema.Mesh | schema.Terrain)
        or obstacle.file is None
    ):
        return obstacle
    if isinstance(obstacle, schema.Mesh) and obstacle.concave and obstacle.mass:
        raise invalid(f"obstacles[{index}].mass", obstacle.mass, "0 for a concave mesh")
    for folder in (scene_folder, Path(pybullet_data.getDataPath())):
        path = folder / obstacle.file
        if path.is_file():
            return msgspec.structs.replace(obstacle, file=str(path.resolve()))
    allowed = "a file beside the scene or in pybullet_data"
    raise invalid(f"obstacles[{index}].file", obstacle.file, allowed)


def _check_cross_key_rules(scene: Scene) -> None:
    """Check the rules that relate several keys, which the schema's types cannot express."""
    for index, prey in enumerate(scene.prey):
        _check_position(scene.arena, f"prey[{index}].position", prey.position, prey.swims)
        _check_body(f"prey[{index}]", prey)
    for index, creature in enumerate(scene.creatures):
        _check_creature(scene.arena, f"creatures[{index}]", creature)
    for index, obstacle in enumerate(scene.obstacles):
        if obstacle.ground:
            if isinstance(obstacle, schema.RigidObstacle) and obstacle.mass:
                raise invalid(f"obstacles[{index}].mass", obstacle.mass, "0 for ground")
            _check_creatures_can_follow_ground(scene)
    for name, groups, max_total in (
        ("creatures", scene.creatures, limits.MAX_CREATURES),
        ("prey", scene.prey, limits.MAX_PREY),
    ):
        total = sum(group.count for group in groups)
        if total > max_total:
            raise invalid(f"the total count of {name}", total, f"at most {max_total}")


def _check_creature(arena: schema.Arena, key: str, creature: schema.Creature) -> None:
    """Check a creature's positions, count and links. Errors start with `key`: "creatures[0]"."""
    _check_position(arena, f"{key}.position", creature.position, creature.swims)
    for index, waypoint in enumerate(creature.waypoints):
        _check_position(arena, f"{key}.waypoints[{index}]", waypoint, creature.swims)
    _check_body(key, creature)
    if creature.position and creature.count > 1:
        raise invalid(f"{key}.count", creature.count, "1 when a position is given")
    if creature.body in _LINK_COUNT_RANGE_BY_BODY_KIND:
        min_links, max_links = _LINK_COUNT_RANGE_BY_BODY_KIND[creature.body]
        if not min_links <= creature.chain.links <= max_links:
            allowed = f"{min_links} to {max_links} for this body"
            raise invalid(f"{key}.chain.links", creature.chain.links, allowed)
        if creature.legs or creature.fins:
            allowed = "'posed' or 'swimming' for a creature with limbs, since the others have mass"
            raise invalid(f"{key}.body", creature.body, allowed)


def _check_body(key: str, animal: schema.Creature | schema.Prey) -> None:
    """Check the lengths of a chain's lists, and that each limb is on a link of its own."""
    chain = animal.chain
    if chain is None:
        if animal.legs or animal.fins:
            raise ValueError(f"{key} has limbs, so it needs a chain to carry them")
        return
    for name in ("spacing", "max_bend_deg", "max_pitch_deg", "radius"):
        values = getattr(chain, name)
        if isinstance(values, tuple) and len(values) != chain.links + (name == "radius"):
            allowed = f"one number, or {chain.links}: one for each of the chain's links"
            if name == "radius":
                allowed = f"one number, or {chain.links + 1}: the head's, and then each link's"
            raise invalid(f"{key}.chain.{name}", list(values), allowed)
    if animal.legs and animal.swims:
        raise ValueError(f"{key} swims, so it cannot have legs")
    free_links = set(range(chain.links + 1))
    for name, entries in (("legs", animal.legs), ("fins", animal.fins)):
        for index, entry in enumerate(entries):
            for link in entry.link_numbers:
                if link not in free_links:
                    allowed = "a link that has no other limbs"
                    if link > chain.links:
                        allowed = f"from 0, the head, to {chain.links}, the last link"
                    raise invalid(f"{key}.{name}[{index}].link", link, allowed)
                free_links.remove(link)


def _check_creatures_can_follow_ground(scene: Scene) -> None:
    """Reject "dynamic" and "crawling" creatures, which stay horizontal and cannot climb ground."""
    for index, creature in enumerate(scene.creatures):
        if creature.body in _LINK_COUNT_RANGE_BY_BODY_KIND:
            allowed = "'posed' or 'swimming' in a scene with ground, since the others stay level"
            raise invalid(f"creatures[{index}].body", creature.body, allowed)


def _check_position(
    arena: schema.Arena, key: str, position: tuple[float, ...] | None, swims: bool
) -> None:
    """Check that a position is inside the arena, and has a z only if the animal swims."""
    if position is None:
        return
    if swims and len(position) != 3:
        raise invalid(key, list(position), "[x, y, z] for a swimmer")
    if not swims and len(position) != 2:
        raise invalid(key, list(position), "[x, y] on the floor")
    max_x, max_y = (side / 2 for side in arena.size)
    if (
        abs(position[0]) > max_x
        or abs(position[1]) > max_y
        or (swims and not 0 < position[2] < arena.height)
    ):
        bounds = f"x within {max_x:g} and y within {max_y:g} of 0, z from 0 to {arena.height:g}"
        raise invalid(key, list(position), f"inside the arena: {bounds}")
