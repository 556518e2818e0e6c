"""The step loop."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from sightbullet.engine import building, window
from sightbullet.engine.targets import Link
from sightbullet.engine.world import World
from sightbullet.errors import InvalidValueError, SceneError
from sightbullet.geometry import checks
from sightbullet.geometry.fields import Cone
from sightbullet.geometry.vectors import Vec
from sightbullet.scene import loading
from sightbullet.scene.schema import Eyesight
from sightbullet.sight.sight import Sight
from sightbullet.simulation.animals import Creature, Prey
from sightbullet.simulation.movers import STEPS_PER_SECOND, PhysicalMover
from sightbullet.simulation.stage import Stage

THINK_EVERY = 6  # steps
_TICKS = 8  # of the engine in a step: hinge limits hold well at 480 Hz
_BITE = 0.12  # metres beyond touching at which prey is caught
_OWN_NECK = 5  # links; a creature steers round its own body only beyond these


class Simulation:
    """A running scene, in steps of 1/60 s. Get one from `Simulation.open`.

    `creatures` and `prey` are its animals, and `obstacles` the body ids of its scenery, the floor
    left out; `world` has a layer of each name. `steps` and `sightings` (each time a creature gains
    sight of a prey) count from the last reset, and `max_bend_deg` is the largest bend since then.
    """

    def __init__(self, scene: loading.SceneName, gui: bool, seed: int) -> None:
        self._path = loading.find(scene)
        self._scene = loading.load(self._path)
        self._seed = _checked_seed(seed)
        self._stage = Stage(self._scene)
        self._catching = True
        self.world = World.connect(gui)
        try:
            window.dress(self.world.client_id, self._stage.viewpoint(*window.WINDOW_SLOPES))
            self.reset()
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, scene: loading.SceneName = "arena", gui: bool = False, seed: int = 0) -> Self:
        """Build a scene, by a shipped name or a path. Use it in a `with` block."""
        return cls(scene, gui, seed)

    def close(self) -> None:
        """Close the world. Safe to repeat."""
        self.world.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def time(self) -> float:
        """Seconds of simulation time since the last reset."""
        return self.steps / STEPS_PER_SECOND

    @property
    def catches(self) -> int:
        """How many prey have been caught since the last reset."""
        return sum(creature.catches for creature in self.creatures)

    def reset(self, seed: int | None = None) -> None:
        """Rebuild the scene, from a new seed or the last one. Animals are new objects after it."""
        self._seed = self._seed if seed is None else _checked_seed(seed)
        self.steps, self.sightings, self.max_bend_deg = 0, 0, 0.0
        client = self.world.client_id
        with window.unrendered(client):
            building.start_over(client, 1 / (STEPS_PER_SECOND * _TICKS))
            with self._blaming(""):
                self._stage.build(self.world)
            self.obstacles = [*self._stage.obstacles]
            self._populate()
        self._physical = [c._mover for c in self.creatures if isinstance(c._mover, PhysicalMover)]
        self._has_physics = bool(self._physical or self._stage.loose)
        for prey in self.prey if self._has_physics else ():
            # Or a creature could feel a prey that it has not seen.
            building.make_intangible(client, prey.body)
        self.world.refresh()
        self._look()

    @contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except InvalidValueError as error:
            raise SceneError(f"{self._path}: {key}{error}") from None

    def _populate(self) -> None:
        world = self.world
        # A stream for each animal, so that no creature's luck depends on a prey.
        streams = np.random.SeedSequence(self._seed)
        self.creatures: list[Creature] = []
        self.prey: list[Prey] = []
        for index, creature in enumerate(self._scene.creatures):
            with self._blaming(f"creatures[{index}]."):
                for random in map(np.random.default_rng, streams.spawn(creature.count)):
                    self.creatures.append(Creature(creature, self._stage, random, self.creatures))
        for index, prey in enumerate(self._scene.prey):
            with self._blaming(f"prey[{index}]."):
                for random in map(np.random.default_rng, streams.spawn(prey.count)):
                    self.prey.append(Prey(prey, self._stage, random, self._heads()))
        world.tag("creatures", *(body for creature in self.creatures for body in creature.bodies))
        world.tag("prey", *(prey.body for prey in self.prey))
        self._creature_groups = self._grouped(self.creatures, ["prey"])
        heads = [Link(creature.bodies[0], creature._mover.head_link) for creature in self.creatures]
        self._prey_groups = self._grouped(self.prey, heads)

    def _grouped(
        self, animals: Sequence[Creature | Prey], targets: Sequence[str | Link]
    ) -> list[list[Creature | Prey]]:
        """Animals with the same eyesight share a Sight, and scan at once."""
        groups: dict[Eyesight, list[Creature | Prey]] = {}
        for animal in animals:
            groups.setdefault(animal._spec.cone, []).append(animal)
        for eyesight, group in groups.items():
            field, obstacles = Cone(eyesight.fov_deg, eyesight.range), ["obstacles", "creatures"]
            sight = Sight(self.world, field, targets, obstacles, eyesight.samples)
            for animal in group:
                animal.sight = sight
        return [*groups.values()]

    def step(self) -> None:
        """Advance by 1/60 s: think, move, catch, then look."""
        client = self.world.client_id
        if self.steps % THINK_EVERY == 0:
            self._think()
        for creature in self.creatures:
            creature._move(self.time)
        for prey in self.prey:
            prey._move()
        for _ in range(_TICKS * self._has_physics):
            for mover in self._physical:
                mover.tick()
            building.step(client)
        for mover in self._physical:
            mover.settle()
        self.steps += 1
        bend = max(creature._mover.largest_bend() for creature in self.creatures)
        self.max_bend_deg = max(self.max_bend_deg, math.degrees(bend))
        if self._catching and self.prey:
            self._catch()
        self._look()

    def _heads(self) -> list[Vec]:
        return [creature.pose.position for creature in self.creatures]

    def _think(self) -> None:
        bodies = [creature.positions for creature in self.creatures]
        loose = self._stage.loose_positions()
        crowd, first = np.vstack([*bodies, loose]), 0
        for creature, body in zip(self.creatures, bodies):
            if creature.command is None:
                # A body with mass ploughs through loose things.
                end = len(crowd) - len(loose) * (creature._mover in self._physical)
                others = np.delete(crowd[:end], slice(first, first + len(body[:_OWN_NECK])), 0)
                creature._mind.think(self.time, creature.pose, others)
            first += len(body)
        for prey in self.prey[self.steps // THINK_EVERY % 2 :: 2]:  # half of them each time
            if prey.command is None:
                prey._mind.think(self.time, prey.pose, prey.view, crowd)

    def _catch(self) -> None:
        spots = [(prey.pose.position, prey._spec.radius + _BITE) for prey in self.prey]
        for creature in self.creatures:
            head, jaw = creature.pose.position, creature._spec.chain.radius
            for index, (spot, reach) in enumerate(spots):
                if math.dist(head, spot) < jaw + reach:
                    prey = self.prey[index]
                    creature.catches += 1
                    creature._mind.tracker.forget(prey.body)
                    prey._reappear(self._heads())
                    spots[index] = prey.pose.position, reach

    def _look(self) -> None:
        if self.steps % (STEPS_PER_SECOND // self._scene.scans_per_second) == 0:
            _scan(self._creature_groups)
            for creature in self.creatures:
                events = creature._mind.tracker.update(creature.view, self.time)
                self.sightings += sum(event.kind == "seen" for event in events)
        if self.steps % THINK_EVERY == 0:
            _scan(self._prey_groups)


def _scan(groups: list[list[Creature | Prey]]) -> None:
    for group in groups:
        eyes = [animal._eye for animal in group]
        for animal, view in zip(group, group[0].sight.scan_many(eyes)):
            animal.view = view


def _checked_seed(seed: int) -> int:
    return checks.integer("seed", seed, 0, 2**64)
