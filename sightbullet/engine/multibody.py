"""Building and driving the multibodies of chains. Only our own bodies come here."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pybullet

from sightbullet.engine import building
from sightbullet.engine.building import Color
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Quat, Vec

MAX_BALL_JOINTS = 30  # in one multibody; past that its state is silently corrupt
_ALONG_X = vectors.from_axis_angle((0.0, 1.0, 0.0), math.pi / 2)
_STATIC = 2  # the collision group
_UP: Vec = (0.0, 0.0, 1.0)


class Part(NamedTuple):
    """One link. Its joint is at `pivot` in the frame of the part before it."""

    joint: int = pybullet.JOINT_FIXED
    mass: float = 0.0
    shapes: tuple[int, int] = (-1, -1)
    pivot: Vec = ORIGIN
    center: Vec = ORIGIN
    axis: Vec = _UP
    color: tuple[float, ...] | None = None  # for a look that cannot be given one when it is made


def head(client: int, radius: float, color: Color, mass: float) -> Part:
    shapes = building.shapes(client, "sphere", [radius], color, (ORIGIN, IDENTITY))
    return Part(pybullet.JOINT_REVOLUTE, mass, shapes)


def segment(
    client: int, after: Part, length: float, radius: float, color: Color, mass: float, drop: float
) -> Part:
    """A capsule that hinges on the centre of its parent. Without mass its joint is spherical."""
    offset = (-length / 2, 0.0, -drop), _ALONG_X
    shapes = building.shapes(client, "capsule", [radius, length], color, offset)
    joint = pybullet.JOINT_REVOLUTE if mass else pybullet.JOINT_SPHERICAL
    return Part(joint, mass, shapes, after.center, (-length, 0.0, 0.0))


def carriage(mass: float) -> list[Part]:
    """A fixed base and two sliders, on which a head moves anywhere in a plane."""
    return [Part(), *(Part(pybullet.JOINT_PRISMATIC, mass, axis=a) for a in ((1, 0, 0), (0, 1, 0)))]


def face(client: int, radius: float) -> list[Part]:
    """Two eyes with pupils. They have no colliders."""
    parts = []
    for out, size, color in ((0.85, 0.36, (1, 1, 1, 1)), (1.08, 0.2, (0.05, 0.05, 0.08, 1))):
        places = [vectors.scaled((0.55, 0.5 * side, 0.67), radius * out) for side in (-1, 1)]
        look = pybullet.createVisualShapeArray(
            [pybullet.GEOM_SPHERE] * 2,
            [radius * size] * 2,
            visualFramePositions=places,
            physicsClientId=client,
        )
        parts.append(Part(shapes=(-1, look), color=color))
    return parts


def assemble(
    client: int, frame: Frame, parts: Sequence[Part], face: Sequence[Part], face_on: int
) -> int:
    """A body of `parts` in a row, the first being the base, with its motors off."""
    base, links = parts[0], [*parts[1:], *face]
    body: int = pybullet.createMultiBody(
        base.mass,
        *base.shapes,
        *frame,
        linkMasses=[link.mass for link in links],
        linkCollisionShapeIndices=[link.shapes[0] for link in links],
        linkVisualShapeIndices=[link.shapes[1] for link in links],
        linkPositions=[link.pivot for link in links],
        linkOrientations=[IDENTITY] * len(links),
        linkInertialFramePositions=[link.center for link in links],
        linkInertialFrameOrientations=[IDENTITY] * len(links),
        linkParentIndices=[*range(len(parts) - 1), *[face_on] * len(face)],
        linkJointTypes=[link.joint for link in links],
        linkJointAxis=[link.axis for link in links],
        physicsClientId=client,
    )
    # The default motors would hold every joint, and make a step many times dearer.
    for index, link in enumerate(parts[1:]):
        if link.joint == pybullet.JOINT_SPHERICAL:
            pybullet.setJointMotorControlMultiDof(
                body,
                index,
                pybullet.POSITION_CONTROL,
                IDENTITY,
                force=ORIGIN,
                physicsClientId=client,
            )
            # Without mass it feels no gravity, but without inertia a step would make it NaN.
            pybullet.changeDynamics(
                body, index, localInertiaDiagonal=(1e9, 1e9, 1e9), physicsClientId=client
            )
            # As for a static base, or posed links that overlap would push each other apart.
            pybullet.setCollisionFilterGroupMask(body, index, _STATIC, ~_STATIC, client)
        else:
            set_speeds(client, body, [index], [0], [0])
    for index, link in enumerate(links):
        if link.color:
            pybullet.changeVisualShape(body, index, rgbaColor=link.color, physicsClientId=client)
    pybullet.changeDynamics(body, -1, linearDamping=0, angularDamping=0, physicsClientId=client)
    return body


def pose(client: int, body: int, base: Sequence[float], joints: Sequence[Quat]) -> None:
    """`base` is a position and then an orientation."""
    pybullet.resetBasePositionAndOrientation(body, base[:3], base[3:], client)
    pybullet.resetJointStatesMultiDof(body, range(len(joints)), joints, physicsClientId=client)


def set_hinges(client: int, body: int, links: Sequence[int], angles: Sequence[float]) -> None:
    for link, angle in zip(links, angles):
        pybullet.resetJointState(body, link, angle, 0, client)


def limit_hinges(client: int, body: int, links: Sequence[int], limits: Sequence[float]) -> None:
    for link, limit in zip(links, limits):
        # In a call of their own: sent with some other settings, limits are lost.
        pybullet.changeDynamics(
            body, link, jointLowerLimit=-limit, jointUpperLimit=limit, physicsClientId=client
        )


def set_friction(client: int, body: int, links: Sequence[int], grip: float, scales: Vec) -> None:
    for link in links:
        pybullet.changeDynamics(
            body, link, lateralFriction=grip, anisotropicFriction=scales, physicsClientId=client
        )


def joint_positions(client: int, body: int, links: Sequence[int]) -> list[float]:
    return [state[0] for state in pybullet.getJointStates(body, links, client)]


def set_speeds(client: int, body: int, links: Sequence[int], speeds: Any, forces: Any) -> None:
    mode = pybullet.VELOCITY_CONTROL
    pybullet.setJointMotorControlArray(
        body, links, mode, targetVelocities=speeds, forces=forces, physicsClientId=client
    )


def set_angles(client: int, body: int, links: Sequence[int], angles: Any, torque: float) -> None:
    mode, forces = pybullet.POSITION_CONTROL, [torque] * len(links)
    pybullet.setJointMotorControlArray(
        body, links, mode, targetPositions=angles, forces=forces, physicsClientId=client
    )


def resist_sliding(client: int, body: int, links: Sequence[int], drag: float) -> None:
    """For the next step, push each level link against its sideways motion, as a keel would."""
    for link, state in zip(links, pybullet.getLinkStates(body, links, 1, 0, client)):
        (_, _, z, w), (vx, vy, _) = state[1], state[6]
        left_x, left_y = -2 * z * w, 1 - 2 * z * z
        push = -drag * (vx * left_x + vy * left_y)
        pybullet.applyExternalForce(body, link, (0, push, 0), ORIGIN, pybullet.LINK_FRAME, client)
