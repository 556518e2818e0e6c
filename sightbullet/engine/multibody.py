"""Building and driving the PyBullet multibodies that give chains a physical form.

These functions change bodies, so they are used only on bodies that sightbullet created.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pybullet

from sightbullet.engine import building
from sightbullet.engine.building import RGB
from sightbullet.engine.kinematics import (
    JOINT_STATE_POSITION_INDEX,
    LINK_STATE_LINEAR_VELOCITY_INDEX,
    LINK_STATE_ORIENTATION_INDEX,
)
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Vec

# With more joint coordinates in one multibody, PyBullet silently corrupts its state.
MAX_JOINT_COORDINATES = 121
COORDINATES_PER_BALL_JOINT = 4  # a hinge has one

_NO_SHAPE = -1
_STATIC_COLLISION_GROUP = 2  # the collision filter group that PyBullet gives to static bodies
_UP: Vec = (0.0, 0.0, 1.0)
# The rotation that lays a capsule, which PyBullet builds along Z, along the X axis.
_ROTATION_FROM_Z_TO_X = vectors.from_axis_angle((0.0, 1.0, 0.0), math.pi / 2)
# The inertia, in kg m^2, of a massless link. With no inertia, a physics step would give NaN poses.
_MASSLESS_LINK_INERTIA = 1e9, 1e9, 1e9

# A chain's head is drawn with a right and a left eye, which are only decoration.
_EYE_DIRECTIONS_FROM_HEAD_CENTER = (0.55, -0.5, 0.67), (0.55, 0.5, 0.67)


class _DecorativeEyeSphere(NamedTuple):
    distance_in_head_radii: float  # from the centre of the head
    radius_in_head_radii: float
    rgba: tuple[float, ...]


_EYE_WHITE = _DecorativeEyeSphere(
    distance_in_head_radii=0.85, radius_in_head_radii=0.36, rgba=(1, 1, 1, 1)
)
_EYE_PUPIL = _DecorativeEyeSphere(
    distance_in_head_radii=1.08, radius_in_head_radii=0.2, rgba=(0.05, 0.05, 0.08, 1)
)


class LinkSpec(NamedTuple):
    """A description of one link of a multibody, and of the joint between it and its parent."""

    joint_type: int = pybullet.JOINT_FIXED
    mass: float = 0.0  # in kg
    collision_shape: int = _NO_SHAPE
    visual_shape: int = _NO_SHAPE
    joint_position: Vec = ORIGIN  # the position of the joint, in the parent link's frame
    center_of_mass: Vec = ORIGIN  # in this link's frame, whose origin is at the joint
    joint_axis: Vec = _UP
    # A colour to apply once the body exists, for a visual shape that cannot be created with one.
    rgba: tuple[float, ...] | None = None


class Branch(NamedTuple):
    """A series of links, such as a leg, that is attached to one of a multibody's main parts."""

    part_index: int
    links: Sequence[LinkSpec]  # The first joint's position is relative to the part's centre.


def head_link_spec(client: int, radius: float, color: RGB, mass: float) -> LinkSpec:
    """Return a spherical link for a chain's head, on a hinge that turns about the vertical."""
    shape_ids = building.create_shapes(client, "sphere", [radius], color, (ORIGIN, IDENTITY))
    return LinkSpec(pybullet.JOINT_REVOLUTE, mass, *shape_ids)


def segment_link_spec(
    client: int,
    parent: LinkSpec,
    length: float,
    radius: float,
    color: RGB,
    mass: float,
    drop: float,
) -> LinkSpec:
    """Return a capsule link that extends backward from a joint at its parent's centre of mass.

    The joint is a hinge, or a ball joint if `mass` is 0. The capsule is lowered by `drop` metres.
    """
    offset = (-length / 2, 0.0, -drop), _ROTATION_FROM_Z_TO_X
    shape_ids = building.create_shapes(client, "capsule", [radius, length], color, offset)
    joint_type = pybullet.JOINT_REVOLUTE if mass else pybullet.JOINT_SPHERICAL
    return LinkSpec(
        joint_type,
        mass,
        *shape_ids,
        joint_position=parent.center_of_mass,
        center_of_mass=(-length, 0.0, 0.0),
    )


