"""`Creature`: a jointed body, with a sight on its head and a controller that steers it."""

import math
from contextlib import suppress
from typing import Protocol

from numpy.typing import ArrayLike

from sightbullet.chain.bodies.physical import CrawlingBody, DynamicBody
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.creature.drives import BodyDriver, CrawlingBodyDriver, DynamicBodyDriver
from sightbullet.creature.posed_driver import PosedBodyDriver, PosedBodyOptions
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

_MAX_ACCEPTED_SPEED = 1000  # m/s
_STOP_COMMAND = Command()
_LINKS_REPORT_PERIOD = 0.03  # seconds; reading a body with mass at every physics step would be slow


class Controller(Protocol):
    """Any object that can steer a `Creature` or a `Prey`, such as a `Hunter` or an `Evader`."""

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """Return the `Command` for a robot, given its pose, its view and the time in seconds."""


class Creature(Facade[BodyDriver]):
    """A jointed body that looks with a `Sight`, and goes where its controller says.

    Call `update` before each step of your simulation. The creature itself keeps a `PosedBody` out
    of obstacles and out of its own links, and moves its limbs. PyBullet's collisions keep a
    `DynamicBody` or a `CrawlingBody` out.

    Args:
        body: The body to move.
        sight: The sight to look with. The eye is on the body's head.
        obstacles: What a `PosedBody` never enters: a layer name, or a list of layer names, body
            ids and `Link`s. None means every other body, as it does for `Sight`.
        speed: The top speed, in m/s.
        turn_rate_deg: The top turn rate, in degrees per second.
        swims: Whether a `PosedBody` can climb and dive. Otherwise the body keeps its height, or
            follows `ground`.
        bounds: A box (x0, y0, z0, x1, y1, z1), in metres, that a `PosedBody` never leaves. None
            means no limit.
        ground: The uneven ground that a `PosedBody` travels over, selected as `obstacles` are.
            None means that there is no ground to follow. A swimmer cannot have ground.
        max_slope_deg: The steepest slope of `ground`, in degrees, that the creature moves onto.
        max_step: The highest step or drop in `ground`, in metres, that the creature crosses.
        slithers: Whether a sideways wave runs along a `PosedBody`, behind the head, as it moves.
            A body with fins beats its tail instead, whatever this says.

    Attributes:
        controller: Any object with `update(pose, view, time) -> Command`. The pose that it gets
            is the head's, or for a `CrawlingBody` that of the body's middle. The default is
            None, with which the creature stays still.
        command: Set this to a `Command` to override the controller, and to None to hand control
            back.
        bodies: The PyBullet ids of the bodies that make up the creature.
        sight: The `Sight` that the creature looks with.
        eye: The `Mount` on the creature's head, from which it looks.
        time: The sum of the time steps given to `update`, in seconds.
        blocked: Whether an obstacle, or the creature's own body, stopped the last move. Only a
            `PosedBody` reports this.
        catches: The number of prey that the creature has caught. A `Simulation` keeps this count.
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
        world = sight.world
        live_obstacles = None if obstacles is None else LiveSelection(world, "obstacles", obstacles)
        bounds_aabb = None if bounds is None else checks.bounds(bounds)
        self._speed = checks.number("speed", speed, 0, _MAX_ACCEPTED_SPEED)
        self._turn_rate = math.radians(checks.positive("turn_rate_deg", turn_rate_deg))
        if ground is not None and (swims or not isinstance(body, PosedBody)):
            raise invalid("ground", ground, "None for a swimmer, and for a body with mass")

        if isinstance(body, PosedBody):
            live_ground = None if ground is None else LiveSelection(world, "ground", ground)
            options = PosedBodyOptions(
                live_obstacles,
                bounds_aabb,
                bool(swims),
                bool(slithers),
                live_ground,
                max_slope_deg,
                max_step,
            )
            self._internal = PosedBodyDriver(world, body, options)
        elif swims or slithers:
            raise invalid("swims" if swims else "slithers", True, "False for a body with mass")
        elif isinstance(body, DynamicBody):
            self._internal = DynamicBodyDriver(body)
        else:
            self._internal = CrawlingBodyDriver(body)

        self._handling = self._compute_handling()
        self._pose = self._internal.pose()
        self.bodies = body.bodies
        self.sight = sight
        self.eye = Mount(
            body.bodies[0],
            self._internal.head_link,
            level=isinstance(body, CrawlingBody),
            self_occlusion=False,
        )
        self.controller: Controller | None = None
        self.command: Command | None = None
        self.time = 0.0
        self.blocked = False
        self.catches = 0
        self._view: View | None = None
        self._next_links_report_time = 0.0

    def _compute_handling(self) -> Handling:
        return self._internal.handling(self._speed, min_turn_radius=self._speed / self._turn_rate)

    @property
    def view(self) -> View:
        """What the creature saw when it last looked. If it has never looked, it looks now.

        You can set the view, for example after scanning for many creatures at once.
        """
        if self._view is None:
            self._view = self.sight.scan(self.eye)
        return self._view

    @view.setter
    def view(self, view: View) -> None:
        checks.instance("view", view, View)
        self._view = view

    @property
    def handling(self) -> Handling:
        """The creature's size and limits of motion. Pass this to its controller's constructor."""
        return self._handling

    @property
    def state(self) -> str:
        """The controller's `state`, such as "patrol" or "chase", or "idle" if there is none."""
        return getattr(self.controller, "state", "idle")

    @property
    def pose(self) -> Pose:
        """The head's position, with an orientation that faces the direction of travel."""
        with suppress(DisconnectedError):  # After the world is closed, keep the last pose read.
            self._pose = self._internal.pose()
        return self._pose

    @property
    def positions(self) -> Floats:
        """The centres of the head and then the links, in metres, with shape (links + 1, 3)."""
        return self._internal.positions()

    @property
    def joint_angles(self) -> Floats:
        """Each link's yaw and pitch in its parent's frame, in radians, with shape (links, 2)."""
        return self._internal.joint_angles()

    @property
    def feet(self) -> Floats:
        """The soles of the feet in the world, in metres, with shape (legs, 3).

        The rows follow the body's `Legs`, with the left foot of each pair first.
        """
        return self._internal.feet()

    @property
    def max_bend_deg(self) -> Floats:
        """Each joint's bend limit in degrees, with shape (links,).

        Setting the limits updates the `handling` of the creature, and of a `Navigator` controller.
        """
        return self._internal.chain.max_bend_deg

    @max_bend_deg.setter
    def max_bend_deg(self, degrees: float) -> None:
        self._internal.set_max_bend(degrees)
        self._handling = self._compute_handling()
        if isinstance(self.controller, Navigator):
            self.controller.handling = self._handling
            self.controller.links = ()  # The next update reports them again, if they still matter.

    @engine_locked
    def update(self, dt: float, look: bool = True) -> None:
        """Look, decide and move for one time step. Call this before each step of your simulation.

        Args:
            dt: The length of the time step, in seconds.
            look: Whether to scan for a new `view`. With False, the controller gets the view that
                the creature already has.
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
            self._tell_navigator_where_links_are()
            command = self.controller.update(
                self._internal.pose_for_controller(), self.view, self.time
            )
        elif command is None:
            command = _STOP_COMMAND
        checks.instance("the command", command, Command)
        self.blocked = not self._internal.move(self._handling, command, seconds)
        self.time += seconds

    def _tell_navigator_where_links_are(self) -> None:
        """Let a `Navigator` steer round the body, if the head could ever come round to the tail."""
        if self.time < self._next_links_report_time or not isinstance(self.controller, Navigator):
            return
        self._next_links_report_time = self.time + _LINKS_REPORT_PERIOD
        handling = self._handling
        if handling.tail + 2 * handling.radius > math.tau * handling.turn_radius:
            self.controller.links = self._internal.positions()
