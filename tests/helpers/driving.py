"""Courses for bodies with mass, shared by their tests and their benchmark."""

import math

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.helpers.shapes import box, step

RATE = 480
CIRCLES = {12: 1.5, 30: 2.5}  # the radius, by the number of links


def set_physics(client):
    """The settings that the manual asks of a host."""
    p.setGravity(0, 0, -9.81, client)
    options = {"fixedTimeStep": 1 / RATE, "useSplitImpulse": 0, "enableConeFriction": 0}
    p.setPhysicsEngineParameter(**options, physicsClientId=client)


def deepest(client, body, others):
    spots = [
        spot
        for other in others
        for spot in p.getClosestPoints(body, other, 0, physicsClientId=client)
    ]
    return -min([0, *(spot[8] for spot in spots)])


def drive(client, body, walls, *legs):
    """The worst overshoot in degrees and penetration in metres over (speed, turn, seconds) legs."""
    bend, depth = -30, 0
    for speed, turn_rate, seconds in legs:
        for _ in range(round(seconds * RATE)):
            body.drive(speed, turn_rate)
            step(client)
            bend = max(bend, np.degrees(np.abs(body.angles)).max() - 30)
            depth = max(depth, deepest(client, body.bodies[0], walls))
    return bend, depth


def round_a_wall(world, links):
    """The body, and `drive`'s figures, after a U-turn round one wall's end and into another."""
    client = world.client_id
    body = sb.DynamicBody(world, sb.Chain(links, 0.25, 30, sb.Pose((-1, -0.6, 0.5))))
    walls = [box(client, (-6, 0, 0.5), (6, 0.3, 1)), box(client, (-9, 0, 0.5), (0.2, 9, 1))]
    legs = (1, 0, 1.1), (1, 1 / 0.6, 0.6 * math.pi), (1, 0, 11)
    return body, *drive(client, body, walls, *legs)


def tail_error(world, links):
    """How far the tail's circle is from the closed form, as a share of it."""
    body, radius = sb.DynamicBody(world, sb.Chain(links, 0.25, 30)), CIRCLES[links]
    drive(world.client_id, body, [], (1, 1 / radius, 6 + links / 2))
    head = body.head
    centre = head.position + radius * np.array([-math.sin(head.yaw), math.cos(head.yaw), 0])
    tail = np.linalg.norm(body.positions[-1] - centre)
    return abs(tail / math.sqrt(radius**2 - links * 0.25**2) - 1)
