"""A sideways wave along a posed chain. It stays where it is on the ground as the chain passes."""

import math

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.chain.rule import BEND, SPACING
from sightbullet.geometry import vectors
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal

_PHASE_A_LINK = math.tau / 8
_MOST_BEND = math.radians(17)  # that the wave adds to a joint
_LIMIT_SHARE = 0.55  # the most of a joint's limit that the wave may take
_NECK = 3  # links, over which it grows from nothing at the head
_EASING = 0.15  # seconds


class Slither:
    def __init__(self, chain: Chain) -> None:
        self._chain = internal(chain)
        self._spacing = float(chain.spacing.mean())
        self._phase = 0.0
        self.strength = 0.0  # from 0 to 1

    def advance(self, distance: float, seconds: float, wanted_strength: float) -> None:
        self._phase += _PHASE_A_LINK * distance / self._spacing
        self.strength += (wanted_strength - self.strength) * min(seconds / _EASING, 1)
        if not wanted_strength and self.strength < 0.01:
            self.strength = 0.0

    def bend(self) -> None:
        """Adds the wave to the chain, as far as its limits allow. The head stays."""
        chain = self._chain
        chain.nudge(_offsets(chain.frames, chain.joints, self._phase, self.strength))


@kernel
def _offsets(frames: Floats, joints: Floats, phase: float, strength: float) -> Floats:
    offsets = np.empty((len(frames), 3))
    for link in range(len(frames)):
        joint = max(link - 1, 0)
        bend = strength * min(link / _NECK, 1) * min(_MOST_BEND, _LIMIT_SHARE * joints[joint, BEND])
        amplitude = bend * joints[joint, SPACING] / _PHASE_A_LINK**2
        x, y, _ = vectors.forward(vectors.frame_at(frames, link)[1])
        aside = amplitude * math.sin(phase - _PHASE_A_LINK * link)
        vectors.put_vec(offsets, link, 0, (-y * aside, x * aside, 0.0))
    return offsets
