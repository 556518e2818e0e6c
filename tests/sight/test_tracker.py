import numpy as np
import pytest

import sightbullet as sb
from tests.helpers.shapes import ball, box, move

EYE = sb.Pose((0, 0, 0))
AWAY = (-5, 0, 0)


@pytest.fixture
def view_of(client, world):
    """A function that puts body 0 somewhere and looks."""
    sight = sb.Sight(world, sb.Cone(), [ball(client, AWAY)], samples=32)

    def view_of(position):
        move(client, 0, position)
        return sight.scan(EYE)

    return view_of


def events(tracker, views, start=0):
    found = [e for i, view in enumerate(views, start) for e in tracker.update(view, i / 10)]
    return [(event.kind, event.time) for event in found]


def test_a_target_is_seen_then_lost_then_forgotten(view_of):
    tracker = sb.Tracker(grace_time=0.3, memory_time=1)
    moving = [view_of((3, 0.2 * i, 0)) for i in range(3)]
    assert events(tracker, moving + [view_of(AWAY)] * 5) == [("seen", 0), ("lost", 0.6)]
    track = tracker.tracks[0]
    assert (track.state, track.time) == ("lost", 0.2)
    assert track.position + track.velocity == pytest.approx((3, 0.4, 0, 0, 2, 0))
    assert events(tracker, [view_of(AWAY)] * 20, 8) == [("forgotten", 1.6)]
    assert not tracker.tracks


def test_a_blink_within_the_grace_time_is_no_event(view_of):
    here, gone = view_of((3, 0, 0)), view_of(AWAY)
    assert events(sb.Tracker(grace_time=0.3), [here, gone, gone, gone] * 4) == [("seen", 0)]


def test_a_target_is_kept_farther_than_it_is_gained(view_of):
    views = [view_of((x, 0, 0)) for x in (8, 6, 4, 6, 9, 12, 8, 4)]
    found = events(sb.Tracker(gain_range=5, grace_time=0), views)
    assert found == [("seen", 0.2), ("lost", 0.5), ("seen", 0.7)]


def test_awareness_builds_with_the_visible_fraction(client, view_of):
    assert events(sb.Tracker(notice_time=1), [view_of((5, 0, 0))] * 30) == [("seen", 1)]
    box(client, (4, 1, 0))
    ((_, noticed),) = events(sb.Tracker(notice_time=1), [view_of((5, 0, 0))] * 30)
    assert noticed == pytest.approx(2, abs=0.4)


def test_a_glimpse_makes_no_event(view_of):
    tracker = sb.Tracker(notice_time=1, memory_time=1)
    assert events(tracker, [view_of((5, 0, 0))] * 3 + [view_of(AWAY)] * 30) == []
    assert not tracker.tracks


def test_noise_has_the_size_asked_for(view_of):
    tracker = sb.Tracker(miss_rate=0.25, range_noise=0.1, bearing_noise_deg=2, grace_time=1e6)
    view, found = view_of((5, 0, 0)), {}
    for time in range(3000):
        tracker.update(view, time)
        found.update({track.time: track.position for track in tracker.tracks.values()})
    x, y, _ = np.array([*found.values()]).T
    measured = len(found) / 3000, np.hypot(x, y).std(), np.degrees(np.arctan2(y, x)).std()
    assert measured == pytest.approx((0.75, 0.1, 2), rel=0.06)


def test_a_copy_replays_the_same_future(view_of):
    tracker, views = sb.Tracker(miss_rate=0.5, range_noise=1, grace_time=0), [view_of((5, 0, 0))]
    events(tracker, views * 5)
    saved = tracker.copy()
    future = events(tracker, views * 40, 5)
    assert len(future) > 5
    assert events(saved, views * 40, 5) == future
    assert saved.tracks == tracker.tracks
    with pytest.raises(ValueError, match="at least the last update"):
        tracker.update(views[0], 0)


def test_awareness_decays_over_the_memory_time_once_the_grace_is_over(view_of):
    tracker, awareness = sb.Tracker(grace_time=0.5, memory_time=4), []
    tracker.update(view_of((3, 0, 0)), 0)
    for time in (0.5, 1.5, 3.5):
        tracker.update(view_of(AWAY), time)
        awareness.append(tracker.tracks[0].awareness)
    assert awareness == pytest.approx([1, 0.75, 0.25])
