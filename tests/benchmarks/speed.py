"""Speed and memory, as ratios within one run: python -m tests.benchmarks.speed"""

import gc
import math
import resource

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb
from tests.benchmarks import rivals
from tests.benchmarks.crowd import FOV, Crowd
from tests.benchmarks.timing import HEADER, finish, misses, race, report, resident_mb
from tests.helpers.reference import spatial_follow
from tests.helpers.shapes import ball, load


def agreement(name, found, ours):
    """Rays that graze a box within the engine's 2 mm may differ; nothing else may."""
    differing = len({*map(tuple, found)} ^ {*map(tuple, ours)})
    assert differing <= 0.002 * len(ours), f"{name} differs in {differing} sightings"
    return f"{name}: {differing} of {len(ours)} sightings differ."


def crowds():
    crowd = Crowd()
    report("Crowd, `scan_many`", race(crowd.baseline, crowd.all_at_once, 25, crowd.next_frame), 4.8)
    notes = [agreement("Baseline", crowd.pairs(crowd.baseline()), crowd.all_at_once())]
    result = race(crowd.read_aabbs, lambda: crowd.sight.scan(crowd.eyes[0]).seen, 100)
    report("One eye in the crowd, against a loop of `getAABB`", result, 1 / 3)
    crowd.watch(obstacles=None)
    result = race(crowd.baseline, crowd.all_at_once, 25, crowd.next_frame)
    report("Crowd, `obstacles=None`", result)

    crowd.watch(obstacles=crowd.boxes, geometry="visual")
    result = race(crowd.baseline, crowd.all_at_once, 25, crowd.next_snapshot)
    report("Crowd on a snapshot, `scan_many`", result, 30)
    notes.append(agreement("Visual", crowd.pairs(crowd.baseline()), crowd.all_at_once()))
    result = race(crowd.baseline, crowd.one_by_one, 25, crowd.next_snapshot)
    report("Crowd on a snapshot, one eye at a time (each)", result, 4, per=256)
    result = race(crowd.baseline, crowd.snapshot_and_scan, 25, crowd.next_frame)
    report("Crowd, taking the snapshot and then `scan_many`", result, 8)
    for name, (make, _) in rivals.installed().items():
        scan = make(crowd)
        report(f"Crowd, {name}'s rays", race(crowd.baseline, scan, 25, crowd.next_frame))
        notes.append(agreement(name, scan(), crowd.snapshot_and_scan()))
    small = Crowd(side=14, boxes=3, balls=10, eyes=64)
    result = race(small.baseline, small.one_by_one, 40, small.next_frame)
    report("One eye, 10 targets, 3 boxes", result, per=64)
    return notes


def big_crowd():
    crowd = Crowd(side=100 * math.sqrt(10), boxes=2000, balls=10_000, eyes=2560)
    report("Ten times the crowd", race(crowd.baseline, crowd.all_at_once, 5, crowd.next_frame), 4)


def long_range():
    """It runs first, since the process's peak can only rise."""
    crowd = Crowd(side=100 * math.sqrt(10), boxes=2000)
    crowd.all_at_once()
    crowd.sight.field, before = sb.Cone(FOV, 200), resident_mb()
    seen = len(crowd.all_at_once())
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3 - before
    if growth > 200:
        misses.append("memory at long range")
    return [f"A range of 200 m among 2,000 boxes: {seen} sightings, {growth:.0f} MB at the peak."]


