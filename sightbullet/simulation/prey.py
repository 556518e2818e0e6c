"""`Prey`: an animal that a controller steers, and that a scene's creatures hunt."""

from sightbullet.creature.creature import Controller
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.robot.command import Command
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.simulation.prey_bodies import PreyBody
from sightbullet.support.internals import Facade


class Prey(Facade[PreyBody]):
    """A ball or a chain that the creatures of a `Simulation` hunt. Get one from `Simulation.prey`.

    A prey that is caught reappears somewhere else.

    Attributes:
        body: The PyBullet body id of the ball, or of the chain's head.
        sight: The `Sight` with which the prey watches for the creatures' heads.
        view: What the prey saw when it last looked.
        controller: Steers the prey. It starts as an `Evader`, and can be replaced by any object
            with `update(pose, view, time) -> Command`.
        command: Set this to a `Command` to steer the prey yourself, and to None to hand control
            back to the controller.
    """

    view: View

    def __init__(self, body: PreyBody, sight: Sight, controller: Controller) -> None:
        self._internal = body
        self.body = body.bodies[0]
        self.sight = sight
        self.controller = controller
        self.command: Command | None = None

    @property
    def pose(self) -> Pose:
        """The centre of the ball or of the head, and the direction in which the prey looks."""
        return self._internal.pose
