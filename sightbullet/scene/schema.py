"""The schema of version 1 of the scene file format. docs/scenes.md describes every key.

Each class is one TOML table, and each field is one key. Lengths are in metres. Existing scene
files must keep opening with the same meaning, so no key or default here may change.
"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from sightbullet.limits import MAX_CREATURES, MAX_OBSTACLES, MAX_PREY

FORMAT_VERSION = 1

_NECK_TO_HEAD_RADIUS_RATIO = 0.85  # The neck is an animal's first link behind the head.
_TAIL_TO_HEAD_RADIUS_RATIO = 0.35  # The links taper evenly from the neck to the tail.

Coordinate = Annotated[float, Meta(ge=-1000, le=1000)]
Length = Annotated[float, Meta(ge=0.001, le=1000)]
RadiusOrLinkSpacing = Annotated[float, Meta(ge=0.01, le=10)]
Degrees = Annotated[float, Meta(ge=-360, le=360)]
BendLimitDegrees = Annotated[float, Meta(ge=0, le=180)]
LinkNumber = Annotated[int, Meta(ge=0, le=500)]  # The head is 0.
Speed = Annotated[float, Meta(ge=0, le=20)]  # Metres per second.
ArenaLength = Annotated[float, Meta(ge=1, le=200)]
ColorChannel = Annotated[float, Meta(ge=0, le=1)]
RgbColor = tuple[ColorChannel, ColorChannel, ColorChannel]
# [x, y] on the floor, or [x, y, z] for an animal that swims.
AnimalPosition = Annotated[tuple[Coordinate, ...], Meta(min_length=2, max_length=3)]


class SceneTable(Struct, frozen=True, forbid_unknown_fields=True):
    """The base class of every TOML table in a scene file. It makes an unknown key an error."""


class Arena(SceneTable, frozen=True):
    """The `[arena]` table: a rectangular floor, centred on the origin, with a wall round it."""

    size: tuple[ArenaLength, ArenaLength] = (20, 14)
    height: ArenaLength = 5  # The ceiling for animals that swim.
    wall_height: Annotated[float, Meta(ge=0, le=100)] = 0.6
    color: RgbColor = (0.86, 0.84, 0.78)


class SceneCamera(SceneTable, frozen=True):
    """The `[camera]` table: the viewpoint of the demo's window and of recordings."""

    target: tuple[Coordinate, Coordinate, Coordinate] = (0, 0, 0)
    distance: Length | None = None  # None picks a distance that shows the whole floor.
    yaw_deg: Degrees = 0
    pitch_deg: Annotated[float, Meta(ge=-89, le=89)] = -60
    belief: bool = False  # Whether to tint the floor where the first creature expects prey.
    follows: bool = False  # Whether the camera looks at the first creature instead of `target`.


class PlacedObstacle(SceneTable, frozen=True, kw_only=True, tag_field="shape", tag=str.lower):
    """The base of the obstacles that have a position and an orientation.

    A subclass's name, in lower case, is the value of the `shape` key that selects the subclass.
    Renaming a concrete subclass would therefore break scene files.
    """

    position: tuple[Coordinate, Coordinate, Coordinate]
    yaw_deg: Degrees = 0
    pitch_deg: Degrees = 0
    roll_deg: Degrees = 0
    ground: bool = False  # Whether animals travel over the obstacle instead of round it.


class RigidObstacle(PlacedObstacle, frozen=True, kw_only=True):
    """The base of the obstacles that are a single shape with a mass and a colour."""

    mass: Annotated[float, Meta(ge=0, le=10_000)] = 0  # Kilograms. 0 fixes the obstacle in place.
    color: RgbColor = (0.5, 0.55, 0.63)


class Box(RigidObstacle, frozen=True):
    """A box obstacle. `size` holds the full lengths of its sides."""

    size: tuple[Length, Length, Length]


class Sphere(RigidObstacle, frozen=True):
    """A spherical obstacle."""

    radius: Length


class Cylinder(RigidObstacle, frozen=True):
    """A cylindrical obstacle, which stands upright unless it is rotated."""

    radius: Length
    length: Length


class Capsule(RigidObstacle, frozen=True):
    """A capsule-shaped obstacle. `length` excludes the two rounded caps."""

    radius: Length
    length: Length


class Mesh(RigidObstacle, frozen=True):
    """An obstacle whose shape is read from an OBJ, STL or COLLADA file."""

    file: str
    scale: Length = 1
    concave: bool = False  # Whether to collide with the triangles instead of their convex hull.


class Urdf(PlacedObstacle, frozen=True):
    """An obstacle that is loaded from a URDF file, with its base fixed."""

    file: str
    scale: Length = 1


class Terrain(SceneTable, frozen=True, kw_only=True, tag_field="shape", tag=str.lower):
    """Uneven ground, either generated from a random `seed` or read from a heightmap `file`."""

    size: tuple[ArenaLength, ArenaLength, Length]  # The extents in x and y, and the height.
    position: tuple[Coordinate, Coordinate, Coordinate] = (0, 0, 0)
    seed: Annotated[int, Meta(ge=0, le=2**32)] | None = None
    hill_width: ArenaLength = 8  # The approximate distance between generated hills.
    file: str | None = None

    @property
    def ground(self) -> bool:
        """Always True, because animals always travel over terrain."""
        return True


