"""Chain bodies with mass, which PyBullet simulates. Their hinges bend only from side to side."""

import math
from collections.abc import Sequence
from itertools import accumulate, combinations

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain import capsules
from sightbullet.chain.bodies.limbs import Fins, Legs
from sightbullet.chain.bodies.shapes import DEFAULT_COLOR, create_body_and_face_links
from sightbullet.chain.chain import Chain
from sightbullet.chain.linkage import PerLink
from sightbullet.engine import bodies, kinematics, multibody, ownership
from sightbullet.engine.client import client_state
from sightbullet.engine.multibody import Branch, LinkSpec
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import IDENTITY, Frame
from sightbullet.limits import CRAWLING_LINK_RANGE, DYNAMIC_LINK_RANGE
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade, internal
from sightbullet.world.world import World

_MAX_LINK_HEIGHT_DIFFERENCE = 1e-6  # metres: the chain must start out horizontal

# The joints that move a `DynamicBody`'s head: prismatic joints along X and Y, then a yaw hinge.
_HEAD_X_Y_YAW_JOINTS = range(3)
# A low friction coefficient, so that a `DynamicBody` slides along walls.
_TOWED_BODY_FRICTION = 0.05
# The fraction of each towed link's sideways speed that a drag force removes in one time step.
_SIDEWAYS_SPEED_DAMPING_PER_STEP = 0.25

# A `CrawlingBody` moves by lateral undulation: a sine wave of joint angles runs along the body.
LINKS_PER_WAVE = 8  # the wavelength, in links
_UNDULATION_FREQUENCY_HZ = 1.0  # at full effort
_MAX_UNDULATION_AMPLITUDE = math.radians(25)  # the largest joint angle that the wave asks for
_MAX_STEERING_ANGLE_PER_JOINT = math.radians(14)  # added to the wave at full steering
_USABLE_FRACTION_OF_JOINT_LIMIT = 0.9  # This keeps the motors from pushing against the limits.
# Steering may use at most a third of a joint's range, which leaves the rest for the wave.
_MAX_STEERING_SHARE_OF_JOINT_RANGE = 1 / 3
# These two rates smooth the commands, because jerking every joint at once would throw the body.
_MAX_STEER_CHANGE_PER_SECOND = 4  # The steering command runs from -1 to 1.
_GAIT_RAMP_UP_PER_SECOND = 2  # At the start, the joint angles are ramped up from 0 to full size.
# Like a snake's scales, each link slides easily along its length but grips sideways.
_CRAWLING_FRICTION = 1.0
_CRAWLING_FRICTION_XYZ_SCALES = (0.01, 1, 1)  # in the link's own frame


