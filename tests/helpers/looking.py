"""Shorthands for tests that look at one target."""

import sightbullet as sb
from tests.helpers.shapes import ball

EYE = sb.Pose((0, 0, 1))


def look(world, target, eye=EYE, reach=10, **options):
    return sb.Sight(world, sb.Cone(360, reach), [target], **options).scan(eye)[target]


def crowd(client):
    """Many far bodies, since a large world has to be read as rightly as a small one."""
    return [ball(client, (100 + i, 100, 0)) for i in range(260)]
