"""Reading and writing the map format of ROS's map_server: a YAML file, and an image beside it."""

import math
import os
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from sightbullet.errors import InvalidValueError, invalid
from sightbullet.limits import MAX_DISTANCE, MAX_FREE_SPACE_CELLS, MAX_MAP_YAML_BYTES, MIN_MAP_CELL
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.atomic_files import atomic_file

DEFAULT_HEIGHTS = 0.0, 1.0  # z0 and z1 for a map that does not state them
_OCCUPIED_GRAY, _UNKNOWN_GRAY, _FREE_GRAY = 0, 205, 254  # the shades that ROS writes
_SAVED_THRESHOLDS = {"occupied_thresh": 0.65, "free_thresh": 0.196}  # which tell those shades apart
_CRLF_BEFORE_BINARY_PIXELS = re.compile(rb"P[56](?:(?:\s|#[^\n]*\n)+\d+){3}\r\n")
_NEGATE_BY_TEXT = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


class MapFile(NamedTuple):
    """The contents of a map file. The arrays are indexed by (y, x), from the origin."""

    occupied: Bools
    known: Bools
    origin: tuple[float, ...]  # the (x, y) of the map's minimum corner
    cell: float
    heights: tuple[float, ...]  # z0 and z1


def write_map(path: str | os.PathLike[str], contents: MapFile) -> None:
    """Write the YAML file and a PGM image. If either cannot be written, neither is replaced."""
    from PIL import Image  # imported late, to keep `import sightbullet` quick

    checks.instance("path", path, str, os.PathLike)
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        raise invalid("the map's name", str(path), "one that ends in .yaml or .yml")
    image_path = Path(path).with_suffix(".pgm")
    description = {
        "image": image_path.name,
        "mode": "trinary",
        "resolution": contents.cell,
        "origin": [*contents.origin, 0.0],
        "negate": 0,
        **_SAVED_THRESHOLDS,
        "heights": [*contents.heights],  # ROS ignores this key.
    }
    shades = np.where(contents.known, np.uint8(_FREE_GRAY), np.uint8(_UNKNOWN_GRAY))
    shades[contents.occupied] = _OCCUPIED_GRAY
    text = yaml.safe_dump(description, default_flow_style=None, sort_keys=False, allow_unicode=True)
    with atomic_file(path) as yaml_file, atomic_file(image_path) as image_file:
        yaml_file.write(text.encode())
        yaml_file.flush()  # so that a full disk shows before the image is replaced
        Image.fromarray(shades[::-1]).save(image_file, "PPM")


def read_map(path: str | os.PathLike[str]) -> MapFile:
    """Read a map's YAML file and its image. An error names the file and the key."""
    checks.instance("path", path, str, os.PathLike)
    try:
        return _parse_map(_read_keys(Path(path)), Path(path).parent)
    except OSError as error:
        raise InvalidValueError(f"cannot read {path}: {error.strerror}") from None
    except RecursionError:
        raise InvalidValueError(f"{path}: the lists are nested too deeply") from None
    except yaml.YAMLError as error:
        raise InvalidValueError(f"{path} is not a YAML file in UTF-8: {error}") from None
    except InvalidValueError as error:
        raise InvalidValueError(f"{path}: {error}") from None


def _read_keys(path: Path) -> dict[str, Any]:
    """Return each key's value as a text or a list of texts.

    The values are not left to PyYAML, which reads 5e-2 as a text, and hides a repeated key.
    """
    with path.open("rb") as file:
        text = file.read(MAX_MAP_YAML_BYTES + 1)
    root = yaml.compose(text, yaml.BaseLoader) if len(text) <= MAX_MAP_YAML_BYTES else None
    if not isinstance(root, yaml.MappingNode):
        raise InvalidValueError(
            f"a map must be a YAML file of at most {MAX_MAP_YAML_BYTES:,} bytes, "
            f"with keys such as image and resolution"
        )
    keys = {}
    for key_node, node in root.value:
        key = _text_of(key_node).lower()
        if key in keys:
            raise InvalidValueError(f"the key {key} is given twice")
        is_list = isinstance(node, yaml.SequenceNode)
        keys[key] = [*map(_text_of, node.value)] if is_list else _text_of(node)
    return keys


def _text_of(node: yaml.Node) -> str:
    return str(node.value) if isinstance(node, yaml.ScalarNode) else f"<a {node.id}>"  # type: ignore[attr-defined]


def _parse_map(keys: dict[str, Any], folder: Path) -> MapFile:
    for key in ("image", "resolution", "origin", "occupied_thresh", "free_thresh"):
        if key not in keys:
            raise InvalidValueError(f"the key {key} is missing")
    cell = checks.number("resolution", _as_numbers(keys["resolution"]), MIN_MAP_CELL, MAX_DISTANCE)
    x, y, yaw = checks.numbers("origin", _as_numbers(keys["origin"]), 3)
    if abs(math.remainder(yaw, math.tau)) > 1e-6:
        raise invalid("the yaw in origin", yaw, "0, because a rotated map is not supported")
    z0, z1 = checks.numbers("heights", _as_numbers(keys.get("heights", [*DEFAULT_HEIGHTS])), 2)
    checks.number("the second of heights", z1, z0, MAX_DISTANCE, above=True)
    occupied_threshold = checks.number(
        "occupied_thresh", _as_numbers(keys["occupied_thresh"]), 0, 1
    )
    free_threshold = checks.number(
        "free_thresh", _as_numbers(keys["free_thresh"]), 0, occupied_threshold
    )
    negate = str(keys.get("negate", "0")).lower().removesuffix(".0")
    checks.choice("negate", negate, (*_NEGATE_BY_TEXT,))
    mode = str(keys.get("mode", "trinary")).lower()
    checks.choice("mode", mode, ("trinary", "scale", "raw"))

    brightness, is_opaque = _read_image(folder / str(keys["image"]))
    if mode == "raw":  # Each pixel is a percentage, and a value above 100 means unknown.
        probabilities = (brightness * 255).round() / 100
        is_opaque &= probabilities <= 1
    else:
        probabilities = brightness if _NEGATE_BY_TEXT[negate] else 1 - brightness
    occupied = is_opaque & (probabilities > occupied_threshold)
    # In the other modes, a probability between the thresholds is a cost, and is not unknown.
    known = is_opaque & (occupied | (probabilities < free_threshold) | (mode != "trinary"))
    return MapFile(occupied[::-1], known[::-1], (x, y), cell, (z0, z1))


def _as_numbers(value: Any) -> Any:
    """Convert a text, or a list of texts, to numbers. Leave anything else to be refused."""
    try:
        return [*map(float, value)] if isinstance(value, list) else float(value)
    except ValueError:
        return value


def _read_image(path: Path) -> tuple[Floats, Bools]:
    """Return each pixel's brightness, from 0 to 1, and whether the pixel is opaque."""
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # The limit is below.
            image = Image.open(path)
        with image:
            if image.width * image.height > MAX_FREE_SPACE_CELLS:
                raise ValueError(f"a map has at most {MAX_FREE_SPACE_CELLS:,} cells")
            if image.format == "PPM" and _CRLF_BEFORE_BINARY_PIXELS.match(path.read_bytes()):
                raise ValueError("its header ends in CRLF, which would shift every pixel")
            if image.mode.startswith("I"):  # 16 bits of grey
                grays = np.asarray(image)
                return grays / 65535, grays != image.info.get("transparency", -1)
            rgba = np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InvalidValueError(f"the image {path} cannot be read: {error}") from None
    return rgba[..., :3].mean(2) / 255, rgba[..., 3] == 255
