"""The limbs of a `PosedBody`: their places, their hinge angles, and the room that they need."""

import math
from collections.abc import Sequence

import numpy as np

from sightbullet.chain.bodies import legs
from sightbullet.chain.bodies.limbs import SIDES, Fins, Legs
from sightbullet.engine import limb_links
from sightbullet.engine.building import RGB
from sightbullet.engine.multibody import LinkSpec
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Quat, Vec
from sightbullet.support.arrays import Floats
from sightbullet.support.tables import load_vec

_HINGES_PER_LEG = 3
_FIN_ROOT_OFFSET_IN_LINK_RADII = 0.8, -0.25  # sideways and upward, which is just inside the body
_SIDE_FIN_DROOP = math.radians(20)  # how far a side fin slopes downward from its root
_TAIL_LOBE_SPREAD = math.radians(33)  # how far the tail fin's two lobes point up and down
RESTING_FIN_SPREAD = math.radians(60)  # a side fin's angle from straight back


class Anatomy:
    """The limbs on one chain. A chain with no limbs has an anatomy with empty tables.

    Attributes:
        legs: A row for each leg: the left and then the right leg of each `Legs`, in their order.
        standing_height: The height at which the legs carry the body's axis, or 0 with no legs.
        fins: The pairs of fins.
        leg_angles: Each leg's hip yaw, lift and knee angles (legs, 3), as a view of `hinge_angles`.
        fin_angles: Each pair's left and right angles (pairs, 2), as a view of `hinge_angles`. A
            side fin's angle is its spread from straight back. A tail fin's is its yaw to the left.
        hinge_angles: The angles of all the limbs' hinges, in radians.
        clearance_radii: The radii (links + 1,) of capsules that hold the body, its fins and its
            knees in any pose. Only the shins and feet can reach beyond them.
    """

    def __init__(self, limbs: Sequence[Legs | Fins], radii: Floats) -> None:
        self._radii = radii
        leg_pairs = [pair for pair in limbs if isinstance(pair, Legs)]
        self.legs = legs.leg_table(leg_pairs, radii)
        self.standing_height = legs.standing_height(leg_pairs, radii) if leg_pairs else 0.0
        self.fins = [pair for pair in limbs if isinstance(pair, Fins)]

        leg_hinge_count = _HINGES_PER_LEG * len(self.legs)
        self.hinge_angles = np.zeros(leg_hinge_count + len(SIDES) * len(self.fins))
        self.leg_angles = self.hinge_angles[:leg_hinge_count].reshape(-1, _HINGES_PER_LEG)
        self.fin_angles = self.hinge_angles[leg_hinge_count:].reshape(-1, len(SIDES))
        for leg, angles in zip(self.legs, self.leg_angles):
            angles[:] = legs.angles_for_foot(leg, load_vec(leg.neutral_foot))
        for pair, angles in zip(self.fins, self.fin_angles):
            angles[:] = 0 if self.is_tail_fin(pair) else RESTING_FIN_SPREAD

        limb_reaches = np.zeros(len(radii))
        for leg in self.legs:
            limb_reaches[leg.link] = legs.knee_reach(leg)
        for pair in self.fins:
            limb_reaches[pair.link] = math.hypot(*self._fin_root(pair, 1)) + pair.length
        # The links ahead of a limb need as much room, so that the head leads the limb past a wall.
        # This is a running maximum from the tail to the head.
        self.clearance_radii: Floats = np.maximum(
            radii, np.maximum.accumulate(limb_reaches[::-1])[::-1]
        )

    def is_tail_fin(self, pair: Fins) -> bool:
        """Return whether a pair of fins is on the chain's last link."""
        return pair.link == len(self._radii) - 1

    def create_limb_links(self, client: int, color: RGB) -> list[tuple[int, list[LinkSpec]]]:
        """Create the limbs' shapes, and return each limb's chain link and its own link specs.

        The hinges come in the order of `hinge_angles`. A limb's first joint is positioned
        relative to the centre of the chain's link.
        """
        limbs = []
        for leg in self.legs:
            radii = leg.thigh_radius, leg.foot_radius
            specs = limb_links.leg_link_specs(
                client, load_vec(leg.hip), leg.side, leg.segment_length, radii, color
            )
            limbs.append((int(leg.link), specs))
        for pair in self.fins:
            for side in SIDES:
                hinge_axis, orientation = self._fin_hinge_axis_and_orientation(pair, side)
                spec = limb_links.fin_link_spec(
                    client, self._fin_root(pair, side), hinge_axis, orientation, pair.length, color
                )
                limbs.append((pair.link, [spec]))
        return limbs

    def _fin_root(self, pair: Fins, side: float) -> Vec:
        if self.is_tail_fin(pair):
            return vectors.ORIGIN
        y, z = (share * self._radii[pair.link] for share in _FIN_ROOT_OFFSET_IN_LINK_RADII)
        return 0.0, side * y, z

    def _fin_hinge_axis_and_orientation(self, pair: Fins, side: float) -> tuple[Vec, Quat]:
        """Return how a fin is mounted. The right fin is turned over, so it mirrors the left fin."""
        roll = math.pi / 2 if self.is_tail_fin(pair) else -_SIDE_FIN_DROOP
        if side < 0:
            roll = -roll if self.is_tail_fin(pair) else math.pi - roll
        orientation = vectors.from_axis_angle((1.0, 0.0, 0.0), roll)
        if self.is_tail_fin(pair):
            spread = vectors.from_yaw_pitch(-_TAIL_LOBE_SPREAD)
            return (0.0, 0.0, 1.0), vectors.multiply(orientation, spread)
        return vectors.rotate(orientation, (0.0, 0.0, -1.0)), orientation
