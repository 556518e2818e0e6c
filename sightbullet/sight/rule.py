"""The sight rule, on arrays of (eye, target) pairs: range, then field, then occlusion.

A scan of one eye is mostly numpy's overhead for each call, so calls here are few.
"""

import math
from collections import defaultdict

import numpy as np

from sightbullet.engine import poses
from sightbullet.engine.figures import Figure, figure_of
from sightbullet.engine.occlusion import NO_HITS, STOP_SHORT, Hits, Ignores
from sightbullet.engine.rays import Key
from sightbullet.engine.targets import Link, body_of
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.fields import Cone, Field
from sightbullet.geometry.vectors import Floats, Ints, Vec
from sightbullet.sight import sampling
from sightbullet.sight.eyes import PlacedEyes
from sightbullet.sight.roster import Nearby
from sightbullet.sight.view import (
    BLOCKED,
    OUT_OF_RANGE,
    OUTSIDE_CONE,
    TOO_LITTLE,
    VISIBLE,
    Hit,
    Pairs,
)

_POOL_POINTS_AT_ONCE = 250_000  # bounds the memory of a sampled scan
_CENTRE_AND_RADII = np.block(
    [[np.eye(3) / 2, np.eye(3) / 2, np.zeros((3, 2))], [np.zeros((2, 6)), np.eye(2)]]
)


