"""Memory of what was seen, over simulation time."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import ORIGIN, Vec
from sightbullet.sight.view import Sighting, View
from sightbullet.support import checks
from sightbullet.support.internals import Facade
from sightbullet.world.targets import Target

_ROUNDING = 1e-9  # seconds; a sum of time steps is not exact


class Event(NamedTuple):
    """A change in a track: `kind` is "seen", "lost" or "forgotten"; `time` is in seconds."""

    kind: Literal["seen", "lost", "forgotten"]
    target: Target
    time: float


@dataclass(frozen=True, slots=True)
class Track:
    """What is known of a target, as of its last detection at `time` seconds.

    `position` (3,) is in metres and `velocity` (3,) in m/s, in the world. `awareness` runs from
    0 to 1. `state` is "noticing" until awareness is full, then "seen", and later "lost".
    """

    state: Literal["noticing", "seen", "lost"]
    position: Vec
    velocity: Vec
    time: float
    awareness: float


class Acquisition(NamedTuple):
    """The internal object behind a `Tracker`: the conditions under which a track starts."""

    gain_range: float  # metres, or inf
    notice_time: float  # seconds


class Tracker(Facade[Acquisition]):
    """Turns views into tracks and events. Times are seconds of simulation time.

    A target is gained within `gain_range` metres, once it has been in full view for
    `notice_time` (longer if only a part shows), and kept out to the sight's own range. Unseen, it
    is lost after `grace_time` and forgotten `memory_time` later. Detections are dropped at the
    rate `miss_rate`, and have Gaussian errors of `range_noise` metres and `bearing_noise_deg`,
    all drawn from `seed`.
    """

    def __init__(
        self,
        *,
        gain_range: float | None = None,
        notice_time: float = 0,
        grace_time: float = 0.5,
        memory_time: float = 5,
        miss_rate: float = 0,
        range_noise: float = 0,
        bearing_noise_deg: float = 0,
        seed: int = 0,
    ) -> None:
        self._internal = Acquisition(
            math.inf if gain_range is None else checks.positive("gain_range", gain_range),
            checks.number("notice_time", notice_time, 0),
        )
        self._grace = checks.number("grace_time", grace_time, 0)
        self._memory = checks.number("memory_time", memory_time, 0)
        self._miss_rate = checks.number("miss_rate", miss_rate, 0, 1)
        self._range_noise = checks.number("range_noise", range_noise, 0)
        self._bearing_noise = math.radians(checks.number("bearing_noise_deg", bearing_noise_deg, 0))
        self._random = np.random.default_rng(checks.seed(seed))
        self._tracks: dict[Target, Track] = {}
        self._time: float | None = None

    @property
    def tracks(self) -> Mapping[Target, Track]:
        """The current `Track` of every target that is not forgotten."""
        return MappingProxyType(self._tracks)

    def copy(self) -> "Tracker":
        """An independent copy, noise included: keep one beside `saveState`."""
        return copy.deepcopy(self)

    def forget(self, target: Target) -> None:
        """Drop a target's track, with no event."""
        self._tracks = {key: track for key, track in self._tracks.items() if key != target}

    def update(self, view: View, time: float) -> list[Event]:
        """Take in a view made at `time`, and return what changed."""
        checks.instance("view", view, View)
        time = checks.number("time", time)
        if self._time is not None and time < self._time:
            raise invalid("time", time, f"at least the last update's {self._time:g}")
        elapsed = 0.0 if self._time is None else time - self._time
        old, new = self._tracks, {}
        for target in view.seen:
            sighting, track = view[target], old.get(target)
            within = sighting.distance <= self._internal.gain_range or (
                track and track.state == "seen"
            )
            if within and not (self._miss_rate and self._random.random() < self._miss_rate):
                new[target] = self._detected(track, sighting, view, time, elapsed)
        events = [
            Event("seen", target, time)
            for target, track in new.items()
            if track.state == "seen" and (target not in old or old[target].state != "seen")
        ]
        for target, track in old.items():
            if target not in new and (kept := self._faded(target, track, time, elapsed, events)):
                new[target] = kept
        self._tracks, self._time = new, time
        return events

    def _detected(
        self, track: Track | None, sighting: Sighting, view: View, time: float, elapsed: float
    ) -> Track:
        position = self._measured(sighting, view)
        velocity = track.velocity if track and track.time == time else ORIGIN
        if track and track.state != "lost" and time > track.time:
            moved = vectors.minus(position, track.position)
            velocity = vectors.scaled(moved, 1 / (time - track.time))
        notice_time = self._internal.notice_time
        gained = sighting.fraction * elapsed / notice_time if notice_time else 1.0
        awareness = gained + (track.awareness if track else 0.0)
        if awareness >= 1 - _ROUNDING or (track and track.state == "seen"):
            return Track("seen", position, velocity, time, 1.0)
        return Track(track.state if track else "noticing", position, velocity, time, awareness)

    def _measured(self, sighting: Sighting, view: View) -> Vec:
        if not (self._range_noise or self._bearing_noise):
            return sighting.position
        distance = max(0.0, self._random.normal(sighting.distance, self._range_noise))
        bearing = self._random.normal(sighting.bearing, self._bearing_noise)
        aim = vectors.multiply(view.eye.orientation, vectors.heading(bearing, sighting.elevation))
        return vectors.add_scaled(view.eye.position, vectors.forward(aim), distance)

    def _faded(
        self, target: Target, track: Track, time: float, elapsed: float, events: list[Event]
    ) -> Track | None:
        overdue = time - track.time - self._grace
        if overdue <= _ROUNDING:
            return track
        if track.state == "seen":
            events.append(Event("lost", target, time))
            track = replace(track, state="lost")
        if overdue > self._memory + _ROUNDING:
            if track.state == "lost":
                events.append(Event("forgotten", target, time))
            return None
        decay = min(elapsed, overdue) / max(self._memory, _ROUNDING)
        return replace(track, awareness=max(0.0, track.awareness - decay))
