"""The sideways sine wave that makes a `PosedBody` look like a slithering snake.

The wave's phase advances with the distance travelled. So its crests stay in place on the ground,
and the chain passes through them.
"""

import math

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.chain.rule import MAX_BEND, SPACING
from sightbullet.geometry import vectors
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal

_WAVE_PHASE_PER_LINK = math.tau / 8  # radians, which makes one wavelength eight links long
_MAX_JOINT_BEND_FROM_WAVE = math.radians(17)
_WAVE_SHARE_OF_BEND_LIMIT = 0.55  # The rest of each joint's range is kept for turning.
_LINKS_TO_FULL_AMPLITUDE = 3  # The wave grows from zero at the head over this many links.
_WAVE_FADE_TIME = 0.15  # seconds: the time constant with which the wave fades in and out
_MIN_WAVE_STRENGTH = 0.01  # A wave that is fading out is switched off below this strength.


class SlitherWave:
    """The sideways sine wave that runs along one chain.

    Attributes:
        strength: The wave's amplitude as a share of its full amplitude, from 0 to 1.
    """

    def __init__(self, chain: Chain) -> None:
        self._chain = internal(chain)
        self._spacing = float(chain.spacing.mean())
        self._phase = 0.0
        self.strength = 0.0

    def advance_wave(self, distance: float, seconds: float, target_strength: float) -> None:
        """Shift the wave by the signed distance travelled, and ease its strength to the target."""
        self._phase += _WAVE_PHASE_PER_LINK * distance / self._spacing
        self.strength += (target_strength - self.strength) * min(seconds / _WAVE_FADE_TIME, 1)
        if not target_strength and self.strength < _MIN_WAVE_STRENGTH:
            self.strength = 0.0

    def add_to_chain(self) -> None:
        """Add the wave to the chain, as far as the joint limits allow. The head does not move."""
        chain = self._chain
        chain.nudge(_sideways_link_offsets(chain.frames, chain.joints, self._phase, self.strength))


@kernel
def _sideways_link_offsets(frames: Floats, joints: Floats, phase: float, strength: float) -> Floats:
    """Return the sideways displacement (links + 1, 3) that the wave gives each link."""
    offsets = np.empty((len(frames), 3))
    for link in range(len(frames)):
        joint = max(link - 1, 0)
        full_bend = min(
            _MAX_JOINT_BEND_FROM_WAVE, _WAVE_SHARE_OF_BEND_LIMIT * joints[joint, MAX_BEND]
        )
        peak_bend = strength * min(link / _LINKS_TO_FULL_AMPLITUDE, 1) * full_bend
        # A sine wave of this amplitude bends the joints at its crests by about `peak_bend`.
        amplitude = peak_bend * joints[joint, SPACING] / _WAVE_PHASE_PER_LINK**2
        x, y, _ = vectors.forward(vectors.frame_at(frames, link)[1])
        leftward = amplitude * math.sin(phase - _WAVE_PHASE_PER_LINK * link)
        vectors.put_vec(offsets, link, 0, (-y * leftward, x * leftward, 0.0))
    return offsets
