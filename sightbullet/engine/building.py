"""Adding bodies to a world and moving them, and stepping a world that sightbullet owns."""

from pathlib import Path
from typing import Any

import numpy as np
import pybullet

from sightbullet.engine.client import client_state
from sightbullet.engine.kinematics import JOINT_STATE_POSITION_INDEX
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, Frame

RGB = tuple[float, float, float]
"""A colour as (red, green, blue), each from 0 to 1."""

BodyConfiguration = tuple[Frame, dict[int, tuple[float, ...]]]
"""A body's base pose, and the position coordinates of each moving joint by joint index."""

_GRAVITY = 9.81  # m/s^2
_SPECULAR_COLOR = 0.1, 0.1, 0.1  # dim highlights, which give primitives a nearly matt surface
# The resolution of the smooth meshes. Higher counts look rounder, but take longer to render.
_SMOOTH_MESH_SIDES = 20  # flat sides around the axis
_RINGS_PER_HEMISPHERE = 5  # rings of vertices from the equator to the pole, including both


def create_shapes(client: int, kind: str, size: Any, color: RGB, offset: Frame) -> tuple[int, int]:
    """Create a collision shape and a matching visual shape, and return their ids in that order.

    `kind` is "box", "sphere", "cylinder" or "capsule". `size` holds a box's three side lengths, or
    a radius followed by a length (which a sphere omits). `offset` places the shape on its link.

    If the client's `uses_smooth_visuals` is set, round shapes are drawn as meshes. That is for
    display only: PyBullet cannot give such a mesh back, so sensors cannot see its shape.
    """
    shape_type = getattr(pybullet, f"GEOM_{kind.upper()}")
    dimensions: dict[str, Any]
    if kind == "box":
        dimensions = {"halfExtents": [side / 2 for side in size]}
    else:
        dimensions = {"radius": size[0]}
    collision_shape = pybullet.createCollisionShape(
        shape_type,
        height=size[-1],
        collisionFramePosition=offset[0],
        collisionFrameOrientation=offset[1],
        **dimensions,
        physicsClientId=client,
    )
    if kind != "box" and client_state(client).uses_smooth_visuals:
        shape_type = pybullet.GEOM_MESH
        dimensions = _smooth_mesh_arguments(kind, size)
    visual_shape = pybullet.createVisualShape(
        shape_type,
        length=size[-1],
        rgbaColor=(*color, 1),
        specularColor=_SPECULAR_COLOR,
        visualFramePosition=offset[0],
        visualFrameOrientation=offset[1],
        **dimensions,
        physicsClientId=client,
    )
    return collision_shape, visual_shape


def _smooth_mesh_arguments(kind: str, size: Any) -> dict[str, Any]:
    """Return `createVisualShape` arguments for a mesh of a sphere, a cylinder or a capsule.

    PyBullet draws its own round shapes coarsely. This mesh is a surface of revolution about Z,
    built as rings of vertices from the bottom to the top.
    """
    radius = size[0]
    half_length = 0.0 if kind == "sphere" else size[-1] / 2
    # Each ring has a radius, a height, and an elevation angle for its normals.
    if kind == "cylinder":
        # Each rim has two rings, so that the flat end and the side get separate normals.
        elevations = np.pi / 2 * np.array([-1, -1, 0, 0, 1, 1])
        ring_radii = radius * np.array([0, 1, 1, 1, 1, 0])
        ring_heights = np.repeat([-half_length, half_length], 3)
    else:
        lower_half = np.linspace(-np.pi / 2, 0, _RINGS_PER_HEMISPHERE)
        upper_half = np.linspace(0, np.pi / 2, _RINGS_PER_HEMISPHERE)
        elevations = np.concatenate([lower_half, upper_half])
        ring_radii = radius * np.cos(elevations)
        cap_centers = np.repeat([-half_length, half_length], _RINGS_PER_HEMISPHERE)
        ring_heights = radius * np.sin(elevations) + cap_centers

    ring_size = _SMOOTH_MESH_SIDES + 1  # the last vertex of a ring repeats the first
    azimuths = np.linspace(0, 2 * np.pi, ring_size)
    normals = vectors.directions_from_angles(azimuths, elevations[:, None])
    ring_centers = np.outer(ring_heights, (0, 0, 1))[:, None]
    vertices = vectors.directions_from_angles(azimuths) * ring_radii[:, None, None] + ring_centers

    # Each quad between two rings becomes two triangles, given as offsets from its first vertex.
    vertex_indices = np.arange(len(elevations) * ring_size).reshape(-1, ring_size)
    first_vertices = vertex_indices[:-1, :-1].reshape(-1, 1)
    offsets = np.array([0, 1, ring_size + 1, 0, ring_size + 1, ring_size])
    return {
        "vertices": vertices.reshape(-1, 3).tolist(),
        "normals": normals.reshape(-1, 3).tolist(),
        "indices": (first_vertices + offsets).ravel().tolist(),
    }


