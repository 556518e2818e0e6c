"""A real window on a virtual screen."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import ImageGrab

VIEW = np.s_[:768, :1360]  # the window


@contextmanager
def virtual_screen():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Xvfb and xdotool are not installed")
    command = shlex.split("Xvfb -displayfd 1 -screen 0 1400x800x24 -nolisten tcp -noreset")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Screen(f":{server.stdout.readline().strip()}")
        finally:
            server.terminate()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the window never showed what was expected"
        time.sleep(0.2)


class Screen:
    def __init__(self, name):
        self.name, self.environment = name, os.environ | {"DISPLAY": name}

    def xdotool(self, words):
        command = ["xdotool", *words.split()]
        return subprocess.check_output(command, env=self.environment, text=True)

    def press(self, key):
        self.xdotool(f"mousemove 680 400 key {key}")

    def picture(self):
        return np.asarray(ImageGrab.grab(xdisplay=self.name).convert("RGB"), int)[VIEW]

    def mask(self, color):
        return (np.abs(self.picture() - np.multiply(color, 255)) < 12).all(2)

    def count(self, color):
        return self.mask(color).sum()

    def is_still(self):
        before = self.picture()
        time.sleep(1.5)
        return (before == self.picture()).all()

    def close_window(self):
        """The engine's window cannot be asked to close, so a close button cuts its connection."""
        self.xdotool("search --name Bullet windowkill")
