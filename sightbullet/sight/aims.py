"""The points at which an eye looks for a target."""

from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.rays import RAY, Ray, init_ray
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, VecField, dtype_of, empty, load
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.target_table import TargetRow, TargetTable


class Aim:
    """Every pair of an eye and a target gets at least one. A pair's aims are together."""

    pair: int
    point: VecField
    weight: float  # how much of the target's outline it stands for
    is_center: bool  # if not, the point is where the ray to it first meets the target
    in_view: bool  # while sampling: whether it enters the target's bounds within the field


AIM = dtype_of(Aim)


class Pairs(NamedTuple):
    """Some pairs of an eye and a target."""

    rows: Table[Pair]
    eyes: PlacedEyes
    targets: TargetTable

    def first_hits(self, aims: Table[Aim]) -> tuple[Table[Ray], Floats]:
        """A ray to each aim, and the distance at which it first meets its own target, or inf."""
        rays: Table[Ray] = empty(len(aims), RAY)
        _init_rays(rays, aims, self.rows, self.eyes.frames, self.targets.rows)
        rows = self.rows["row"].take(aims["pair"])
        return rays, self.targets.first_hits(rays, rows, self.eyes.ignored_links)


@scalar
def init_ray_to(ray: Ray, aim: Aim, pair: Pair, frames: Floats, targets: Table[TargetRow]) -> None:
    key = targets[pair.row].body, targets[pair.row].link
    init_ray(ray, pair.eye, vectors.vec_at(frames, pair.eye, 0), load(aim.point), key)


@kernel
def _init_rays(
    rays: Table[Ray],
    aims: Table[Aim],
    pairs: Table[Pair],
    frames: Floats,
    targets: Table[TargetRow],
) -> None:
    for index in range(len(aims)):
        init_ray_to(rays[index], aims[index], pairs[aims[index].pair], frames, targets)
