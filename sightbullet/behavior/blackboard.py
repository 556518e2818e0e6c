"""The blackboard: what the hunters of a team know in common, and which task each one has.

A hunter that is in no team has a blackboard of its own.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sightbullet.behavior.belief import Belief, Clue
from sightbullet.behavior.claims import Claim
from sightbullet.behavior.pursuit import flanking_routes
from sightbullet.behavior.route import Route
from sightbullet.geometry.vectors import ORIGIN, Vec
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.tracker import Track, Tracker
from sightbullet.support.arrays import Floats
from sightbullet.world.targets import Target

# A task is one chase or one search. This many hunters are sent to a team's only task, since more
# would be in each other's way. Several tasks share this number, so a busy team stays spread out.
_MAX_HUNTERS_PER_TASK = 4
# A member that has not been updated for this many seconds has dropped out, and is ignored.
_MAX_MEMBER_SILENCE = 2.0
_FLANKING_REPLAN_PERIOD = 0.5  # seconds between two plans of the routes to a chased target

# A search lasts at most this many seconds, plus the time to drive to its clue.
_MAX_SEARCH_TIME = 20
_MIN_SHARE_LEFT_TO_SEARCH = 0.05  # A search ends once the places left to look at are less likely.
# A new clue replaces a search whose own clue is within this many seconds of driving.
_SAME_PLACE_DRIVING_TIME = 2.0


@dataclass(eq=False)
class Search:
    """A search round one clue, which one or more members carry out."""

    belief: Belief
    target: Target | None  # None for an alert, or once the tracker has forgotten the lost target
    driving_time: float  # the seconds that the quickest hunter needs to reach the clue

    def is_over(self) -> bool:
        """Return whether the search has run out of time, or of places that are worth a look."""
        if self.belief.age > self.driving_time + _MAX_SEARCH_TIME:
            return True
        # Just after a target is lost, the few places where it could be may nearly all be in view.
        # So never end the search before a hunter has had time to get there.
        return (
            self.belief.age > self.driving_time
            and self.belief.share_left_to_search() < _MIN_SHARE_LEFT_TO_SEARCH
        )


@dataclass(eq=False)
class Member:
    """One hunter's entry on a blackboard, as of that hunter's latest update."""

    blackboard: "Blackboard"
    tracker: Tracker
    handling: Handling
    position: Vec = ORIGIN
    time: float = -math.inf
    # The tracker's targets after its latest update. If one goes missing, the user has forgotten it.
    tracked_targets: set[Target] = field(default_factory=set)
    chased: Target | None = None  # the target that the hunter is chasing
    route: Route | None = None  # the hunter's way to that target, or None to drive straight there
    route_time: float = -math.inf  # when the route was planned
    search: Search | None = None
    claim: Claim | None = None  # the place that the hunter is going to look at

    @property
    def belief(self) -> Belief:
        """The belief that the hunter acts on: that of its search, or else that of the patrol."""
        return self.search.belief if self.search else self.blackboard.patrol_belief

    def seen_tracks(self) -> dict[Target, Track]:
        """Return the tracks of the targets that the hunter sees for itself."""
        tracks = self.tracker.tracks.items()
        return {target: track for target, track in tracks if track.state == "seen"}


class Blackboard:
    """The beliefs, sightings and tasks of the hunters that work together on one map."""

    def __init__(self, space: SpaceMaps) -> None:
        self.space = space
        self.members: list[Member] = []
        self.patrol_belief = Belief(space)

    def add(self, member: Member) -> None:
        """Move a member here from its own blackboard, with what it has seen so far."""
        member.blackboard.members.remove(member)
        unseen = self.patrol_belief.unseen
        np.minimum(unseen, member.blackboard.patrol_belief.unseen, out=unseen)
        member.blackboard = self
        self.members.append(member)

    def beliefs(self) -> list[Belief]:
        """Return the patrol's belief, and the belief of each search that is under way."""
        return [self.patrol_belief, *self._search_beliefs()]

    def _search_beliefs(self) -> list[Belief]:
        """Return the belief of each search that is under way."""
        return list(dict.fromkeys(member.search.belief for member in self.members if member.search))

    def probabilities(self) -> Floats:
        """Return each lattice cell's probability: over all searches, or else over the patrol."""
        weights = [
            belief.cell_weights() for belief in self._search_beliefs() or [self.patrol_belief]
        ]
        shares = [one / one.sum() for one in weights if one.sum() > 0]
        if not shares:  # Every cell has just been seen, so weigh the free cells equally.
            is_free = self.space.lattice.clearances > 0
            free_weights = is_free + 1e-300  # The sum stays above 0 even if every cell is solid.
            shares = [free_weights / free_weights.sum()]
        mean: Floats = np.mean(shares, axis=0)
        return mean

    def teammates(self, member: Member) -> list[Member]:
        """Return the other members, apart from any that have dropped out or not yet started."""
        earliest = member.time - _MAX_MEMBER_SILENCE
        return [other for other in self.members if other is not member and other.time > earliest]

    def claims_of_teammates(self, member: Member) -> list[Claim] | None:
        """Return the claims of the teammates that share a member's task, or None with no team."""
        if len(self.members) == 1:
            return None
        sharing = [other for other in self.teammates(member) if other.belief is member.belief]
        return [other.claim for other in sharing if other.claim]

    def choose_target_to_chase(self, member: Member) -> Track | None:
        """Set which target a member chases, and return the target's track, or None.

        This is the nearest target that the member sees. Failing that, it is the nearest that a
        teammate is chasing, unless enough other hunters are nearer to that target.
        """
        tracks = member.seen_tracks() or _tracks_to_help_with(member, self.teammates(member))
        chased = min(
            tracks, key=lambda one: math.dist(tracks[one].position, member.position), default=None
        )
        if chased != member.chased:
            member.chased = chased
            member.route_time = -math.inf
        return None if chased is None else tracks[chased]

    def route_to_chased_target(self, member: Member, target_position: Vec) -> Route | None:
        """Return a member's way to close in on its target, or None to drive straight there."""
        chasers = [member, *(one for one in self.teammates(member) if one.chased == member.chased)]
        if len(chasers) == 1:
            return None
        if member.time >= member.route_time + _FLANKING_REPLAN_PERIOD:
            robots = [(chaser.position, chaser.handling) for chaser in chasers]
            for chaser, route in zip(chasers, flanking_routes(self.space, robots, target_position)):
                chaser.route = route
                chaser.route_time = member.time
        return member.route

    def is_seen_by_teammate(self, member: Member, target: Target) -> bool:
        """Return whether any other member sees a target."""
        return any(target in teammate.seen_tracks() for teammate in self.teammates(member))

    def start_search(self, member: Member, clue: Clue, target: Target | None) -> None:
        """Send a member to search round a clue, with the nearest teammates that are free."""
        belief = Belief(self.space, clue)
        speed = max(member.handling.speed, 1e-9)

        def can_join(teammate: Member) -> bool:
            if teammate.chased is not None:
                return teammate.chased == target
            old_clue = teammate.belief.clue
            same_place_distance = _SAME_PLACE_DRIVING_TIME * speed
            return not old_clue or belief.path_length_to(old_clue.position) < same_place_distance

        def driving_time(searcher: Member) -> float:
            # A hunter that has not been updated yet may be anywhere on the map.
            distance = math.dist(self.space.low, self.space.high)
            if searcher.time > -math.inf:
                distance = belief.path_length_to(searcher.position)
            return (distance + clue.radius) / max(searcher.handling.speed, 1e-9)

        teammates = self.teammates(member)
        free = [teammate for teammate in teammates if can_join(teammate)]
        busy = [teammate for teammate in teammates if teammate not in free]
        other_tasks = {one.search if one.chased is None else one.chased for one in busy}
        helpers = sorted((one for one in free if driving_time(one) < math.inf), key=driving_time)
        crew = [member, *helpers][: _crew_size(len(other_tasks) + 1)]
        search = Search(belief, target, min(map(driving_time, crew)))
        for searcher in crew:
            searcher.search = search

    def leave_search(self, member: Member, search: Search) -> None:
        """Take a member off a search. The last to leave passes its probability to the patrol."""
        member.search = None
        if not any(teammate.search is search for teammate in self.teammates(member)):
            patrol = self.patrol_belief
            patrol.unseen = np.maximum(patrol.unseen, search.belief.cell_weights())
            for dropped_out in self.members:
                if dropped_out.search is search:
                    dropped_out.search = None

    def end_searches_for(self, target: Target) -> None:
        """End every search for a target, which has been found or is no longer wanted."""
        for member in self.members:
            if member.search and member.search.target == target:
                member.search = None

    def forget(self, target: Target) -> None:
        """Make every member drop a target, as after it has been caught."""
        self.end_searches_for(target)
        for member in self.members:
            member.tracker.forget(target)
            member.tracked_targets.discard(target)


def _tracks_to_help_with(member: Member, teammates: list[Member]) -> dict[Target, Track]:
    """Return the targets that teammates see and chase, and that too few others are nearer to."""
    chasers = [teammate for teammate in teammates if teammate.chased is not None]
    if not chasers:
        return {}
    chased_targets = {chaser.chased for chaser in chasers}
    crew_size = _crew_size(len(chased_targets))
    if crew_size == 1:
        return {}
    tracks = {}
    for chaser in chasers:
        target = chaser.chased
        if target is not None and (track := chaser.seen_tracks().get(target)):
            distance = math.dist(member.position, track.position)
            # The hunter that sees the target is in the crew, however far away it is.
            nearer_count = sum(
                one is chaser or math.dist(one.position, track.position) < distance
                for one in teammates
                if one.chased in (None, target)
            )
            if nearer_count < crew_size:
                tracks[target] = track
    return tracks


def _crew_size(task_count: int) -> int:
    """Return how many hunters to send to each of a team's tasks."""
    return math.ceil(_MAX_HUNTERS_PER_TASK / task_count)
