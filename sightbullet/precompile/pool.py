"""Running workloads in parallel processes, which share their results through the kernel cache."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from tqdm import tqdm
from typing_extensions import Self

from sightbullet.errors import SightBulletError
from sightbullet.precompile import workloads
from sightbullet.precompile.workloads import Workload
from sightbullet.support import kernel_cache

_WORKER = (
    "import sys; name, *sys.path = sys.argv[1:]; "
    "from sightbullet.precompile import pool; pool.run_workload(name)"
)
_POLL_INTERVAL = 0.05  # seconds
# Allocations between garbage collections. At Python's default, they take a tenth of compile time.
GC_THRESHOLD = 100_000


def compile_everything() -> None:
    """Run every workload. Raises `SightBulletError` if a result could not be cached."""
    if error := kernel_cache.why_unusable():
        raise SightBulletError(f"cannot compile ahead: {error}")
    with CompilerPool(workloads.ALL) as pool:
        errors = pool.finish()
    if errors:
        raise SightBulletError(f"cannot compile ahead: {errors[0]}")


def worth_running(wanted: Sequence[Workload]) -> list[Workload]:
    """Return the workloads that have not run yet, or none if other processes could not help."""
    missing = [workload for workload in wanted if kernel_cache.read(workload.__name__) is None]
    if missing and _core_count() > 1 and not kernel_cache.why_unusable():
        return missing
    return []


def run_workload(name: str) -> None:
    """The body of a worker process. It records in the cache that the workload has run."""
    gc.set_threshold(GC_THRESHOLD)
    getattr(workloads, name)()
    if kernel_cache.write_errors:
        sys.exit(kernel_cache.write_errors[0])
    kernel_cache.write(name, b"")


class CompilerPool:
    """Runs each workload in a process of its own. Leaving the `with` block stops them all.

    On entry, workloads start on all the cores but one, which is left for the caller's own work.
    """

    def __init__(self, wanted: Sequence[Workload]) -> None:
        self._total = len(wanted)
        self._waiting = [*wanted]
        self._running: list[_Worker] = []

    def __enter__(self) -> Self:
        self._start_up_to(_core_count() - 1)
        return self

    def __exit__(self, *error: object) -> None:
        for worker in self._running:
            worker.stop()

    def finish(self) -> list[str]:
        """Run the remaining workloads on every core, and return the errors of any that failed."""
        errors = []
        with tqdm(desc="compiling", total=self._total, leave=False, disable=None, delay=0.5) as bar:
            while self._waiting or self._running:
                self._start_up_to(_core_count())
                time.sleep(_POLL_INTERVAL)
                finished = [worker for worker in self._running if worker.has_finished()]
                for worker in finished:
                    self._running.remove(worker)
                    if error := worker.stop():
                        errors.append(error)
                bar.update(len(finished))
        return errors

    def _start_up_to(self, processes: int) -> None:
        while self._waiting and len(self._running) < processes:
            self._running.append(_Worker(self._waiting.pop(0)))


class _Worker:
    def __init__(self, workload: Workload) -> None:
        self._name = workload.__name__
        # A file, because a pipe that nobody reads would block the worker once it is full.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115, closed in `stop`
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER, self._name, *sys.path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._output,
        )

    def has_finished(self) -> bool:
        return self._process.poll() is not None

    def stop(self) -> str | None:
        """End the process, and return a description of its failure, or None if it succeeded."""
        self._process.kill()
        status = self._process.wait()
        with self._output:
            self._output.seek(0)
            last_line = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{self._name} ended with status {status}: {last_line}" if status else None


def _core_count() -> int:
    """Count the cores that this process may use, which a cluster's scheduler can restrict."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