class Scan:
    """One application of the rule. Its arrays have a column for each eye and each near target."""

    def __init__(self, field: Field, eyes: PlacedEyes, nearby: Nearby) -> None:
        self.field, self.eyes, self.nearby = field, eyes, nearby
        self.eye, self.target = boxes.near_pairs(eyes.frames[:3], None, field.range, nearby.bounds)
        # A cone needs no left or up, and in a crowd every row costs.
        self.axes = eyes.frames[3 : 6 if isinstance(field, Cone) else 12]
        self.origins = eyes.frames[:3]
        balls = _CENTRE_AND_RADII.dot(nearby.bounds).take(self.target, 1)
        self.offset, self.radius = balls[:3], balls[4]
        self.offset -= self.origins.take(self.eye, 1)
        self.distance = boxes.norms(self.offset)
        self.hits: dict[int, Hit] = {}
        self.aims: dict[int, Vec] = {}

        # The inner ball rules most pairs in and the outer one most out; the rest are measured.
        beyond = self.distance - field.range
        self.in_range = beyond <= self.radius
        for row in (self.in_range > (beyond <= balls[3])).nonzero()[0].tolist():
            origin = eyes.poses[self.eye[row]].position
            self.in_range[row] = self._figure(self.target[row]).touches(origin, field.range)
        if eyes.bodies:
            carriers = np.array([eyes.bodies.get(eye, -2) for eye in range(len(eyes.poses))])
            owners = np.array([*map(body_of, nearby.targets)], np.intp)
            self.in_range &= carriers[self.eye] != owners[self.target]

    def by_centres(self) -> Pairs:
        if self.field.near:
            self.in_range &= self.distance >= self.field.near
        in_field = self.field._contains(self.offset, self.axes.take(self.eye, 1), self.distance)
        in_field &= self.in_range
        (rows,) = in_field.nonzero()
        reason = self.in_range.astype(np.intp)
        reason[rows] = VISIBLE
        line, distance, keys = self._blocked(rows, self.offset.take(rows, 1))
        if keys:
            blocked = rows[line]
            reason[blocked] = BLOCKED
            self.hits = dict(zip(blocked.tolist(), zip(distance.tolist(), keys)))
        return self._pairs(reason, None)

    def by_samples(self, samples: int, min_fraction: float) -> Pairs:
        reason, fraction = self.in_range.astype(np.intp), np.zeros(len(self.eye))
        # A target whose outer ball is wholly outside the field needs no points.
        distance = self.distance + 1e-12
        ahead = boxes.dots(self.offset, self.axes[:3].take(self.eye, 1))
        off_axis = np.arccos(ahead / distance * (1 - 1e-12))
        spread = np.arcsin(np.minimum(self.radius / distance, 1.0))
        maybe = (off_axis - spread <= self.field._widest()) | (self.distance <= self.radius)
        (rows,) = (maybe & self.in_range).nonzero()
        rows = rows[self.target[rows].argsort(kind="stable")]  # so that each pool is posed once
        chunk = _POOL_POINTS_AT_ONCE // (samples * sampling.POOL_FACTOR)
        for first in range(0, len(rows), chunk):
            some = rows[first : first + chunk]
            reason[some], fraction[some] = self._sample(some, samples)
        reason[(fraction > 0) & (fraction < min_fraction)] = TOO_LITTLE
        return self._pairs(reason, fraction)

    def _sample(self, rows: Ints, samples: int) -> tuple[Ints, Floats]:
        targets, size = self.target[rows].tolist(), samples * sampling.POOL_FACTOR
        pools = {target: self._figure(target).surface(size) for target in set(targets)}
        stacked = np.array([pools[target] for target in targets]).transpose(2, 0, 1)
        eyes, centres = self.origins.take(self.eye[rows], 1), self.offset.take(rows, 1)
        offset, shares = sampling.facing_points(stacked, eyes, centres, samples)
        point_rows, distance = rows.repeat(samples), boxes.norms(offset)
        in_range = (distance <= self.field.range) & (distance >= self.field.near)
        axes = self.axes.take(self.eye[point_rows], 1)
        in_field = in_range & self.field._contains(offset, axes, distance)

        (points,) = in_field.nonzero()
        lines = offset.take(points, 1)
        blocked = self._blocked(point_rows[points], lines)
        hidden = points[blocked.segment]
        by_blocker: dict[int, dict[Key, list[int]]] = defaultdict(lambda: defaultdict(list))
        for hit, (row, key) in enumerate(zip(point_rows[hidden].tolist(), blocked.keys)):
            by_blocker[row][key].append(hit)
        for row, blockers in by_blocker.items():  # the blocker named is the one that hides most
            hit = max(blockers.values(), key=len)[0]
            self.hits[row] = float(blocked.distance[hit]), blocked.keys[hit]
            self.aims[row] = tuple(offset[:, hidden[hit]].tolist())

        clear = in_field.copy()
        clear[hidden] = False
        tests = np.array([in_range, in_field, clear, np.ones_like(clear)]).reshape(4, -1, samples)
        ranged, tried, shown, whole = (tests * shares).sum(2)
        reason = np.where(ranged, OUTSIDE_CONE, OUT_OF_RANGE)
        reason[tried > 0] = BLOCKED
        reason[shown > 0] = VISIBLE
        return reason, shown / whole

    def _blocked(self, rows: Ints, lines: Floats) -> Hits:
        """By line (3, n), the obstacle that comes before the target of its pair in `rows`."""
        if not len(rows):
            return NO_HITS
        exempt = self._exemptions(rows) if self.nearby.targets_block or self.eyes.bodies else None
        starts = self.origins.take(self.eye[rows], 1)
        hits = self.nearby.obstacles.first_hits(starts, lines, exempt, STOP_SHORT)
        if not hits.keys:
            return hits
        # A hit within the target's outer ball may lie behind the target's own surface.
        struck = rows[hits.segment]
        (doubtful,) = (hits.distance > self.distance[struck] - self.radius[struck]).nonzero()
        behind = []
        for hit in doubtful.tolist():
            row, distance = struck[hit], float(hits.distance[hit])
            start, line = (
                self.eyes.poses[self.eye[row]].position,
                lines[:, hits.segment[hit]].tolist(),
            )
            end = vectors.along(start, line, distance / (math.hypot(*line) or 1))
            if distance and self._figure(self.target[row]).meets(start, end):
                behind.append(hit)
        return hits.without(behind) if behind else hits

    def _exemptions(self, rows: Ints) -> Ignores:
        """A target does not hide itself, nor does the housing of an eye hide anything."""
        eye_of, target_of = self.eye[rows].tolist(), self.target[rows].tolist()
        targets, see_through = self.nearby.targets, self.eyes.see_through

        def ignores(line: int, key: Key) -> bool:
            target = targets[target_of[line]]
            if type(target) is Link and target.body == key[0]:
                return key[1] == poses.link_index(self.nearby.client.bodies[key[0]], target.link)
            return target == key[0] or key in see_through[eye_of[line]]

        return ignores

    def _figure(self, index: int) -> Figure:
        figure = figure_of(self.nearby.client, self.nearby.targets[index])
        assert figure is not None  # it was found a moment ago
        return figure

    def _pairs(self, reason: Ints, fraction: Floats | None) -> Pairs:
        measured = self.eye, self.target, self.offset, self.distance
        return Pairs(self.nearby.targets, *measured, reason, fraction, self.hits, self.aims)
