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
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Quat, Vec

MAX_BALL_JOINTS = 30  # with more ball joints in one multibody, PyBullet silently corrupts its state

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
    face_parts: Sequence[LinkSpec],
    head_index: int,
) -> int:
    """Create a multibody at `frame` with all its joint motors off, and return its id.

    `parts[0]` is the base, and each later part is attached to the one before it. The `face_parts`
    are attached to `parts[head_index]`.
    """
    base, *jointed_parts = parts
    links = [*jointed_parts, *face_parts]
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
        linkParentIndices=[*range(len(jointed_parts)), *[head_index] * len(face_parts)],
        linkJointTypes=[link.joint_type for link in links],
        linkJointAxis=[link.joint_axis for link in links],
        physicsClientId=client,
    )
    # PyBullet's default motors would hold every joint still, and make each step many times slower.
    for index, link in enumerate(jointed_parts):
        if link.joint_type == pybullet.JOINT_SPHERICAL:
            _make_link_kinematic(client, body, index)
        else:
            set_motor_speeds(client, body, [index], speeds=[0], max_forces=[0])
    for index, link in enumerate(links):
        if link.rgba:
            pybullet.changeVisualShape(body, index, rgbaColor=link.rgba, physicsClientId=client)
    pybullet.changeDynamics(body, -1, linearDamping=0, angularDamping=0, physicsClientId=client)
    return body


def _make_link_kinematic(client: int, body: int, link: int) -> None:
    """Set up a massless link on a ball joint so that physics steps leave it where it is put."""
    pybullet.setJointMotorControlMultiDof(
        body, link, pybullet.POSITION_CONTROL, IDENTITY, force=ORIGIN, physicsClientId=client
    )
    # The link has no mass, so that gravity does not move it, but it still needs an inertia.
    pybullet.changeDynamics(
        body, link, localInertiaDiagonal=_MASSLESS_LINK_INERTIA, physicsClientId=client
    )
    # Filter collisions as for a static body. Otherwise overlapping links would push each other.
    pybullet.setCollisionFilterGroupMask(
        body, link, _STATIC_COLLISION_GROUP, ~_STATIC_COLLISION_GROUP, client
    )


def teleport(
    client: int, body: int, base: Sequence[float], joint_rotations: Sequence[Quat]
) -> None:
    """Teleport a body that has ball joints. `base` is seven numbers: position, then quaternion."""
    pybullet.resetBasePositionAndOrientation(body, base[:3], base[3:], client)
    joints = range(len(joint_rotations))
    pybullet.resetJointStatesMultiDof(body, joints, joint_rotations, physicsClientId=client)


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
