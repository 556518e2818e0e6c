"""Eyes and a body for anything in a PyBullet world."""

from sightbullet.chain.chain import Chain
from sightbullet.chain.chains import Chains
from sightbullet.chain.physical import CrawlingBody, DynamicBody
from sightbullet.chain.posed import PosedBody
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

__version__ = "0.1.0"
