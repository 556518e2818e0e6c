"""Finding and reading files as PyBullet does, so that the patch gets the same contents.

By default PyBullet keeps the first contents of each file, by name. Each client has a cache of all
the files that it has opened. Parsed OBJ files and their textures are also cached for the process.
"""

import os
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from sightbullet.limits import MAX_CACHED_MESH_FILE_BYTES, MAX_MESH_BYTES
from sightbullet.patch.sources import MeshFile
from sightbullet.patch.tiny_renderer import image_formats
from sightbullet.support.bounded_cache import BoundedCache
from sightbullet.visuals.assets import obj
from sightbullet.visuals.assets.textures import Texture

# The prefixes that PyBullet puts before a file's name to find the file, in order.
_SEARCH_PREFIXES = "./", "./data/", "../data/", "../../data/", "../../../data/", "../../../../data/"
# In the cache of mesh files, a texture counts for this many times the size of its file, which is
# about the size of its decoded pixels. An entry also has a fixed cost.
_DECODED_BYTES_PER_TEXTURE_BYTE = 10
_FIXED_BYTES_PER_CACHED_FILE = 10_000


def _cache_cost(mesh: MeshFile) -> int:
    texture_bytes = len(mesh.texture.data or b"") if mesh.texture else 0
    decoded_bytes = texture_bytes * _DECODED_BYTES_PER_TEXTURE_BYTE
    return _FIXED_BYTES_PER_CACHED_FILE + len(mesh.contents) + decoded_bytes


@dataclass
class ProcessFiles:
    """The part of PyBullet's file handling that all the clients in a process share."""

    search_path: str  # the argument of `setAdditionalSearchPath`, or "" if there is none
    is_caching: bool = True
    # Maps an OBJ file's name to its contents and the names of its textures.
    obj_files: dict[str, tuple[bytes, list[str]]] = field(default_factory=dict)
    obj_textures: dict[str, bytes] = field(default_factory=dict)
    # These two caches are the patch's own. They make files with equal contents share one object,
    # which is then parsed or decoded only once.
    meshes_by_contents: BoundedCache[MeshFile] = field(
        default_factory=lambda: BoundedCache(MAX_CACHED_MESH_FILE_BYTES, _cache_cost)
    )
    textures_by_contents: WeakValueDictionary[bytes, Texture] = field(
        default_factory=WeakValueDictionary
    )


class ClientFiles:
    """Reads files for one client. The caller reads the same files as PyBullet, just after it."""

    def __init__(self, process: ProcessFiles) -> None:
        self._process = process
        self.is_caching = True
        self._cached_contents: dict[str, bytes] = {}

    def set_caching(self, is_caching: bool) -> None:
        """Follow PyBullet's `enableFileCaching`, which never empties the cache of OBJ textures."""
        self.is_caching = self._process.is_caching = is_caching
        if not is_caching:
            self._cached_contents.clear()
            self._process.obj_files.clear()

    def is_cached(self, found_name: str) -> bool:
        return found_name in self._cached_contents

    def find(self, name: str) -> str | None:
        """Return the name under which PyBullet opens a file, or None if it is not found."""
        if name in self._cached_contents:
            return name
        search_path = self._process.search_path
        for relative_name in [name, f"{search_path}/{name}"] if search_path else [name]:
            for prefix in ("", *_SEARCH_PREFIXES):
                if os.path.isfile(prefix + relative_name):
                    return prefix + relative_name
        return None

    def read(self, found_name: str) -> bytes | None:
        """Return what PyBullet reads under exactly this name, or None for no file or a huge one."""
        contents = self._cached_contents.get(found_name)
        if contents is None:
            try:
                with open(found_name, "rb") as file:
                    if os.fstat(file.fileno()).st_size > MAX_MESH_BYTES:
                        return None
                    contents = file.read()
            except OSError:
                return None
            if self.is_caching:
                self._cached_contents[found_name] = contents
        return contents

    def find_and_read(self, name: str) -> bytes | None:
        """Return the contents of the file that PyBullet finds for a name, if there is one."""
        found_name = self.find(name)
        return None if found_name is None else self.read(found_name)

    def note_opened(self, name: str) -> None:
        """Note that PyBullet has opened a file, which fixes its contents while caching is on."""
        if self.is_caching:
            self.find_and_read(name)

    def texture(self, name: str) -> Texture:
        """Return the texture that `loadTexture` reads. It has no data if the file is not found."""
        contents = self.find_and_read(name)
        return Texture(name) if contents is None else self._shared_texture(name, contents)

    def mesh_file(self, name: str) -> MeshFile | None:
        """Return the mesh that PyBullet's renderer loads for a name, or None if it is not found."""
        found_name = self.find(name)
        contents = None if found_name is None else self.read(found_name)
        if found_name is None or contents is None:
            return None
        suffix = os.path.splitext(name)[1].lower()
        texture = None
        if suffix == ".obj":
            contents, texture_names = self._obj_file(found_name, contents)
            texture = self._first_texture(folder_of(found_name), texture_names)
        mesh = MeshFile(found_name, contents, texture)
        return self._process.meshes_by_contents.get((suffix, contents, texture), lambda: mesh)

    def _obj_file(self, found_name: str, contents: bytes) -> tuple[bytes, list[str]]:
        """Return an OBJ file's contents and texture names, which another client may have cached."""
        loaded = self._process.obj_files.get(found_name)
        if loaded is None:
            folder = folder_of(found_name)
            loaded = contents, obj.texture_names(contents, lambda name: self.read(folder + name))
            if self._process.is_caching:
                self._process.obj_files[found_name] = loaded
        return loaded

    def _first_texture(self, mesh_folder: str, names: list[str]) -> Texture | None:
        """Return the first of an OBJ file's textures that PyBullet can find and decode."""
        cache = self._process.obj_textures if self._process.is_caching else {}
        for name in names:
            paths = (prefix + name for prefix in (mesh_folder, *_SEARCH_PREFIXES))
            path = next((path for path in paths if self.find(path)), None)
            # PyBullet searches for the file, but then opens the name that it searched for.
            contents = (cache.get(path) or self.read(path)) if path else None
            if path and contents:
                texture = self._shared_texture(path, contents)
                if not image_formats.is_undecodable(texture):
                    cache[path] = contents
                    return texture
        return None

    def _shared_texture(self, name: str, contents: bytes) -> Texture:
        return self._process.textures_by_contents.setdefault(contents, Texture(name, contents))


def folder_of(name: str) -> str:
    """Return a file name up to and including its last separator, spelled as it was given."""
    return name[: max(name.rfind("/"), name.rfind("\\")) + 1]
