"""What every shipped scene must do, measured from outside through the engine."""

import math
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import pybullet as p

import sightbullet as sb

SCENES = sorted(path.stem for path in (Path(__file__).parents[2] / "scenes").glob("*.toml"))
MOST_PENETRATION = 0.005
STUCK_SECONDS, STUCK_METRES = 5, 0.5


class Outcome(NamedTuple):
    penetration: float  # the deepest, of any link in any obstacle
    least_travel: float  # the smallest span that a head covered in any five seconds
    catches: int
    max_bend_deg: float
    real_times: float  # simulated seconds in a second of stepping
    trace: list  # every link's place, once a second


def run(scene, seed, seconds, watch=lambda sim: None):
    with sb.Simulation.open(scene, seed=seed) as sim:
        client, stepping = sim.world.client_id, 0
        penetration, least_travel, trace = 0, math.inf, []
        tracks = [deque(maxlen=STUCK_SECONDS * 10 + 1) for _ in sim.creatures]
        bodies = {body for creature in sim.creatures for body in creature.bodies}
        while sim.time < seconds:
            start = time.process_time()
            sim.step()
            stepping += time.process_time() - start
            watch(sim)
            for obstacle in sim.obstacles:
                near = p.getOverlappingObjects(*p.getAABB(obstacle, -1, client), client)
                for body in bodies.intersection(dict(near)):
                    spots = p.getClosestPoints(body, obstacle, 0, physicsClientId=client)
                    penetration = max([penetration, *(-spot[8] for spot in spots)])
            for creature, track in zip(sim.creatures, tracks) if sim.steps % 6 == 0 else ():
                track.append(creature.pose.position)
                if len(track) == track.maxlen:
                    least_travel = min(least_travel, max(max(v) - min(v) for v in zip(*track)))
            if sim.steps % 60 == 0:
                trace.append([creature.positions.tolist() for creature in sim.creatures])
        speed = seconds / stepping
        return Outcome(penetration, least_travel, sim.catches, sim.max_bend_deg, speed, trace)


def replay(scene, seed, seconds):
    with sb.Simulation.open(scene, seed=seed) as sim:
        for _ in range(seconds):
            for _ in range(60):
                sim.step()
            yield [creature.positions.tolist() for creature in sim.creatures]


def breaches(outcome, replayed):
    checks = {
        "replay differs": outcome.trace != [*replayed],
        "inside an obstacle": outcome.penetration > MOST_PENETRATION,
        "stuck": outcome.least_travel < STUCK_METRES,
        "no catch": outcome.catches == 0,
    }
    return [name for name, broken in checks.items() if broken]
