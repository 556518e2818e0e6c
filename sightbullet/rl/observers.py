"""What an animal in one of our environments observes: as a Dict, or as one scaled vector."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sightbullet.creature.creature import Creature
from sightbullet.geometry.fields import optics_of
from sightbullet.rl.game import Animal
from sightbullet.rl.senses import Observation, Senses
from sightbullet.support import checks
from sightbullet.world.query.eyes import Eye


def _eye(animal: Animal) -> Eye:
    return animal.eye if isinstance(animal, Creature) else animal.pose


class DictObserver:
    def __init__(self, slots: int, rays: int) -> None:
        self._senses = Senses(
            ("prey", "creatures", "obstacles"), checks.integer("slots", slots, 1), rays
        )

    def space(self, animal: Animal) -> spaces.Space[Any]:
        found = self._senses.spaces()
        if isinstance(animal, Creature):
            found["joint_angles"] = spaces.Box(-math.pi, math.pi, animal.joint_angles.shape)
            found["blocked"] = spaces.MultiBinary(1)
        return spaces.Dict(found)

    def observe(self, animal: Animal) -> Observation:
        found = self._senses.read(animal.sight, _eye(animal), animal.view)
        if isinstance(animal, Creature):
            found["joint_angles"] = animal.joint_angles.astype(np.float32)
            found["blocked"] = np.array([animal.blocked], np.int8)
        return found


class FlatObserver:
    """Every animal gets the same space, with room for the most joints that any has."""

    def __init__(
        self, slots: int, rays: int, links: int, in_3d: bool, with_team: bool = False
    ) -> None:
        Senses((), checks.integer("slots", slots, 1), rays)  # for its checks
        self._slots, self._rays, self._links, self._angles = slots, rays, links, 1 + in_3d
        self._with_team = with_team
        low = [0, 0, *[-1] * self._angles] * slots + [0] * rays + [-1] * links * self._angles
        self._low = np.array(low + [0] * (1 + with_team), np.float32)
        self._space = spaces.Box(self._low, np.ones_like(self._low))

    def space(self, animal: Animal) -> spaces.Space[Any]:
        return self._space

    def observe(self, animal: Animal) -> NDArray[np.float32]:
        view, optics = animal.view, optics_of(animal.sight.field)
        values: list[float] = []
        for sighting in map(view.__getitem__, view.seen[: self._slots]):
            angles = sighting.bearing / optics.half_angle, sighting.elevation / optics.half_angle
            values += sighting.fraction, sighting.distance / optics.far, *angles[: self._angles]
        found, at = np.zeros_like(self._low), self._slots * (2 + self._angles)
        found[: len(values)] = values
        if self._rays:
            found[at : at + self._rays] = (
                animal.sight.fan(_eye(animal), self._rays).distances / optics.far
            )
        if isinstance(animal, Creature):
            limits, at = np.radians(animal.max_bend_deg)[:, None] + 1e-9, at + self._rays
            joints = (animal.joint_angles[:, : self._angles] / limits).ravel()
            found[at : at + len(joints)] = joints
            found[at + self._links * self._angles :] = (animal.blocked, 1)[: 1 + self._with_team]
        return np.minimum(np.maximum(found, self._low), self._space.high)
