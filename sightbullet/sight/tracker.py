"""Tracking targets across successive views, with events for when they are seen and lost."""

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

# The tolerance in comparisons of seconds and of awareness, because summed time steps are inexact.
_ROUNDING_TOLERANCE = 1e-9


class Event(NamedTuple):
    """A change in the state of a tracked target, as returned by `Tracker.update`.

    Attributes:
        kind: "seen" when awareness of the target becomes full, "lost" when the target has gone
            undetected for `grace_time`, or "forgotten" a further `memory_time` later.
        target: The target whose state changed.
        time: The simulation time of the update that found the change, in seconds.
    """

    kind: Literal["seen", "lost", "forgotten"]
    target: Target
    time: float


@dataclass(frozen=True, slots=True)
class Track:
    """What a `Tracker` knows about one target. Get one from `Tracker.tracks`.

    Attributes:
        state: "noticing" until awareness is first full, then "seen", and "lost" once the target
            has gone undetected for `grace_time`.
        position: The target's centre (3,) at its last detection, in world coordinates, in metres.
        velocity: The target's velocity (3,) between its last two detections, in world coordinates,
            in m/s. It is zero for a target that is new, or that is detected while lost.
        time: The simulation time of the last detection, in seconds.
        awareness: A level from 0 to 1 that rises while the target is detected, and decays once the
            target has gone undetected for `grace_time`.
    """

    state: Literal["noticing", "seen", "lost"]
    position: Vec
    velocity: Vec
    time: float
    awareness: float


class AcquisitionSettings(NamedTuple):
    """A `Tracker`'s settings for how near, and for how long, a target must be to count as seen."""

    gain_range: float  # metres within which a new target can be detected, or inf for no limit
    notice_time: float  # seconds in full view that it takes for awareness to rise from 0 to 1


