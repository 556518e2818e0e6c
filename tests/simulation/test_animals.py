"""Scenes whose animals have limbs, lists of dimensions, or chains for prey."""

from pathlib import Path

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from sightbullet.demo.annotation import build_overlay
from sightbullet.demo.floor_tint import tint_floor
from tests.helpers.shapes import move

FISH = {"links": 3, "spacing": 0.1, "radius": 0.06}


def opened(creature=(), prey=(), **scene):
    creatures = [{"position": [-4, 0], **dict(creature)}]
    return sb.Simulation.open({"format": 1, "creatures": creatures, "prey": [*prey], **scene})


def test_lists_give_each_link_its_own_dimensions_and_limbs():
    with sb.Simulation.open(Path(__file__).parents[1] / "frozen" / "limbs.toml") as sim:
        (creature,) = sim.creatures
        spacings = np.linalg.norm(np.diff(creature.positions, axis=0), axis=1)
        assert spacings == pytest.approx([0.2, 0.1, 0.3])
        assert creature.max_bend_deg == pytest.approx([20, 30, 40])
        boxes = [p.getAABB(creature.bodies[0], link, sim.world.client_id) for link in range(-1, 3)]
        assert np.ptp(boxes, axis=1)[:, 2] / 2 == pytest.approx([0.1, 0.08, 0.12, 0.05], abs=0.002)
        assert creature.feet[:, 2] == pytest.approx([0] * 4, abs=1e-3)
        sim.step(60)


@pytest.mark.parametrize(
    ("creature", "prey", "words"),
    [
        ({"chain": {"links": 3, "radius": [0.1] * 3}}, {}, r"chain.radius.*or 4: the head's"),
        ({"chain": {"links": 3, "spacing": [0.1] * 4}}, {}, r"chain.spacing.*or 3"),
        ({"chain": {"links": 2, "max_bend_deg": [9, 200]}}, {}, r"max_bend_deg\[1\].*0 to 180"),
        ({"chain": {"radius": "big"}}, {}, r"chain.radius.*or a list of one or more"),
        ({"legs": [{"link": [2, 13], "length": 1}]}, {}, r"legs\[0\].link.*to 12.*13"),
        ({"legs": [{"link": [2, 2], "length": 1}]}, {}, "no other limbs"),
        ({"legs": [{"link": [], "length": 1}]}, {}, "one or more"),
        ({"legs": [{"link": 2}]}, {}, r"legs\[0\].length is missing"),
        ({"legs": [{"link": 2, "length": 0.05}]}, {}, r"creatures\[0\].legs on link 2.*too short"),
        ({"body": "dynamic", "fins": [{"link": 2, "length": 1}]}, {}, r"body.*have mass"),
        ({}, {"fins": [{"link": 1, "length": 1}]}, r"prey\[0\].*needs a chain"),
        ({}, {"chain": {"lynx": 1}}, r"unknown key prey\[0\].chain.lynx"),
        ({}, {"chain": {}, "swims": True, "legs": [{"link": 1, "length": 1}]}, "cannot have legs"),
        ({}, {"chain": {"links": 200}}, r"prey\[0\].*no room"),
    ],
)
def test_a_bad_animal_is_named(creature, prey, words):
    with pytest.raises(sb.SceneError, match=words):
        opened(creature, [prey])


def test_a_chain_prey_is_caught_by_its_tail_and_reappears_whole():
    chain = {"links": 12, "spacing": 0.2, "radius": 0.08}
    with opened({"speed": 0}, [{"chain": chain, "speed": 0}]) as sim:
        (prey,), client = sim.prey, sim.world.client_id
        tail = np.subtract(
            p.getLinkState(prey.body, 11, physicsClientId=client)[0], prey.pose.position
        )
        move(client, prey.body, sim.creatures[0].pose.position - tail)
        sim.step()
        assert sim.catches == 1
        tip = p.getLinkState(prey.body, 11, physicsClientId=client)[0]
        assert np.linalg.norm(np.subtract(tip, prey.pose.position)) == pytest.approx(2.4)
        assert np.linalg.norm(np.subtract(prey.pose.position, (-4, 0, 0))) > 3


@pytest.mark.parametrize("body", [{"chain": FISH, "swims": True}, {"radius": 0.1}])
def test_a_shoal_gathers_and_travels_while_other_prey_spread_out(body):
    def spread_and_travel(shoals):
        group = {"count": 7, "shoals": shoals, "cone": {"range": 0.01}, **body}
        with opened({"speed": 0}, [group], arena={"size": [14, 10]}, scans_per_second=10) as sim:
            sim.catching, places = False, []
            for _ in range(30):
                sim.step(60)
                places.append([prey.pose.position for prey in sim.prey])
        middles = np.mean(places[20:], axis=1, keepdims=True)
        spread = np.linalg.norm(places[20:] - middles, axis=2).mean()
        return spread, np.linalg.norm(np.diff(middles, axis=0), axis=2).sum()

    spread, travel = spread_and_travel(True)
    assert spread < 1 and travel > 2
    assert spread_and_travel(False)[0] > 2


@pytest.mark.parametrize("scene", ["swarm", "reef", "skittles"])
def test_many_steps_at_once_give_the_run_of_single_steps(scene):
    runs = []
    for stride in (1, 90):
        with sb.Simulation.open(scene, seed=1) as sim:
            for _ in range(90 // stride):
                sim.step(stride)
            runs.append([animal.pose for animal in (*sim.creatures, *sim.prey)])
    assert runs[0] == runs[1]


def test_random_spots_among_a_crowd_spread_out_yet_keep_their_distance(world):
    space, rng = sb.FreeSpace(world, [], (-10, -10, 0, 10, 10, 1)), np.random.default_rng(0)
    crowd = np.array([(x, y, 0.5) for x in range(-9, 10, 3) for y in range(-9, 10, 3)])[1:]
    spots = np.array([space.random_spot(rng, 0.2, crowd) for _ in range(40)])
    assert spots[:, :2].std(0).min() > 4
    assert np.linalg.norm(spots[:, None] - crowd, axis=2).min() > 1.2


def test_the_tint_on_hills_is_the_ground_that_the_engines_rays_reach():
    with sb.Simulation.open("hills") as sim:
        sim.step(200)
        client, eye = sim.world.client_id, sim.creatures[0].pose
        for prey in sim.prey:  # which would stop the engine's rays, but do not block sight
            p.resetBasePositionAndOrientation(prey.body, (50, 50, 0), (0, 0, 0, 1), client)
        xy = eye.position[:2] + np.random.default_rng(0).uniform(-5, 5, (2000, 2))
        down = p.rayTestBatch(np.c_[xy, [3] * 2000], np.c_[xy, [-1] * 2000], physicsClientId=client)
        points = np.array([hit[3] for hit in down]) + np.array([0, 0, 0.01])
        offsets = points - eye.position
        distances = np.linalg.norm(offsets, axis=1)
        starts = eye.position + 0.25 * offsets / distances[:, None]  # outside the head
        is_clear = [hit[0] < 0 for hit in p.rayTestBatch(starts, points, physicsClientId=client)]
        in_cone = (offsets @ eye.forward > distances * np.cos(np.radians(55))) & (distances < 5.5)
        colors = np.zeros((2000, 3))
        tint_floor(colors, *xy.T, (18, 12), build_overlay(sim).visible_regions, None)
    is_seen, is_tinted = in_cone & is_clear, colors.max(1) > 0.25
    assert (in_cone & ~is_seen).sum() > 50  # so the hills do hide some ground
    assert (is_seen & is_tinted).sum() > 0.9 * (is_seen | is_tinted).sum()
