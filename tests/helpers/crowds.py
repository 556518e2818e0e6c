"""Courses with many walkers, or many robots."""

import math

import numpy as np

import sightbullet as sb
from tests.helpers.courses import DT, Robot, Run, least_gap, space_of, wall


def across_a_crowd(seed, walkers=10, **options):
    """ORCA walkers cross a circle of radius 4 m, avoiding each other but ignoring the robot."""
    import pyrvo

    rng, places = np.random.default_rng(seed), [np.array([0.0, -4.0])]
    while len(places) <= walkers:
        angle = rng.uniform(0, math.tau)
        place = 4 * np.array([math.cos(angle), math.sin(angle)]) + rng.uniform(-0.5, 0.5, 2)
        if np.linalg.norm([*places, *np.negative(places)] - place, axis=1).min() > 0.8:
            places.append(place)
    crowd, goals = pyrvo.RVOSimulator(DT, 10, 10, 5, 5, 0.31, 1), np.negative(places[1:])
    agents = [crowd.add_agent(tuple(place)) for place in places[1:]]
    robot = Robot(sb.Handling(1, 0.3, **options), 0, -4, math.pi / 2, 4)
    navigator, gap = sb.Navigator(space_of([], (-7, -7, 7, 7)), robot.handling), math.inf
    for tick in range(1200):
        positions = np.array([crowd.get_agent_position(agent).to_tuple() for agent in agents])
        velocities = [crowd.get_agent_velocity(agent).to_tuple() for agent in agents]
        gap = min(gap, np.linalg.norm(positions - (robot.x, robot.y), axis=1).min() - 0.6)
        navigator.avoid = [sb.Mover(*motion, 0.3) for motion in zip(positions, velocities)]
        robot.step(navigator.toward((0, 4), robot.pose, tick * DT))
        if navigator.status == "arrived":
            break
        left = goals - positions
        for agent, wanted in zip(agents, left / np.linalg.norm(left, axis=1)[:, None].clip(1)):
            crowd.set_agent_pref_velocity(agent, tuple(wanted))
        crowd.do_step()
    return Run(navigator.status, tick * DT, gap, robot)


def through_a_corridor(count, widths, seed, seconds=150, **options):
    """Robots pass both ways through a corridor 3 to 6 m long, and `widths` robots wide."""
    rng, handling = np.random.default_rng(seed), sb.Handling(1, 0.25, **options)
    yaw, half_length = rng.uniform(0, math.tau), rng.uniform(1.5, 3)
    turn = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    shapes = [wall(*(0, side * (widths / 4 + 6)) @ turn, half_length, 6, yaw) for side in (-1, 1)]
    space = space_of(shapes, (-8, -8, 8, 8))
    ends = np.array([(-1) ** index for index in range(count)])
    lanes = (np.arange(count) // 2 - (count - 1) // 2 / 2) * 1.2
    starts = np.c_[ends * (half_length + 2), lanes] + rng.uniform(-0.2, 0.2, (count, 2))
    goals = np.c_[-ends * (half_length + 3), lanes] @ turn
    robots = [
        Robot(handling, *at, yaw + math.pi * (end > 0), 4) for at, end in zip(starts @ turn, ends)
    ]
    navigators, gap = [sb.Navigator(space, handling) for _ in robots], math.inf
    for tick in range(round(seconds / DT)):
        movers = [robot.mover for robot in robots]
        gap = min(gap, least_gap(np.array([mover.position for mover in movers]), handling.radius))
        for index, (robot, navigator) in enumerate(zip(robots, navigators)):
            navigator.avoid = movers[:index] + movers[index + 1 :]
            robot.step(navigator.toward(goals[index], robot.pose, tick * DT))
        if has_ended := all(navigator.status == "arrived" for navigator in navigators):
            break
    track = np.concatenate([robot.track for robot in robots])
    gap = min(gap, *(shape.signed_distance(track).min() - handling.radius for shape in shapes))
    return Run("arrived" if has_ended else "moving", tick * DT, gap, robots)
