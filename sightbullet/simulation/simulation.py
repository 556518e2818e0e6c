"""`Simulation`: a scene that has been built in PyBullet, and the loop that steps it."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from typing_extensions import Self

from sightbullet.behavior.evader import Evader
from sightbullet.behavior.shoaling import ShoalingEvader
from sightbullet.creature.creature import Creature
from sightbullet.engine import bodies, building
from sightbullet.engine.client import ReadCache, caching_reads
from sightbullet.engine.gui import window
from sightbullet.errors import InvalidValueError, SceneError, SightBulletWarning, not_copyable
from sightbullet.navigation.robot.command import Command
from sightbullet.scene import loading, plausibility, schema
from sightbullet.sight.sight import Sight
from sightbullet.simulation import population
from sightbullet.simulation.catching import Catcher
from sightbullet.simulation.free_spaces import (
    FIXED_OBSTACLE_LAYER,
    GROUND_LAYER,
    FreeSpaceCache,
    set_layer_members,
)
from sightbullet.simulation.noises import Noises
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.scene_builder import SceneBuilder, has_mass
from sightbullet.simulation.traffic import MovingObstacleUpdater
from sightbullet.simulation.viewpoint import scene_viewpoint
from sightbullet.support import checks
from sightbullet.support.internals import Facade, internal
from sightbullet.world.query.eyes import Eye
from sightbullet.world.world import World

STEPS_PER_SECOND = 60
# The steps between two RL actions, and between two updates of the moving obstacles to avoid.
STEPS_PER_DECISION = 6
_PHYSICS_SUBSTEPS_PER_STEP = 8  # This runs PyBullet at 480 Hz, where hinge limits hold well.


@dataclass
class BuiltScene:
    """A `Simulation`'s scene description, and what the last reset built from it.

    Attributes:
        scene: The scene's description.
        specs: The entry in the scene from which each creature and each prey was built.
        floor_ids: The body ids of the floor and of any obstacles that are marked as ground.
        max_merged_steps: How many steps `Simulation.step` may merge into one longer move. Only the
            RL environments raise this above 1, since they always take the same number of steps.
        latest_reads: What the animals read from the world when they looked, in the latest step.
        noises: The noises that the prey make.
    """

    scene: schema.Scene
    specs: dict[Creature | Prey, schema.Creature | schema.Prey] = field(default_factory=dict)
    floor_ids: list[int] = field(default_factory=list)
    max_merged_steps: int = 1
    latest_reads: ReadCache = field(default_factory=dict)
    noises: Noises = field(default_factory=lambda: Noises({}))


class Simulation(Facade[BuiltScene]):
    """A running scene, which advances in steps of 1/60 s. Get one from `Simulation.open`.

    You can add your own bodies to its world. Such a body falls if it has mass, is an obstacle if
    you tag it "obstacles", and is hunted if you tag it "prey". A simulation cannot be copied or
    pickled.

    Attributes:
        world: The scene's `World`. It has the layers "creatures", "prey" and "obstacles".
        creatures: The list of the scene's `Creature`s.
        prey: The list of the scene's `Prey`.
        obstacles: The body ids of the scene's obstacles and walls. The floor is not among them.
        catching: Whether prey can be caught. Set this to False, and nothing is caught.
        steps: The number of steps since the last reset.
        sightings: How many times a creature has gained sight of a prey since the last reset.
        max_bend_deg: The largest bend of any creature's joint since the last reset, in degrees.
    """

    def __init__(self, scene: loading.SceneSource, gui: bool, seed: int) -> None:
        self._scene_name = loading.display_name(scene)
        self._scene = loading.load(scene)
        self._internal = BuiltScene(self._scene)
        self._seed = checks.seed(seed)
        self.catching = True
        self.world = World.connect(gui)
        internal(self.world).close_when_collected()
        self._builder = SceneBuilder(self._scene, self.world)
        self._spaces = FreeSpaceCache(self.world, self._scene.arena)
        self.world.tag(FIXED_OBSTACLE_LAYER)
        try:
            window.set_up_window(
                self.world.client_id,
                scene_viewpoint(self._scene, *window.HALF_FOV_TANGENTS_WITH_PANELS),
            )
            self.reset()
            for warning in self._scene_warnings():
                warnings.warn(f"{self._scene_name}: {warning}", SightBulletWarning, stacklevel=3)
        except BaseException:
            self.close()
            raise

    def _scene_warnings(self) -> Iterator[str]:
        """Yield a message for each thing in the scene that is allowed but is likely a mistake."""
        yield from plausibility.scene_warnings(self._scene)
        yield from population.waypoint_warnings(self._scene, self._spaces)
        for index, body in enumerate(self.obstacles[: len(self._scene.obstacles)]):
            low, high = bodies.body_aabb(self.world.client_id, body)
            if plausibility.is_far_outside(self._scene.arena, low, high):
                yield f"obstacles[{index}] lies far outside the arena"

    @classmethod
    def open(cls, scene: loading.SceneSource = "arena", gui: bool = False, seed: int = 0) -> Self:
        """Build a scene in a new world, and return its simulation. Use it in a `with` block.

        Args:
            scene: The name of a shipped scene, the path of a scene file, or a dict with the keys
                of a scene file.
            gui: Whether to open PyBullet's window.
            seed: The seed for the animals' random starting poses and for their controllers.
        """
        return cls(scene, gui, seed)

    def close(self) -> None:
        """Close the simulation's world. It is safe to call this more than once."""
        self.world.close()
        self._builder.close()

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
        """Empty the world and build the scene again. The creatures and prey become new objects.

        Args:
            seed: The seed for the new run. None repeats the last seed.
        """
        if seed is not None:
            self._seed = checks.seed(seed)
        self.steps = 0
        self.sightings = 0
        self.max_bend_deg = 0.0
        self._rebuild_world()

        creature_specs = [spec for spec in self._scene.creatures for _ in range(spec.count)]
        prey_specs = [spec for spec in self._scene.prey for _ in range(spec.count)]
        self._creature_specs = dict(zip(self.creatures, creature_specs))
        animals: list[Creature | Prey] = [*self.creatures, *self.prey]
        self._internal.specs = dict(zip(animals, [*creature_specs, *prey_specs]))
        self._internal.floor_ids = self._builder.ground or [self._floor]
        self._creatures_with_mass = [
            creature for creature, spec in self._creature_specs.items() if has_mass(spec)
        ]
        self._obstacle_updater = MovingObstacleUpdater(
            self.world, self._creature_specs, STEPS_PER_DECISION / STEPS_PER_SECOND
        )
        self._catcher = Catcher(
            self.world, self._spaces, self._creature_specs, self.prey, self._seed
        )

        self._internal.noises = Noises(self._creature_specs)

        self._runs_physics = False
        self._last_world_signature = self._world_change_signature()
        self._handle_user_changes_to_world()
        self.world.refresh()
        self._update_views(include_prey=True)

    def _rebuild_world(self) -> None:
        """Empty the PyBullet world, and add the scenery, the creatures and the prey."""
        with window.rendering_paused(self.world.client_id):
            building.reset_world(
                self.world.client_id, 1 / (STEPS_PER_SECOND * _PHYSICS_SUBSTEPS_PER_STEP)
            )
            try:
                self._floor, self.obstacles = self._builder.build()
                set_layer_members(self.world, "obstacles", self.obstacles)
                set_layer_members(self.world, GROUND_LAYER, self._builder.ground)
                self._spaces.remeasure_if_obstacles_changed()
                self.creatures, self.prey = population.create_creatures_and_prey(
                    self._builder, self._spaces, self._seed
                )
            except InvalidValueError as error:
                raise SceneError(f"{self._scene_name}: {error}") from None

    def _world_change_signature(self) -> tuple[object, ...]:
        """Return a cheap summary that changes when the user adds, removes or tags a body."""
        world = self.world
        return bodies.count(world.client_id), world.members("obstacles"), world.members("prey")

    def _handle_user_changes_to_world(self) -> None:
        """Take account of the bodies that the user has added, removed, moved or tagged.

        This may turn off the prey's collisions, so first make sure that their bodies still exist.
        """
        client = self.world.client_id
        prey_ids = {body for prey in self.prey for body in internal(prey).bodies}
        creature_ids = {body for creature in self.creatures for body in creature.bodies}
        self._movable_obstacles = self._spaces.remeasure_if_obstacles_changed()
        self._catcher.user_prey = [
            target for target in self.world.members("prey") if target not in prey_ids
        ]
        # Physics runs only once something needs it: a body with mass, or a user's jointed body.
        other_ids = sorted(bodies.all_ids(client) - {self._floor, *prey_ids, *creature_ids})
        user_ids = set(other_ids) - set(self.obstacles)
        needs_physics = (
            any(bodies.base_mass(client, body) for body in other_ids)
            or any(bodies.joint_counts(client, user_ids))
            or self._creatures_with_mass
        )
        if needs_physics and not self._runs_physics:
            self._runs_physics = True
            # Turn off the prey's collisions, or a creature could bump into prey it has not seen.
            for body in prey_ids:
                building.disable_collisions(client, body)

    def step(self, count: int = 1) -> None:
        """Advance the simulation. In each step the animals decide, move, catch, and then look.

        Args:
            count: The number of steps of 1/60 s to take.
        """
        end = self.steps + checks.integer("count", count, 1)
        while self.steps < end:
            # Advancing by a common divisor of these three never skips a scan or passes the end.
            self._advance_in_one_move(math.gcd(self.steps, end, self._internal.max_merged_steps))

    def _advance_in_one_move(self, steps: int) -> None:
        """Decide, move, catch and look once, with the given number of steps merged into one."""
        client = self.world.client_id
        for prey in self.prey:
            internal(prey).require_body_exists(client)
        # The signature misses a body that the user has only moved, so also check once a second.
        signature = self._world_change_signature()
        if signature != self._last_world_signature or (self.steps + steps) % STEPS_PER_SECOND == 0:
            self._handle_user_changes_to_world()
            self._last_world_signature = signature
        if self.steps % STEPS_PER_DECISION == 0:
            self._obstacle_updater.update(self.prey, self._movable_obstacles)

        self._move_animals(client, steps)
        self.steps += steps
        largest_bend = max(internal(creature).largest_bend() for creature in self.creatures)
        self.max_bend_deg = max(self.max_bend_deg, math.degrees(largest_bend))
        if self.catching:
            self._catcher.catch_prey_in_reach()
        with caching_reads(client) as self._internal.latest_reads:
            self._update_views(include_prey=self._is_time_for_prey_to_look())

    def _move_animals(self, client: int, steps: int) -> None:
        """Move the kinematic creatures, then the prey, and then everything that physics moves."""
        seconds = steps / STEPS_PER_SECOND
        prey_commands = {}
        with caching_reads(client):  # No obstacle moves while the kinematic animals do.
            for creature in self.creatures:
                if creature not in self._creatures_with_mass:
                    creature.update(seconds, look=False)
            for prey in self.prey:
                body = internal(prey)
                pose = body.read_pose(client)
                command = prey.command or prey.controller.update(pose, prey.view, self.time)
                checks.instance("command", command, Command)
                body.move(client, pose, command, seconds)
                prey_commands[prey] = command
        if self._runs_physics:
            substeps = steps * _PHYSICS_SUBSTEPS_PER_STEP
            for _ in range(substeps):
                for creature in self._creatures_with_mass:
                    creature.update(seconds / substeps, look=False)
                building.step(client)
        self._internal.noises.update(prey_commands, self.time)

    def _is_time_for_prey_to_look(self) -> bool:
        """Return whether the prey look at this step.

        Prey look ten times a second. If they all have the default `Evader` controller, they look
        five times a second, since an `Evader` decides only that often.
        """
        if self.steps % STEPS_PER_DECISION:
            return False
        is_any_user_steered = any(
            prey.command or type(prey.controller) not in (Evader, ShoalingEvader)
            for prey in self.prey
        )
        return is_any_user_steered or self.steps % (2 * STEPS_PER_DECISION) == 0

    def _update_views(self, include_prey: bool) -> None:
        """Let the creatures look if it is time, and count new sightings. The prey may look too."""
        if self.steps % (STEPS_PER_SECOND // self._scene.scans_per_second) == 0:
            _scan_in_batches(self.creatures, [creature.eye for creature in self.creatures])
            self.sightings += self._catcher.count_new_sightings(self.time)
        if include_prey:
            _scan_in_batches(self.prey, [prey.pose for prey in self.prey])


def _scan_in_batches(animals: Sequence[Creature | Prey], eyes: Sequence[Eye]) -> None:
    """Set each animal's `view` from its eye. Animals that share a `Sight` scan in one batch."""
    indices_by_sight: dict[Sight, list[int]] = {}
    for index, animal in enumerate(animals):
        indices_by_sight.setdefault(animal.sight, []).append(index)
    for sight, indices in indices_by_sight.items():
        views = sight.scan_many([eyes[index] for index in indices])
        for index, view in zip(indices, views):
            animals[index].view = view
