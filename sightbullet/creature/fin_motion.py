"""The motion of a swimmer's fins, which follows its speed and its turning."""

import math

from sightbullet.chain.bodies.anatomy import RESTING_FIN_SPREAD, Anatomy
from sightbullet.chain.bodies.limbs import SIDES

_FIN_RESPONSE_TIME = 0.15  # seconds: the time constant with which the fins follow a change

# A side fin folds back at speed, and flares on the inside of a turn, like a brake.
_FIN_SPREAD_AT_TOP_SPEED = math.radians(35)
_FIN_FLARE_IN_FULL_TURN = math.radians(35)
_FIN_SPREAD_RANGE = math.radians(5), math.radians(90)
# A slow swimmer sculls with its side fins.
_SCULLING_AMPLITUDE = math.radians(14)
_SCULLING_FREQUENCY_HZ = 1.3

_TAIL_FIN_BEAT_AMPLITUDE = math.radians(30)
_TAIL_FIN_YAW_IN_FULL_TURN = math.radians(20)  # The tail fin steers like a rudder.


class FinMotion:
    """Moves the fins of one body, by writing their angles into its `Anatomy`."""

    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        self._speed = 0.0
        self._turn = 0.0
        self._sculling_phase = 0.0

    def update(self, seconds: float, speed: float, turn: float, tail_beat: float) -> None:
        """Set the fins' angles after a time step.

        `speed` is a share of the top speed, and `turn` a share of the top turn rate to the left.
        `tail_beat` is the share of its full beat by which the tail fin yaws to the left.
        """
        blend = min(seconds / _FIN_RESPONSE_TIME, 1)
        self._speed += blend * (min(speed, 1) - self._speed)
        self._turn += blend * (turn - self._turn)
        self._sculling_phase += math.tau * _SCULLING_FREQUENCY_HZ * seconds

        sculling_spread = RESTING_FIN_SPREAD + _SCULLING_AMPLITUDE * math.sin(self._sculling_phase)
        spread = sculling_spread + self._speed * (_FIN_SPREAD_AT_TOP_SPEED - sculling_spread)
        flare = _FIN_FLARE_IN_FULL_TURN * self._turn
        min_spread, max_spread = _FIN_SPREAD_RANGE
        side_angles = [min(max(spread + side * flare, min_spread), max_spread) for side in SIDES]
        tail_angle = _TAIL_FIN_BEAT_AMPLITUDE * tail_beat - _TAIL_FIN_YAW_IN_FULL_TURN * self._turn
        for row, pair in enumerate(self._anatomy.fins):
            is_tail_fin = self._anatomy.is_tail_fin(pair)
            self._anatomy.fin_angles[row] = tail_angle if is_tail_fin else side_angles
