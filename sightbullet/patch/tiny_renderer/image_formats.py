"""Which image files TinyRenderer can decode. Its decoder knows fewer formats than Pillow does."""

from sightbullet.patch.fallback import FallbackError
from sightbullet.visuals.assets import textures
from sightbullet.visuals.assets.textures import Texture

_PNG_SIGNATURE = b"\x89PNG"
_PNG_BIT_DEPTH_OFFSET = 24  # the position in the file of the number of bits in each sample
_JPEG_SIGNATURE = b"\xff\xd8"
# How PPM, PGM, TIFF and WebP files begin.
_UNKNOWN_FORMAT_SIGNATURES = b"P6", b"P5", b"II*\0", b"MM\0*", b"RIFF"
# The other formats that the two decoders read alike, as Pillow names each format and its modes.
_MODES_BY_FORMAT = {"BMP": ("RGB", "L", "P"), "GIF": ("P", "L"), "TGA": ("RGB", "RGBA", "L")}


def is_undecodable(texture: Texture) -> bool:
    """Return whether PyBullet is known to refuse a texture's file, and so to draw no texture."""
    data = texture.data or b""
    if data.startswith(_PNG_SIGNATURE):
        return data[_PNG_BIT_DEPTH_OFFSET : _PNG_BIT_DEPTH_OFFSET + 1] != bytes([8])
    if data.startswith(_JPEG_SIGNATURE):
        header = textures.read_header(data)
        return header is not None and (header.is_progressive or header.mode == "CMYK")
    return data.startswith(_UNKNOWN_FORMAT_SIGNATURES)


def decoded(texture: Texture | None) -> Texture | None:
    """Decode a texture and return it, or return None if PyBullet draws the shape without it."""
    if texture is None or is_undecodable(texture):
        return None
    data = texture.data
    if data is not None and not data.startswith((_PNG_SIGNATURE, _JPEG_SIGNATURE)):
        header = textures.read_header(data)
        if header is None or header.mode not in _MODES_BY_FORMAT.get(header.format, ()):
            raise FallbackError(f"the texture {texture.name} has an unusual format. Save it as PNG")
    return texture if texture.pixels.size else None
