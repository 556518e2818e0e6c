"""Applying and undoing the patch."""

from collections.abc import Callable

from typing_extensions import Self

from sightbullet.engine import hooks
from sightbullet.engine.client import engine_locked
from sightbullet.patch.camera import Cameras
from sightbullet.patch.recording import Recorder
from sightbullet.support import checks


class _State:
    """There is one `pybullet` module, and so one of these."""

    def __init__(self) -> None:
        self.recorder: Recorder | None = None
        self.undoers: list[Callable[[], None]] = []
        self.has_camera = False


_state = _State()


class Patch:
    """What `patch_pybullet` returns. As a context manager, it undoes what that call added."""

    def __init__(self, kept: int) -> None:
        self._kept = kept

    def undo(self) -> None:
        """Put PyBullet back as it was before any patch, and free the records. Safe to repeat."""
        _undo_to(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        _undo_to(self._kept)


@engine_locked
def patch_pybullet(camera: bool = True) -> Patch:
    """Make `getCameraImage` fast for the DIRECT clients that this process connects from now on.

    It also records what the engine will not tell afterwards, for all of sightbullet's sensors. With
    `camera=False` it only records. Calling it again is harmless.
    """
    checks.instance("camera", camera, bool)
    patch = Patch(len(_state.undoers))
    if not _state.recorder:
        recorder = _state.recorder = Recorder()
        _state.undoers += [recorder.forget_all, lambda: setattr(_state, "recorder", None)]
        _state.undoers += [hooks.replace(name, hook) for name, hook in recorder.hooks().items()]
    if camera and not _state.has_camera:
        cameras, _state.has_camera = Cameras(_state.recorder), True
        _state.undoers += [cameras.hand_back, lambda: setattr(_state, "has_camera", False)]
        _state.undoers.append(hooks.replace("getCameraImage", cameras.answer))
    return patch


@engine_locked
def _undo_to(kept: int) -> None:
    while len(_state.undoers) > kept:
        _state.undoers.pop()()
