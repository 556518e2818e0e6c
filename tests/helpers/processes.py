"""Running Python in another process, with its stderr on a pipe or on a terminal."""

import os
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*words, cwd=ROOT, status=0, **environment):
    command = [sys.executable, *words]
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@contextmanager
def python_on_a_terminal(*words, cwd=ROOT, **environment):
    """Yields the process, and the terminal that shows its stderr, as a file."""
    import fcntl
    import termios

    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    options = {"cwd": cwd, "env": os.environ | environment, "stdout": subprocess.PIPE}
    with (
        open(ours, "rb", buffering=0) as terminal,
        subprocess.Popen([sys.executable, *words], stderr=theirs, **options) as process,
    ):
        os.close(theirs)
        yield process, terminal


def read_until(terminal, wanted=None):
    """What a terminal shows until some text appears, or until its process ends."""
    shown = ""
    with suppress(OSError):  # how Linux reports the end of a terminal
        while (wanted is None or wanted not in shown) and (more := terminal.read(1000)):
            shown += more.decode(errors="replace")
    return shown
