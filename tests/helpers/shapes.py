"""Primitives, built in the engine and described in closed form."""

import ctypes
from dataclasses import dataclass

import numpy as np
import pybullet as p

UPRIGHT = (0, 0, 0, 1)
KINDS = ("sphere", "box", "cylinder", "capsule")


def matrix(orientation):
    x, y, z, w = orientation
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def random_turn(rng):
    q = rng.normal(size=4)
    return tuple(q / np.linalg.norm(q))


@dataclass
class Shape:
    """`size` is a box's half extents; otherwise the radius, then half the length."""

    kind: str
    size: tuple
    position: tuple
    orientation: tuple = UPRIGHT

    def build(self, client, mass=0, visual_only=False, look=-1, **options):
        geometry = getattr(p, f"GEOM_{self.kind.upper()}")
        length = {}
        if self.kind in ("cylinder", "capsule"):
            length = {"length" if visual_only else "height": 2 * self.size[1]}
        size = {"halfExtents": self.size} if self.kind == "box" else {"radius": self.size[0]}
        make = p.createVisualShape if visual_only else p.createCollisionShape
        shape = make(geometry, **size, **length, physicsClientId=client)
        shapes = (-1, shape) if visual_only else (shape, look)
        pose = self.position, self.orientation
        return p.createMultiBody(mass, *shapes, *pose, **options, physicsClientId=client)

    def signed_distance(self, points):
        local = (np.atleast_2d(points) - self.position) @ matrix(self.orientation)
        if self.kind == "sphere":
            return np.linalg.norm(local, axis=1) - self.size[0]
        radial, axial = np.hypot(local[:, 0], local[:, 1]), np.abs(local[:, 2]) - self.size[1]
        if self.kind == "capsule":
            return np.hypot(radial, axial.clip(0)) - self.size[0]
        excess = np.stack([radial - self.size[0], axial], 1)
        if self.kind == "box":
            excess = np.abs(local) - self.size
        return np.linalg.norm(excess.clip(0), axis=1) + excess.max(1).clip(max=0)


def random_shape(rng, spread, sizes=(0.1, 0.9)):
    position = tuple(rng.uniform(-spread, spread, 3))
    return Shape(rng.choice(KINDS), tuple(rng.uniform(*sizes, 3)), position, random_turn(rng))


def ball(client, position, radius=0.2, **options):
    return Shape("sphere", (radius,), position).build(client, **options)


def box(client, position, half=(0.1, 1, 1), **options):
    return Shape("box", half, position).build(client, **options)


def load(client, name, *pose, **options):
    return p.loadURDF(name, *pose, **options, physicsClientId=client)


def move(client, body, position, orientation=UPRIGHT):
    p.resetBasePositionAndOrientation(body, position, orientation, client)


def step(client, count=1):
    for _ in range(count):
        p.stepSimulation(client)


def printed(capfd):
    """What was written since the last call, the engine's buffered warnings included."""
    ctypes.CDLL(None).fflush(None)
    return "".join(capfd.readouterr())


def concave(client, file, scale, position=(0, 0, 0)):
    options = {"fileName": file, "meshScale": scale, "flags": p.GEOM_FORCE_CONCAVE_TRIMESH}
    shape = p.createCollisionShape(p.GEOM_MESH, **options, physicsClientId=client)
    return p.createMultiBody(0, shape, -1, position, physicsClientId=client)


def terrain(client, heights, scale=(1, 1, 1), turn=(0, 0, 0, 1)):
    rows, columns = heights.shape
    shape = p.createCollisionShape(
        p.GEOM_HEIGHTFIELD,
        meshScale=scale,
        heightfieldData=heights.ravel().tolist(),
        numHeightfieldRows=columns,
        numHeightfieldColumns=rows,
        physicsClientId=client,
    )
    middle = (0, 0, (heights.max() + heights.min()) / 2 * scale[2])
    return p.createMultiBody(0, shape, -1, middle, turn, physicsClientId=client)
