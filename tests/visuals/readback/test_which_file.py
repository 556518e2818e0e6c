"""A mesh belongs to the body that loaded it, whatever becomes of its file."""

import os
from types import SimpleNamespace

import pybullet as p
import pybullet_data
import pytest

import sightbullet as sb
from sightbullet.visuals.assets import files
from tests.helpers.mesh_files import CORNERS, binary_stl, obj

EYE = sb.Pose((0, 0, 0))


def cube(path, side):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(
        (obj(corners=CORNERS * side), binary_stl(CORNERS * side))[path.suffix == ".stl"]
    )
    return str(path)


def drawn(client, name, y=0):
    look = p.createVisualShape(p.GEOM_MESH, fileName=name, physicsClientId=client)
    return p.createMultiBody(0, -1, look, (5, y, 0), physicsClientId=client)


def side_seen(world, y=0):
    return pytest.approx(2 * (5 - sb.Lidar(world, [0]).scan(sb.Pose((0, y, 0))).ranges[0, 0]))


@pytest.fixture
def no_file_cache(client):
    p.setPhysicsEngineParameter(enableFileCaching=0, physicsClientId=client)
    yield
    p.setPhysicsEngineParameter(enableFileCaching=1, physicsClientId=client)


@pytest.mark.parametrize("name", ["a.obj", "a.stl"])
@pytest.mark.parametrize("by_reset", [True, False])
def test_a_file_is_followed_from_episode_to_episode(
    client, world, tmp_path, no_file_cache, name, by_reset
):
    for side in (1, 2, 3, 1, 1.01):
        body = drawn(client, cube(tmp_path / name, side))
        assert side_seen(world) == side
        p.resetSimulation(physicsClientId=client) if by_reset else p.removeBody(body, client)


@pytest.mark.parametrize("frozen_time", ["st_ctime_ns", "st_mtime_ns"], ids=["windows", "copy"])
def test_a_rewrite_is_noticed_when_one_of_the_file_times_stays(
    client, world, tmp_path, no_file_cache, monkeypatch, frozen_time
):
    """On Windows `st_ctime` is the time of creation, and a copy can preserve `st_mtime`."""

    def stat(path):
        real = os.stat(path)
        fields = {name: getattr(real, name) for name in dir(real) if name.startswith("st_")}
        return SimpleNamespace(**fields | {frozen_time: 1})

    monkeypatch.setattr(files, "os", SimpleNamespace(stat=stat, path=os.path))
    for side in (1, 2):  # both files have the same size
        body = drawn(client, cube(tmp_path / "a.stl", side))
        assert side_seen(world) == side
        p.removeBody(body, client)


def test_each_body_keeps_the_contents_that_it_loaded(client, world, tmp_path, no_file_cache):
    first = drawn(client, cube(tmp_path / "a.obj", 1))
    assert side_seen(world) == 1
    drawn(client, cube(tmp_path / "a.obj", 2), y=9)
    assert (side_seen(world), side_seen(world, 9)) == (1, 2)
    p.changeVisualShape(first, -1, rgbaColor=(1, 0, 0, 1), physicsClientId=client)
    assert side_seen(world) == 1
    p.resetSimulation(physicsClientId=client)
    drawn(client, str(tmp_path / "a.obj"))
    assert side_seen(world) == 2


@pytest.mark.parametrize("name", ["a.obj", "a.stl"])
def test_the_engines_cached_copy_is_seen_and_not_the_new_file(client, tmp_path, name):
    for side in (1, 2):
        p.resetSimulation(physicsClientId=client)
        drawn(client, cube(tmp_path / name, side))
        assert side_seen(sb.World(client)) == 1


def test_a_deleted_file_is_kept_through_a_change_of_colour(client, world, tmp_path):
    body = drawn(client, cube(tmp_path / "a.obj", 2))
    assert side_seen(world) == 2
    os.remove(tmp_path / "a.obj")
    p.changeVisualShape(body, -1, rgbaColor=(1, 0, 0, 1), physicsClientId=client)
    assert side_seen(world) == 2


def test_a_relative_name_follows_the_working_directory(
    client, tmp_path, monkeypatch, no_file_cache
):
    cube(tmp_path / "one" / "a.stl", 1), cube(tmp_path / "two" / "a.stl", 2)
    monkeypatch.chdir(tmp_path / "one")
    world, _ = sb.World(client), drawn(client, "a.stl")
    monkeypatch.chdir(tmp_path)
    assert side_seen(world) == 1
    monkeypatch.chdir(tmp_path / "two")
    drawn(client, "a.stl", y=9)
    assert (side_seen(world), side_seen(world, 9)) == (1, 2)


def test_a_stock_file_does_not_stand_in_for_its_namesake(client, world, tmp_path):
    p.setAdditionalSearchPath(os.path.dirname(cube(tmp_path / "cube.obj", 2)), client)
    drawn(client, "cube.obj")
    with pytest.raises(sb.UnknownShapeError, match=r"body 0 .*'cube\.obj'.*mesh_folders"):
        side_seen(world)
    world.mesh_folders = [tmp_path]
    assert side_seen(world) == 2
    p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
    p.resetSimulation(physicsClientId=client)
    drawn(client, "cube.obj")
    assert side_seen(sb.World(client)) == 1
    with pytest.raises(sb.InvalidValueError, match="a folder that exists"):
        sb.World(client, [tmp_path / "nowhere"])


def test_a_file_is_read_once_for_all_bodies_and_worlds(client, tmp_path, monkeypatch):
    reads, read = [], files.read_mesh_file
    monkeypatch.setattr(files, "read_mesh_file", lambda path: reads.append(path) or read(path))
    name = cube(tmp_path / "a.obj", 1)
    drawn(client, name), drawn(client, name, y=9)
    assert [side_seen(sb.World(client)), side_seen(sb.World(client), 9), len(reads)] == [1, 1, 1]