def planar_carriage_specs(mass: float) -> list[LinkSpec]:
    """Return a fixed base and two prismatic links that slide a chain's head along X and Y."""
    return [
        LinkSpec(),
        LinkSpec(pybullet.JOINT_PRISMATIC, mass, joint_axis=(1, 0, 0)),
        LinkSpec(pybullet.JOINT_PRISMATIC, mass, joint_axis=(0, 1, 0)),
    ]


def face_link_specs(client: int, head_radius: float) -> list[LinkSpec]:
    """Return two links with no colliders that draw a head's eyes: the whites, and the pupils."""
    parts = []
    for distance, radius, rgba in (_EYE_WHITE, _EYE_PUPIL):
        centers = [
            vectors.scaled(direction, head_radius * distance)
            for direction in _EYE_DIRECTIONS_FROM_HEAD_CENTER
        ]
        visual_shape = pybullet.createVisualShapeArray(
            [pybullet.GEOM_SPHERE] * 2,
            [head_radius * radius] * 2,
            visualFramePositions=centers,
            physicsClientId=client,
        )
        parts.append(LinkSpec(visual_shape=visual_shape, rgba=rgba))
    return parts


def assemble(
    client: int,
    frame: Frame,
    parts: Sequence[LinkSpec],
    branches: Sequence[Branch],
    collides_with_itself: bool = False,
) -> int:
    """Create a multibody at `frame` with all its joint motors off, and return its id.

    `parts[0]` is the base, and each later part is attached to the one before it. PyBullet numbers
    links depth first. So the parts come first, and the `branches` keep their order only if those
    on later parts are listed first.
    """
    base, *links = parts
    parents = [*range(len(links))]  # Here 0 is the base, and 1 is the first link.
    for part_index, (first_link, *other_links) in branches:
        position = vectors.plus(parts[part_index].center_of_mass, first_link.joint_position)
        parents += [part_index, *range(len(links) + 1, len(links) + 1 + len(other_links))]
        links += [first_link._replace(joint_position=position), *other_links]
    body: int = pybullet.createMultiBody(
        base.mass,
        base.collision_shape,
        base.visual_shape,
        *frame,
        linkMasses=[link.mass for link in links],
        linkCollisionShapeIndices=[link.collision_shape for link in links],
        linkVisualShapeIndices=[link.visual_shape for link in links],
        linkPositions=[link.joint_position for link in links],
        linkOrientations=[IDENTITY] * len(links),
        linkInertialFramePositions=[link.center_of_mass for link in links],
        linkInertialFrameOrientations=[IDENTITY] * len(links),
        linkParentIndices=parents,
        linkJointTypes=[link.joint_type for link in links],
        linkJointAxis=[link.joint_axis for link in links],
        flags=pybullet.URDF_USE_SELF_COLLISION if collides_with_itself else 0,
        physicsClientId=client,
    )
    for index, link in enumerate(links):
        if link.joint_type != pybullet.JOINT_FIXED:
            _turn_off_motor(client, body, index, link.joint_type)
            if not link.mass:
                _make_link_kinematic(client, body, index)
        if link.rgba:
            pybullet.changeVisualShape(body, index, rgbaColor=link.rgba, physicsClientId=client)
    pybullet.changeDynamics(body, -1, linearDamping=0, angularDamping=0, physicsClientId=client)
    return body


def _turn_off_motor(client: int, body: int, link: int, joint_type: int) -> None:
    """Turn off a joint's default motor, which would hold the joint and slow down every step."""
    if joint_type == pybullet.JOINT_SPHERICAL:
        pybullet.setJointMotorControlMultiDof(
            body, link, pybullet.POSITION_CONTROL, IDENTITY, force=ORIGIN, physicsClientId=client
        )
    else:
        set_motor_speeds(client, body, [link], speeds=[0], max_forces=[0])


def _make_link_kinematic(client: int, body: int, link: int) -> None:
    """Set up a massless link on a moving joint so that physics steps leave it where it is put."""
    # The link has no mass, so that gravity does not move it, but it still needs an inertia.
    pybullet.changeDynamics(
        body, link, localInertiaDiagonal=_MASSLESS_LINK_INERTIA, physicsClientId=client
    )
    # Filter collisions as for a static body. Otherwise overlapping links would push each other.
    pybullet.setCollisionFilterGroupMask(
        body, link, _STATIC_COLLISION_GROUP, ~_STATIC_COLLISION_GROUP, client
    )


