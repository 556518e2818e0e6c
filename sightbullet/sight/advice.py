"""Set-up mistakes and engine limits that would mislead a scan, told in plain words."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sightbullet.colliders import census
from sightbullet.colliders.snapshot import Colliders
from sightbullet.colliders.world import Members, client_of
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.engine.targets import body_of
from sightbullet.errors import InvalidValueError
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import WHOLE_BODY
from sightbullet.limits import MAX_DISTANCE
from sightbullet.sight.eyes import Eye, Mount
from sightbullet.sight.roster import GeometryName, Roster
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.view import Sighting, View
from sightbullet.visuals.catalog import has_collider
from sightbullet.visuals.snapshot import Visuals

_AHEAD = np.array([[1.0, 0.0, 0.0]])
_CLOSE = 0.05  # metres: an obstacle this near fills the view
_NOTABLE = 0.3  # a difference in `fraction` between the geometries


def findings(roster: Roster, optics: Optics, eye: Eye, look: Callable[[Roster], View]) -> list[str]:
    roster, client = _twin(roster, roster.geometry), client_of(roster.world)
    whole_world = roster.read([eye], MAX_DISTANCE)
    found = [*_about_eye(roster, optics, eye), *_about_targets(client, roster, whole_world, eye)]
    named = roster.targets.bodies | (roster.obstacles.bodies if roster.obstacles else set())
    present = bodies.existing(client.id, roster.wanted)
    for body in sorted(named.difference(present)):
        found.append(f"Body {body} no longer exists: it is out of range, and hides nothing.")
    found += _about_engine_limits(client, present, roster.geometry, eye)
    found += _about_unreadable_shapes(client, whole_world.visuals)
    if roster.geometry == "collision":
        found += _about_colliders(client, roster, present)
        found += _about_differences(roster, look)
    return found


def _twin(roster: Roster, geometry: GeometryName) -> Roster:
    """One that gives no warnings, since all that they would say is said here."""
    members = roster.target_members, roster.obstacle_members
    return Roster(roster.world, geometry, *members, warns=False)


def _about_eye(roster: Roster, optics: Optics, eye: Eye) -> Iterator[str]:
    distance, body, link = _straight_ahead(roster, eye, _CLOSE)
    if body >= 0:
        where = "inside" if distance == 0 else f"{distance * 1000:.0f} mm from"
        hint = " If that body carries the eye, use a Mount or Pose.carried_by."
        hint = "" if isinstance(eye, Mount) else hint
        yield f"The eye is {where} body {body}, link {link}, which blocks it.{hint}"
    if not isinstance(eye, Mount):
        return
    client = client_of(roster.world)
    names = kinematics.link_names(client, eye.body) or [""] * (kinematics.MAX_STATE + 1)
    own_name = names[kinematics.link_index(client, eye.body, eye.link) + 1]
    if "optical" in own_name.lower() and eye.forward == (1, 0, 0):
        yield f"Link {own_name!r} looks like a ROS optical frame (+Z forward). Use Mount.optical."
    itself = Members(roster.world, "obstacles", [eye.body])
    robot = Roster(roster.world, roster.geometry, obstacles=itself, warns=False)
    distance, body, link = _straight_ahead(robot, replace(eye, self_occlusion=True), optics.far)
    if body >= 0:
        yield (
            f"The eye looks into its own robot: link {names[link + 1]!r} is {distance:.2f} m "
            f"straight ahead. Check `forward`, which is in the link's URDF frame."
        )


def _straight_ahead(roster: Roster, eye: Eye, reach: float) -> tuple[float, int, int]:
    """The distance, the body and the link of the first obstacle. The body is -1 for none."""
    (line,) = roster.read([eye], reach).cast(_AHEAD, 0.0, reach)
    return line.distance, line.hit_body, line.hit_link


def _about_targets(client: Client, roster: Roster, snapshot: Snapshot, eye: Eye) -> Iterator[str]:
    if not roster.targets.members:
        yield "There are no targets."
    try:
        shaped = set(roster.targets_in(snapshot).rows["column"].tolist())
    except InvalidValueError:  # a target is too large, which is reported with the engine's limits
        return
    carrier = eye.body if isinstance(eye, Mount) else eye.carrier
    for column, target in enumerate(roster.targets.members):
        if body_of(target) == carrier:
            yield f"Target {target} carries the eye, so this eye never sees it."
        elif column not in shaped and bodies.link_count(client.id, body_of(target)) is not None:
            yield f"Target {target} has no collider, and no readable shape with alpha above 0."


def _about_engine_limits(
    client: Client, ids: list[int], geometry: GeometryName, eye: Eye
) -> Iterator[str]:
    found = census.everything(client, ids)
    for body in found.maximal:
        yield (
            f"Body {body} uses maximal coordinates, so PyBullet does not name its links: as a "
            f"target only its base counts, and as a blocker it is always link -1."
        )
    for body, links in found.jointed.items():
        skeleton = kinematics.skeleton_of(client, body, links)
        if skeleton.is_oversized:
            yield f"Body {body} blocks as link -1, because {kinematics.oversized(body)}."
        elif not skeleton.is_exact and (geometry == "visual" or getattr(eye, "body", -1) == body):
            yield (
                f"Body {body} has a planar joint or was made in a batch, so after a step its "
                f"visual shapes and its mounts are where they were one step before."
            )
    for body, kind in zip(ids, bodies.types(client.id, ids)):
        if kind == bodies.SOFT_BODY and geometry == "collision":
            yield (
                f"Body {body} is soft: an eye inside it is not noticed, its range is that of its "
                f"nodes, and in a deformable world it hides nothing until the first step. "
                f'geometry="visual" has none of these limits but the first.'
            )


def _about_unreadable_shapes(client: Client, visuals: Visuals | None) -> Iterator[str]:
    faults: dict[tuple[int, str, bool], list[int]] = {}
    for key, why in visuals.unreadable.items() if visuals else ():
        faults.setdefault((key[0], why, has_collider(client, key)), []).append(key[1])
    for (body, why, is_solid), links in faults.items():
        part = f"Body {body}" + ("" if links == [WHOLE_BODY] else f", links {links},")
        outcome = "is seen by its colliders" if is_solid else "is not seen and hides nothing"
        yield f"{part} {outcome}: {why}."


def _about_colliders(client: Client, roster: Roster, ids: list[int]) -> Iterator[str]:
    bare = Colliders(client, census.everything(client, ids)).bare
    for body in sorted(bare & roster.obstacles.bodies) if roster.obstacles else ():
        yield f'Obstacle {body} has no collider, so it hides nothing unless geometry="visual".'
    if census.uses_broadphase(client, roster.wanted):
        lost = census.overlooked(client, ids) - client.survey.always_read
        for body in sorted(lost - (bare - roster.targets.bodies)):
            yield (
                f"PyBullet's broadphase is out of date for body {body}, so among over "
                f"{census.FEW_BODIES} bodies a scan could overlook it. Call world.refresh()."
            )


def _about_differences(roster: Roster, look: Callable[[Roster], View]) -> Iterator[str]:
    try:
        solid, drawn = look(roster), look(_twin(roster, "visual"))
    except InvalidValueError:  # a body or a mesh is too large to compare
        return
    for target in solid.targets:
        ours, theirs = solid[target], drawn[target]
        if ours.visible != theirs.visible or abs(ours.fraction - theirs.fraction) > _NOTABLE:
            yield (
                f"Colliders and visual shapes differ here: target {target} is {_verdict(ours)}, "
                f'but for a camera it is {_verdict(theirs)}. Use geometry="visual" for that answer.'
            )


def _verdict(sighting: Sighting) -> str:
    if sighting.visible:
        return f"{sighting.fraction:.0%} in view"
    return f"hidden by body {sighting.blocker.body}" if sighting.blocker else "out of view"
