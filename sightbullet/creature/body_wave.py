"""The sideways sine wave that runs along a `PosedBody`: a snake's slither, or a fish's tail beat.

The wave's phase advances with the distance travelled, so the wave stops when the body does.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.chain.rule import MAX_BEND, SPACING
from sightbullet.geometry import vectors
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal

_WAVE_SHARE_OF_BEND_LIMIT = 0.55  # The rest of each joint's range is kept for turning.
_WAVE_FADE_TIME = 0.15  # seconds: the time constant with which the wave fades in and out
_MIN_WAVE_STRENGTH = 0.01  # A wave that is fading out is switched off below this strength.


class WaveShape(NamedTuple):
    """The form of a body wave."""

    phase_per_link: float  # radians
    links_to_full_amplitude: float  # The wave grows from zero at the head over this many links.
    max_joint_bend: float  # radians
    # The wave's speed along the body, over the body's own speed. At 1, the crests stay in place on
    # the ground, and the chain passes through them.
    speed_ratio: float


SLITHER = WaveShape(
    phase_per_link=math.tau / 8,
    links_to_full_amplitude=3.0,
    max_joint_bend=math.radians(17),
    speed_ratio=1.0,
)


def tail_beat(link_count: int) -> WaveShape:
    """Return a fish's wave, which is a little longer than the body and is largest at the tail."""
    return WaveShape(
        phase_per_link=math.tau / (1.3 * link_count),
        links_to_full_amplitude=float(link_count),
        max_joint_bend=math.radians(130) / link_count,
        speed_ratio=1.6,
    )


class BodyWave:
    """The sideways sine wave that runs along one chain.

    Attributes:
        strength: The wave's amplitude as a share of its full amplitude, from 0 to 1.
    """

    def __init__(self, chain: Chain, shape: WaveShape) -> None:
        self._chain = internal(chain)
        self._shape = shape
        self._phase_per_meter = (
            shape.speed_ratio * shape.phase_per_link / float(chain.spacing.mean())
        )
        self._phase = 0.0
        self.strength = 0.0

    @property
    def tail_yaw(self) -> float:
        """The wave's yaw to the left at the tip of the tail, as a share of its largest yaw."""
        tail_phase = self._phase - self._shape.phase_per_link * len(self._chain.joints)
        return self.strength * math.cos(tail_phase)

    def advance(self, distance: float, seconds: float, target_strength: float) -> None:
        """Shift the wave by the signed distance travelled, and ease its strength to the target."""
        self._phase += self._phase_per_meter * distance
        self.strength += (target_strength - self.strength) * min(seconds / _WAVE_FADE_TIME, 1)
        if not target_strength and self.strength < _MIN_WAVE_STRENGTH:
            self.strength = 0.0

    def add_to_chain(self) -> None:
        """Add the wave to the chain, as far as the joint limits allow. The head does not move."""
        chain = self._chain
        chain.nudge(
            _sideways_link_offsets(
                chain.frames, chain.joints, tuple(self._shape), self._phase, self.strength
            )
        )


@kernel
def _sideways_link_offsets(
    frames: Floats, joints: Floats, shape: tuple[float, ...], phase: float, strength: float
) -> Floats:
    """Return the sideways displacement (links + 1, 3) that the wave gives each link.

    `shape` is a `WaveShape` as a plain tuple, which Numba accepts from Python much faster.
    """
    phase_per_link, links_to_full_amplitude, max_joint_bend, _ = shape
    offsets = np.empty((len(frames), 3))
    for link in range(len(frames)):
        joint = max(link - 1, 0)
        full_bend = min(max_joint_bend, _WAVE_SHARE_OF_BEND_LIMIT * joints[joint, MAX_BEND])
        peak_bend = strength * min(link / links_to_full_amplitude, 1) * full_bend
        # A sine wave of this amplitude bends the joints at its crests by about `peak_bend`.
        amplitude = peak_bend * joints[joint, SPACING] / phase_per_link**2
        x, y, _ = vectors.forward(vectors.frame_at(frames, link)[1])
        leftward = amplitude * math.sin(phase - phase_per_link * link)
        vectors.put_vec(offsets, link, 0, (-y * leftward, x * leftward, 0.0))
    return offsets
