"""Adding scenery to a world, and stepping a world that is ours."""

from pathlib import Path
from typing import Any

import numpy as np
import pybullet

from sightbullet.engine.client import client_state
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, Frame

Color = tuple[float, float, float]
Posture = tuple[Frame, dict[int, tuple[float, ...]]]  # the base, and each moving joint


def shapes(client: int, kind: str, size: Any, color: Color, offset: Frame) -> tuple[int, int]:
    """A collision shape and its look. `size` is a box's sides, or a radius and then a length.

    Fine looks are only for a window, since a mesh made from vertices cannot be read back.
    """
    geometry = getattr(pybullet, f"GEOM_{kind.upper()}")
    sizes = {"halfExtents": [side / 2 for side in size]} if kind == "box" else {"radius": size[0]}
    common = {**sizes, "physicsClientId": client}
    collider = pybullet.createCollisionShape(
        geometry,
        height=size[-1],
        collisionFramePosition=offset[0],
        collisionFrameOrientation=offset[1],
        **common,
    )
    if kind != "box" and client_state(client).has_fine_looks:
        geometry, common = pybullet.GEOM_MESH, {**_fine_mesh(kind, size), "physicsClientId": client}
    look = pybullet.createVisualShape(
        geometry,
        length=size[-1],
        rgbaColor=(*color, 1),
        specularColor=(0.1, 0.1, 0.1),
        visualFramePosition=offset[0],
        visualFrameOrientation=offset[1],
        **common,
    )
    return collider, look


def _fine_mesh(kind: str, size: Any) -> dict[str, Any]:
    """The engine draws round shapes coarsely. This is a profile turned about Z instead."""
    radius, half, sides = size[0], size[-1] / 2 * (kind != "sphere"), 20
    rises = np.r_[np.linspace(-np.pi / 2, 0, 5), np.linspace(0, np.pi / 2, 5)]
    out, up = radius * np.cos(rises), radius * np.sin(rises) + np.repeat([-half, half], 5)
    if kind == "cylinder":
        rises = np.pi / 2 * np.array([-1, -1, 0, 0, 1, 1])
        out, up = radius * np.array([0, 1, 1, 1, 1, 0]), np.repeat([-half, half], 3)
    normals = vectors.directions(np.linspace(0, 2 * np.pi, sides + 1), rises[:, None])
    spokes = vectors.directions(np.linspace(0, 2 * np.pi, sides + 1))
    vertices = spokes * out[:, None, None] + np.outer(up, (0, 0, 1))[:, None]
    corners = np.arange(len(rises) * (sides + 1)).reshape(len(rises), -1)[:-1, :-1].reshape(-1, 1)
    return {
        "vertices": vertices.reshape(-1, 3).tolist(),
        "normals": normals.reshape(-1, 3).tolist(),
        "indices": (corners + np.array([0, 1, sides + 2, 0, sides + 2, sides + 1]))
        .ravel()
        .tolist(),
    }


def add_primitive(
    client: int, kind: str, size: Any, frame: Frame, color: Color, mass: float = 0
) -> int:
    parts = shapes(client, kind, size, color, ((0, 0, 0), IDENTITY))
    body: int = pybullet.createMultiBody(mass, *parts, *frame, physicsClientId=client)
    return body


def add_mesh(
    client: int, path: Path, frame: Frame, color: Color, mass: float, scale: float, concave: bool
) -> int:
    """From an OBJ file that is known to be sound: the engine crashes on some that are not."""
    common = {"fileName": str(path), "meshScale": [scale] * 3, "physicsClientId": client}
    flags = pybullet.GEOM_FORCE_CONCAVE_TRIMESH * concave
    collider = pybullet.createCollisionShape(pybullet.GEOM_MESH, flags=flags, **common)
    look = pybullet.createVisualShape(pybullet.GEOM_MESH, rgbaColor=(*color, 1), **common)
    body: int = pybullet.createMultiBody(mass, collider, look, *frame, physicsClientId=client)
    return body


def add_urdf(client: int, path: Path, frame: Frame, scale: float) -> int:
    body: int = pybullet.loadURDF(
        str(path), *frame, useFixedBase=True, globalScaling=scale, physicsClientId=client
    )
    return body


def make_intangible(client: int, body: int) -> None:
    """For our own bodies only. Sight still finds them; the solver no longer does."""
    pybullet.setCollisionFilterGroupMask(body, -1, 0, 0, client)


def move(client: int, body: int, frame: Frame) -> None:
    pybullet.resetBasePositionAndOrientation(body, *frame, client)


def posture(client: int, body: int) -> Posture:
    links = range(pybullet.getNumJoints(body, client))
    states = pybullet.getJointStatesMultiDof(body, links, client) if links else ()
    joints = {link: state[0] for link, state in enumerate(states) if state[0]}
    return pybullet.getBasePositionAndOrientation(body, client), joints


def take_posture(client: int, body: int, posture: Posture) -> None:
    base, joints = posture
    move(client, body, base)
    if joints:
        pybullet.resetJointStatesMultiDof(
            body, [*joints], [*joints.values()], physicsClientId=client
        )


def start_over(client: int, time_step: float) -> None:
    """Empty a world that is ours, and give it the settings that jointed bodies need."""
    pybullet.resetSimulation(physicsClientId=client)
    pybullet.setGravity(0, 0, -9.81, client)
    pybullet.setPhysicsEngineParameter(
        fixedTimeStep=time_step,
        useSplitImpulse=0,  # or a joint that overshoots its limit is never pushed back
        enableConeFriction=0,  # or a crawler's grip depends on its heading
        physicsClientId=client,
    )


def step(client: int) -> None:
    pybullet.stepSimulation(client)
