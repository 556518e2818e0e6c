"""Compiling Numba kernels in parallel processes, which save their results to the disk cache.

A workload is a small program that makes some kernels compile. Starting Numba takes a few seconds,
so each core gets one process that runs several workloads. A process claims a workload by creating
a file in a shared temporary folder, and skips the workloads that others have claimed.
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm
from typing_extensions import Self

from sightbullet.errors import SightBulletError
from sightbullet.precompile import workloads
from sightbullet.precompile.workloads import Workload
from sightbullet.support import kernel_cache

# With Python's much lower default, garbage collection takes a tenth of the compile time.
ALLOCATIONS_PER_GARBAGE_COLLECTION = 100_000

_WORKER_SCRIPT = (
    "import sys; folder, names, *sys.path = sys.argv[1:]; "
    "from sightbullet.precompile import pool; pool.run_worker(folder, names)"
)
_POLL_INTERVAL = 0.05  # seconds between checks on the workers


def compile_everything() -> None:
    """Run every workload. Raises `SightBulletError` if the kernels could not be cached."""
    error = kernel_cache.why_cache_is_unusable()
    if not error:
        try:
            with CompilerPool(workloads.ALL, _core_count()) as pool:
                error = pool.wait()
        except OSError as cause:
            error = str(cause)
    if error:
        raise SightBulletError(f"cannot compile ahead: {error}")


@contextmanager
def compiling_in_background(wanted: Sequence[Workload]) -> Iterator[None]:
    """Compile kernels on the other cores during the `with` block, then finish on all the cores.

    Workloads that an earlier run has completed are skipped. A worker's failure is ignored, because
    any kernel that is still missing is compiled when it is first called.
    """
    missing = [workload for workload in wanted if kernel_cache.read(workload.__name__) is None]
    with ExitStack() as stack:
        pool = None
        if missing and _core_count() > 1 and not kernel_cache.why_cache_is_unusable():
            with suppress(OSError):  # for example, no temporary folder can be written
                pool = stack.enter_context(CompilerPool(missing, _core_count() - 1))
        yield
        if pool:
            with suppress(OSError):
                pool.wait(run_unclaimed=True)


class CompilerPool:
    """Worker processes that run workloads. Leaving the `with` block stops the workers."""

    def __init__(self, wanted: Sequence[Workload], max_workers: int) -> None:
        self._names = [workload.__name__ for workload in wanted]
        self._worker_count = min(max_workers, len(wanted))
        self._workers: list[tuple[subprocess.Popen[bytes], Path]] = []  # (process, error log)

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            for index in range(self._worker_count):
                log = self._folder / f"{index}.log"
                worker = cleanup.enter_context(self._start_worker(log))
                cleanup.callback(worker.kill)
                self._workers.append((worker, log))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def wait(self, run_unclaimed: bool = False) -> str | None:
        """Show progress until the workers end. Returns the first failure, or None if none fails.

        If `run_unclaimed` is True, this process first runs the workloads that no worker has taken.
        """
        with tqdm(desc="compiling", total=len(self._names), leave=False, disable=None) as bar:
            if run_unclaimed:
                for name in self._names:
                    _run_workload_if_unclaimed(self._folder, name)
                    self._show_progress(bar)
            while any(worker.poll() is None for worker, _ in self._workers):
                time.sleep(_POLL_INTERVAL)
                self._show_progress(bar)
        for worker, log in self._workers:
            if worker.returncode:
                last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
                return f"a worker ended with status {worker.returncode}: {last_line}"
        return None

    def _start_worker(self, log: Path) -> "subprocess.Popen[bytes]":
        names = ",".join(self._names)
        command = [sys.executable, "-c", _WORKER_SCRIPT, str(self._folder), names, *sys.path]
        with log.open("wb") as stderr:
            return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr)

    def _show_progress(self, bar: "tqdm[NoReturn]") -> None:
        bar.update(len([*self._folder.glob("*.done")]) - bar.n)


def run_worker(folder: str, names: str) -> None:
    """Run each workload in the comma-separated `names` that no other process has claimed."""
    gc.set_threshold(ALLOCATIONS_PER_GARBAGE_COLLECTION)
    for name in names.split(","):
        _run_workload_if_unclaimed(Path(folder), name)
        if kernel_cache.write_errors:
            sys.exit(kernel_cache.write_errors[0])


def _run_workload_if_unclaimed(folder: Path, name: str) -> None:
    try:
        (folder / name).touch(exist_ok=False)  # atomic, so only one process succeeds
    except FileExistsError:
        return
    getattr(workloads, name)()
    if not kernel_cache.write_errors:
        kernel_cache.write(name, b"")  # tells later runs to skip this workload
    (folder / f"{name}.done").touch()


def _core_count() -> int:
    """Count the cores that this process may use, which a cluster's scheduler can restrict."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
