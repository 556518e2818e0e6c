"""Bodies with mass, which the engine moves. Their joints are hinges, so they stay level."""

import math
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain.bodies.posed import GREEN, anatomy
from sightbullet.chain.chain import Chain
from sightbullet.chain.linkage import PerLink
from sightbullet.engine import bodies, kinematics, multibody, ownership
from sightbullet.engine.client import client_state
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import IDENTITY
from sightbullet.limits import CRAWLING_LINKS, DYNAMIC_LINKS
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade, internal
from sightbullet.world.world import World


class HingedBody(Facade[Chain]):
    """The internal object is a copy of the chain, which has the joint limits but never moves."""

    bodies: list[int]
    head_link: int

    def __init__(self, world: World, chain: Chain, allowed_links: tuple[int, int]) -> None:
        checks.instance("chain", chain, Chain)
        links, (least, most) = len(chain.spacing), allowed_links
        if not least <= links <= most:
            raise invalid(
                "the chain's links", links, f"{least} to {most}" if least > 1 else f"at most {most}"
            )
        if np.ptp(chain.positions[:, 2]) > 1e-6:
            raise invalid("the chain's heights", chain.positions[:, 2], "all the same")
        self._world, self._internal = world, chain.copy()
        self._hinges = range(self.head_link + 1, self.head_link + 1 + links)

    def _adopt(self, body: int) -> None:
        self.bodies = [body]
        face = self._hinges.stop  # a link with no collider
        self._own = ownership.claim(client_state(self._world.client_id), {body: face})
        yaws = [Pose(frame[:3], frame[3:]).yaw for frame in internal(self._internal).frames]
        angles = [vectors.wrap(angle) for angle in np.diff(yaws)]
        multibody.set_hinges(*self._ids(), self._hinges, angles)
        self.max_bend_deg = self._internal.max_bend_deg

    def _ids(self) -> tuple[int, int]:
        """The client's and the body's, once it is certain that the body is still ours."""
        client = self._world.client_id
        ownership.require(client, self._own)
        return client, self._own[0].id

    def _frames(self) -> Floats:
        """The head's, and each hinge's."""
        client, body = self._ids()
        frames = kinematics.link_frames(client_state(client), body, self._own[0].links)
        return frames[self.head_link + 1 : self._hinges.stop + 1]

    @property
    def max_bend_deg(self) -> Floats:
        """(links,): the limits in degrees that the engine holds the hinges to. They can be set."""
        return self._internal.max_bend_deg

    @max_bend_deg.setter
    def max_bend_deg(self, value: PerLink) -> None:
        client, body = self._ids()
        self._internal.max_bend_deg = value
        self._limits: list[float] = np.radians(self._internal.max_bend_deg).tolist()
        multibody.limit_hinges(client, body, self._hinges, self._limits)

    @property
    def head(self) -> Pose:
        """Where the head is."""
        client, body = self._ids()
        frame = kinematics.base_frame(client, body)
        if self.head_link >= 0:  # it rides on two sliders and a hinge
            x, y, yaw = multibody.joint_positions(client, body, range(3))
            frame = vectors.compose(frame, ((x, y, 0.0), vectors.heading(yaw)))
        return unchecked_pose(*frame)

    @property
    def positions(self) -> Floats:
        """(links + 1, 3): the links' centres in metres, the head first."""
        frames = self._frames()
        ahead = vectors.forwards(frames)
        positions: Floats = frames[:, :3] - ahead * np.append(0, self._internal.spacing)[:, None]
        return positions

    @property
    def angles(self) -> Floats:
        """(links,): each link's yaw in its parent's frame, in radians, positive to the left."""
        return np.array(multibody.joint_positions(*self._ids(), self._hinges))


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
        super().__init__(world, chain, DYNAMIC_LINKS)
        self._mass = checks.positive("mass", mass)
        force = checks.positive("max_force", max_force)
        self._forces = force, force, force * float(chain.spacing[0])
        parts, face = anatomy(world, chain, color, self._mass)
        client, start = world.client_id, (chain.head.position, IDENTITY)
        body = multibody.assemble(client, start, [*multibody.carriage(mass), *parts], face, 3)
        multibody.set_hinges(client, body, [self.head_link], [chain.head.yaw])
        multibody.set_friction(client, body, [self.head_link, *self._hinges], 0.05, (1, 1, 1))
        self._adopt(body)

    def drive(self, speed: float, turn_rate: float) -> None:
        """Tow the head at `speed` m/s, turning left at `turn_rate` rad/s. Call before each step."""
        speed, turn_rate = checks.number("speed", speed), checks.number("turn_rate", turn_rate)
        client, body = self._ids()
        (yaw,) = multibody.joint_positions(client, body, [self.head_link])
        speeds = speed * math.cos(yaw), speed * math.sin(yaw), turn_rate
        multibody.set_speeds(client, body, range(3), speeds, self._forces)
        drag = _SLIP_REMOVED * self._mass / bodies.time_step(client)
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
        super().__init__(world, chain, CRAWLING_LINKS)
        self._torque = checks.positive("max_torque", max_torque)
        parts, face = anatomy(world, chain, color, checks.positive("mass", mass), flat_belly=True)
        client = world.client_id
        body = multibody.assemble(
            client, vectors.frame_at(internal(chain).frames, 0), parts, face, 0
        )
        multibody.set_friction(client, body, [-1, *self._hinges], 1.0, (0.01, 1, 1))
        self._adopt(body)
        self._phase = self._ramp = self._steer = 0.0

    @property
    def heading(self) -> float:
        """The yaw in radians that the body travels along, with the wave's wobble averaged out."""
        behind = [0.0, *accumulate(self.angles[: LINKS_A_WAVE - 1])]
        return float(vectors.wrap(self.head.yaw + sum(behind) / len(behind)))

    def drive(self, effort: float, steer: float) -> None:
        """Run the wave for one step. Call before each step.

        `effort` is from -1 (backward) to 1, and `steer` from -1 (right) to 1 (left).
        """
        effort, steer = checks.number("effort", effort, -1, 1), checks.number("steer", steer, -1, 1)
        client, body = self._ids()
        seconds = bodies.time_step(client)
        # Eased, since a jerk of every joint at once would throw the body.
        self._steer += vectors.clamp(steer - self._steer, 4 * seconds)
        self._ramp = min(self._ramp + 2 * seconds, 1.0)
        self._phase += math.tau * _WAVES_A_SECOND * effort * seconds
        angles = []
        for link, limit in enumerate(self._limits):
            room = 0.9 * limit
            lean = -self._steer * min(_MOST_LEAN, room / 3)
            wave = math.sin(self._phase - math.tau * link / LINKS_A_WAVE)
            angles.append(self._ramp * (lean + min(_AMPLITUDE, room - abs(lean)) * wave))
        multibody.set_angles(client, body, self._hinges, angles, self._torque)


LINKS_A_WAVE = 8
_WAVES_A_SECOND = 1.0
_AMPLITUDE = math.radians(25)
_MOST_LEAN = math.radians(14)
