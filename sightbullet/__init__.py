"""Eyes and a body for anything in a PyBullet world."""

from sightbullet.chain.chain import Chain
from sightbullet.chain.chains import Chains
from sightbullet.chain.physical import CrawlingBody, DynamicBody
from sightbullet.chain.posed import PosedBody
from sightbullet.control.command import Command
from sightbullet.draw.coverage import Coverage, map_coverage
from sightbullet.draw.overlay import draw_sight
from sightbullet.engine.targets import Link, Point
from sightbullet.engine.world import World
from sightbullet.errors import (
    DisconnectedError,
    InvalidValueError,
    NotFoundError,
    SceneError,
    SightBulletError,
)
from sightbullet.geometry.fields import Cone, Frustum
from sightbullet.geometry.pose import Pose
from sightbullet.sight.eyes import Mount
from sightbullet.sight.fans import Fan
from sightbullet.sight.sight import Sight
from sightbullet.sight.tracker import Event, Track, Tracker
from sightbullet.sight.view import Reason, Sighting, View, Views
from sightbullet.simulation.animals import Creature, Prey
from sightbullet.simulation.simulation import Simulation
from sightbullet.version import __version__

__all__ = [
    "Chain",
    "Chains",
    "Command",
    "Cone",
    "Coverage",
    "CrawlingBody",
    "Creature",
    "DisconnectedError",
    "DynamicBody",
    "Event",
    "Fan",
    "Frustum",
    "InvalidValueError",
    "Link",
    "Mount",
    "NotFoundError",
    "Point",
    "Pose",
    "PosedBody",
    "Prey",
    "Reason",
    "SceneError",
    "Sight",
    "SightBulletError",
    "Sighting",
    "Simulation",
    "Track",
    "Tracker",
    "View",
    "Views",
    "World",
    "__version__",
    "draw_sight",
    "map_coverage",
]