def add_primitive(
    client: int, kind: str, size: Any, frame: Frame, color: RGB, mass: float = 0
) -> int:
    """Add a box, sphere, cylinder or capsule, and return its body id. A mass of 0 makes it static.

    `size` holds a box's three side lengths, or a radius followed by a length.
    """
    shape_ids = create_shapes(client, kind, size, color, ((0, 0, 0), IDENTITY))
    body: int = pybullet.createMultiBody(mass, *shape_ids, *frame, physicsClientId=client)
    return body


def create_mesh_shapes(
    client: int, path: Path, scale: float, color: RGB, offset: Frame, concave: bool = False
) -> tuple[int, int]:
    """Create a collision shape and a visual shape from an OBJ file, and return their ids.

    The collider is the convex hull, unless `concave` is True. The file must already be known to be
    valid, because PyBullet crashes on some malformed files.
    """
    mesh = {"fileName": str(path), "meshScale": [scale] * 3, "physicsClientId": client}
    collision_shape = pybullet.createCollisionShape(
        pybullet.GEOM_MESH,
        flags=pybullet.GEOM_FORCE_CONCAVE_TRIMESH if concave else 0,
        collisionFramePosition=offset[0],
        collisionFrameOrientation=offset[1],
        **mesh,
    )
    visual_shape = pybullet.createVisualShape(
        pybullet.GEOM_MESH,
        rgbaColor=(*color, 1),
        visualFramePosition=offset[0],
        visualFrameOrientation=offset[1],
        **mesh,
    )
    return collision_shape, visual_shape


def add_mesh(
    client: int, path: Path, frame: Frame, color: RGB, mass: float, scale: float, concave: bool
) -> int:
    """Add a body with the shapes that `create_mesh_shapes` makes, and return its id."""
    shape_ids = create_mesh_shapes(client, path, scale, color, ((0, 0, 0), IDENTITY), concave)
    body: int = pybullet.createMultiBody(mass, *shape_ids, *frame, physicsClientId=client)
    return body


def add_urdf(client: int, path: Path, frame: Frame, scale: float) -> int:
    """Load a URDF file as a body with a fixed base, and return its id."""
    body: int = pybullet.loadURDF(
        str(path), *frame, useFixedBase=True, globalScaling=scale, physicsClientId=client
    )
    return body


def disable_collisions(client: int, body: int) -> None:
    """Turn off collisions for all of a body's links. Sight still detects the body.

    Use this only on bodies that sightbullet created, since it overwrites the collision filter.
    """
    for link in range(-1, pybullet.getNumJoints(body, client)):
        pybullet.setCollisionFilterGroupMask(body, link, 0, 0, client)


def move(client: int, body: int, frame: Frame) -> None:
    """Teleport a body's base to a new position and orientation."""
    pybullet.resetBasePositionAndOrientation(body, *frame, client)


def read_configuration(client: int, body: int) -> BodyConfiguration:
    """Return a body's base pose and the positions of its moving joints."""
    joints = range(pybullet.getNumJoints(body, client))
    states = pybullet.getJointStatesMultiDof(body, joints, client) if joints else ()
    positions = (state[JOINT_STATE_POSITION_INDEX] for state in states)
    moving_joints = {joint: position for joint, position in enumerate(positions) if position}
    return pybullet.getBasePositionAndOrientation(body, client), moving_joints


def apply_configuration(client: int, body: int, recorded: BodyConfiguration) -> None:
    """Teleport a body to a recorded base pose, and set its joints to the recorded positions."""
    base_pose, joint_positions = recorded
    move(client, body, base_pose)
    if joint_positions:
        pybullet.resetJointStatesMultiDof(
            body, [*joint_positions], [*joint_positions.values()], physicsClientId=client
        )


def reset_world(client: int, time_step: float) -> None:
    """Empty a world that sightbullet owns, and apply the physics settings that chains need."""
    pybullet.resetSimulation(physicsClientId=client)
    pybullet.setGravity(0, 0, -_GRAVITY, client)
    pybullet.setPhysicsEngineParameter(
        fixedTimeStep=time_step,
        # With split impulses, a joint that overshoots its limit is never pushed back.
        useSplitImpulse=0,
        # With cone friction, a crawling body's grip depends on its heading in the world.
        enableConeFriction=0,
        physicsClientId=client,
    )


def step(client: int) -> None:
    """Advance the physics simulation by one time step."""
    pybullet.stepSimulation(client)
