"""Installs and removes the hooks that `patch_pybullet` puts on the `pybullet` module."""

from collections.abc import Callable

from typing_extensions import Self

from sightbullet.engine import hooks
from sightbullet.engine.client import engine_locked
from sightbullet.patch.camera import GetCameraImageHook
from sightbullet.patch.recording import CallRecorder
from sightbullet.support import checks


class _PatchState:
    """Tracks which hooks are installed on the `pybullet` module. A process has one instance."""

    def __init__(self) -> None:
        self.recorder: CallRecorder | None = None
        self.has_camera_hook = False
        # Each function here reverses one change. They are called in last-in, first-out order.
        self.undo_stack: list[Callable[[], None]] = []

    def install_recorder(self) -> CallRecorder:
        """Hook the PyBullet functions whose arguments are recorded, and return the recorder."""
        recorder = self.recorder = CallRecorder()

        def remove_recorder() -> None:
            self.recorder = None
            recorder.forget_all_clients()

        self.undo_stack.append(remove_recorder)
        for name, hook in recorder.hooks_by_function_name().items():
            self.undo_stack.append(hooks.replace_function(name, hook))
        return recorder

    def install_camera_hook(self, recorder: CallRecorder) -> None:
        """Replace `getCameraImage` with a hook that uses our own renderer."""
        camera_hook = GetCameraImageHook(recorder)
        self.has_camera_hook = True

        def remove_camera_hook() -> None:
            self.has_camera_hook = False
            camera_hook.restore_pybullet_lights()

        self.undo_stack.append(remove_camera_hook)
        self.undo_stack.append(
            hooks.replace_function("getCameraImage", camera_hook.get_camera_image)
        )


_patch_state = _PatchState()


class Patch:
    """A handle for undoing the patch, which `patch_pybullet` returns.

    Used in a `with` block, a `Patch` undoes only what its own call of `patch_pybullet` added, so
    such blocks can be nested. `undo` removes the whole patch.
    """

    def __init__(self, earlier_change_count: int) -> None:
        self._earlier_change_count = earlier_change_count

    def undo(self) -> None:
        """Restore PyBullet to its state before any patch, and free everything that was recorded.

        Calling this again is harmless.
        """
        _undo_changes(keep_count=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        _undo_changes(keep_count=self._earlier_change_count)


@engine_locked
def patch_pybullet(camera: bool = True) -> Patch:
    """Replace `pybullet.getCameraImage` with a faster renderer that takes the same arguments.

    The patch applies to the DIRECT clients that this process connects after the call. An image that
    sightbullet cannot draw is left to PyBullet's own renderer, with one warning for each reason.

    The patch also records what PyBullet does not report later, such as textures, heightfields and
    meshes made from vertices. All of sightbullet's sensors use those records. Calling this function
    again is harmless.

    Args:
        camera: Whether to replace `getCameraImage`. With False, the patch only records.

    Returns:
        A handle that can undo the patch, either by its `undo` method or as a context manager.
    """
    checks.instance("camera", camera, bool)
    patch = Patch(len(_patch_state.undo_stack))
    recorder = _patch_state.recorder
    if recorder is None:
        recorder = _patch_state.install_recorder()
    if camera and not _patch_state.has_camera_hook:
        _patch_state.install_camera_hook(recorder)
    return patch


@engine_locked
def _undo_changes(keep_count: int) -> None:
    """Undo the patch's changes, newest first, until the given number of changes remain."""
    while len(_patch_state.undo_stack) > keep_count:
        undo = _patch_state.undo_stack.pop()
        undo()