Obstacle = Box | Sphere | Cylinder | Capsule | Mesh | Urdf | Terrain


class SightSettings(SceneTable, frozen=True):
    """The `cone` table in a scene file: an animal's field of view and its other sight options."""

    fov_deg: Annotated[float, Meta(gt=0, le=360)] = 100
    range: Length = 6
    samples: Annotated[int, Meta(ge=1, le=64)] = 1
    geometry: Literal["collision", "visual"] = "collision"


class ChainSettings(SceneTable, frozen=True):
    """An animal's `chain` table: the links of its body and the limits of their joints.

    A list gives a value for each link. A list of radii has one more, with the head's first.
    """

    links: Annotated[int, Meta(ge=1, le=500)] = 12
    spacing: RadiusOrLinkSpacing | tuple[RadiusOrLinkSpacing, ...] = 0.2
    max_bend_deg: BendLimitDegrees | tuple[BendLimitDegrees, ...] = 30
    # None means the same as `max_bend_deg`.
    max_pitch_deg: BendLimitDegrees | tuple[BendLimitDegrees, ...] | None = None
    motion: Literal["trail", "retrace", "classic"] = "trail"
    # One number is the head's radius, and the body tapers towards the tail.
    radius: RadiusOrLinkSpacing | tuple[RadiusOrLinkSpacing, ...] = 0.16

    @property
    def spacings(self) -> tuple[float, ...]:
        """The spacing of each link."""
        return self.spacing if isinstance(self.spacing, tuple) else (self.spacing,) * self.links

    @property
    def radii(self) -> tuple[float, ...]:
        """The radius of the head and then of each link."""
        if isinstance(self.radius, tuple):
            return self.radius
        shares = np.linspace(_NECK_TO_HEAD_RADIUS_RATIO, _TAIL_TO_HEAD_RADIUS_RATIO, self.links)
        return self.radius, *(shares * self.radius).tolist()


class LimbSettings(SceneTable, frozen=True):
    """An entry in an animal's `legs` or `fins`: a pair of limbs on each of its links."""

    link: LinkNumber | Annotated[tuple[LinkNumber, ...], Meta(min_length=1)]
    length: RadiusOrLinkSpacing

    @property
    def link_numbers(self) -> tuple[int, ...]:
        return self.link if isinstance(self.link, tuple) else (self.link,)


class Prey(SceneTable, frozen=True):
    """One `[[prey]]` table, which describes a group of identical prey."""

    count: Annotated[int, Meta(ge=1, le=MAX_PREY)] = 1
    position: AnimalPosition | None = None  # None picks a random starting position.
    radius: RadiusOrLinkSpacing = 0.2
    speed: Speed = 1
    swims: bool = False
    color: RgbColor = (0.98, 0.6, 0.1)
    cone: SightSettings = SightSettings()
    chain: ChainSettings | None = None  # None makes the prey a ball.
    legs: tuple[LimbSettings, ...] = ()
    fins: tuple[LimbSettings, ...] = ()
    shoals: bool = False  # Whether the prey of this group keep together.


class Creature(SceneTable, frozen=True):
    """One `[[creatures]]` table, which describes a group of identical hunting creatures."""

    count: Annotated[int, Meta(ge=1, le=MAX_CREATURES)] = 1
    position: AnimalPosition | None = None  # None picks a random starting position.
    yaw_deg: Degrees = 0
    body: Literal["posed", "swimming", "dynamic", "crawling"] = "posed"
    speed: Speed = 2
    turn_rate_deg: Annotated[float, Meta(gt=0, le=3600)] = 300
    waypoints: tuple[AnimalPosition, ...] = ()
    color: RgbColor = (0.2, 0.65, 0.35)
    cone: SightSettings = SightSettings()
    chain: ChainSettings = ChainSettings()
    legs: tuple[LimbSettings, ...] = ()
    fins: tuple[LimbSettings, ...] = ()
    hearing_range: Annotated[float, Meta(ge=0, le=1000)] = 0  # 0 makes the creature deaf.
    notice_time: Annotated[float, Meta(ge=0, le=60)] = 0  # Seconds.
    team: str | None = None  # None makes the creature hunt alone.

    @property
    def swims(self) -> bool:
        return self.body == "swimming"


class Scene(SceneTable, frozen=True):
    """The top level of a scene file."""

    format: Literal[1]
    creatures: Annotated[tuple[Creature, ...], Meta(min_length=1)]
    prey: tuple[Prey, ...] = ()
    obstacles: Annotated[tuple[Obstacle, ...], Meta(max_length=MAX_OBSTACLES)] = ()
    scans_per_second: Literal[60, 30, 20, 10] = 60
    arena: Arena = Arena()
    camera: SceneCamera = SceneCamera()
