"""A host that does everything to its world, against geometry worked out on the side.

SIGHTBULLET_HISTORIES=250 gives a long run, and `-s` shows how many verdicts were checked.
"""

import copy
import itertools
import os
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import sightbullet as sb
from tests.helpers.mesh_files import CORNERS, binary_stl
from tests.helpers.shapes import Shape, matrix, move, random_shape, random_turn

FLOOR = -60
SPREAD, DOUBT = 2.5, 0.01  # a line that passes this near a surface is not judged
seeds, picks = st.integers(0, 2**32), st.integers(0, 99)
verdicts = Counter()


@dataclass
class Thing:
    """One shape. An arm's swings about its body's Z axis, from `reach` along X."""

    shape: Shape
    kind: str
    reach: float = 0
    angle: float = 0
    is_drawn: bool = True

    def placed(self):
        turn = p.getQuaternionFromEuler((0, 0, self.angle))
        position = (
            self.shape.position + matrix(self.shape.orientation) @ matrix(turn)[:, 0] * self.reach
        )
        orientation = p.multiplyTransforms((0, 0, 0), self.shape.orientation, (0, 0, 0), turn)[1]
        return replace(self.shape, position=position, orientation=orientation)


@dataclass
class Saved:
    id: int
    things: dict = field(default_factory=dict)


def build(client, thing, file):
    shape, options = thing.shape, {"physicsClientId": client}
    pose = shape.position, shape.orientation
    if thing.kind == "concave":
        mesh = {"fileName": "cube.obj", "meshScale": np.multiply(shape.size, 2)}
        solid = p.createCollisionShape(
            p.GEOM_MESH, flags=p.GEOM_FORCE_CONCAVE_TRIMESH, **mesh, **options
        )
        return p.createMultiBody(0, solid, -1, *pose, **options)
    if thing.kind == "file":  # each is loaded from the same name, with other contents
        file.write_bytes(binary_stl(CORNERS * 2 * shape.size))
        look = p.createVisualShape(p.GEOM_MESH, fileName=str(file), **options)
        solid = p.createCollisionShape(p.GEOM_BOX, halfExtents=shape.size, **options)
        return p.createMultiBody(0, solid, look, *pose, **options)
    if thing.kind == "arm":
        solid = p.createCollisionShape(
            p.GEOM_BOX, halfExtents=shape.size, collisionFramePosition=(1, 0, 0), **options
        )
        look = p.createVisualShape(
            p.GEOM_BOX, halfExtents=shape.size, visualFramePosition=(1, 0, 0), **options
        )
        base, upright = (0, -1, -1, *pose, (0, 0, 0), (0, 0, 0, 1)), (0, 0, 0, 1)
        link = (
            1,
            solid,
            look,
            (0, 0, 0),
            upright,
            (0.5, 0, 0),
            upright,
            0,
            p.JOINT_REVOLUTE,
            (0, 0, 2),
        )
        return p.createMultiBody(*base, *([part] for part in link), **options)
    body = shape.build(client, mass=thing.kind == "loose", visual_only=thing.kind == "marker")
    if thing.kind == "loose":
        p.changeDynamics(body, -1, activationState=p.ACTIVATION_STATE_ENABLE_SLEEPING, **options)
    return body


