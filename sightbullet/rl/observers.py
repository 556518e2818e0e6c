"""Builds an animal's observation in our environments, either as a dict or as one flat vector."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sightbullet.creature.creature import Creature
from sightbullet.geometry.fields import optics_of
from sightbullet.rl.game import Animal
from sightbullet.rl.senses import Observation, SightObservationEncoder, check_target_and_ray_counts
from sightbullet.support import checks
from sightbullet.world.query.eyes import Eye


def _eye_of(animal: Animal) -> Eye:
    return animal.eye if isinstance(animal, Creature) else animal.pose


class DictObservationBuilder:
    """Builds the dict observations that `HuntEnv` describes. Prey observe only their sight."""

    def __init__(self, slots: int, rays: int) -> None:
        layers = "prey", "creatures", "obstacles"
        self._sight_encoder = SightObservationEncoder(
            layers, checks.integer("slots", slots, 1), rays
        )

    def observation_space(self, animal: Animal) -> spaces.Space[Any]:
        """Return the Gymnasium space of an animal's observations."""
        subspaces = self._sight_encoder.spaces()
        if isinstance(animal, Creature):
            subspaces["joint_angles"] = spaces.Box(-math.pi, math.pi, animal.joint_angles.shape)
            subspaces["blocked"] = spaces.MultiBinary(1)
        return spaces.Dict(subspaces)

    def observe(self, animal: Animal) -> Observation:
        observation = self._sight_encoder.encode(animal.sight, _eye_of(animal), animal.view)
        if isinstance(animal, Creature):
            observation["joint_angles"] = animal.joint_angles.astype(np.float32)
            observation["blocked"] = np.array([animal.blocked], np.int8)
        return observation


class VectorObservationBuilder:
    """Builds the normalised observation vectors that `FlatHuntEnv` describes.

    Every animal gets the same layout, sized for the animal with the most joints. Unused entries
    are 0. If `is_3d` is True, target elevations and joint pitches are included. If
    `has_seeker_flag` is True, a last entry holds 1 for a creature and 0 for prey.
    """

    def __init__(
        self, slots: int, rays: int, max_joints: int, is_3d: bool, has_seeker_flag: bool = False
    ) -> None:
        check_target_and_ray_counts(checks.integer("slots", slots, 1), rays)
        self._slots = slots
        self._rays = rays
        self._angles_per_direction = 2 if is_3d else 1
        self._has_seeker_flag = has_seeker_flag

        # Lay out the vector section by section, by listing each entry's lower bound.
        slot_bounds = [0, 0] + [-1] * self._angles_per_direction  # Fraction, distance and angles.
        lower_bounds = slot_bounds * slots
        self._rays_start = len(lower_bounds)
        lower_bounds += [0] * rays
        self._joints_start = len(lower_bounds)
        lower_bounds += [-1] * max_joints * self._angles_per_direction
        self._blocked_index = len(lower_bounds)
        lower_bounds.append(0)
        if has_seeker_flag:
            lower_bounds.append(0)
        self._lower_bounds = np.array(lower_bounds, np.float32)
        self._space = spaces.Box(self._lower_bounds, np.ones_like(self._lower_bounds))

    def observation_space(self, animal: Animal) -> spaces.Space[Any]:
        """Return the Gymnasium space of the observations, which is the same for every animal."""
        return self._space

    def observe(self, animal: Animal) -> NDArray[np.float32]:
        view = animal.view
        optics = optics_of(animal.sight.field)
        vector = np.zeros_like(self._lower_bounds)

        slot_values: list[float] = []
        for target in view.seen[: self._slots]:
            sighting = view[target]
            angles = sighting.bearing / optics.half_angle, sighting.elevation / optics.half_angle
            slot_values += sighting.fraction, sighting.distance / optics.far
            slot_values += angles[: self._angles_per_direction]
        vector[: len(slot_values)] = slot_values

        if self._rays:
            fan = animal.sight.fan(_eye_of(animal), self._rays)
            vector[self._rays_start : self._joints_start] = fan.distances / optics.far

        if isinstance(animal, Creature):
            bend_limits = np.radians(animal.max_bend_deg)[:, None] + 1e-9
            bends = (animal.joint_angles[:, : self._angles_per_direction] / bend_limits).ravel()
            vector[self._joints_start : self._joints_start + len(bends)] = bends
            vector[self._blocked_index] = animal.blocked
            if self._has_seeker_flag:
                vector[-1] = 1
        return np.minimum(np.maximum(vector, self._lower_bounds), self._space.high)
