"""Eyes and a body for anything in a PyBullet world."""

from sightbullet.behavior.evader import Evader
from sightbullet.behavior.hunter import Hunter
from sightbullet.behavior.team import Team
from sightbullet.chain.bodies.limbs import Fins, Legs
from sightbullet.chain.bodies.physical import CrawlingBody, DynamicBody
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.chain import Chain
from sightbullet.chain.chains import Chains
from sightbullet.creature.creature import Creature
from sightbullet.draw.overlay import draw_sight
from sightbullet.draw.plots import plot_free_space, plot_image
from sightbullet.errors import (
    DisconnectedError,
    InvalidValueError,
    NotFoundError,
    SceneError,
    SightBulletError,
    SightBulletWarning,
    UnknownShapeError,
)
from sightbullet.geometry.fields import Cone, Frustum
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.following.movers import Mover
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.patch.patching import Patch, patch_pybullet
from sightbullet.patch.report import PatchReport
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.image import Detection, Image
from sightbullet.sensors.lidar import Lidar, Sweep
from sightbullet.sensors.stereo import Stereo
from sightbullet.sight.coverage import Coverage, map_coverage
from sightbullet.sight.fans import Fan
from sightbullet.sight.sight import Sight
from sightbullet.sight.tracker import Event, Track, Tracker
from sightbullet.sight.view import Reason, Sighting, View, Views
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.simulation import Simulation
from sightbullet.version import __version__
from sightbullet.world.query.eyes import Mount
from sightbullet.world.snapshot import Hits, Snapshot
from sightbullet.world.targets import Link, Point
from sightbullet.world.world import World

__all__ = [
    "Camera",
    "Chain",
    "Chains",
    "Command",
    "Cone",
    "Coverage",
    "CrawlingBody",
    "Creature",
    "Detection",
    "DisconnectedError",
    "DynamicBody",
    "Evader",
    "Event",
    "Fan",
    "Fins",
    "FreeSpace",
    "Frustum",
    "Handling",
    "Hits",
    "Hunter",
    "Image",
    "InvalidValueError",
    "Legs",
    "Lidar",
    "Light",
    "Link",
    "Mount",
    "Mover",
    "Navigator",
    "NotFoundError",
    "Patch",
    "PatchReport",
    "Point",
    "Pose",
    "PosedBody",
    "Prey",
    "Reason",
    "SceneError",
    "Sight",
    "SightBulletError",
    "SightBulletWarning",
    "Sighting",
    "Simulation",
    "Snapshot",
    "Stereo",
    "Sweep",
    "Team",
    "Track",
    "Tracker",
    "UnknownShapeError",
    "View",
    "Views",
    "World",
    "__version__",
    "draw_sight",
    "map_coverage",
    "patch_pybullet",
    "plot_free_space",
    "plot_image",
]