class HingedBody(Facade[Chain]):
    """The base class of `DynamicBody` and `CrawlingBody`: one multibody with a hinge for each link.

    `_internal` is a copy of the chain, kept for its dimensions and joint limits. It never moves.
    """

    bodies: list[int]
    head_link: int

    def __init__(
        self,
        world: World,
        chain: Chain,
        limbs: Sequence[Legs | Fins],
        link_count_range: tuple[int, int],
    ) -> None:
        checks.instance("chain", chain, Chain)
        if limbs:
            raise invalid("limbs", limbs, "none for a body with mass; only a PosedBody has limbs")
        link_count = len(chain.spacing)
        min_links, max_links = link_count_range
        if not min_links <= link_count <= max_links:
            allowed = f"{min_links} to {max_links}" if min_links > 1 else f"at most {max_links}"
            raise invalid("the chain's links", link_count, allowed)
        if np.ptp(chain.positions[:, 2]) > _MAX_LINK_HEIGHT_DIFFERENCE:
            raise invalid("the chain's heights", chain.positions[:, 2], "all the same")
        self._world = world
        self._internal = chain.copy()
        # The PyBullet indices of the links behind the head, and so of their hinge joints.
        self._hinges = range(self.head_link + 1, self.head_link + 1 + link_count)

    def _assemble(
        self, base_frame: Frame, parts: Sequence[LinkSpec], face: Sequence[LinkSpec]
    ) -> int:
        """Create the PyBullet body with the chain's angles and limits, and return its id."""
        client = client_state(self._world.client_id)
        head_part = self.head_link + 1  # `parts[0]` is the base, which is link -1.
        eyes = [Branch(head_part, [spec]) for spec in face]
        body = multibody.assemble(client.id, base_frame, parts, eyes, collides_with_itself=True)
        self.bodies = [body]
        # The mark that identifies this body needs a link with no collider, so use a face link.
        marker_link = self._hinges.stop
        self._owned_bodies = [ownership.mark_as_owned(client.id, body, marker_link)]
        ownership.register_chain(client, self._owned_bodies)
        yaws = [Pose(frame[:3], frame[3:]).yaw for frame in internal(self._internal).frames]
        hinge_angles = [vectors.wrap_angle(angle) for angle in np.diff(yaws)]
        multibody.reset_hinge_angles(*self._client_and_body_ids(), self._hinges, hinge_angles)
        self.max_bend_deg = self._internal.max_bend_deg
        self._disable_collisions_between_neighbors(client.id, body)
        return body

    def _disable_collisions_between_neighbors(self, client: int, body: int) -> None:
        """Let thick links overlap if they are so close along the chain that any bend needs it.

        PyBullet itself skips only the collisions between a link and its parent.
        """
        radii = self._internal.radii
        arc_lengths = np.append(0, self._internal.spacing.cumsum())
        for link, other in combinations(range(len(radii)), 2):
            length_between = arc_lengths[other - 1] - arc_lengths[link]
            max_separation = capsules.MAX_SEPARATION_PER_CHAIN_LENGTH * length_between
            if other > link + 1 and max_separation < radii[link] + radii[other] - 1e-9:
                multibody.disable_collisions_between(
                    client, body, self.head_link + link, self.head_link + other
                )

    def _client_and_body_ids(self) -> tuple[int, int]:
        """Return the client id and body id, or raise `NotFoundError` if the body was removed."""
        client = self._world.client_id
        ownership.check_bodies_exist(client, self._owned_bodies)
        return client, self._owned_bodies[0].id

    def _joint_frames(self) -> Floats:
        """Return the world frames (links + 1, 7) of the head and of each link.

        A link's frame has its origin at the link's hinge, which is at its parent's centre.
        """
        client, body = self._client_and_body_ids()
        frames = kinematics.link_frames(
            client_state(client), body, self._owned_bodies[0].link_count
        )
        return frames[self.head_link + 1 : self._hinges.stop + 1]  # Row 0 is the base, link -1.

    @property
    def max_bend_deg(self) -> Floats:
        """Each hinge's limit (links,) in degrees, which PyBullet enforces.

        You can assign one number, or a number for each link.
        """
        return self._internal.max_bend_deg

    @max_bend_deg.setter
    def max_bend_deg(self, value: PerLink) -> None:
        client, body = self._client_and_body_ids()
        self._internal.max_bend_deg = value
        self._hinge_limits: list[float] = np.radians(self._internal.max_bend_deg).tolist()
        multibody.limit_hinges(client, body, self._hinges, self._hinge_limits)

    @property
    def head(self) -> Pose:
        """The head's current pose in the world."""
        client, body = self._client_and_body_ids()
        frame = kinematics.base_frame(client, body)
        if self.head_link >= 0:  # The head is not the base, but moves on joints relative to it.
            x, y, yaw = multibody.joint_positions(client, body, _HEAD_X_Y_YAW_JOINTS)
            frame = vectors.compose(frame, ((x, y, 0.0), vectors.from_yaw_pitch(yaw)))
        return unchecked_pose(*frame)

    @property
    def positions(self) -> Floats:
        """The world positions of the head and then each link's centre (links + 1, 3), in metres."""
        frames = self._joint_frames()
        hinge_to_center_distances = np.append(0, self._internal.spacing)[:, None]
        positions: Floats = (
            frames[:, :3] - vectors.forward_vectors(frames) * hinge_to_center_distances
        )
        return positions

    @property
    def angles(self) -> Floats:
        """Each link's yaw relative to its parent (links,), in radians, positive to the left."""
        return np.array(multibody.joint_positions(*self._client_and_body_ids(), self._hinges))


class DynamicBody(HingedBody):
    """A chain-shaped body with mass, which motors on its head tow across a horizontal plane.

    The body stays at the chain's starting height. It slides along walls and pushes loose objects.

    Args:
        world: The world to add the body to.
        chain: The chain that gives the body its shape, joint limits and starting pose. It may have
            at most 100 links, which must all be at the same height.
        color: The body's RGB colour, with each component from 0 to 1.
        mass: The mass of each link, in kilograms.
        max_force: The greatest force that each of the head's X and Y motors applies, in newtons.
        limbs: This must be empty, because only a `PosedBody` can have legs or fins.

    Attributes:
        bodies: A list that holds the single PyBullet body id.
        head_link: The PyBullet link index of the head.
    """

    head_link = 2

    def __init__(
        self,
        world: World,
        chain: Chain,
        color: ArrayLike = DEFAULT_COLOR,
        *,
        mass: float = 0.5,
        max_force: float = 60,
        limbs: Sequence[Legs | Fins] = (),
    ) -> None:
        super().__init__(world, chain, limbs, DYNAMIC_LINK_RANGE)
        self._link_mass = checks.positive("mass", mass)
        force = checks.positive("max_force", max_force)
        yaw_torque = force * float(chain.spacing[0])
        self._head_motor_limits = force, force, yaw_torque
        chain_parts, face = create_body_and_face_links(world, chain, color, self._link_mass)
        client = world.client_id
        base_frame = chain.head.position, IDENTITY
        parts = [*multibody.planar_carriage_specs(mass), *chain_parts]
        body = self._assemble(base_frame, parts, face)
        multibody.reset_hinge_angles(client, body, [self.head_link], [chain.head.yaw])
        solid_links = [self.head_link, *self._hinges]
        multibody.set_friction(client, body, solid_links, _TOWED_BODY_FRICTION, (1, 1, 1))

    def drive(self, speed: float, turn_rate: float) -> None:
        """Set the velocity at which the head is towed. Call this before every simulation step.

        Args:
            speed: The head's forward speed, in m/s.
            turn_rate: The head's yaw rate in rad/s, positive to the left.
        """
        speed = checks.number("speed", speed)
        turn_rate = checks.number("turn_rate", turn_rate)
        client, body = self._client_and_body_ids()
        (yaw,) = multibody.joint_positions(client, body, [self.head_link])
        joint_speeds = speed * math.cos(yaw), speed * math.sin(yaw), turn_rate
        multibody.set_motor_speeds(
            client, body, _HEAD_X_Y_YAW_JOINTS, joint_speeds, self._head_motor_limits
        )
        drag_coefficient = (
            _SIDEWAYS_SPEED_DAMPING_PER_STEP * self._link_mass / bodies.time_step(client)
        )
        multibody.apply_lateral_drag(client, body, self._hinges, drag_coefficient)


