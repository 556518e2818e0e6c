"""The creatures and the prey of a running scene."""

import math
from collections.abc import Sequence

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.control.chart import Chart
from sightbullet.control.command import Command
from sightbullet.control.grazer import Grazer
from sightbullet.control.hunter import Hunter, State
from sightbullet.control.navigator import Navigator
from sightbullet.control.steering import Handling
from sightbullet.engine import building
from sightbullet.errors import InvalidValueError
from sightbullet.geometry import checks
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec
from sightbullet.scene import schema
from sightbullet.sight.eyes import Mount
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.simulation import movers
from sightbullet.simulation.stage import Stage

_TAIL_SHARE = 0.35  # of the head's radius
_NECK_SHARE = 0.72
_HOVER = 0.01  # a towed body must not drag on the floor


class Creature:
    """A hunter in a `Simulation`.

    `bodies` are its body ids, `sight` its `Sight`, `view` its latest `View`, and `catches` a
    count. Set `command` to a `Command` to steer it yourself, and to None to hand it back.
    """

    sight: Sight
    view: View

    def __init__(
        self,
        spec: schema.Creature,
        stage: Stage,
        random: np.random.Generator,
        others: Sequence["Creature"],
    ) -> None:
        self.command: Command | None = None
        self.catches, self._blocked = 0, False
        spine, self._spec = spec.chain, spec
        height = spine.radius + _HOVER * (spec.body == "dynamic")
        chart = stage.chart(None if spec.swims else height)
        radii = np.append(1, np.linspace(_NECK_SHARE, _TAIL_SHARE, spine.links)) * spine.radius
        start = _start(spec, chart, random, others)
        design = spine.links, spine.spacing, spine.max_bend_deg, start, spine.motion
        chain = Chain(*design, max_pitch_deg=spine.max_pitch_deg, radius=radii)
        self._mover: movers.Mover = _MOVERS.get(spec.body, movers.PosedMover)(spec, chain, stage)
        self.bodies = self._mover.bodies
        self._eye = Mount(self.bodies[0], self._mover.head_link, level=spec.body == "crawling")
        handling = self._mover.handling
        router = stage.router(chart, handling.radius, handling.margin)
        waypoints = [_lifted(point, chart) for point in spec.waypoints]
        navigator = Navigator(chart, router, handling, random)
        self._mind = Hunter(navigator, waypoints, random)

    @property
    def state(self) -> State:
        """What its controller is doing: "patrol", "chase" or "search"."""
        return self._mind.state

    @property
    def pose(self) -> Pose:
        """Its head's position, facing the way it travels."""
        return self._mover.pose

    @property
    def positions(self) -> Floats:
        """(links + 1, 3): its links' centres in metres, the head first."""
        return self._mover.positions()

    def _limit_bends(self, degrees: float) -> None:
        self._mover.limit_bends(degrees)
        self._mind.navigator.handling = self._mover.handling

    def _move(self, time: float) -> None:
        command = self.command or self._mind.navigator.command(time)
        checks.instance("command", command, Command)
        self._blocked = not self._mover.move(command)
        if self._blocked and self.command is None:
            self._mind.navigator.back_up(time, 0.5)


_MOVERS: dict[str, type[movers.DynamicMover | movers.CrawlingMover]] = {
    "dynamic": movers.DynamicMover,
    "crawling": movers.CrawlingMover,
}


def _lifted(place: Sequence[float], chart: Chart) -> Vec:
    return place[0], place[1], float(chart.low[2]) if chart.is_flat else place[2]


def _start(
    spec: schema.Creature, chart: Chart, random: np.random.Generator, others: Sequence[Creature]
) -> Pose:
    spine = spec.chain
    length, room = spine.links * spine.spacing, spine.radius + chart.cell
    body = np.linspace(-length, 0, int(length / spine.radius) + 2)[:, None]

    def fits(pose: Pose, spare: float) -> bool:
        return bool(
            chart.clearance(pose.position + body * pose.forward).min() >= min(room + spare, 2.9)
        )

    if spec.position:
        pose = Pose.from_yaw(_lifted(spec.position, chart), math.radians(spec.yaw_deg))
        if fits(pose, 0):
            return pose
    else:
        heads = [other.pose.position for other in others]
        for spare in np.linspace(0.6, 0, 300):
            pose = Pose.from_yaw(chart.free_spot(random, 1.5, heads), random.uniform(0, math.tau))
            if fits(pose, spare):
                return pose
    raise InvalidValueError(
        f"position must leave the body, {length:g} m straight behind the head, inside the arena "
        f"and clear of obstacles; got {[*spec.position] if spec.position else 'no room for it'}"
    )


class Prey:
    """A quarry in a `Simulation`: `body` is its id, `sight` its `Sight`, `view` its latest `View`.

    Set `command` to a `Command` to steer it yourself, and to None to hand it back.
    """

    sight: Sight
    view: View

    def __init__(
        self, spec: schema.Prey, stage: Stage, random: np.random.Generator, hunters: Sequence[Vec]
    ) -> None:
        self.command: Command | None = None
        self._spec, self._random, self._world = spec, random, stage.world
        self._chart = stage.chart(None if spec.swims else spec.radius)
        response = max(0.2 * spec.speed, 0.05)
        self._handling = Handling(spec.speed, spec.radius, 0.2, spec.radius + 0.4, response)
        self._appear(hunters, spec.position)
        if self._chart.clearance_at(self._pose.position) < spec.radius - self._chart.cell:
            where = [*spec.position] if spec.position else "no room for it"
            raise InvalidValueError(f"position must be clear of obstacles; got {where}")
        frame, client = (self._pose.position, self._pose.orientation), stage.world.client_id
        self.body = building.add_primitive(client, "sphere", [spec.radius], frame, spec.color)

    @property
    def pose(self) -> Pose:
        """Where it is, and the way it looks."""
        return self._pose

    @property
    def _eye(self) -> Pose:
        return self._pose

    def _appear(self, hunters: Sequence[Vec], place: Sequence[float] | None = None) -> None:
        chart, random = self._chart, self._random
        room = self._handling.margin + 0.2
        at = _lifted(place, chart) if place else chart.free_spot(random, room, hunters)
        self._pose = Pose.from_yaw(at, random.uniform(0, math.tau))
        self._mind = Grazer(chart, self._handling, random)

    def _reappear(self, hunters: Sequence[Vec]) -> None:
        self._appear(hunters)
        self._show()

    def _show(self) -> None:
        frame = self._pose.position, self._pose.orientation
        building.move(self._world.client_id, self.body, frame)

    def _move(self) -> None:
        spec = self._spec
        # Read back from the engine, so that a prey moved with plain pybullet stays moved.
        here = building.position(self._world.client_id, self.body)
        command = self.command or self._mind.command
        checks.instance("command", command, Command)
        start, clearance = Pose._of(here, self._pose.orientation), self._chart.clearance_at
        self._pose = movers.advanced(
            start, command, spec.speed, self._handling.turn_radius, spec.swims
        )
        room = clearance(self._pose.position)
        if room < spec.radius + self._chart.cell and room < clearance(here):
            self._pose = Pose._of(here, self._pose.orientation)  # at a wall it turns on the spot
        self._show()
