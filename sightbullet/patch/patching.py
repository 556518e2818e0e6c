"""Installs and removes the hooks that `patch_pybullet` puts on the `pybullet` module."""

from collections.abc import Callable

from typing_extensions import Self

from sightbullet.engine import hooks
from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid
from sightbullet.patch.camera import GetCameraImageHook
from sightbullet.patch.recording.recorder import CallRecorder
from sightbullet.patch.report import FrameTally, PatchReport
from sightbullet.support import checks


class _PatchState:
    """Tracks which hooks are installed on the `pybullet` module. A process has one instance."""

    def __init__(self) -> None:
        self.recorder: CallRecorder | None = None
        self.camera_hook: GetCameraImageHook | None = None
        # Each function here reverses one change. They are called in last-in, first-out order.
        self.undo_stack: list[Callable[[], None]] = []

    def install_recorder(self) -> CallRecorder:
        """Hook the PyBullet functions whose arguments are recorded, and return the recorder."""
        recorder = self.recorder = CallRecorder()

        def remove_recorder() -> None:
            self.recorder = None
            recorder.forget_all_clients()

        self.undo_stack.append(remove_recorder)
        handlers = recorder.hooks_by_function_name()
        self.undo_stack.append(hooks.replace_functions(handlers, in_all_modules=True))
        return recorder

    def install_camera_hook(self, recorder: CallRecorder) -> GetCameraImageHook:
        """Replace `getCameraImage` with a hook that uses our own renderer, and return the hook."""
        camera_hook = self.camera_hook = GetCameraImageHook(recorder)

        def remove_camera_hook() -> None:
            self.camera_hook = None
            camera_hook.hand_back_settings()

        self.undo_stack.append(remove_camera_hook)
        handlers = {"getCameraImage": camera_hook.get_camera_image}
        self.undo_stack.append(hooks.replace_functions(handlers))
        return camera_hook

    def start_verifying(self, camera_hook: GetCameraImageHook) -> None:
        """Make the camera's hook compare every frame with PyBullet's."""
        camera_hook.is_verifying = True

        def stop_verifying() -> None:
            camera_hook.is_verifying = False

        self.undo_stack.append(stop_verifying)


_patch_state = _PatchState()


class Patch:
    """A handle for undoing the patch and for reporting on it, which `patch_pybullet` returns.

    Used in a `with` block, a `Patch` undoes only what its own call of `patch_pybullet` added, so
    such blocks can be nested. `undo` removes the whole patch.
    """

    def __init__(self, earlier_change_count: int, tally: FrameTally) -> None:
        self._earlier_change_count = earlier_change_count
        self._tally = tally

    def report(self) -> PatchReport:
        """Return a summary of the frames since `getCameraImage` was replaced, even after `undo`."""
        return self._tally.report()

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
def patch_pybullet(camera: bool = True, verify: bool = False) -> Patch:
    """Replace `pybullet.getCameraImage` with a faster renderer that draws the same picture.

    The patch applies to the DIRECT clients that this process connects after the call. An image that
    sightbullet cannot draw is left to PyBullet's own renderer, with one warning for each reason.

    The patch also records what PyBullet does not report later, such as textures, heightfields and
    meshes made from vertices. All of sightbullet's sensors use those records. Calling this function
    again is harmless.

    Args:
        camera: Whether to replace `getCameraImage`. With False, this call only starts the
            recording, and does not undo an earlier replacement.
        verify: Whether to check the patch on this program. Both renderers then draw every frame,
            the program gets PyBullet's, and `Patch.report` says how alike and how fast they were.

    Returns:
        A handle that reports on the patch, and undoes it by `undo` or at the end of a `with` block.
    """
    checks.instance("camera", camera, bool)
    checks.instance("verify", verify, bool)
    if verify and not camera:
        raise invalid("verify", verify, "False when camera is False, as no frame is then drawn")
    earlier_change_count = len(_patch_state.undo_stack)
    recorder = _patch_state.recorder or _patch_state.install_recorder()
    camera_hook = _patch_state.camera_hook
    if camera and camera_hook is None:
        camera_hook = _patch_state.install_camera_hook(recorder)
    if verify and camera_hook and not camera_hook.is_verifying:
        _patch_state.start_verifying(camera_hook)
    return Patch(earlier_change_count, camera_hook.tally if camera_hook else FrameTally())


@engine_locked
def _undo_changes(keep_count: int) -> None:
    """Undo the patch's changes, newest first, until the given number of changes remain."""
    while len(_patch_state.undo_stack) > keep_count:
        undo = _patch_state.undo_stack.pop()
        undo()
