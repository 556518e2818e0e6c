"""The tracer and the rasteriser work in single precision, which must never show."""

import numpy as np
import pybullet as p
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.shapes import Shape, matrix, random_turn

SEEDS, OFFSETS = st.integers(0, 2**32), st.sampled_from([0, 1e3, 1e6])


@pytest.fixture(scope="module")
def globe(tmp_path_factory):
    """A closed mesh of 5,120 triangles: its file, and the mesh as it is stored there."""
    path = tmp_path_factory.mktemp("meshes") / "globe.stl"
    trimesh.creation.icosphere(4).export(path)
    return str(path), trimesh.load(path)


def add_mesh(client, file, scale, position, orientation):
    shape = p.createVisualShape(p.GEOM_MESH, fileName=file, meshScale=scale, physicsClientId=client)
    return p.createMultiBody(0, -1, shape, position, orientation, physicsClientId=client)


@settings(max_examples=15)
@given(SEEDS, OFFSETS, st.sampled_from([3, 300]))
def test_no_ray_slips_through_a_vertex_or_an_edge(client, world, globe, seed, offset, distance):
    p.resetSimulation(physicsClientId=client)
    (file, mesh), rng = globe, np.random.default_rng(seed)
    center, turn, scale = offset + rng.random(3), random_turn(rng), rng.uniform(0.5, 1, 3)
    add_mesh(client, file, scale, center, turn)
    eye = distance * matrix(random_turn(rng))[0]
    seams = np.vstack([mesh.vertices, mesh.vertices[mesh.edges_unique].mean(1)])
    to_seams = (seams[seams @ eye > 0.75 * distance] - eye) * scale @ matrix(turn).T
    origin = center + eye * scale @ matrix(turn).T
    hits = world.snapshot().cast(origin, to_seams, range=1000)
    assert hits.distances == pytest.approx(np.linalg.norm(to_seams, axis=1), abs=2e-4)


@settings(max_examples=15)
@given(SEEDS, OFFSETS)
def test_no_ray_slips_between_two_thin_boxes_that_abut(client, world, seed, offset):
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    turn, center = random_turn(rng), offset + rng.random(3)
    for side in (-1, 1):  # one is upside down, so that they round differently
        orientation = turn if side < 0 else (turn[3], turn[2], -turn[1], -turn[0])
        at = center + side * matrix(turn)[:, 1]
        Shape("box", (1e-9, 1, 1), at, orientation).build(client, visual_only=True)
    seam = np.linspace((5, 0, -0.9), (5, 0, 0.9), 500) @ matrix(turn).T
    assert (world.snapshot().cast(center - 5 * matrix(turn)[:, 0], seam).body >= 0).all()


@settings(max_examples=15)
@given(SEEDS, OFFSETS, st.sampled_from([1.05, 3, 3000]), st.sampled_from([24, 200]))
def test_pixels_are_the_rays_through_them(client, world, globe, seed, offset, distance, size):
    """The rasteriser and the tracer share no arithmetic."""
    p.resetSimulation(physicsClientId=client)
    rng = np.random.default_rng(seed)
    center = offset + rng.random(3)
    add_mesh(client, globe[0], (1, 1, 1), center, random_turn(rng))
    eye = sb.Pose.look_at(center + distance * matrix(random_turn(rng))[0], center)
    fov = 2 * np.degrees(np.arctan(1.3 / distance))
    camera = sb.Camera(world, sb.Frustum(fov, fov, 5000), size, size)
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    row, column = np.indices((size, size))
    rays = np.stack([np.ones_like(row), (cx - column) / fx, (cy - row) / fy], -1)
    hits = world.snapshot().cast(eye.position, rays @ matrix(eye.orientation).T, range=5000)
    image = camera.capture(eye)
    is_drawn, gaps = image.body >= 0, np.linalg.norm(np.cross(rays, (distance, 0, 0)), axis=2)
    gaps /= np.linalg.norm(rays, axis=2)  # of each ray from the centre
    assert is_drawn[gaps < 0.998].all() and not is_drawn[gaps > 1].any()
    inner = gaps < 0.95
    assert np.abs(image.points - hits.points)[inner].max() < 3e-6 * distance  # as the manual says