class Tracker(Facade[AcquisitionSettings]):
    """Turns a sequence of `View`s into a `Track` for each target, and `Event`s as tracks change.

    All times are in seconds of simulation time.

    Args:
        gain_range: The distance in metres within which a target can be acquired. Once seen, the
            target is followed out to the sight's own range. None means no extra limit.
        notice_time: How long a target must be in full view before it counts as seen. A partly
            visible target takes proportionally longer.
        grace_time: How long a seen target may go undetected before it is lost.
        memory_time: How long a lost target is remembered before it is forgotten.
        miss_rate: The probability, from 0 to 1, that any one detection is dropped.
        range_noise: The standard deviation of Gaussian noise on a detection's distance, in metres.
        bearing_noise_deg: The standard deviation of Gaussian noise on a detection's bearing, in
            degrees.
        seed: The seed for the random misses and noise.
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
        self._internal = AcquisitionSettings(
            math.inf if gain_range is None else checks.positive("gain_range", gain_range),
            checks.number("notice_time", notice_time, 0),
        )
        self._grace_time = checks.number("grace_time", grace_time, 0)
        self._memory_time = checks.number("memory_time", memory_time, 0)
        self._miss_rate = checks.number("miss_rate", miss_rate, 0, 1)
        self._range_noise = checks.number("range_noise", range_noise, 0)
        self._bearing_noise = math.radians(checks.number("bearing_noise_deg", bearing_noise_deg, 0))
        self._random = np.random.default_rng(checks.seed(seed))
        self._tracks: dict[Target, Track] = {}
        self._last_update_time: float | None = None

    @property
    def tracks(self) -> Mapping[Target, Track]:
        """A read-only mapping from each target that is not yet forgotten to its `Track`."""
        return MappingProxyType(self._tracks)

    def copy(self) -> "Tracker":
        """Return an independent copy, including the state of the random number generator.

        Keep a copy whenever you call PyBullet's `saveState`, so that both can be rewound together.
        """
        return copy.deepcopy(self)

    def forget(self, target: Target) -> None:
        """Drop a target's track, without producing an event.

        Args:
            target: The target to forget. Nothing happens if it has no track.
        """
        self._tracks = {key: track for key, track in self._tracks.items() if key != target}

    def update(self, view: View, time: float) -> list[Event]:
        """Update the tracks from a new view, and return the events that this causes.

        Args:
            view: The result of a scan.
            time: The simulation time of the scan, in seconds. It must not be earlier than the time
                of the previous update.
        """
        checks.instance("view", view, View)
        time = checks.number("time", time)
        last_time = self._last_update_time
        if last_time is not None and time < last_time:
            raise invalid("time", time, f"at least the last update's {last_time:g}")
        elapsed = 0.0 if last_time is None else time - last_time
        new_tracks: dict[Target, Track] = {}
        events: list[Event] = []
        for target in view.seen:
            sighting = view[target]
            old_track = self._tracks.get(target)
            was_seen = old_track is not None and old_track.state == "seen"
            if not was_seen and sighting.distance > self._internal.gain_range:
                continue
            if self._miss_rate and self._random.random() < self._miss_rate:
                continue
            new_tracks[target] = self._track_after_detection(
                old_track, sighting, view, time, elapsed
            )
            if new_tracks[target].state == "seen" and not was_seen:
                events.append(Event("seen", target, time))
        for target, old_track in self._tracks.items():
            if target not in new_tracks:
                aged_track = self._track_after_miss(target, old_track, time, elapsed, events)
                if aged_track is not None:
                    new_tracks[target] = aged_track
        self._tracks = new_tracks
        self._last_update_time = time
        return events

    def _track_after_detection(
        self, old_track: Track | None, sighting: Sighting, view: View, time: float, elapsed: float
    ) -> Track:
        """Return the new track of a target that was detected in this update."""
        position = self._noisy_position(sighting, view)
        if old_track is None:
            old_track = Track("noticing", position, ORIGIN, time, 0.0)
        if old_track.time == time:
            velocity = old_track.velocity
        elif old_track.state == "lost":
            velocity = ORIGIN
        else:
            displacement = vectors.minus(position, old_track.position)
            velocity = vectors.scaled(displacement, 1 / (time - old_track.time))
        notice_time = self._internal.notice_time
        awareness_gain = sighting.fraction * elapsed / notice_time if notice_time else 1.0
        awareness = awareness_gain + old_track.awareness
        if awareness >= 1 - _ROUNDING_TOLERANCE or old_track.state == "seen":
            return Track("seen", position, velocity, time, 1.0)
        return Track(old_track.state, position, velocity, time, awareness)

    def _noisy_position(self, sighting: Sighting, view: View) -> Vec:
        """Return the target's position, with noise added to its distance and bearing."""
        if not (self._range_noise or self._bearing_noise):
            return sighting.position
        distance = max(0.0, self._random.normal(sighting.distance, self._range_noise))
        bearing = self._random.normal(sighting.bearing, self._bearing_noise)
        toward_target = vectors.from_yaw_pitch(bearing, sighting.elevation)
        direction = vectors.forward(vectors.multiply(view.eye.orientation, toward_target))
        return vectors.add_scaled(view.eye.position, direction, distance)

    def _track_after_miss(
        self, target: Target, track: Track, time: float, elapsed: float, events: list[Event]
    ) -> Track | None:
        """Return the new track of a target that was not detected, or None if it is now forgotten.

        Any "lost" or "forgotten" event is appended to `events`.
        """
        time_past_grace = time - track.time - self._grace_time
        if time_past_grace <= _ROUNDING_TOLERANCE:
            return track
        if track.state == "seen":
            events.append(Event("lost", target, time))
            track = replace(track, state="lost")
        if time_past_grace > self._memory_time + _ROUNDING_TOLERANCE:
            if track.state == "lost":  # A target that was never seen is dropped with no event.
                events.append(Event("forgotten", target, time))
            return None
        decay = min(elapsed, time_past_grace) / max(self._memory_time, _ROUNDING_TOLERANCE)
        return replace(track, awareness=max(0.0, track.awareness - decay))
