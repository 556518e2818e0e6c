"""Finding and reading scenes, from files and from dicts."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import pybullet_data

from sightbullet import limits
from sightbullet.errors import SceneError, invalid
from sightbullet.scene import schema
from sightbullet.scene.explain import explain
from sightbullet.scene.schema import Scene

_TOO_DEEP = f"nested too deeply; at most {limits.MAX_SCENE_DEPTH} levels are allowed"
# The TOML parser is quadratic in the parts of a dotted key, so those are counted beforehand.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{limits.MAX_SCENE_DEPTH}}}"""
)
_CHOICES = ("shape", "motion", "body", "geometry")
_LINKS = {"dynamic": limits.DYNAMIC_LINKS, "crawling": limits.CRAWLING_LINKS}
_PACKAGE = Path(__file__).parents[1]

SceneSource = str | os.PathLike[str] | Mapping[str, Any]


def shipped() -> dict[str, Path]:
    """Inside the package when it is installed, and beside it in a clone."""
    folder = _PACKAGE / "scenes" if (_PACKAGE / "scenes").is_dir() else _PACKAGE.parent / "scenes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(scene: SceneSource) -> Path | None:
    """None for a dict."""
    if isinstance(scene, Mapping):
        return None
    if not isinstance(scene, str | os.PathLike):
        raise invalid("scene", scene, "a shipped scene's name, a path, or a dict")
    if os.path.isfile(scene):
        return Path(scene)
    if path := shipped().get(str(scene).lower()):
        return path
    raise SceneError(f"{scene}: no such file; the shipped scenes are {', '.join(shipped())}")


def name_of(source: SceneSource) -> str:
    """For messages."""
    return str(find(source) or "the scene")


def load(source: SceneSource) -> Scene:
    path = find(source)
    try:
        data = _tidied(_read(path) if path else source, iter(range(limits.MAX_SCENE_BYTES)))
        _check_format(data)
        try:
            scene = msgspec.convert(data, Scene)
        except msgspec.ValidationError as error:
            raise ValueError(explain(error, data)) from None
        _cross_check(scene)
        folder = path.parent if path else Path()
        obstacles = [_located(folder, index, item) for index, item in enumerate(scene.obstacles)]
    except (OSError, ValueError) as error:
        raise SceneError(f"{name_of(source)}: {error}") from None
    return msgspec.structs.replace(scene, obstacles=tuple(obstacles))


def _read(path: Path) -> Any:
    if path.stat().st_size > limits.MAX_SCENE_BYTES:
        raise ValueError(f"too large; at most {limits.MAX_SCENE_BYTES:,} bytes are allowed")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _LONG_KEY.search(text):
            raise ValueError(_TOO_DEEP)
        return msgspec.toml.decode(text)
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None
    except msgspec.DecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _check_format(data: Any) -> None:
    if not data:
        raise ValueError("empty; a scene needs format = 1 and at least one [[creatures]]")
    if isinstance(version := data.get("format"), int | float) and version > schema.FORMAT:
        raise ValueError(
            f"format {version} is newer than this sightbullet, which reads format "
            f"{schema.FORMAT}; upgrade sightbullet"
        )


def _tidied(value: Any, budget: Iterator[int], key: str = "", depth: int = 0) -> Any:
    """Letter case means nothing in keys and choices, 12.0 is 12, and a tuple is a list."""
    if next(budget, None) is None:
        raise ValueError(f"too large; at most {limits.MAX_SCENE_BYTES:,} values are allowed")
    if depth > limits.MAX_SCENE_DEPTH:
        raise ValueError(_TOO_DEEP)
    value = value.tolist() if hasattr(value, "tolist") else value  # from numpy
    if isinstance(value, Mapping):
        table = {}
        for name, item in value.items():
            if not isinstance(name, str):
                raise ValueError(f"a key must be text; got {name!r:.80}")
            if name.lower() in table:
                raise ValueError(f"the key {name.lower()} is given twice, in different letter case")
            table[name.lower()] = _tidied(item, budget, name.lower(), depth + 1)
        return table
    if isinstance(value, list | tuple):
        return [_tidied(item, budget, key, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.lower() if isinstance(value, str) and key in _CHOICES else value


def _located(home: Path, index: int, obstacle: schema.Obstacle) -> schema.Obstacle:
    if isinstance(obstacle, schema.Terrain) and (obstacle.file is None) == (obstacle.seed is None):
        raise ValueError(f"obstacles[{index}] is terrain, which needs either a seed or a file")
    if (
        not isinstance(obstacle, schema.Urdf | schema.Mesh | schema.Terrain)
        or obstacle.file is None
    ):
        return obstacle
    if isinstance(obstacle, schema.Mesh) and obstacle.concave and obstacle.mass:
        raise invalid(f"obstacles[{index}].mass", obstacle.mass, "0 for a concave mesh")
    for folder in (home, Path(pybullet_data.getDataPath())):
        if (folder / obstacle.file).is_file():
            return msgspec.structs.replace(obstacle, file=str((folder / obstacle.file).resolve()))
    allowed = "a file beside the scene or in pybullet_data"
    raise invalid(f"obstacles[{index}].file", obstacle.file, allowed)


def _cross_check(scene: Scene) -> None:
    for index, prey in enumerate(scene.prey):
        _check_place(scene, f"prey[{index}].position", prey.position, prey.swims)
    for index, creature in enumerate(scene.creatures):
        key, swims, links = f"creatures[{index}]", creature.swims, creature.chain.links
        _check_place(scene, f"{key}.position", creature.position, swims)
        for number, waypoint in enumerate(creature.waypoints):
            _check_place(scene, f"{key}.waypoints[{number}]", waypoint, swims)
        if creature.position and creature.count > 1:
            raise invalid(f"{key}.count", creature.count, "1 when a position is given")
        least, most = _LINKS.get(creature.body, (1, links))
        if not least <= links <= most:
            raise invalid(f"{key}.chain.links", links, f"{least} to {most} for this body")
    for index, item in enumerate(scene.obstacles):
        if item.ground and isinstance(item, schema.Solid) and item.mass:
            raise invalid(f"obstacles[{index}].mass", item.mass, "0 for ground")
        for number, creature in enumerate(scene.creatures if item.ground else ()):
            if creature.body in _LINKS:
                allowed = (
                    "'posed' or 'swimming' in a scene with ground, since the others stay level"
                )
                raise invalid(f"creatures[{number}].body", creature.body, allowed)
    for name, groups, most in (
        ("creatures", scene.creatures, limits.MAX_CREATURES),
        ("prey", scene.prey, limits.MAX_PREY),
    ):
        if (total := sum(group.count for group in groups)) > most:
            raise invalid(f"the total count of {name}", total, f"at most {most}")


def _check_place(scene: Scene, key: str, place: tuple[float, ...] | None, swims: bool) -> None:
    if place is None:
        return
    if len(place) != 2 + swims:
        raise invalid(key, [*place], "[x, y, z] for a swimmer" if swims else "[x, y] on the floor")
    (width, depth), height = scene.arena.size, scene.arena.height
    if (
        abs(place[0]) > width / 2
        or abs(place[1]) > depth / 2
        or (swims and not 0 < place[2] < height)
    ):
        span = f"x within {width / 2:g} and y within {depth / 2:g} of 0, z from 0 to {height:g}"
        raise invalid(key, [*place], f"inside the arena: {span}")
