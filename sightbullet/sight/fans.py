"""Rays across an eye's level plane: a fan for sensing walls, and the outline of what is seen."""

import math
from dataclasses import dataclass

import numpy as np

from sightbullet.engine.targets import Link
from sightbullet.geometry.fields import Field, level_directions
from sightbullet.geometry.vectors import Floats
from sightbullet.sight.eyes import Eye, PlacedEyes
from sightbullet.sight.roster import Roster

_FIRST_SPACING = math.radians(1)  # the outline can miss an obstacle that looks narrower
_PRECISION = 0.005  # metres


@dataclass(frozen=True, eq=False)
class Fan:
    """Rays from right to left: `bearings` (rays,) in radians and `distances` (rays,) in metres.

    `hits` holds the `Link` that stopped each ray, or None where it ran its full range.
    """

    bearings: Floats
    distances: Floats
    hits: tuple[Link | None, ...]


class Caster:
    def __init__(self, roster: Roster, field: Field, eye: Eye) -> None:
        self._field = field
        self._eye = PlacedEyes(roster.client, [eye])
        self._obstacles = roster.obstacles_within(self._eye.surroundings(field.range))

    def _directions(self, bearings: Floats) -> Floats:
        return self._eye.frames[3:].reshape(3, 3).T @ level_directions(bearings)

    def fan(self, bearings: Floats) -> Fan:
        starts = self._eye.frames[:3].repeat(len(bearings), axis=1)
        spans, own = self._directions(bearings) * self._field.range, self._eye.see_through[0]
        hits = self._obstacles.first_hits(starts, spans, lambda _, key: key in own)
        distances = np.full(len(bearings), self._field.range)
        links: list[Link | None] = [None] * len(bearings)
        for ray, distance, key in zip(*hits):
            distances[ray], links[ray] = distance, Link(*key)
        return Fan(bearings, distances, tuple(links))

    def outline(self) -> Floats:
        right, left = self._field._bearings()
        bearings = np.linspace(right, left, math.ceil((left - right) / _FIRST_SPACING) + 1)
        points = self._cast(bearings)
        doubtful = np.arange(len(bearings) - 1)
        # Halve each gap for as long as its middle ray shows that the edge across it is bent.
        while len(doubtful):
            halves = (bearings[doubtful] + bearings[doubtful + 1]) / 2
            middles = self._cast(halves)
            before, after = points[doubtful], points[doubtful + 1]
            off_line = np.linalg.norm(middles - (before + after) / 2, axis=1)
            width = (halves - bearings[doubtful]) * self._field.range
            split = (off_line > _PRECISION) & (width > _PRECISION / 2)
            bearings = np.insert(bearings, doubtful[split] + 1, halves[split])
            points = np.insert(points, doubtful[split] + 1, middles[split], axis=0)
            firsts = doubtful[split] + np.arange(split.sum())
            doubtful = np.stack([firsts, firsts + 1], axis=1).ravel()
        return _simplified(np.vstack([self._eye.poses[0].position, points]))

    def _cast(self, bearings: Floats) -> Floats:
        return (self._eye.frames[:3] + self._directions(bearings) * self.fan(bearings).distances).T


def _simplified(points: Floats) -> Floats:
    """The polyline without the points that lie on a straight stretch."""
    if len(points) <= 2:
        return points
    chord, offsets = points[-1] - points[0], points - points[0]
    share = np.clip(offsets @ chord / (chord @ chord + 1e-18), 0, 1)
    errors = np.linalg.norm(offsets - share[:, None] * chord, axis=1)
    worst = int(errors.argmax())
    if errors[worst] <= _PRECISION:
        return points[[0, -1]]
    return np.vstack([_simplified(points[: worst + 1])[:-1], _simplified(points[worst:])])
