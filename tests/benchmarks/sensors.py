"""The camera, the lidar and visual sight, for speed: python -m tests.benchmarks.sensors"""

import gc
import itertools
import time
from functools import partial

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb
from sightbullet.support.internals import internal
from tests.benchmarks import rivals
from tests.benchmarks.timing import HEADER, finish, misses, race, report, resident_mb
from tests.helpers.rendering import TABLE_EYE, busy_table, hills, projection, view_matrix
from tests.helpers.shapes import load, matrix, random_turn, step

LIDAR_EYE = sb.Pose((0.1, -0.6, 0.85))


def new_world():
    world = sb.World(p.connect(p.DIRECT))
    p.setAdditionalSearchPath(pybullet_data.getDataPath(), world.client_id)
    return world, world.client_id


def triangles_of(client):
    """(n, 3, 3) in the world, for the rivals. The few round shapes are left out."""
    (seen,), found = internal(sb.World(client).snapshot()).geometries(None).seen, []
    for root, size, frame in zip(seen.shapes.mesh_roots, seen.shapes.sizes, seen.shapes.frames):
        first, count, _ = seen.pool.spans[root] * (root >= 0)
        corners = seen.pool.corners[:, first : first + count].T.reshape(-1, 3, 3)
        found.append(corners * size @ matrix(frame[3:]).T + frame[:3])
    return np.concatenate(found)


def first_look():
    """Its meshes are new to the process, but the kernels are loaded."""
    world, client = new_world()
    load(client, "sphere2.urdf")
    sb.Camera(world, sb.Frustum()).capture(TABLE_EYE)
    busy_table(client)
    start = time.perf_counter()
    sb.Camera(world, sb.Frustum()).capture(TABLE_EYE)
    seconds, count = time.perf_counter() - start, len(triangles_of(client))
    if seconds / count > 1.5 / 200_000:
        misses.append("first look")
    return f"The table has {count:,} triangles. The first look took {seconds:.2f} s."


def race_points(camera):
    images = []
    return race(lambda: images.append(camera.capture(TABLE_EYE)), lambda: images.pop().points, 20)


