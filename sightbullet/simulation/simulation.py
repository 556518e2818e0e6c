"""A running scene."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from operator import lt
from typing import NoReturn

import numpy as np
from typing_extensions import Self

from sightbullet.behavior.evader import Evader
from sightbullet.behavior.hunter import Hunter
from sightbullet.creature.creature import Creature
from sightbullet.engine import bodies, building
from sightbullet.engine.client import caching_reads
from sightbullet.engine.gui import window
from sightbullet.errors import InvalidValueError, SceneError, SightBulletWarning, not_copyable
from sightbullet.geometry.vectors import Vec
from sightbullet.scene import loading, plausibility, schema
from sightbullet.sight.sight import Sight
from sightbullet.simulation import population
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.stage import Stage, viewpoint_of
from sightbullet.simulation.traffic import Traffic
from sightbullet.support import checks
from sightbullet.support.internals import Facade, internal
from sightbullet.world.query.eyes import Eye
from sightbullet.world.targets import Point, Target, body_of
from sightbullet.world.world import World

STEPS_PER_SECOND = 60
THINK_EVERY = 6  # steps
_TICKS = 8  # of the engine in a step: hinge limits hold well at 480 Hz
_BITE = 0.12  # metres beyond touching at which prey is caught
_GLIMPSE_GAP = 0.3  # seconds unseen, after which seeing a prey again is a new sighting


@dataclass
class SceneSetup:
    """The internal object behind a `Simulation`: its scene, and what the last reset built."""

    scene: schema.Scene
    specs: dict[Creature | Prey, schema.Creature | schema.Prey] = field(default_factory=dict)
    floors: list[int] = field(default_factory=list)  # the floor's body id, and those of any ground


class Simulation(Facade[SceneSetup]):
    """A running scene, in steps of 1/60 s. Get one from `Simulation.open`.

    `creatures` and `prey` are its animals, and `obstacles` the body ids of its scenery, the floor
    left out; `world` has a layer of each name. A body that you add falls if it has mass, blocks if
    you tag it "obstacles", and is hunted if you tag it "prey". Set `catching` to False, and nothing
    is caught. `steps` and `sightings` (each time a creature gains sight of a prey) count from the
    last reset, and `max_bend_deg` is the largest bend since then. It cannot be copied or pickled.
    """

    def __init__(self, scene: loading.SceneSource, gui: bool, seed: int) -> None:
        self._name = loading.name_of(scene)
        self._scene = loading.load(scene)
        self._internal = SceneSetup(self._scene)
        self._seed = checks.seed(seed)
        self.catching, self._longest_stride = True, _longest_stride(self._scene)
        self.world = World.connect(gui)
        internal(self.world).close_when_collected()
        self._stage = Stage(self._scene, self.world)
        self._spaces = population.Spaces(self.world, self._scene.arena)
        self.world.tag(population.FIXED)
        try:
            window.dress(self.world.client_id, viewpoint_of(self._scene, *window.PANELLED_SLOPES))
            self.reset()
            for oddity in self._oddities():
                warnings.warn(f"{self._name}: {oddity}", SightBulletWarning, stacklevel=3)
        except BaseException:
            self.close()
            raise

    def _oddities(self) -> Iterator[str]:
        yield from plausibility.scene_warnings(self._scene)
        yield from population.buried_waypoints(self._scene, self._spaces)
        for index, body in enumerate(self.obstacles[: len(self._scene.obstacles)]):
            box = bodies.body_aabb(self.world.client_id, body)
            if plausibility.is_far_outside(self._scene.arena, *box):
                yield f"obstacles[{index}] lies far outside the arena"

    @classmethod
    def open(cls, scene: loading.SceneSource = "arena", gui: bool = False, seed: int = 0) -> Self:
        """Build a scene from a shipped name, a path, or a dict. Use it in a `with` block."""
        return cls(scene, gui, seed)

    def close(self) -> None:
        """Close the world. Safe to repeat."""
        self.world.close()
        self._stage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise not_copyable(self)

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
        self._seed = self._seed if seed is None else checks.seed(seed)
        self.steps, self.sightings, self.max_bend_deg = 0, 0, 0.0
        self._random = np.random.default_rng(self._seed)
        self._seen_at: dict[tuple[Creature, Target], float] = {}
        with window.unrendered(self.world.client_id):
            building.start_over(self.world.client_id, 1 / (STEPS_PER_SECOND * _TICKS))
            try:
                self._floor, self.obstacles = self._stage.build()
                population.replace_layer(self.world, "obstacles", self.obstacles)
                population.replace_layer(self.world, population.GROUND, self._stage.ground)
                self._spaces.follow_obstacles()
                self.creatures, self.prey = population.populate(
                    self._stage, self._spaces, self._seed
                )
            except InvalidValueError as error:
                raise SceneError(f"{self._name}: {error}") from None
        specs = [spec for spec in self._scene.creatures for _ in range(spec.count)]
        self._specs = dict(zip(self.creatures, specs))
        prey_specs = [spec for spec in self._scene.prey for _ in range(spec.count)]
        self._internal.specs = dict(zip([*self.creatures, *self.prey], [*specs, *prey_specs]))
        self._internal.floors = self._stage.ground or [self._floor]
        self._physical = [
            c for c in self.creatures if self._specs[c].body in ("dynamic", "crawling")
        ]
        seconds = THINK_EVERY / STEPS_PER_SECOND
        self._traffic = Traffic(self.world, self._specs, seconds)
        jaws = [spec.chain.radius + _BITE for spec in specs]
        self._catch_distances = [[jaw + prey.radius for jaw in jaws] for prey in prey_specs]
        self._has_physics, self._layers = False, self._layer_state()
        self._notice_changes()
        self.world.refresh()
        self._look(prey_too=True)

    def _layer_state(self) -> tuple[object, ...]:
        world = self.world
        return bodies.count(world.client_id), world.members("obstacles"), world.members("prey")

    def _notice_changes(self) -> None:
        """Takes in the bodies that the user has added, removed, moved or tagged.

        The prey's bodies must be new, or checked to be ours, since it may set their filters.
        """
        client, own_prey = self.world.client_id, {prey.body for prey in self.prey}
        present = bodies.all_ids(client)
        self._loose = self._spaces.follow_obstacles()
        self._guests = [target for target in self.world.members("prey") if target not in own_prey]
        ours = {self._floor, *own_prey, *(body for c in self.creatures for body in c.bodies)}
        others = sorted(present - ours)
        added = set(others) - set(self.obstacles)
        can_move = any(bodies.base_mass(client, body) for body in others) or any(
            bodies.joint_counts(client, added)
        )
        if (can_move or self._physical) and not self._has_physics:
            self._has_physics = True
            for prey in self.prey:  # or a creature could feel a prey that it has not seen
                building.make_intangible(client, prey.body)

    def step(self, count: int = 1) -> None:
        """Advance by `count` steps of 1/60 s: decide, move, catch, then look.

        Several are faster at once than one by one, since between scans they go in longer strides.
        """
        end = self.steps + checks.integer("count", count, 1)
        while self.steps < end:
            self._stride(math.gcd(self.steps, end, self._longest_stride))

    def _stride(self, count: int) -> None:
        client = self.world.client_id
        seconds = count / STEPS_PER_SECOND
        for prey in self.prey:
            prey._require_body(client)
        layers = self._layer_state()
        if layers != self._layers or (self.steps + count) % STEPS_PER_SECOND == 0:
            self._notice_changes()
            self._layers = layers
        if self.steps % THINK_EVERY == 0:
            self._traffic.point_out(self.prey, self._loose)
        with caching_reads(client):  # no obstacle moves while the creatures do
            for creature in self.creatures:
                if creature not in self._physical:
                    creature.update(seconds, look=False)
        for prey in self.prey:
            prey._move(client, self.time, seconds)
        for _ in range(count * _TICKS * self._has_physics):
            for creature in self._physical:
                creature.update(seconds / (count * _TICKS), look=False)
            building.step(client)
        self.steps += count
        angles = np.concatenate([creature.joint_angles for creature in self.creatures])
        self.max_bend_deg = max(self.max_bend_deg, math.degrees(np.hypot(*angles.T).max()))
        heads = [creature.pose.position for creature in self.creatures]
        if self.catching:
            self._catch(heads)
        with caching_reads(client):
            self._look(prey_too=self._is_time_for_prey_to_look())

    def _is_time_for_prey_to_look(self) -> bool:
        """An `Evader` uses only every other view."""
        if self.steps % THINK_EVERY:
            return False
        is_steered = any(prey.command or type(prey.controller) is not Evader for prey in self.prey)
        return is_steered or self.steps % (2 * THINK_EVERY) == 0

    def _catch(self, heads: list[Vec]) -> None:
        for prey, distances in zip(self.prey, self._catch_distances):
            is_near = [*map(lt, map(math.dist, heads, repeat(prey.pose.position)), distances)]
            if any(is_near):
                self._count_catch(self.creatures[is_near.index(True)], prey.body)
                prey._reappear(heads)
        for creature, head in zip(self.creatures, heads) if self._guests else ():
            self._catch_guests(creature, head, self._specs[creature].chain.radius + _BITE, heads)

    def _catch_guests(self, creature: Creature, head: Vec, jaw: float, heads: list[Vec]) -> None:
        """The user's own prey: a body reappears elsewhere as ours do, and a Point is untagged."""
        client, touching = self.world.client_id, self.world.overlap_sphere(head, jaw)
        for guest in [*self._guests]:
            if isinstance(guest, Point) and math.dist(head, guest.position) < jaw + guest.radius:
                self.world.untag("prey", guest)
                self._guests.remove(guest)
            elif body_of(guest) in touching and body_of(guest) not in creature.bodies:
                (_, _, height), orientation = bodies.base_pose(client, body_of(guest))
                x, y, _ = self._spaces.between((0, 1)).random_spot(self._random, 1, heads)
                building.move(client, body_of(guest), ((x, y, height), orientation))
            else:
                continue
            self._count_catch(creature, guest)

    def _count_catch(self, creature: Creature, target: Target) -> None:
        creature.catches += 1
        self._seen_at.pop((creature, target), None)
        if isinstance(creature.controller, Hunter):
            creature.controller.tracker.forget(target)

    def _look(self, prey_too: bool) -> None:
        if self.steps % (STEPS_PER_SECOND // self._scene.scans_per_second) == 0:
            _scan(self.creatures, [creature.eye for creature in self.creatures])
            for creature in self.creatures:
                for target in creature.view.seen:
                    last = self._seen_at.get((creature, target), -math.inf)
                    self.sightings += self.time - last > _GLIMPSE_GAP + 1e-9
                    self._seen_at[creature, target] = self.time
        if prey_too:
            _scan(self.prey, [prey.pose for prey in self.prey])


def _longest_stride(scene: schema.Scene) -> int:
    """In steps. No scan is passed over, and no animal moves farther than its own radius."""
    movers = [(spec.speed, spec.chain.radius) for spec in scene.creatures]
    movers += [(spec.speed, spec.radius) for spec in scene.prey]
    period = STEPS_PER_SECOND // scene.scans_per_second
    strides = (count for count in range(period, 1, -1) if period % count == 0)
    return next((n for n in strides if all(v * n / STEPS_PER_SECOND <= r for v, r in movers)), 1)


def _scan(animals: Sequence[Creature | Prey], eyes: Sequence[Eye]) -> None:
    """Animals that share a Sight scan at once."""
    groups: dict[Sight, list[int]] = {}
    for index, animal in enumerate(animals):
        groups.setdefault(animal.sight, []).append(index)
    for sight, group in groups.items():
        for index, view in zip(group, sight.scan_many([eyes[index] for index in group])):
            animals[index].view = view