class Host(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.client = p.connect(p.DIRECT)
        p.setAdditionalSearchPath(pybullet_data.getDataPath(), self.client)
        self.world, self.folder = sb.World(self.client), tempfile.TemporaryDirectory()
        p.setPhysicsEngineParameter(enableFileCaching=0, physicsClientId=self.client)
        self.world.tag("targets")
        self.sights = {
            g: sb.Sight(self.world, sb.Cone(), "targets", geometry=g)
            for g in ("collision", "visual")
        }

    def teardown(self):
        p.setPhysicsEngineParameter(enableFileCaching=1, physicsClientId=self.client)
        p.disconnect(self.client)
        self.folder.cleanup()

    @initialize(seed=seeds, bystanders=st.sampled_from([0, 0, 70, 270]))
    def start(self, seed, bystanders):
        self.bystanders, self.seed, self.scans = bystanders, seed, itertools.count()
        self.reset(seed)

    @rule(seed=seeds)
    def reset(self, seed):
        p.resetSimulation(physicsClientId=self.client)
        self.things, self.saved = {}, None
        far = p.createCollisionShape(p.GEOM_SPHERE, 0.1, physicsClientId=self.client)
        for index in range(self.bystanders):
            p.createMultiBody(0, far, -1, (index, 100, 0), physicsClientId=self.client)
        self.ground = self.level_ground(0)
        p.createMultiBody(0, self.ground, -1, (0, 0, FLOOR), physicsClientId=self.client)
        self.height = FLOOR
        for offset in range(6):
            self.add(seed + offset)

    def level_ground(self, height, **options):
        """Far below everything else. One corner is raised, to give it a thickness."""
        size = {"numHeightfieldRows": 17, "numHeightfieldColumns": 17, "meshScale": (2, 2, 1)}
        data = {"heightfieldData": [height + 0.01] + [height] * 288, "physicsClientId": self.client}
        return p.createCollisionShape(p.GEOM_HEIGHTFIELD, **size, **data, **options)

    @rule(height=st.floats(-3, 3))
    def replace_terrain(self, height):
        self.level_ground(height, replaceHeightfieldIndex=self.ground)
        self.height = FLOOR + height

    @invariant()
    def the_ground_is_where_it_was_put(self):
        above, below = (sb.Point((9, 9, self.height + rise)) for rise in (0.05, -0.05))
        eye = sb.Pose.look_at((8, 8.5, self.height + 0.5), above.position)
        for geometry in self.sights:
            sight = sb.Sight(self.world, sb.Cone(), [above, below], geometry=geometry)
            assert sight.scan(eye).seen == [above]

    @rule(seed=seeds)
    def add(self, seed):
        rng = np.random.default_rng(seed)
        kind = rng.choice(["fixed", "loose", "loose", "marker", "concave", "arm", "file"])
        shape = random_shape(rng, SPREAD, (0.1, 0.7))
        thing = Thing(
            replace(shape, kind="box") if kind in ("concave", "arm", "file") else shape,
            kind,
            kind == "arm",
        )
        body = build(self.client, thing, Path(self.folder.name, "part.stl"))
        self.things[body], self.saved = thing, None
        self.world.tag("targets", body)
        if kind == "file":  # what a file held is known only to a look before it is next rewritten
            self.sights["visual"].scan(sb.Pose((0, 0, 0)))

    def pick(self, index, *kinds):
        ids = [body for body, thing in self.things.items() if not kinds or thing.kind in kinds]
        return (ids[index % len(ids)], self.things[ids[index % len(ids)]]) if ids else (None, None)

    @precondition(lambda self: self.things)
    @rule(index=picks, seed=seeds, refill=st.booleans())
    def remove(self, index, seed, refill):
        body, _ = self.pick(index)
        p.removeBody(body, self.client)
        del self.things[body]
        self.saved = None
        if refill:  # with no scan between, and the same count of bodies
            self.add(seed)

    @precondition(lambda self: self.things)
    @rule(index=picks, seed=seeds)
    def teleport(self, index, seed):
        (body, thing), rng = self.pick(index), np.random.default_rng(seed)
        position = rng.uniform(-SPREAD, SPREAD, 3) - np.array([0, 40, 0]) * (rng.random() < 0.2)
        thing.shape = replace(thing.shape, position=position, orientation=random_turn(rng))
        move(self.client, body, position, thing.shape.orientation)

    @rule(index=picks, angle=st.floats(-3, 3), speed=st.floats(-30, 30))
    def bend(self, index, angle, speed):
        body, thing = self.pick(index, "arm")
        if thing:
            p.resetJointState(body, 0, angle, 0, self.client)
            p.setJointMotorControl2(
                body,
                0,
                p.VELOCITY_CONTROL,
                targetVelocity=speed,
                force=1e6,
                physicsClientId=self.client,
            )
            thing.angle = angle

    @precondition(lambda self: self.things)
    @rule(index=picks, group=st.sampled_from([0, 1, 4]))
    def filter(self, index, group):
        body, thing = self.pick(index)
        p.setCollisionFilterGroupMask(
            body, 0 if thing.kind == "arm" else -1, group, group, self.client
        )

    @precondition(lambda self: self.things)
    @rule(index=picks)
    def hide_or_show(self, index):
        body, thing = self.pick(index)
        thing.is_drawn ^= True
        link = 0 if thing.kind == "arm" else -1
        p.changeVisualShape(
            body, link, rgbaColor=(1, 1, 1, thing.is_drawn), physicsClientId=self.client
        )

    @rule(index=picks)
    def sleep(self, index):
        body, thing = self.pick(index, "loose")
        if thing:
            p.changeDynamics(
                body, -1, activationState=p.ACTIVATION_STATE_SLEEP, physicsClientId=self.client
            )

    @rule(seconds=st.sampled_from([1 / 240, 1 / 60]), count=st.integers(1, 3))
    def step(self, seconds, count):
        p.setTimeStep(seconds, self.client)
        for _ in range(count):
            p.stepSimulation(self.client)
        for body, thing in self.things.items():
            position, orientation = p.getBasePositionAndOrientation(body, self.client)
            thing.shape = replace(thing.shape, position=position, orientation=orientation)
            thing.angle = p.getJointState(body, 0, self.client)[0] if thing.kind == "arm" else 0

    @rule()
    def save(self):
        self.saved = Saved(p.saveState(self.client), copy.deepcopy(self.things))

    @precondition(lambda self: self.saved)
    @rule()
    def restore(self):
        p.restoreState(self.saved.id, physicsClientId=self.client)
        for body, thing in self.saved.things.items():
            self.things[body] = replace(thing, is_drawn=self.things[body].is_drawn)

    @rule()
    def sync(self):
        p.syncBodyInfo(self.client)

    @invariant()
    def every_verdict_is_the_oracles(self):
        rng = np.random.default_rng([self.seed, next(self.scans)])
        eye = sb.Pose(rng.uniform(-SPREAD - 1, SPREAD + 1, 3), random_turn(rng))
        cone = sb.Cone(rng.choice([120, 250, 360]), rng.uniform(2, 9))
        for geometry, sight in self.sights.items():
            sight.field = cone
            view = sight.scan(eye)
            for body in self.things:
                if expected := self.expected(eye, cone, geometry, body):
                    found = view[body]
                    assert (found.reason, found.blocker and found.blocker.body) == expected, (
                        geometry,
                        body,
                        self.things[body],
                        eye,
                        cone,
                    )
                    verdicts[geometry, expected[0]] += 1

    def expected(self, eye, cone, geometry, body):
        """The reason and the blocker, or None if a surface or an edge is too near to call."""
        shapes = {other: thing.placed() for other, thing in self.things.items()}
        target, gaps = (
            self.things[body],
            {b: s.signed_distance(eye.position)[0] for b, s in shapes.items()},
        )
        if not target.is_drawn and (geometry == "visual" or target.kind == "marker"):
            return "out_of_range", None
        line = np.subtract(shapes[body].position, eye.position)
        off_axis = np.degrees(np.arccos(np.dot(line, eye.forward) / np.linalg.norm(line)))
        if min(gaps.values()) < DOUBT or abs(gaps[body] - cone.range) < DOUBT:
            return None
        if gaps[body] > cone.range:
            return "out_of_range", None
        if abs(off_axis - cone.fov_deg / 2) < 0.5 or off_axis > cone.fov_deg / 2:
            return ("outside_cone", None) if off_axis > cone.fov_deg / 2 + 0.5 else None
        points = eye.position + np.linspace(0, 1, 3000)[:, None] * line
        entries = {}
        for other, thing in self.things.items():
            if other == body or (
                thing.is_drawn if geometry == "visual" else thing.kind != "marker"
            ):
                distances = shapes[other].signed_distance(points)
                if distances.min() < DOUBT:  # where it surely has not entered, and surely has
                    sure = np.argmax(distances < -DOUBT) or len(points)
                    entries[other] = np.argmax(distances < DOUBT), sure
        first, *rest = sorted(entries, key=entries.get)
        if rest and entries[first][1] >= entries[rest[0]][0]:
            return None
        return ("visible", None) if first == body else ("blocked", first)


def test_no_history_of_the_world_gives_a_wrong_verdict():
    histories = int(os.environ.get("SIGHTBULLET_HISTORIES", 20))
    run_state_machine_as_test(
        Host, settings=settings(max_examples=histories, stateful_step_count=30)
    )
    print(f"{verdicts.total()} verdicts: {dict(verdicts)}")
    assert len(verdicts) == 8
    assert min(verdicts.values()) > 50
