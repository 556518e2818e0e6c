"""Threads on one snapshot: no lock, no GIL in the long kernels, and the serial results."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sightbullet as sb
from sightbullet.engine.client import ENGINE_LOCK
from sightbullet.support.lazy import cached_property
from sightbullet.world.snapshot import lock_for
from tests.helpers import lenses
from tests.helpers.rendering import busy_table, hills

EYES = [sb.Pose.look_at((np.cos(turn), np.sin(turn), 1.3), (0, 0, 0.7)) for turn in range(12)]


def make_query(world, targets):
    """Returns a function that makes every kind of query, with new sensors."""
    cameras = [
        sb.Camera(world, sb.Frustum(), 96, 64, light=sb.Light(shadows=True), stereo=sb.Stereo()),
        lenses.calibrated(world, "equidistant", 96, 64),
    ]
    lidar = sb.Lidar.rings(world, 8, 256, noise=0.01, dropout=0.1)
    sight = sb.Sight(world, sb.Cone(), targets, samples=16, geometry="visual")

    def query(eye, snapshot):
        images = [camera.capture(eye, snapshot) for camera in cameras]
        arrays = [
            array for one in images for array in (one.rgb, one.depth, one.points, one.normals)
        ]
        arrays += [lidar.scan(eye, snapshot).points, sight.scan_many([eye], snapshot).fraction]
        arrays += [sight.fan(eye, 9, snapshot).distances, sight.outline(eye, snapshot)]
        arrays += [sight.sees([eye], [(0, 0, 1)], snapshot=snapshot)]
        arrays += [snapshot.cast(eye.position, eye.forward).points]
        return [array.tobytes() for array in arrays]

    return query


def test_shared_sensors_give_the_serial_results_in_any_order_without_the_engines_lock(world):
    _, objects = busy_table(world.client_id)
    serial, threaded = make_query(world, objects), make_query(world, objects)
    still = world.snapshot()
    jobs = [(eye, still) for eye in EYES]
    jobs += [(EYES[0], still.moved(objects[0], sb.Pose((0, y, 1)))) for y in (-0.1, 0, 0.1)]
    pool = ThreadPoolExecutor(4)
    with pool, ENGINE_LOCK:
        results = [*pool.map(threaded, *zip(*jobs[::-1]), timeout=200)]
    assert results[::-1] == [serial(*job) for job in jobs]


def test_a_snapshot_that_still_needs_the_engine_takes_its_lock(world):
    hills(world.client_id)
    assert lock_for(world.snapshot()) is lock_for(None) is ENGINE_LOCK


def test_two_objects_compute_their_lazy_arrays_at_once():
    both_inside = threading.Barrier(2, timeout=10)

    class Lazy:
        @cached_property
        def value(self):
            return both_inside.wait()

    pair = Lazy(), Lazy()
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda one: one.value, pair)) == [0, 1]
    assert sorted(one.value for one in pair) == [0, 1]


@pytest.mark.parametrize("name", ["depth", "points", "rgb", "normals", "body", "link"])
def test_an_images_arrays_use_that_property(name):
    assert isinstance(vars(sb.Image)[name], cached_property)
