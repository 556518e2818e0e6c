"""The shipped scenes' contract, and how creatures and prey behave."""

import copy
import gc
import math
import pickle
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers import contract
from tests.helpers.driving import deepest
from tests.helpers.mesh_files import ascii_stl, collada, obj
from tests.helpers.shapes import ball, box, move

WALL = '{ shape = "box", size = [0.3, 5, 1], position = [0, 0, 0.5] }'


@pytest.fixture
def open_scene(tmp_path):
    opened = []

    def open_scene(creatures, prey="", obstacles=""):
        path = tmp_path / f"{len(opened)}.toml"
        tables = f"creatures = [{creatures}]\nprey = [{prey}]\nobstacles = [{obstacles}]"
        path.write_text(f"format = 1\n{tables}")
        opened.append(sb.Simulation.open(path))
        return opened[-1]

    yield open_scene
    for sim in opened:
        sim.close()


def run(sim, seconds):
    for _ in range(round(seconds * 60)):
        sim.step()
        yield sim.creatures[0]


@pytest.mark.parametrize("scene", contract.SCENES)
def test_a_shipped_scene_keeps_the_contract(scene):
    seconds = 8 if scene == "swarm" else 20
    outcome = contract.run(scene, 0, seconds)
    assert contract.breaches(outcome, contract.replay(scene, 0, seconds)) == []


@pytest.mark.parametrize("seed", range(20))
def test_the_default_scene_makes_a_catch(seed):
    with sb.Simulation.open(seed=seed) as sim:
        assert any(creature.catches for creature in run(sim, 120))


def test_the_arenas_links_meet_their_limit_and_never_pass_it():
    with sb.Simulation.open() as sim:
        worst = 0
        for creature in run(sim, 30):
            rods = np.diff(creature.positions[:, :2] @ (1, 1j))
            worst = max(worst, np.abs(np.angle(rods[1:] / rods[:-1], deg=True)).max())
        assert sim.max_bend_deg == pytest.approx(28)
    assert 20 < worst <= 28 + 1e-6


def test_two_simulations_in_turn_and_a_reset_repeat_a_lone_run():
    alone = [*contract.replay("minimal", 3, 3)][-1]
    with sb.Simulation.open("minimal", seed=3) as sim, sb.Simulation.open("reef") as other:
        for _ in range(2):
            for _ in zip(run(sim, 3), run(other, 3)):
                pass
            assert [sim.creatures[0].positions.tolist()] == alone
            prey = sim.prey[0].pose
            sim.reset()
        sim.reset(4)
        assert [*run(sim, 3)] and sim.prey[0].pose != prey