def table():
    (world, client), ticks = new_world(), itertools.count()
    arm, _ = busy_table(client)
    casters = {name: make(triangles_of(client)) for name, (_, make) in rivals.installed().items()}

    def wave():
        p.resetJointState(arm, 1, 0.5 * np.sin(next(ticks) / 5), 0, client)

    for width, height in ((128, 128), (640, 480)):
        lens = projection(60, width / height)
        camera = sb.Camera(world, sb.Frustum.from_projection(lens), width, height)
        options = width, height, view_matrix(TABLE_EYE), lens

        def render(options=options):
            return p.getCameraImage(*options, physicsClientId=client)

        def capture(camera=camera):
            image = camera.capture(TABLE_EYE)
            return image.depth, image.body

        report(f"Camera, {width} x {height}", race(render, capture, 20, wave), 30)
        if width > 128:
            report("Its `points`, against a capture", race_points(camera), 1)
        (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
        row, column = np.indices((height, width)).reshape(2, -1)
        rays = np.stack([np.ones(len(row)), (cx - column) / fx, (cy - row) / fy], 1)
        rays = rays / np.linalg.norm(rays, axis=1)[:, None] @ matrix(TABLE_EYE.orientation).T
        for name, cast in casters.items():
            report(f"The same, {name}", race(render, lambda: cast(TABLE_EYE.position, rays), 5))  # noqa: B023

    lidar = sb.Lidar.rings(world, 16, 1024)
    bearing, rise = np.radians(np.meshgrid(lidar.bearings_deg, lidar.elevations_deg)).reshape(2, -1)
    rays = np.stack(
        [np.cos(bearing) * np.cos(rise), np.sin(bearing) * np.cos(rise), np.sin(rise)], 1
    )
    starts = np.tile(LIDAR_EYE.position, (len(rays), 1))

    def batches():
        halves = zip(np.split(starts, 2), np.split(starts + 30 * rays, 2))  # one would be too large
        return [
            [hit[2] for hit in p.rayTestBatch(*half, physicsClientId=client)] for half in halves
        ]

    report("Lidar, 16 x 1,024", race(batches, lambda: lidar.scan(LIDAR_EYE).ranges, 20, wave), 45)
    for name, cast in casters.items():
        report(f"The same, {name}", race(batches, lambda: cast(LIDAR_EYE.position, rays), 5))  # noqa: B023


def other_worlds():
    eye, lens = sb.Pose.look_at((2, 1, 1.5), (0, 0, 0.5)), projection(60, 4 / 3)
    for name in ("humanoid", "ant", "half_cheetah", "walker2d", "hopper", "terrain"):
        world, client = new_world()
        if name == "terrain":
            hills(client)
        else:
            p.loadMJCF(f"mjcf/{name}.xml", physicsClientId=client)
        camera = sb.Camera(world, sb.Frustum.from_projection(lens), 320, 240)
        render = partial(p.getCameraImage, 320, 240, eye.view_matrix, lens, physicsClientId=client)
        result = race(render, lambda camera=camera: camera.capture(eye).depth, 10)
        report(f"Camera, 320 x 240, {name}", result, None if name == "terrain" else 5)


def pile():
    (world, client), rng = new_world(), np.random.default_rng(0)
    p.setGravity(0, 0, -10, client)
    load(client, "plane.urdf")
    load(client, "tray/traybox.urdf")
    kinds = itertools.cycle(["duck_vhacd.urdf", "objects/mug.urdf", "teddy_vhacd.urdf"])
    spots = [(*rng.uniform(-0.05, 0.05, 2), 0.1 + 0.15 * index) for index in range(10)]
    meshes = [load(client, next(kinds), at, random_turn(rng), globalScaling=1.5) for at in spots]
    step(client, 700)
    eye, lens, ten = sb.Pose.look_at((0.5, 0.2, 0.6), (0, 0, 0.05)), projection(60), range(10)

    def render():
        return [
            p.getCameraImage(128, 128, view_matrix(eye), lens, physicsClientId=client) for _ in ten
        ]

    for geometry, target in (("visual", 20), ("collision", None)):
        sight = sb.Sight(
            world, sb.Frustum.from_projection(lens), meshes, samples=32, geometry=geometry
        )
        result = race(render, lambda sight=sight: [sight.scan(eye).seen for _ in ten], 10)
        report(f"32 samples, 10 meshes in a pile, {geometry}", result, target, per=10)


def arm_poses():
    (world, client), rng = new_world(), np.random.default_rng(0)
    arm, objects = busy_table(client)
    poses = rng.normal((0, -0.3, 0, -2, 0, 1.8, 0.8), 0.3, (1000, 7)).tolist()
    sight = sb.Sight(world, sb.Frustum(70, 70, 3), objects[:1], samples=32, geometry="visual")
    wrist = sb.Mount(arm, "panda_hand", (0, 0, 0.05), forward=(0, 0, 1))

    def by_resetting():
        for angles in poses:
            for joint, angle in enumerate(angles):
                p.resetJointState(arm, joint, angle, 0, client)
            yield sight.scan(wrist).seen

    def by_moved():
        snapshot = world.snapshot()
        for angles in poses:
            yield sight.scan(wrist, snapshot.moved(arm, joints=dict(enumerate(angles)))).seen

    assert [*by_resetting()] == [*by_moved()]
    result = race(lambda: [*by_resetting()], lambda: [*by_moved()], 5)
    report("1,000 arm poses by `moved`, against live scans", result, 3)


def resets():
    (world, client), sizes = new_world(), []
    camera, sight = (
        sb.Camera(world, sb.Frustum(), 32, 32),
        sb.Sight(world, sb.Cone(), [], samples=9),
    )
    for count, looks in ((100, True), (1000, False), (1000, True)):
        for _ in range(count):
            p.resetSimulation(physicsClientId=client)
            sight.targets = [load(client, name) for name in ("duck_vhacd.urdf", "objects/mug.urdf")]
            if looks:
                camera.capture(TABLE_EYE), sight.scan(TABLE_EYE)
        gc.collect()
        sizes.append(resident_mb())
    alone, watched = np.diff(sizes)
    if watched - alone > 2:
        misses.append("flat memory")
    return f"1,000 resets grew the process by {watched:.1f} MB, and {alone:.1f} MB with no sensor."


def main():
    note = first_look()
    print(HEADER)
    table()
    other_worlds()
    pile()
    arm_poses()
    finish(note, resets())


if __name__ == "__main__":
    main()
