"""Finding the file that PyBullet loaded, when it reports only the name that the user typed."""

import os

from sightbullet.engine import bodies, connection

# The relative folders that PyBullet tries, under the working directory and then its search path.
_PYBULLET_SEARCH_FOLDERS = "", "data", "../data", "../../data", "../../../data", "../../../../data"


class FileLocator:
    """Resolves mesh and texture file names by repeating the search that PyBullet makes.

    `folders` are extra folders to search, since PyBullet's own search path cannot be read.
    `initial_cwd` is the working directory at the time when the world was created.
    """

    def __init__(self, folders: tuple[str, ...], initial_cwd: str) -> None:
        self._folders = folders
        self._initial_cwd = initial_cwd
        self._cwd = working_directory()
        # Whether PyBullet's search path leads to `pybullet_data`, or None if not yet tested.
        self._searches_pybullet_data: bool | None = None

    def candidate_paths(self, name: str) -> list[str]:
        """Return the existing files that a name may refer to, the likeliest first."""
        if os.path.isabs(name):
            return [_in_real_folder(name)] if os.path.isfile(name) else []
        paths = []
        for folder in (self._cwd, self._initial_cwd):
            if path := _find_file_from_folder(folder, name):
                paths.append(path)
        for folder in self._folders:
            if path := _find_file_from_folder(folder, name):
                paths.append(path)
                break
        if paths:
            return list(dict.fromkeys(paths))
        path = _find_file_from_folder(bodies.PYBULLET_DATA_FOLDER, name)
        if not path:
            return []
        if self._searches_pybullet_data is None:
            self._searches_pybullet_data = connection.searches_pybullet_data()
        return [path] if self._searches_pybullet_data else []

    def forget_search_path(self) -> None:
        """Make the next lookup test PyBullet's search path again, in case that has changed."""
        self._searches_pybullet_data = None

    def has_cwd_changed(self) -> bool:
        """Remember the working directory, and return whether it has changed since the last call."""
        previous_cwd = self._cwd
        self._cwd = working_directory()
        return previous_cwd != self._cwd


def _find_file_from_folder(folder: str, name: str) -> str | None:
    """Return the path of the file that PyBullet would find from `folder`, or None."""
    for prefix in _PYBULLET_SEARCH_FOLDERS:
        path = os.path.join(folder, prefix, name)
        if os.path.isfile(path):
            return _in_real_folder(path)
    return None


def _in_real_folder(path: str) -> str:
    """Resolve the symbolic links in a path's folder, but keep the file's own name.

    PyBullet takes a mesh's format from that name, and looks for its materials in that folder.
    """
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def working_directory() -> str:
    """Return the working directory, or the root directory if that has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.sep