def test_moving_a_hidden_prey_does_not_change_the_path(open_scene):
    def path(places):
        hunter = "{ position = [-4, -1], waypoints = [[-2, 1], [-6, 1], [-4, -1]] }"
        sim = open_scene(hunter, "{ position = [0.5, 0], speed = 0 }", WALL)
        reasons, points = set(), []
        for creature in run(sim, 8):
            move(sim.world.client_id, sim.prey[0].body, places[sim.steps // 10 % len(places)])
            reasons.add(creature.view[sim.prey[0].body].reason)
            points.append(creature.pose.position)
        return points, reasons

    still, reasons = path([(0.5, 0, 0.2)])
    assert "blocked" in reasons
    assert path([(0.5, 1, 0.2), (9, 5, 0.2), (0.6, -1, 0.2)])[0] == still
    assert path([(-1, -1, 0.2)])[0] != still  # a prey that it sees does change it


def test_it_chases_then_searches_beyond_where_it_last_saw_then_patrols(open_scene):
    hunter = "{ position = [-5, 0], waypoints = [[-5, -5]], cone = { range = 8 } }"
    sim = open_scene(hunter, "{ position = [1, 2], speed = 0 }")
    states, nearest = [creature.state for creature in run(sim, 0.5)], math.inf
    move(sim.world.client_id, sim.prey[0].body, (30, 30, 0.2))
    for creature in run(sim, 25):
        states.append(creature.state)
        nearest = min(nearest, math.dist(creature.pose.position[:2], (1, 2)))
    assert [state for state, _ in groupby(states)] == ["chase", "search", "patrol"]
    assert nearest < 4  # it lost sight at 5.4 m, and can see that the place itself is empty


def test_it_catches_the_nearer_prey_which_reappears_elsewhere(open_scene):
    prey = "{ position = [4, -2], speed = 0 }, { position = [2, 1.5], speed = 0 }"
    sim = open_scene("{ position = [0, 0] }", prey)
    hunter = next(creature for creature in run(sim, 3) if creature.catches)
    assert math.dist(hunter.pose.position[:2], (2, 1.5)) < 0.5
    assert math.dist(hunter.pose.position, sim.prey[1].pose.position) > 3


def test_it_finds_its_way_out_of_a_trap_within_its_limits(open_scene):
    side = '{{ shape = "box", size = [4, 0.3, 1], position = [-2, {}, 0.5] }}'
    hunter = "{ position = [-1, 0], waypoints = [[3, 0]], speed = 1.5, turn_rate_deg = 90 }"
    sim = open_scene(hunter, obstacles=", ".join([WALL, side.format(2.4), side.format(-2.4)]))
    poses = [creature.pose for creature in run(sim, 30)]
    heads, facing = np.array([pose.position for pose in poses]), [pose.yaw for pose in poses]
    assert np.linalg.norm(heads[:, :2] - (3, 0), axis=1).min() < 1
    assert np.linalg.norm(np.diff(heads, axis=0), axis=1).max() <= 1.5 / 60 + 1e-9
    assert np.abs(np.diff(np.unwrap(facing))).max() <= math.radians(90) / 60 + 1e-9


def test_prey_flee_only_from_what_they_see(open_scene):
    def escape(cone):
        sim = open_scene("{ position = [-2, 0], speed = 0 }", f"{{ position = [0, 0], {cone} }}")
        assert [*run(sim, 3)]
        return sim.prey[0].pose.position[0]

    assert escape("cone = { fov_deg = 360, range = 9 }") > 2
    assert escape("cone = { fov_deg = 360, range = 0.1 }") < 1.5


def test_creatures_hide_prey_from_each_other(open_scene):
    pair = "{ position = [-3, 0] }, { position = [0, 0.3], yaw_deg = 90 }"
    sim = open_scene(pair, "{ position = [2, 0] }")
    assert sim.creatures[0].view[sim.prey[0].body].blocker.body in sim.creatures[1].bodies


def test_a_command_steers_and_a_wall_stops_it(open_scene):
    sim = open_scene("{ position = [-3, 0] }", obstacles=WALL)
    sim.creatures[0].command = sb.Command(throttle=1)
    *_, creature = run(sim, 3)
    assert creature.pose.position[:2] == pytest.approx((-0.15 - 0.16, 0), abs=2 / 60)


def test_a_closed_simulation_says_so():
    with sb.Simulation.open("minimal") as sim:
        sim.close()
    with pytest.raises(sb.DisconnectedError):
        sim.step()


def test_a_removed_prey_is_named_at_every_step_until_a_reset():
    with sb.Simulation.open("minimal") as sim:
        body, start = sim.prey[0].body, sim.creatures[0].pose
        p.removeBody(body, sim.world.client_id)
        for _ in range(2):
            with pytest.raises(sb.NotFoundError, match=f"prey's body {body} has been removed"):
                sim.step()
        assert sim.creatures[0].pose == start
        sim.reset()
        sim.step()


def test_a_dict_opens_as_its_file_does_by_the_same_rules():
    scene = msgspec.toml.decode((Path(__file__).parents[2] / "scenes" / "minimal.toml").read_text())
    scene["Arena"] = {"size": np.array(scene.pop("arena")["size"], float)}
    with sb.Simulation.open(scene, seed=3) as sim:
        assert [*run(sim, 1)][-1].positions.tolist() == next(contract.replay("minimal", 3, 1))[0]
    scene["prey"].append(scene)
    with pytest.raises(sb.SceneError, match="nested too deeply"):
        sb.Simulation.open(scene)
    with pytest.raises(sb.SceneError, match=r"the scene: unknown key creatures\[0\].sped"):
        sb.Simulation.open({"format": 1, "creatures": [{"sped": 1}]})


def test_added_bodies_fall_block_and_are_caught(open_scene):
    sim = open_scene("{ position = [-4, 0], waypoints = [[3, 0]] }")
    client, hunter = sim.world.client_id, sim.creatures[0]
    dropped, wall = ball(client, (3, 0, 2), mass=1), box(client, (0, 0, 0.5), (0.1, 2, 0.5))
    sim.world.tag("obstacles", wall)
    sim.world.tag("prey", dropped)
    for _ in run(sim, 2):
        assert deepest(client, hunter.bodies[0], [wall]) < 0.002
    assert p.getBasePositionAndOrientation(dropped, client)[0] == pytest.approx(
        (3, 0, 0.2), abs=0.01
    )
    assert any(hunter.catches for _ in run(sim, 8))
    assert math.dist(p.getBasePositionAndOrientation(dropped, client)[0], hunter.pose.position) > 3
    sim.reset()
    assert (sim.world.members("prey"), [*sim.world.members("obstacles")]) == ((), sim.obstacles)


@pytest.mark.parametrize("name", ["cube.obj", "ascii.stl", "quads.dae"])
@pytest.mark.parametrize("concave", [False, True])
def test_a_mesh_obstacle_is_a_hull_or_a_shell(tmp_path, name, concave):
    files = {"cube.obj": obj(), "ascii.stl": ascii_stl(), "quads.dae": collada(quads=True)}
    (tmp_path / name).write_bytes(files[name])
    mesh = {
        "shape": "mesh",
        "file": tmp_path / name,
        "scale": 3,
        "position": [4, 0, 1],
        "concave": concave,
    }
    with sb.Simulation.open(
        {"format": 1, "creatures": [{"position": [0, 0]}], "obstacles": [mesh]}
    ) as sim:
        assert sim.world.overlap_sphere((4, 0, 1), 0.5) == sim.obstacles[: not concave]
        for geometry in ("collision", "visual"):
            sweep = sb.Lidar(sim.world, [0], geometry=geometry).scan(sb.Pose((0, 0, 1)))
            assert sweep.ranges[0, 0] == pytest.approx(2.5, abs=0.005)


def test_a_damaged_mesh_or_a_loose_concave_one_is_refused(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0")
    for extra, words in (
        ({"file": tmp_path / "a.obj"}, "no triangles"),
        ({"concave": True, "mass": 1}, "0 for a concave"),
    ):
        mesh = {"shape": "mesh", "file": "cube.obj", "position": [4, 0, 1]} | extra
        with pytest.raises(sb.SceneError, match=rf"obstacles\[0\].*{words}"):
            sb.Simulation.open({"format": 1, "creatures": [{}], "obstacles": [mesh]})


def test_roll_comes_after_yaw_and_pitch(open_scene):
    turned = (
        '{ shape = "box", size = [1, 2, 3], position = [5, 0, 2], yaw_deg = 90, roll_deg = 90 }'
    )
    sim = open_scene("{}", obstacles=turned)
    assert np.ptp(p.getAABB(sim.obstacles[0], -1, sim.world.client_id), axis=0) == pytest.approx(
        (3, 1, 2)
    )


def test_a_waypoint_in_an_obstacle_opens_with_a_warning(open_scene):
    with pytest.warns(sb.SightBulletWarning, match=r"creatures\[0\].waypoints\[1\] is inside"):
        open_scene("{ position = [-3, 0], waypoints = [[3, 0], [0, 1]] }", obstacles=WALL)


def test_a_scenes_visual_cone_sees_past_a_collider_that_is_not_drawn():
    for geometry, count in (("collision", 0), ("Visual", 1)):
        scene = {
            "format": 1,
            "prey": [{"position": [2, 0], "speed": 0}],
            "obstacles": msgspec.toml.decode(f"a = [{WALL}]")["a"],
        }
        with sb.Simulation.open(
            scene | {"creatures": [{"position": [-3, 0], "cone": {"geometry": geometry}}]}
        ) as sim:
            p.changeVisualShape(
                sim.obstacles[0], -1, rgbaColor=(1, 1, 1, 0), physicsClientId=sim.world.client_id
            )
            sim.step()
            assert len(sim.creatures[0].view.seen) == count


def test_a_simulation_its_world_and_its_sights_refuse_copies_and_it_frees_its_client():
    sim = sb.Simulation.open("minimal")
    for thing in (sim, sim.world, sim.creatures[0].sight):
        for duplicate in (copy.copy, copy.deepcopy, pickle.dumps):
            with pytest.raises(sb.SightBulletError, match="cannot be copied or pickled"):
                duplicate(thing)
    client, sim, thing = sim.world.client_id, None, None
    gc.collect()
    assert not p.isConnected(client)


@pytest.mark.parametrize("is_same_ball", [False, True])
def test_a_body_that_takes_a_removed_preys_id_stays_tangible(is_same_ball):
    with sb.Simulation.open("minimal") as sim:
        client, (gone, kept) = sim.world.client_id, (prey.body for prey in sim.prey)
        p.removeBody(gone, client)
        box = p.createCollisionShape(p.GEOM_BOX, halfExtents=[0.2] * 3, physicsClientId=client)
        sphere = p.createCollisionShape(p.GEOM_SPHERE, 0.2, physicsClientId=client)
        assert p.createMultiBody(0, sphere if is_same_ball else box, physicsClientId=client) == gone
        p.createMultiBody(1, box, -1, (0, 0, 50), physicsClientId=client)  # it starts the physics
        with pytest.raises(sb.NotFoundError):
            sim.step()

        def is_hit_from_above(body):
            p.resetBasePositionAndOrientation(body, (body, 0, 20), (0, 0, 0, 1), client)
            p.performCollisionDetection(client)
            return p.rayTest((body, 0, 21), (body, 0, 20), physicsClientId=client)[0][0] == body

        assert is_hit_from_above(gone)
        sim.reset()
        box = p.createCollisionShape(p.GEOM_BOX, halfExtents=[0.2] * 3, physicsClientId=client)
        p.createMultiBody(1, box, -1, (0, 0, 50), physicsClientId=client)
        sim.step()
        assert not is_hit_from_above(kept)


def walls(*plans):
    """Each is (x, y, width, depth)."""
    return [{"shape": "box", "size": [w, d, 1], "position": [x, y, 0.5]} for x, y, w, d in plans]


@pytest.mark.parametrize("motion", ["trail", "retrace", "classic"])
def test_a_snake_passes_a_narrow_door_and_backs_out_of_a_dead_end(motion):
    door, slot = (
        [(0, 2.2, 0.15, 3.6), (0, -2.2, 0.15, 3.6)],
        [(3, -2.5, 0.15, 3), (3.9, -2.5, 0.15, 3)],
    )
    snake = {
        "position": [-2.5, -2],
        "waypoints": [[3.45, -3.3], [-4, 2]],
        "chain": {"motion": motion},
    }
    scene = {"arena": {"size": [12, 8]}, "obstacles": walls(*door, *slot), "creatures": [snake]}
    with sb.Simulation.open({"format": 1, **scene}) as sim:
        heads = np.array([creature.pose.position[:2] for creature in run(sim, 20)])
    deepest_in = np.linalg.norm(heads - (3.45, -3.3), axis=1).argmin()
    assert heads[deepest_in, 1] < -2.5 and heads[deepest_in:, 0].min() < -3


@pytest.mark.parametrize("width", [0.6, 1.0])
def test_snakes_that_meet_in_a_passage_both_get_by_and_keep_out_of_each_other(width):
    """Each is 0.32 m wide, so in the narrower passage one has to back out."""
    sides = walls(*((0, side * (2 + width / 2), 3, 4) for side in (-1, 1)))
    snakes = [
        {"position": [-4 * way, 0], "yaw_deg": 90 - 90 * way, "waypoints": [[5 * way, way]]}
        for way in (1, -1)
    ]
    scene = {"format": 1, "arena": {"size": [14, 8]}, "obstacles": sides, "creatures": snakes}
    with sb.Simulation.open(scene) as sim:
        links = np.array([[one.positions for one in sim.creatures] for _ in run(sim, 30)])
    assert links[:, 0, 0, 0].max() > 4 and links[:, 1, 0, 0].min() < -4
    assert np.linalg.norm(links[:, 0, :, None] - links[:, 1, None], axis=3).min() > 0.25


def test_a_crawler_turns_left_on_command_in_either_gear():
    for throttle in (1, -0.6):
        crawler = {"body": "crawling", "position": [0, 0], "speed": 1}
        with sb.Simulation.open({"format": 1, "creatures": [crawler]}) as sim:
            sim.creatures[0].command = sb.Command(throttle, turn=1)
            yaws = np.unwrap([creature.pose.yaw for creature in run(sim, 4)])
        assert yaws[-1] - yaws[60] > 0.5
