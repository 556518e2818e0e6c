"""What a sweep or an image says of space: where its rays ran, and which of them hit."""

from typing import NamedTuple

from sightbullet.geometry.vectors import Bools, Floats


class Returns(NamedTuple):
    starts: Floats  # (n, 3) in the world
    ends: Floats
    is_hit: Bools  # on anything but the sensor's own robot