def furnished_room():
    client, rng = p.connect(p.DIRECT), np.random.default_rng(0)
    p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
    load(client, "plane.urdf")
    load(client, "table/table.urdf", (2.5, 0, 0))
    load(client, "table_square/table_square.urdf", (3.2, 1.4, 0))
    load(client, "tray/traybox.urdf", (2.5, 0.2, 0.63))
    load(client, "franka_panda/panda.urdf", (2, -0.3, 0.63), useFixedBase=True)
    spots = rng.uniform((2.2, -1.2, 0.1), (4, 1.2, 1.2), (10, 3))
    targets = [load(client, "duck_vhacd.urdf", at, globalScaling=2) for at in spots[:5]]
    targets += [ball(client, at, 0.08) for at in spots[5:]]
    world = sb.World(client)
    world.refresh()
    eye, aim = (0, 0, 1.2), (3, 0, 0.6)
    camera = p.computeViewMatrix(eye, aim, (0, 0, 1))
    projection = p.computeProjectionMatrixFOV(70, 1, 0.1, 10)
    field, pose = sb.Frustum.from_projection(projection), sb.Pose.look_at(eye, aim)

    def render():
        image = p.getCameraImage(128, 128, camera, projection, physicsClientId=client)
        return np.unique(image[4])

    # In runs of ten, as a render empties the processor's caches and nobody does both.
    ten = range(10)
    for geometry, target in (("collision", None), ("visual", 40)):
        scan = sb.Sight(world, field, targets, samples=9, geometry=geometry).scan
        result = race(
            lambda: [render() for _ in ten], lambda s=scan: [s(pose).seen for _ in ten], 12
        )
        report(
            f"9 samples, 10 targets, against a 128 x 128 image, {geometry}", result, target, per=10
        )


def chains():
    rng, count = np.random.default_rng(0), 256
    positions, yaws = rng.uniform(-50, 50, (count, 3)), rng.uniform(0, 6, count)
    batch = sb.Chains(20, 0.25, 30, list(map(sb.Pose.from_yaw, positions, yaws)))
    singles = [sb.Chain(20, 0.25, 30, head) for head in map(sb.Pose.from_yaw, positions, yaws)]
    plain, heads = batch.positions.tolist(), {}

    def steer():
        yaws[:] += rng.uniform(-0.02, 0.045, count)
        positions[:] += 0.02 * np.c_[np.cos(yaws), np.sin(yaws), 0.3 * np.sin(3 * yaws)]
        turns = np.c_[np.zeros((count, 2)), np.sin(yaws / 2), np.cos(yaws / 2)]
        heads.update(arrays=(positions, turns), lists=(positions.tolist(), turns.tolist()))

    def loop():
        rule = 0.25, math.radians(30)
        plain[:] = [spatial_follow(*chain, *rule) for chain in zip(plain, *heads["lists"])]

    def one_by_one():
        for chain, *head in zip(singles, *heads["lists"]):
            chain.follow(sb.Pose(*head))

    def together():
        batch.follow(*heads["arrays"])

    result = race(loop, together, 60, lambda: (steer(), one_by_one()))
    report("256 chains of 20 links, against an inlined loop", result, 25)
    result = race(one_by_one, together, 60, lambda: (steer(), loop()))
    report("256 chains of 20 links, against a loop of `Chain`s", result)
    error = np.abs(batch.positions - [plain, [chain.positions for chain in singles]]).max()
    assert error < 1e-9
    return [f"Chains: positions differ from the loops' by {error:.0e} m."]


def long_chains():
    def scan_of(links, geometry):
        world = sb.World(p.connect(p.DIRECT))
        body = sb.PosedBody(world, sb.Chain(links))
        sight = sb.Sight(world, sb.Cone(360, 1000), body.bodies, geometry=geometry)
        return lambda: sight.scan(sb.Pose((1, 2, 1))).seen  # along it, which is the hardest

    for geometry in ("collision", "visual"):
        result = race(scan_of(100, geometry), scan_of(1000, geometry), 15)
        report(f"Scanning a chain of 1,000 links against one of 100, {geometry}", result, 1 / 12)


def endurance():
    crowd = Crowd(side=14, boxes=3, balls=10, eyes=50)
    sizes = []
    for frames in (40, 2000):
        for _ in range(frames):
            crowd.next_frame()
            crowd.one_by_one()
        gc.collect()
        sizes.append(resident_mb())
    if sizes[1] - sizes[0] > 1:
        misses.append("flat memory")
    return [f"100,000 scans grew the process by {sizes[1] - sizes[0]:.2f} MB."]


def main():
    print(HEADER)
    notes = long_range() + endurance() + crowds()
    big_crowd()
    furnished_room()
    long_chains()
    finish(*notes, *chains())


if __name__ == "__main__":
    main()
