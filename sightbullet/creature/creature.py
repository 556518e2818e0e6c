"""A body, a sense of sight and a controller, joined."""

import math
from contextlib import suppress
from typing import Protocol

from numpy.typing import ArrayLike

from sightbullet.chain.bodies.physical import CrawlingBody, DynamicBody
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.creature.drives import CrawlingDrive, Drive, DynamicDrive, PosedDrive
from sightbullet.creature.ground_following import GroundFollower
from sightbullet.creature.sliding import SlidingMotion
from sightbullet.creature.slither import Slither
from sightbullet.engine.client import engine_locked
from sightbullet.errors import DisconnectedError, invalid
from sightbullet.geometry.pose import Pose
from sightbullet.limits import MAX_TIME_STEP
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade
from sightbullet.world.query.eyes import Mount
from sightbullet.world.query.selectors import LiveSelection, Selector

_STILL = Command()


class Controller(Protocol):
    def update(self, pose: Pose, view: View, time: float) -> Command: ...


class Creature(Facade[Drive]):
    """A chain's `body` that looks with a `sight`, and goes where its `controller` says.

    It moves at up to `speed` m/s and turns at up to `turn_rate_deg` a second. A `PosedBody` never
    enters `obstacles` (as for `Sight`) or leaves `bounds` (as for `FreeSpace`), and stays level
    unless it `swims`. If it `slithers`, a wave runs behind its head as it moves. The engine
    keeps the other two bodies out of things.

    Given `ground`, a selection as for obstacles, a `PosedBody` rides on that. It stops at a slope
    of more than `max_slope_deg`, and at a step or a drop of more than `max_step` metres.

    `controller` is any object with `update(pose, view, time) -> Command`; with None it stays still.
    That pose is the head's, or a `CrawlingBody`'s middle. Set `command` to a `Command` to override
    it, and to None to hand back. `bodies` are its body ids, `eye` the `Mount` on its head, `view`
    its latest `View`, and `time` the sum of its time steps. `blocked` says if an obstacle stopped
    its last move. A `Simulation` counts its `catches`.
    """

    def __init__(
        self,
        body: PosedBody | DynamicBody | CrawlingBody,
        sight: Sight,
        obstacles: Selector | None,
        speed: float = 2,
        turn_rate_deg: float = 300,
        *,
        swims: bool = False,
        bounds: ArrayLike | None = None,
        ground: Selector | None = None,
        max_slope_deg: float = 30,
        max_step: float = 0.1,
        slithers: bool = False,
    ) -> None:
        checks.instance("body", body, PosedBody, DynamicBody, CrawlingBody)
        checks.instance("sight", sight, Sight)
        members = None if obstacles is None else LiveSelection(sight.world, "obstacles", obstacles)
        box = None if bounds is None else checks.bounds(bounds)
        self._speed = checks.number("speed", speed, 0, 1000)
        self._turn_rate = math.radians(checks.positive("turn_rate_deg", turn_rate_deg))
        if ground is not None and (swims or not isinstance(body, PosedBody)):
            raise invalid("ground", ground, "None for a swimmer, and for a body with mass")
        if isinstance(body, PosedBody):
            rider = None
            if ground is not None:
                chosen = LiveSelection(sight.world, "ground", ground)
                rider = GroundFollower(sight.world, chosen, body.chain, max_slope_deg, max_step)
                body.sync()
            slither = Slither(body.chain) if slithers else None
            slider = SlidingMotion(sight.world, body, members, box, bool(swims), rider, slither)
            self._internal = PosedDrive(body, slider, swims)
        elif swims or slithers:
            raise invalid("swims" if swims else "slithers", True, "False for a body with mass")
        else:
            self._internal = (
                DynamicDrive(body) if isinstance(body, DynamicBody) else CrawlingDrive(body)
            )
        self._handling = self._internal.handling(self._speed, self._speed / self._turn_rate)
        self._pose = self._internal.pose()
        self.bodies, self.sight = body.bodies, sight
        self.eye = Mount(
            body.bodies[0],
            self._internal.head_link,
            level=isinstance(body, CrawlingBody),
            self_occlusion=False,
        )
        self.controller: Controller | None = None
        self.command: Command | None = None
        self.time, self.blocked, self.catches = 0.0, False, 0
        self._view: View | None = None

    @property
    def view(self) -> View:
        """What it saw when it last looked. It can be set, as by a host that scans many at once."""
        if self._view is None:
            self._view = self.sight.scan(self.eye)
        return self._view

    @view.setter
    def view(self, view: View) -> None:
        checks.instance("view", view, View)
        self._view = view

    @property
    def handling(self) -> Handling:
        """How it moves, for a controller."""
        return self._handling

    @property
    def state(self) -> str:
        """What its controller is doing, such as "patrol", "chase" or "search"; else "idle"."""
        return getattr(self.controller, "state", "idle")

    @property
    def pose(self) -> Pose:
        """Its head's position, facing the way it travels."""
        with suppress(DisconnectedError):  # after the world is closed, keep the last pose read
            self._pose = self._internal.pose()
        return self._pose

    @property
    def positions(self) -> Floats:
        """(links + 1, 3): its links' centres in metres, the head first."""
        return self._internal.positions()

    @property
    def joint_angles(self) -> Floats:
        """(links, 2): each link's yaw and pitch in its parent's frame, in radians."""
        return self._internal.joint_angles()

    @property
    def max_bend_deg(self) -> Floats:
        """(links,): its joints' limits in degrees. Setting them also changes its `handling`."""
        return self._internal.chain.max_bend_deg

    @max_bend_deg.setter
    def max_bend_deg(self, degrees: float) -> None:
        self._internal.limit_bends(degrees)
        self._handling = self._internal.handling(self._speed, self._speed / self._turn_rate)
        if isinstance(self.controller, Navigator):
            self.controller.handling = self._handling

    @engine_locked
    def update(self, dt: float, look: bool = True) -> None:
        """Look, decide and move, for a step of `dt` seconds. Call it before each of the host's.

        With `look=False` it decides by the `view` that it already has.
        """
        seconds = checks.number("dt", dt, 0, MAX_TIME_STEP, above=True)
        if look:
            self._view = self.sight.scan(self.eye)
        command = self.command
        if command is None and self.controller is not None:
            if not hasattr(self.controller, "update"):
                raise invalid(
                    "controller", self.controller, "an object with update(pose, view, time)"
                )
            command = self.controller.update(self._internal.steered_pose(), self.view, self.time)
        elif command is None:
            command = _STILL
        checks.instance("the command", command, Command)
        self.blocked = not self._internal.move(self._handling, command, seconds)
        self.time += seconds
