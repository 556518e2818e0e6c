"""Random programs get the same frames with and without the patch, and leave the same ids."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from tests.helpers import mesh_files
from tests.helpers.mesh_files import CORNERS, QUADS, TRIANGLES
from tests.helpers.rendering import mismatches
from tests.helpers.shapes import random_turn

MESH_NAMES = "a.obj", "b.obj", "c.stl", "d.dae"
TEXTURE_NAMES = "a.png", "b.png", "c.jpg"
STOCK_MODELS = "r2d2.urdf", "cube.urdf", "sphere2.urdf", "TwoJointRobot_w_fixedJoints.urdf"
JOINT_TYPES = p.JOINT_REVOLUTE, p.JOINT_PRISMATIC, p.JOINT_SPHERICAL, p.JOINT_FIXED
SIZES = (48, 48), (64, 40), (33, 57)


class RandomProgram:
    """Calls PyBullet on two clients that share a folder of files. The seed decides every call."""

    def __init__(self, seed, folder):
        self.rng, self.folder = np.random.default_rng(seed), folder
        self.clients = [p.connect(p.DIRECT) for _ in range(2)]
        self.set_caching(0), self.set_caching(1)  # empties the cache of OBJ files
        p.setAdditionalSearchPath(pybullet_data.getDataPath())
        self.bodies = {client: [] for client in self.clients}
        self.textures = {client: [-1, 77] for client in self.clients}
        self.pending_shapes = {client: [] for client in self.clients}
        self.frames, self.ids = [], []
        for name in MESH_NAMES:
            self.write_mesh(name)
        for name in TEXTURE_NAMES:
            self.write_texture(name)

    def run(self, call_count):
        actions = [
            *[self.create_shape, self.create_body, self.load_model, self.change_look] * 3,
            *[self.draw] * 4,
            self.rewrite_a_file,
            self.rewrite_a_file,
            self.load_texture,
            self.load_texture,
            self.remove_body,
            self.move_and_step,
            self.reset_or_change_caching,
        ]
        for _ in range(call_count):
            self.pick(actions)(self.pick(self.clients))
        for client in self.clients:
            self.draw(client)
        self.set_caching(1)
        for client in self.clients:
            p.disconnect(client)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def set_caching(self, value, clients=None):
        for client in clients or self.clients:
            p.setPhysicsEngineParameter(enableFileCaching=value, physicsClientId=client)

    def pose(self):
        return self.rng.uniform(-0.7, 0.7, 3), random_turn(self.rng)

    def sizes(self):
        return self.rng.uniform(0.15, 0.5, 3)

    def color(self):
        return *self.rng.uniform(0, 1.1, 3), self.pick([1, 1, 1, 0.5, 0])

    def write_mesh(self, name):
        corners = CORNERS * self.sizes() * 2
        if name.endswith(".obj"):
            (self.folder / "skin.mtl").write_text(f"newmtl m\nmap_Kd {self.pick(TEXTURE_NAMES)}\n")
            uvs = "".join(f"vt {u:.3f} {v:.3f}\n" for u, v in self.rng.uniform(-1, 1, (8, 2)))
            faces = "".join("f " + " ".join(f"{i}/{i}" for i in face + 1) + "\n" for face in QUADS)
            head = self.pick(["", "mtllib skin.mtl\nusemtl m\n"])
            contents = head.encode() + mesh_files.obj([], corners) + (uvs + faces).encode()
        elif name.endswith(".stl"):
            contents = mesh_files.binary_stl(corners)
        else:
            turn = f"<rotate>1 0 0 {self.rng.uniform(0, 90)}</rotate><scale>1 .7 1</scale>"
            contents = mesh_files.collada(corners=corners, nodes=[turn], quads=self.pick([0, 1]))
        (self.folder / name).write_bytes(contents)

    def write_texture(self, name):
        pixels = Image.fromarray(self.rng.integers(0, 256, (3, 5, 3), np.uint8))
        pixels.save(self.folder / name, progressive=self.pick([False, False, True]), subsampling=0)

    def rewrite_a_file(self, client):
        name = self.pick(MESH_NAMES + TEXTURE_NAMES)
        self.write_mesh(name) if name in MESH_NAMES else self.write_texture(name)

    def create_shape(self, client):
        radius, length, _ = sizes = self.sizes()
        position, orientation = self.pose()
        file = str(self.folder / self.pick(MESH_NAMES))
        vertices = {"vertices": CORNERS * sizes * 2, "indices": TRIANGLES.ravel().tolist()}
        kind, options = self.pick(
            [
                (p.GEOM_BOX, {"halfExtents": sizes}),
                (p.GEOM_SPHERE, {"radius": radius}),
                (p.GEOM_MESH, {"fileName": file}),
                (p.GEOM_MESH, {"fileName": file, "meshScale": (-1, 0.8, 1.2)}),
                (p.GEOM_MESH, vertices),
                (p.GEOM_MESH, vertices | {"uvs": CORNERS[:, :2] + 0.1 * CORNERS[:, 1:]}),
                (self.pick([p.GEOM_CYLINDER, p.GEOM_CAPSULE]), {"radius": radius}),
            ]
        )
        can_collide = "uvs" not in options and not options.get("fileName", "").endswith(".dae")
        if can_collide and self.rng.random() < 0.3:
            shape = p.createCollisionShape(kind, height=length, **options, physicsClientId=client)
            self.pending_shapes[client].append((shape, -1))
        else:
            options |= {"visualFramePosition": position / 3, "visualFrameOrientation": orientation}
            options |= {"length": length, "rgbaColor": self.color(), "physicsClientId": client}
            self.pending_shapes[client].append((-1, p.createVisualShape(kind, **options)))
        self.ids.append(self.pending_shapes[client][-1])

    def create_body(self, client):
        if not self.pending_shapes[client]:
            self.create_shape(client)
        link_count = self.pick([0, 0, 1, 3])
        shapes = [self.pick(self.pending_shapes[client]) for _ in range(link_count + 1)]
        colliders, looks = zip(*shapes)
        poses = [self.pose() for _ in range(2 * link_count)] or np.empty((0, 2))
        positions, turns = [pose[0] / 2 for pose in poses], [pose[1] for pose in poses]
        body = p.createMultiBody(
            1,
            colliders[0],
            looks[0],
            *self.pose(),
            *self.pick([((0, 0, 0), (0, 0, 0, 1)), self.pose()]),
            [1] * link_count,
            colliders[1:],
            looks[1:],
            positions[:link_count],
            turns[:link_count],
            positions[link_count:],
            turns[link_count:],
            [int(self.rng.integers(link + 1)) for link in range(link_count)],
            [self.pick(JOINT_TYPES) for _ in looks[1:]],
            [(0, 0, 1)] * link_count,
            useMaximalCoordinates=link_count == 0 and self.pick([0, 1]),
            physicsClientId=client,
        )
        self.bodies[client].append(body)
        self.ids.append(body)

    def load_model(self, client):
        options = {"flags": self.pick([0, p.URDF_USE_MATERIAL_COLORS_FROM_MTL])}
        name = self.pick(STOCK_MODELS)
        if self.rng.random() < 0.6:
            meshes = [
                f'<geometry><mesh filename="{self.pick(MESH_NAMES)}"/></geometry>' for _ in "ab"
            ]
            visual = f'<visual>{meshes[0]}</visual><visual><origin xyz=".3 .2 .1" rpy="1 2 3"/>'
            inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
            name = str(self.folder / self.pick(["a.urdf", "b.urdf"]))
            Path(name).write_text(
                f'<robot name="r"><link name="a">{visual}<geometry><box size=".5 .4 .3"/>'
                f"</geometry></visual><collision>{meshes[1]}</collision><inertial>"
                f'<origin xyz=".1 0 .2" rpy=".3 0 0"/><mass value="1"/>{inertia}</inertial>'
                "</link></robot>"
            )
            options["useMaximalCoordinates"] = self.pick([0, 1])
        scale = self.rng.uniform(0.5, 1)
        body = p.loadURDF(
            name, *self.pose(), globalScaling=scale, **options, physicsClientId=client
        )
        self.bodies[client].append(body)
        self.textures[client] += [row[8] for row in p.getVisualShapeData(body, 1, client)]

    def load_texture(self, client):
        texture = p.loadTexture(str(self.folder / self.pick(TEXTURE_NAMES)), client)
        self.textures[client].append(texture)
        self.ids.append(texture)

    def change_look(self, client):
        if self.bodies[client]:
            body = self.pick(self.bodies[client])
            link = int(self.rng.integers(-1, p.getNumJoints(body, client)))
            color = {"rgbaColor": self.color()}
            texture = {"textureUniqueId": self.pick(self.textures[client])}
            change = self.pick([p.changeVisualShape, p.resetVisualShapeData])
            options = self.pick([color, texture, color | texture])
            change(body, link, self.pick([-1, -1, 0, 1]), **options, physicsClientId=client)

    def remove_body(self, client):
        if self.bodies[client]:
            body = self.pick(self.bodies[client])
            self.bodies[client].remove(body)
            p.removeBody(body, client)

    def move_and_step(self, client):
        for body in self.bodies[client]:
            p.resetBasePositionAndOrientation(body, *self.pose(), client)
            for joint in range(p.getNumJoints(body, client)):
                if p.getJointInfo(body, joint, client)[2] == p.JOINT_SPHERICAL:
                    p.resetJointStateMultiDof(body, joint, self.pose()[1], (1, 2, 3), client)
                else:
                    p.resetJointState(body, joint, self.rng.uniform(-0.3, 0.3), 5, client)
        if self.pick([False, True]):
            p.stepSimulation(client)

    def reset_or_change_caching(self, client):
        if self.pick([False, True]):
            self.set_caching(self.pick([0, 1]), [client])
        else:
            p.resetSimulation(physicsClientId=client)
            self.bodies[client], self.pending_shapes[client] = [], []
            self.textures[client] = [-1, 77]

    def draw(self, client):
        eye = self.rng.normal(size=3)
        eye *= self.rng.uniform(1, 3) / np.linalg.norm(eye)
        view = p.computeViewMatrix(eye, self.pose()[0] / 2, (0, 0, 1))
        planes = self.pick([0.01, 0.1, 0.5]), self.pick([2.5, 20])
        lens = p.computeProjectionMatrixFOV(self.rng.uniform(40, 90), 1.2, *planes)
        matrices = self.pick([(view, lens)] * 5 + [()])
        options = self.pick(
            [
                {},
                {"shadow": 1},
                {"shadow": 0, "flags": p.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX},
                {
                    "lightDirection": self.rng.normal(size=3),
                    "lightDistance": self.rng.uniform(1, 4),
                },
                {"lightColor": self.rng.uniform(0, 2, 3), "lightAmbientCoeff": self.rng.random()},
            ]
        )
        size = self.pick(SIZES)
        self.frames.append(p.getCameraImage(*size, *matrices, **options, physicsClientId=client))


def run_program(seed, is_patched):
    """Each run has a folder of its own, since PyBullet never forgets an OBJ file's texture."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        if is_patched:
            stack.enter_context(sb.patch_pybullet())
        program = RandomProgram(seed, Path(folder))
        program.run(60)
    return program


@pytest.mark.filterwarnings("error::sightbullet.SightBulletWarning")
@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_a_random_program_gets_the_same_frames(seed):
    stock, patched = (run_program(seed, is_patched) for is_patched in (False, True))
    assert patched.ids == stock.ids
    for theirs, ours in zip(stock.frames, patched.frames, strict=True):
        # About one sample in a million is within rounding error of a triangle's or a texel's edge.
        assert mismatches(theirs, ours).sum() <= 1
