"""Texture images, which are read from disk at once but decoded only when they are first drawn.

A file is read at once because the user's program may delete it after loading it into PyBullet.
"""

import io
import warnings
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from sightbullet.errors import invalid
from sightbullet.limits import MAX_TEXTURE_BYTES, MAX_TEXTURE_PIXELS
from sightbullet.support.arrays import Pixels
from sightbullet.visuals.assets import files
from sightbullet.visuals.unreadable import UnreadableError

_PYBULLET_IMAGE_FORMATS = "PNG", "JPEG", "BMP", "TGA", "GIF", "PSD", "PPM"


class Texture:
    """The bytes of an image file, and the pixels that are decoded from them on demand.

    `data` is None if the file that PyBullet loaded could not be found, or is too large. Asking for
    the pixels of such a texture raises an error.
    """

    def __init__(self, name: str, data: bytes | None = None, file: files.FileVersion | None = None):
        self.name = name
        self.data = data
        self.file = file

    @cached_property
    def pixels(self) -> Pixels:
        """The RGB image (height, width, 3), with row 0 at the top."""
        if self.file and self.file.size > MAX_TEXTURE_BYTES:
            allowed = f"at most {MAX_TEXTURE_BYTES:,} bytes"
            raise invalid(f"the size of {self.name}", self.file.size, allowed)
        if self.data is None:
            raise UnreadableError(
                f"its texture {self.name!r} was not found", "Put it beside the mesh"
            )
        return decode_image(self.name, self.data)


class ImageHeader(NamedTuple):
    """What the start of an image file says about the image, in Pillow's terms."""

    format: str
    mode: str
    is_progressive: bool


def read_header(data: bytes) -> ImageHeader | None:
    """Return an image file's header without decoding its pixels, or None if it is unreadable."""
    from PIL import Image  # imported late, since it loads slowly and depth images do not need it

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), formats=_PYBULLET_IMAGE_FORMATS)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return ImageHeader(image.format or "", image.mode, "progressive" in image.info)


def decode_image(name: str, data: bytes) -> Pixels:
    """Decode an image file's bytes into RGB pixels (height, width, 3). Errors quote `name`."""
    from PIL import Image  # imported late, since it loads slowly and depth images do not need it

    allowed = f"at most {MAX_TEXTURE_PIXELS:,}"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), formats=_PYBULLET_IMAGE_FORMATS)
            if image.width * image.height <= MAX_TEXTURE_PIXELS:
                # Scale 16-bit greyscale to 8 bits here, since Pillow's `convert` would clip it.
                if image.mode == "I;16":
                    return np.dstack([np.array(image) >> 8] * 3).astype(np.uint8)
                return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    except Image.DecompressionBombError:
        raise invalid(f"the pixels of {name}", "far more", allowed) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableError(f"its texture {name} is damaged ({error})", "Mend it") from None
    raise invalid(f"the pixels of {name}", image.width * image.height, allowed)


_textures_in_use: WeakValueDictionary[files.FileVersion, Texture] = WeakValueDictionary()


def from_file(path: str) -> Texture:
    """Return the texture in a file. Callers share one `Texture` while the file is unchanged."""
    file = files.wait_for_stable_version(path)
    if shared := _textures_in_use.get(file):
        return shared
    data = Path(path).read_bytes() if file.size <= MAX_TEXTURE_BYTES else None
    texture = Texture(path, data, file)
    _textures_in_use[file] = texture
    return texture


_PALE_BLUE = 173, 199, 255
_WHITE = 255, 255, 255

# The 2 x 2 chequerboard that PyBullet's renderer tiles over planes and heightfields.
CHECKERBOARD = Texture("chequer")
CHECKERBOARD.pixels = np.array([[_PALE_BLUE, _WHITE], [_WHITE, _PALE_BLUE]], np.uint8)
