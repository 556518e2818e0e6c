"""Scene format 1. Stored files must keep opening, so keys and defaults here are promises."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from sightbullet.limits import MAX_CREATURES, MAX_OBSTACLES, MAX_PREY

FORMAT = 1

Coordinate = Annotated[float, Meta(ge=-1000, le=1000)]
Length = Annotated[float, Meta(ge=0.001, le=1000)]
Thickness = Annotated[float, Meta(ge=0.01, le=10)]
Angle = Annotated[float, Meta(ge=-360, le=360)]
Limit = Annotated[float, Meta(ge=0, le=180)]
Speed = Annotated[float, Meta(ge=0, le=20)]
Side = Annotated[float, Meta(ge=1, le=200)]
Shade = Annotated[float, Meta(ge=0, le=1)]
Color = tuple[Shade, Shade, Shade]
Place = Annotated[tuple[Coordinate, ...], Meta(min_length=2, max_length=3)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Arena(Table, frozen=True):
    size: tuple[Side, Side] = (20, 14)
    height: Side = 5
    wall_height: Annotated[float, Meta(ge=0, le=100)] = 0.6
    color: Color = (0.86, 0.84, 0.78)


class Camera(Table, frozen=True):
    target: tuple[Coordinate, Coordinate, Coordinate] = (0, 0, 0)
    distance: Length | None = None
    yaw_deg: Angle = 0
    pitch_deg: Annotated[float, Meta(ge=-89, le=89)] = -60
    belief: bool = False


class Placed(Table, frozen=True, kw_only=True, tag_field="shape", tag=str.lower):
    position: tuple[Coordinate, Coordinate, Coordinate]
    yaw_deg: Angle = 0
    pitch_deg: Angle = 0
    roll_deg: Angle = 0
    ground: bool = False


class Solid(Placed, frozen=True, kw_only=True):
    mass: Annotated[float, Meta(ge=0, le=10_000)] = 0
    color: Color = (0.5, 0.55, 0.63)


class Box(Solid, frozen=True):
    size: tuple[Length, Length, Length]


class Sphere(Solid, frozen=True):
    radius: Length


class Cylinder(Solid, frozen=True):
    radius: Length
    length: Length


class Capsule(Solid, frozen=True):
    radius: Length
    length: Length


class Mesh(Solid, frozen=True):
    file: str
    scale: Length = 1
    concave: bool = False


class Urdf(Placed, frozen=True):
    file: str
    scale: Length = 1


class Terrain(Table, frozen=True, kw_only=True, tag_field="shape", tag=str.lower):
    size: tuple[Side, Side, Length]
    position: tuple[Coordinate, Coordinate, Coordinate] = (0, 0, 0)
    seed: Annotated[int, Meta(ge=0, le=2**32)] | None = None
    hill_width: Side = 8
    file: str | None = None

    @property
    def ground(self) -> bool:
        return True


Obstacle = Box | Sphere | Cylinder | Capsule | Mesh | Urdf | Terrain


class Eyesight(Table, frozen=True):
    fov_deg: Annotated[float, Meta(gt=0, le=360)] = 100
    range: Length = 6
    samples: Annotated[int, Meta(ge=1, le=64)] = 1
    geometry: Literal["collision", "visual"] = "collision"


class Spine(Table, frozen=True):
    links: Annotated[int, Meta(ge=1, le=500)] = 12
    spacing: Thickness = 0.2
    max_bend_deg: Limit = 30
    max_pitch_deg: Limit | None = None
    motion: Literal["trail", "retrace", "classic"] = "trail"
    radius: Thickness = 0.16


class Prey(Table, frozen=True):
    count: Annotated[int, Meta(ge=1, le=MAX_PREY)] = 1
    position: Place | None = None
    radius: Thickness = 0.2
    speed: Speed = 1
    swims: bool = False
    color: Color = (0.98, 0.6, 0.1)
    cone: Eyesight = Eyesight()


class Creature(Table, frozen=True):
    count: Annotated[int, Meta(ge=1, le=MAX_CREATURES)] = 1
    position: Place | None = None
    yaw_deg: Angle = 0
    body: Literal["posed", "swimming", "dynamic", "crawling"] = "posed"
    speed: Speed = 2
    turn_rate_deg: Annotated[float, Meta(gt=0, le=3600)] = 300
    waypoints: tuple[Place, ...] = ()
    color: Color = (0.2, 0.65, 0.35)
    cone: Eyesight = Eyesight()
    chain: Spine = Spine()

    @property
    def swims(self) -> bool:
        return self.body == "swimming"


class Scene(Table, frozen=True):
    format: Literal[1]
    creatures: Annotated[tuple[Creature, ...], Meta(min_length=1)]
    prey: tuple[Prey, ...] = ()
    obstacles: Annotated[tuple[Obstacle, ...], Meta(max_length=MAX_OBSTACLES)] = ()
    scans_per_second: Literal[60, 30, 20, 10] = 60
    arena: Arena = Arena()
    camera: Camera = Camera()
