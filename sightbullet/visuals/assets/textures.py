"""Textures. A file is read at once, since it may not last, and decoded when first needed."""

import io
import warnings
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from sightbullet.errors import invalid
from sightbullet.limits import MAX_TEXTURE_BYTES, MAX_TEXTURE_PIXELS
from sightbullet.support.arrays import Pixels
from sightbullet.visuals.assets import files
from sightbullet.visuals.unreadable import UnreadableError

_FORMATS = "PNG", "JPEG", "BMP", "TGA", "GIF", "PSD", "PPM"  # the engine's


class Texture:
    """`data` is None for a file that the engine loaded, but that was not found or is too large."""

    def __init__(self, name: str, data: bytes | None = None, file: files.Version | None = None):
        self.name, self._data, self.file = name, data, file

    def undecoded(self) -> "Texture":
        """A copy that holds only the file's bytes."""
        return Texture(self.name, self._data, self.file)

    @cached_property
    def pixels(self) -> Pixels:
        """(height, width, 3), with row 0 at the top."""
        if self.file and self.file.size > MAX_TEXTURE_BYTES:
            allowed = f"at most {MAX_TEXTURE_BYTES:,} bytes"
            raise invalid(f"the size of {self.name}", self.file.size, allowed)
        if self._data is None:
            raise UnreadableError(
                f"its texture {self.name!r} was not found", "Put it beside the mesh"
            )
        return decoded(self.name, self._data)


def decoded(name: str, data: bytes) -> Pixels:
    from PIL import Image  # slow to import, and depth does not need it

    allowed = f"at most {MAX_TEXTURE_PIXELS:,}"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height <= MAX_TEXTURE_PIXELS:
                if image.mode == "I;16":  # which `convert` would clip, not scale
                    return np.dstack([np.array(image) >> 8] * 3).astype(np.uint8)
                return np.array(image.convert("RGB"))
    except Image.DecompressionBombError:
        raise invalid(f"the pixels of {name}", "far more", allowed) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableError(f"its texture {name} is damaged ({error})", "Mend it") from None
    raise invalid(f"the pixels of {name}", image.width * image.height, allowed)


_in_use: WeakValueDictionary[files.Version, Texture] = WeakValueDictionary()


def from_file(path: str) -> Texture:
    file = files.settled_version_of(path)
    if known := _in_use.get(file):
        return known
    data = Path(path).read_bytes() if file.size <= MAX_TEXTURE_BYTES else None
    texture = _in_use[file] = Texture(path, data, file)
    return texture


# What the renderer puts on planes and heightfields.
CHEQUER = Texture("chequer")
CHEQUER.pixels = np.array([(173, 199, 255), (255, 255, 255)], np.uint8)[[[0, 1], [1, 0]]]