class CrawlingBody(HingedBody):
    """A chain-shaped body with mass, which crawls like a snake using only its joint motors.

    The world needs gravity, and a floor for the body to push against.

    Args:
        world: The world to add the body to.
        chain: The chain that gives the body its shape, joint limits and starting pose. It must have
            6 to 30 links, all at the same height.
        color: The body's RGB colour, with each component from 0 to 1.
        mass: The mass of each link, in kilograms.
        max_torque: The greatest torque that each joint motor applies, in newton metres.
        limbs: This must be empty, because only a `PosedBody` can have legs or fins.

    Attributes:
        bodies: A list that holds the single PyBullet body id.
        head_link: The PyBullet link index of the head. It is -1, because the head is the base.
    """

    head_link = -1

    def __init__(
        self,
        world: World,
        chain: Chain,
        color: ArrayLike = DEFAULT_COLOR,
        *,
        mass: float = 0.5,
        max_torque: float = 20,
        limbs: Sequence[Legs | Fins] = (),
    ) -> None:
        super().__init__(world, chain, limbs, CRAWLING_LINK_RANGE)
        self._max_torque = checks.positive("max_torque", max_torque)
        link_mass = checks.positive("mass", mass)
        parts, face = create_body_and_face_links(world, chain, color, link_mass, flat_belly=True)
        client = world.client_id
        base_frame = vectors.frame_at(internal(chain).frames, 0)
        body = self._assemble(base_frame, parts, face)
        solid_links = [self.head_link, *self._hinges]
        multibody.set_friction(
            client, body, solid_links, _CRAWLING_FRICTION, _CRAWLING_FRICTION_XYZ_SCALES
        )
        self._wave_phase = 0.0
        self._gait_scale = 0.0
        self._smoothed_steer = 0.0

    @property
    def heading(self) -> float:
        """The body's direction of travel, as a world yaw in radians.

        This is the mean yaw over one wavelength from the head, which cancels the wave's wobble.
        """
        yaws_from_head = [0.0, *accumulate(self.angles[: LINKS_PER_WAVE - 1])]
        return float(vectors.wrap_angle(self.head.yaw + sum(yaws_from_head) / len(yaws_from_head)))

    def drive(self, effort: float, steer: float) -> None:
        """Advance the crawling gait by one time step. Call this before every simulation step.

        Args:
            effort: The speed of the wave, from -1 (fastest backward) to 1 (fastest forward).
            steer: How sharply the body curves, from -1 (right) to 1 (left).
        """
        effort = checks.number("effort", effort, -1, 1)
        steer = checks.number("steer", steer, -1, 1)
        client, body = self._client_and_body_ids()
        time_step = bodies.time_step(client)
        max_steer_change = _MAX_STEER_CHANGE_PER_SECOND * time_step
        self._smoothed_steer += vectors.clamp(steer - self._smoothed_steer, max_steer_change)
        self._gait_scale = min(self._gait_scale + _GAIT_RAMP_UP_PER_SECOND * time_step, 1.0)
        self._wave_phase += math.tau * _UNDULATION_FREQUENCY_HZ * effort * time_step
        target_angles = []
        for link, limit in enumerate(self._hinge_limits):
            usable_angle = _USABLE_FRACTION_OF_JOINT_LIMIT * limit
            max_offset = min(
                _MAX_STEERING_ANGLE_PER_JOINT, usable_angle * _MAX_STEERING_SHARE_OF_JOINT_RANGE
            )
            steering_offset = -self._smoothed_steer * max_offset
            amplitude = min(_MAX_UNDULATION_AMPLITUDE, usable_angle - abs(steering_offset))
            wave = math.sin(self._wave_phase - math.tau * link / LINKS_PER_WAVE)
            target_angles.append(self._gait_scale * (steering_offset + amplitude * wave))
        multibody.set_motor_angles(client, body, self._hinges, target_angles, self._max_torque)