def disable_collisions_between(client: int, body: int, link: int, other_link: int) -> None:
    """Let two links of one body pass through each other."""
    pybullet.setCollisionFilterPair(body, body, link, other_link, False, client)


def teleport(
    client: int, body: int, base: Sequence[float], joint_positions: Sequence[Sequence[float]]
) -> None:
    """Teleport a body, and set its first joints: a quaternion for a ball joint, or [an angle].

    `base` is seven numbers: a position, and then a quaternion.
    """
    pybullet.resetBasePositionAndOrientation(body, base[:3], base[3:], client)
    joints = range(len(joint_positions))
    pybullet.resetJointStatesMultiDof(body, joints, joint_positions, physicsClientId=client)


def reset_hinge_angles(
    client: int, body: int, links: Sequence[int], angles: Sequence[float]
) -> None:
    """Set hinges to the given angles instantly, with zero velocity."""
    for link, angle in zip(links, angles):
        pybullet.resetJointState(body, link, angle, 0, client)


def limit_hinges(client: int, body: int, links: Sequence[int], limits: Sequence[float]) -> None:
    """Restrict each hinge to the range from minus its limit to plus its limit, in radians."""
    for link, limit in zip(links, limits):
        # The limits need their own call: PyBullet drops them if sent with certain other settings.
        pybullet.changeDynamics(
            body, link, jointLowerLimit=-limit, jointUpperLimit=limit, physicsClientId=client
        )


def set_friction(
    client: int, body: int, links: Sequence[int], friction: float, axis_scales: Vec
) -> None:
    """Set the links' friction coefficient, scaled along each local axis by `axis_scales`."""
    for link in links:
        pybullet.changeDynamics(
            body,
            link,
            lateralFriction=friction,
            anisotropicFriction=axis_scales,
            physicsClientId=client,
        )


def joint_positions(client: int, body: int, links: Sequence[int]) -> list[float]:
    """Return the positions of hinge or prismatic joints, in radians or metres."""
    return [
        state[JOINT_STATE_POSITION_INDEX] for state in pybullet.getJointStates(body, links, client)
    ]


def set_motor_speeds(
    client: int, body: int, links: Sequence[int], speeds: Any, max_forces: Any
) -> None:
    """Command the joint motors to hold target velocities, each within its force or torque limit."""
    mode = pybullet.VELOCITY_CONTROL
    pybullet.setJointMotorControlArray(
        body, links, mode, targetVelocities=speeds, forces=max_forces, physicsClientId=client
    )


def set_motor_angles(
    client: int, body: int, links: Sequence[int], angles: Any, max_torque: float
) -> None:
    """Command the hinge motors to drive toward target angles, each within `max_torque` N m."""
    mode = pybullet.POSITION_CONTROL
    max_torques = [max_torque] * len(links)
    pybullet.setJointMotorControlArray(
        body, links, mode, targetPositions=angles, forces=max_torques, physicsClientId=client
    )


def apply_lateral_drag(client: int, body: int, links: Sequence[int], drag: float) -> None:
    """Apply a force that opposes each link's sideways velocity during the next physics step.

    `drag` is in newtons per m/s. The links must be horizontal, with no pitch or roll.
    """
    # The 1 and 0 ask PyBullet to compute velocities, but not to recompute forward kinematics.
    for link, state in zip(links, pybullet.getLinkStates(body, links, 1, 0, client)):
        _, _, z, w = state[LINK_STATE_ORIENTATION_INDEX]
        velocity_x, velocity_y, _ = state[LINK_STATE_LINEAR_VELOCITY_INDEX]
        left_x, left_y = -2 * z * w, 1 - 2 * z * z  # the link's +Y axis in the world
        force = -drag * (velocity_x * left_x + velocity_y * left_y)
        pybullet.applyExternalForce(body, link, (0, force, 0), ORIGIN, pybullet.LINK_FRAME, client)
