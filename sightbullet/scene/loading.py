"""Finding and reading scene files."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
import pybullet_data

from sightbullet.errors import SceneError, invalid
from sightbullet.scene import schema
from sightbullet.scene.explain import explain
from sightbullet.scene.schema import Scene

MOST_BYTES = 1_000_000
MOST_DEPTH = 16
_TOO_DEEP = f"nested too deeply; at most {MOST_DEPTH} levels are allowed"
# The TOML parser is quadratic in the parts of a dotted key, so those are counted beforehand.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{MOST_DEPTH}}}""")
_CHOICES = ("shape", "motion", "body")
_PACKAGE = Path(__file__).parents[1]

SceneName = str | os.PathLike[str]


def shipped() -> dict[str, Path]:
    """Inside the package when it is installed, and beside it in a clone."""
    folder = _PACKAGE / "scenes" if (_PACKAGE / "scenes").is_dir() else _PACKAGE.parent / "scenes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(scene: SceneName) -> Path:
    if not isinstance(scene, str | os.PathLike):
        raise invalid("scene", scene, "a shipped scene's name, or a path")
    if os.path.isfile(scene):
        return Path(scene)
    if path := shipped().get(str(scene).lower()):
        return path
    raise SceneError(f"{scene}: no such file; the shipped scenes are {', '.join(shipped())}")


def load(path: Path) -> Scene:
    try:
        data = _read(path)
        try:
            scene = msgspec.convert(data, Scene)
        except msgspec.ValidationError as error:
            raise ValueError(explain(error, data)) from None
        _cross_check(scene)
        obstacles = [_located(path, index, item) for index, item in enumerate(scene.obstacles)]
    except (OSError, ValueError) as error:
        raise SceneError(f"{path}: {error}") from None
    return msgspec.structs.replace(scene, obstacles=tuple(obstacles))


def _read(path: Path) -> Any:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"too large; at most {MOST_BYTES:,} bytes are allowed")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _LONG_KEY.search(text):
            raise ValueError(_TOO_DEEP)
        data = _tidied(tomllib.loads(text))
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not data:
        raise ValueError("empty; a scene needs format = 1 and at least one [[creatures]]")
    if isinstance(version := data.get("format"), int | float) and version > schema.FORMAT:
        raise ValueError(
            f"format {version} is newer than this sightbullet, which reads format "
            f"{schema.FORMAT}; upgrade sightbullet"
        )
    return data


def _tidied(value: Any, key: str = "", depth: int = 0) -> Any:
    """Letter case means nothing in keys and choices, and 12.0 is 12."""
    if depth > MOST_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, dict):
        table = {}
        for name, item in value.items():
            if name.lower() in table:
                raise ValueError(f"the key {name.lower()} is given twice, in different letter case")
            table[name.lower()] = _tidied(item, name.lower(), depth + 1)
        return table
    if isinstance(value, list):
        return [_tidied(item, key, depth + 1) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.lower() if isinstance(value, str) and key in _CHOICES else value


def _located(path: Path, index: int, obstacle: schema.Obstacle) -> schema.Obstacle:
    if not isinstance(obstacle, schema.Urdf):
        return obstacle
    for folder in (path.parent, Path(pybullet_data.getDataPath())):
        if (folder / obstacle.file).is_file():
            return msgspec.structs.replace(obstacle, file=str((folder / obstacle.file).resolve()))
    allowed = "a URDF beside the scene file or in pybullet_data"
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
        least, most = {"dynamic": (1, 100), "crawling": (6, 30)}.get(creature.body, (1, links))
        if not least <= links <= most:
            raise invalid(f"{key}.chain.links", links, f"{least} to {most} for this body")
    for name, groups, most in (
        ("creatures", scene.creatures, schema.MOST_CREATURES),
        ("prey", scene.prey, schema.MOST_PREY),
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
