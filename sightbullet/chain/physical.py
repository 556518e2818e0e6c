"""Bodies with mass, which the engine moves. Their joints are hinges, so they stay level."""

import math
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain.chain import Chain
from sightbullet.chain.linkage import PerLink
from sightbullet.chain.posed import GREEN, anatomy
from sightbullet.engine import building, multibody, poses
from sightbullet.engine.client import client_with
from sightbullet.engine.world import World
from sightbullet.errors import invalid
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import IDENTITY, Floats, Frame


class HingedBody:
    bodies: list[int]
    head_link: int

    def __init__(self, world: World, chain: Chain, most_links: int) -> None:
        checks.instance("chain", chain, Chain)
        if len(chain._joints) > most_links:
            raise invalid("the chain's links", len(chain._joints), f"at most {most_links}")
        if np.ptp(chain.positions[:, 2]) > 1e-6:
            raise invalid("the chain's heights", chain.positions[:, 2], "all the same")
        self._world, self._chain = world, chain.copy()
        self._hinges = range(self.head_link + 1, self.head_link + 1 + len(chain._joints))

    def _adopt(self, body: int) -> None:
        self.bodies = [body]
        yaws = [Pose(*frame).yaw for frame in self._chain._frames]
        multibody.set_hinges(self._world.client_id, body, self._hinges, vectors.wrap(np.diff(yaws)))
        self.max_bend_deg = self._chain.max_bend_deg

    def _frames(self, count: int) -> list[Frame]:
        body = client_with(self._world.client_id).require(self.bodies[0])
        return poses.link_frames(body, range(self.head_link, self.head_link + count))

    @property
    def max_bend_deg(self) -> Floats:
        """(links,): the limits in degrees that the engine holds the hinges to. They can be set."""
        return self._chain.max_bend_deg

    @max_bend_deg.setter
    def max_bend_deg(self, value: PerLink) -> None:
        self._chain.max_bend_deg = value
        limits = [joint.bend for joint in self._chain._joints]
        multibody.limit_hinges(self._world.client_id, self.bodies[0], self._hinges, limits)

    @property
    def head(self) -> Pose:
        """Where the head is."""
        return Pose(*self._frames(1)[0])

    @property
    def positions(self) -> Floats:
        """(links + 1, 3): the links' centres in metres, the head first."""
        lengths = [0, *(joint.spacing for joint in self._chain._joints)]
        frames = zip(self._frames(len(lengths)), lengths)
        return np.array([vectors.along(at, vectors.forward(q), -back) for (at, q), back in frames])

    @property
    def angles(self) -> Floats:
        """(links,): each link's yaw in its parent's frame, in radians, positive to the left."""
        return np.array(multibody.hinge_angles(self._world.client_id, self.bodies[0], self._hinges))


class DynamicBody(HingedBody):
    """A body shaped like a level `chain`, towed by motors on its head in that chain's plane.

    Each link has `mass` kg, and the motors pull with at most `max_force` newtons. It slides along
    walls and pushes loose things. `bodies` holds its body id, and `head_link` the head's link.
    """

    head_link = 2

    def __init__(
        self,
        world: World,
        chain: Chain,
        color: ArrayLike = GREEN,
        *,
        mass: float = 0.5,
        max_force: float = 60,
    ) -> None:
        super().__init__(world, chain, multibody.MOST_HINGES)
        self._mass = checks.positive("mass", mass)
        force = checks.positive("max_force", max_force)
        self._forces = force, force, force * chain._joints[0].spacing
        parts, face = anatomy(world, chain, color, self._mass)
        client, start = world.client_id, (chain.head.position, IDENTITY)
        body = multibody.assemble(client, start, [*multibody.carriage(mass), *parts], face, 3)
        multibody.set_hinges(client, body, [self.head_link], [chain.head.yaw])
        multibody.set_friction(client, body, [self.head_link, *self._hinges], 0.05, (1, 1, 1))
        self._adopt(body)

    def drive(self, speed: float, turn_rate: float) -> None:
        """Tow the head at `speed` m/s, turning left at `turn_rate` rad/s. Call before each step."""
        speed, turn_rate = checks.number("speed", speed), checks.number("turn_rate", turn_rate)
        client, body = self._world.client_id, self.bodies[0]
        (yaw,) = multibody.hinge_angles(client, body, [self.head_link])
        speeds = speed * math.cos(yaw), speed * math.sin(yaw), turn_rate
        multibody.set_speeds(client, body, range(3), speeds, self._forces)
        drag = _SLIP_REMOVED * self._mass / building.time_step(client)
        multibody.resist_sliding(client, body, self._hinges, drag)


_SLIP_REMOVED = 0.25  # of a link's sideways speed, in each step


class CrawlingBody(HingedBody):
    """A body shaped like a level `chain` of 6 to 30 links, which crawls by its joint motors alone.

    It needs gravity and a floor. Each link has `mass` kg, and each motor at most `max_torque` N m.
    `bodies` holds its body id, and `head_link` the head's link.
    """

    head_link = -1

    def __init__(
        self,
        world: World,
        chain: Chain,
        color: ArrayLike = GREEN,
        *,
        mass: float = 0.5,
        max_torque: float = 20,
    ) -> None:
        super().__init__(world, chain, 30)
        checks.integer("the chain's links", len(chain._joints), 6, 30)
        self._torque = checks.positive("max_torque", max_torque)
        parts, face = anatomy(world, chain, color, checks.positive("mass", mass), flat_belly=True)
        client = world.client_id
        body = multibody.assemble(client, chain._frames[0], parts, face, 0)
        multibody.set_friction(client, body, [-1, *self._hinges], 1.0, (0.01, 1, 1))
        self._adopt(body)
        self._phase = self._warmth = self._steer = 0.0

    @property
    def heading(self) -> float:
        """The yaw in radians that the body travels along, with the wave's wobble averaged out."""
        behind = [0.0, *accumulate(self.angles[: _LINKS_A_WAVE - 1])]
        return float(vectors.wrap(self.head.yaw + sum(behind) / len(behind)))

    def drive(self, effort: float, steer: float) -> None:
        """Run the wave for one step. Call before each step.

        `effort` is from -1 (backward) to 1, and `steer` from -1 (right) to 1 (left).
        """
        effort, steer = checks.number("effort", effort, -1, 1), checks.number("steer", steer, -1, 1)
        client = self._world.client_id
        seconds = building.time_step(client)
        # Eased, since a jerk of every joint at once would throw the body.
        self._steer += vectors.clamp(steer - self._steer, 4 * seconds)
        self._warmth = min(self._warmth + 2 * seconds, 1.0)
        self._phase += math.tau * _WAVES_A_SECOND * effort * seconds
        angles = []
        for link, joint in enumerate(self._chain._joints):
            room = 0.9 * joint.bend
            lean = -self._steer * min(_MOST_LEAN, room / 3)
            wave = math.sin(self._phase - math.tau * link / _LINKS_A_WAVE)
            angles.append(self._warmth * (lean + min(_AMPLITUDE, room - abs(lean)) * wave))
        multibody.set_angles(client, self.bodies[0], self._hinges, angles, self._torque)


_LINKS_A_WAVE = 8
_WAVES_A_SECOND = 1.0
_AMPLITUDE = math.radians(25)
_MOST_LEAN = math.radians(14)
