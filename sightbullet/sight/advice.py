"""Set-up mistakes and engine limits that would mislead a scan, told in plain words."""

from collections.abc import Iterator
from dataclasses import replace

from sightbullet.engine import overlap, poses, visuals
from sightbullet.engine.client import MAX_LINKS, Body, Kind
from sightbullet.engine.figures import Assembly, figure_of
from sightbullet.engine.occlusion import Obstacles
from sightbullet.engine.targets import Link, Point
from sightbullet.geometry.fields import Field
from sightbullet.sight.eyes import Eye, Mount, PlacedEyes
from sightbullet.sight.roster import Roster

_CLOSE = 0.05  # metres: an obstacle this near fills the view


def findings(roster: Roster, field: Field, eye: Eye) -> list[str]:
    client = roster.client
    placed = PlacedEyes(client, [eye])
    found = [*_about_eye(roster, field, eye, placed), *_about_targets(roster, eye)]
    targets = [t for t in roster.columns if not isinstance(t, Point)]
    involved = {target.body if isinstance(target, Link) else target for target in targets}
    obstacles = set(client.body_ids()) if roster.obstacles is None else roster.obstacles
    for body_id in sorted(involved | obstacles):
        body = client.body(body_id)
        if body is None:
            found.append(f"Body {body_id} no longer exists: it is out of range, and hides nothing.")
            continue
        found += _about_body(body)
        if roster.obstacles and body_id in obstacles and not body.solid_links:
            found.append(f"Obstacle {body_id} has no collider, so it hides nothing.")
    return found


def _about_eye(roster: Roster, field: Field, eye: Eye, placed: PlacedEyes) -> Iterator[str]:
    start, ahead, own = placed.frames[:3], placed.frames[3:6], placed.see_through[0]
    obstacles = roster.obstacles_within(placed.surroundings(_CLOSE))
    hits = obstacles.first_hits(start, ahead * _CLOSE, lambda _, key: key in own)
    for _, distance, (body, link) in zip(*hits):
        where = "inside" if distance == 0 else f"{distance * 1000:.0f} mm from"
        hint = "" if isinstance(eye, Mount) else " If that body carries the eye, use a Mount."
        yield f"The eye is {where} body {body}, link {link}, which blocks it.{hint}"
    if isinstance(eye, Mount):
        housing = PlacedEyes(roster.client, [replace(eye, self_occlusion=True)]).see_through[0]
        robot = Obstacles(roster.client, [eye.body])
        hits = robot.first_hits(start, ahead * field.range, lambda _, key: key in housing)
        for _, distance, (body, link) in zip(*hits):
            name = poses.link_names(roster.client.require(body))[link + 1]
            yield (
                f"The eye looks into its own robot: link {name!r} is {distance:.2f} m straight "
                f"ahead. Check `forward`, which is in the link's URDF frame."
            )


def _about_targets(roster: Roster, eye: Eye) -> Iterator[str]:
    if not roster.columns:
        yield "There are no targets."
    for target in roster.columns:
        if isinstance(target, Point):
            continue
        body = roster.client.body(target.body if isinstance(target, Link) else target)
        if body is None or body.kind is Kind.OVERSIZED:
            continue
        figure = figure_of(roster.client, target)
        if isinstance(eye, Mount) and body.id == eye.body:
            yield f"Target {target} carries the eye, so this eye never sees it."
        elif figure is None:
            yield f"Target {target} has no collider and no visual shape with alpha above 0."
        elif isinstance(figure, Assembly) and any(
            isinstance(part, visuals.StandIn) and not part.is_faithful for part in figure.parts
        ):
            yield f"Target {target} has a visual mesh that cannot be read, which counts as a point."


def _about_body(body: Body) -> Iterator[str]:
    if body.kind is Kind.LOOSE:
        yield (
            f"Body {body.id} uses maximal coordinates, so PyBullet does not name its links: as a "
            f"target only its base counts, and as a blocker it is always link -1."
        )
    elif body.kind is Kind.OVERSIZED:
        yield (
            f"Body {body.id} has more than {MAX_LINKS} links, so PyBullet cannot locate them: it "
            f"cannot be a target, and as a blocker it is always link -1."
        )
    elif body.kind is Kind.SOFT:
        yield (
            f"Body {body.id} is soft: an eye inside it is not noticed, its range is that of its "
            f"nodes, and in a deformable world it hides nothing until the first step."
        )
    elif not all(overlap.is_fresh(body, link) for link in body.solid_links):
        yield (
            f"PyBullet's broadphase is out of date for body {body.id}, so a scan among many "
            f"bodies could overlook it. Take a step, or call world.refresh()."
        )
