"""Set-up mistakes and engine limits that would mislead a scan, told in plain words."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sightbullet.colliders.body_ids import read_ids
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.errors import InvalidValueError, UnknownShapeError
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey, rays_from
from sightbullet.sight.view import Sighting, View
from sightbullet.support.internals import internal
from sightbullet.visuals.unreadable import Unreadable
from sightbullet.world.model import has_collider
from sightbullet.world.query.eyes import Eye, Mount
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.targets import body_of
from sightbullet.world.world import World

_AHEAD = np.array([[1.0, 0.0, 0.0]])
_CLOSE = 0.05  # metres: an obstacle this near fills the view
_NOTABLE = 0.3  # a difference in `fraction` between the geometries


def findings(
    reader: SceneReader, optics: Optics, eye: Eye, look: Callable[[SceneReader], View]
) -> list[str]:
    reader, client = _twin(reader, reader.geometry), internal(reader.world).client()
    (targets, obstacles, wanted), (scene, _) = reader.chosen(), reader.read([eye])
    found = [*_about_eye(reader, optics, eye), *_about_targets(client, scene, eye)]
    named_obstacles = obstacles.bodies if obstacles else frozenset()
    present = bodies.existing(client.id, wanted)
    for body in sorted((targets.bodies | named_obstacles).difference(present)):
        found.append(f"Body {body} no longer exists: it is out of range, and hides nothing.")
    found += _about_engine_limits(client, present, reader.geometry, eye)
    found += _about_unreadable_shapes(client, scene.geometries.unreadable, reader.world)
    if reader.geometry == "collision":
        for body in sorted(Colliders(client, read_ids(client, named_obstacles)).bare):
            found.append(
                f'Obstacle {body} has no collider, so it hides nothing unless geometry="visual".'
            )
        found += _about_differences(reader, look)
    return found


def _twin(reader: SceneReader, geometry: GeometryName) -> SceneReader:
    """One that does not raise for an unknown shape, since that is said here."""
    twin = SceneReader(reader.world, geometry, reader.targets, reader.obstacles, is_strict=False)
    twin.sees_own_link &= reader.sees_own_link
    return twin


def _about_eye(reader: SceneReader, optics: Optics, eye: Eye) -> Iterator[str]:
    distance, body, link = _straight_ahead(reader, eye, _CLOSE)
    if body >= 0:
        where = "inside" if distance == 0 else f"{distance * 1000:.0f} mm from"
        hint = " If that body carries the eye, use a Mount or Pose.carried_by."
        hint = "" if isinstance(eye, Mount) else hint
        yield f"The eye is {where} body {body}, link {link}, which blocks it.{hint}"
    elif reader.geometry == "visual":
        yield from _about_solids_round(reader, eye)
    if not isinstance(eye, Mount):
        return
    client = internal(reader.world).client()
    names = kinematics.link_names(client, eye.body)
    own_name = names[kinematics.link_index(client, eye.body, eye.link) + 1]
    if "optical" in own_name.lower() and eye.forward == (1, 0, 0):
        yield f"Link {own_name!r} looks like a ROS optical frame (+Z forward). Use Mount.optical."
    itself = LiveSelection(reader.world, "obstacles", [eye.body])
    robot = SceneReader(reader.world, reader.geometry, obstacles=itself, is_strict=False)
    robot.sees_own_link &= bool(eye.self_occlusion)
    distance, body, link = _straight_ahead(robot, replace(eye, self_occlusion=True), optics.far)
    if body >= 0:
        yield (
            f"The eye looks into its own robot: link {names[link + 1]!r} is {distance:.2f} m "
            f"straight ahead. Check `forward`, which is in the link's URDF frame."
        )


def _about_solids_round(reader: SceneReader, eye: Eye) -> Iterator[str]:
    """Back faces are not seen, so only a collider can tell that the eye is within a shape."""
    solid = _twin(reader, "collision")
    distance, body, link = _straight_ahead(solid, eye, _CLOSE)
    if distance == 0:
        yield f"The eye is inside the collider of body {body}, link {link}, and may see through it."


def _straight_ahead(reader: SceneReader, eye: Eye, reach: float) -> tuple[float, int, int]:
    """The distance, the body and the link of the first obstacle. The body is -1 for none."""
    scene, placed = reader.read([eye])
    (hit,) = scene.cast(rays_from(placed.frame(0), _AHEAD, 0.0, reach), placed.ignored_links)
    return hit.distance, hit.body, hit.link


def _about_targets(client: Client, scene: SensorScene, eye: Eye) -> Iterator[str]:
    if not scene.selection.members:
        yield "There are no targets."
    try:
        shaped = set(scene.targets.columns.tolist())
    except InvalidValueError:  # a target is too large, which is reported with the engine's limits
        return
    carrier = eye.body if isinstance(eye, Mount) else eye.carrier
    for column, target in enumerate(scene.selection.members):
        if body_of(target) == carrier:
            yield f"Target {target} carries the eye, so this eye never sees it."
        elif column not in shaped and bodies.link_count(client.id, body_of(target)) is not None:
            yield f"Target {target} has no collider, and no readable shape with alpha above 0."


def _about_engine_limits(
    client: Client, ids: list[int], geometry: GeometryName, eye: Eye
) -> Iterator[str]:
    found = read_ids(client, ids)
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
            yield f"Body {body} is soft: an eye inside it is not noticed."


def _about_unreadable_shapes(
    client: Client, unreadable: dict[LinkKey, Unreadable], world: World
) -> Iterator[str]:
    faults: dict[tuple[int, Unreadable, bool], list[int]] = {}
    for key, shape in unreadable.items():
        faults.setdefault((key[0], shape, has_collider(client, key)), []).append(key[1])
    for (body, shape, is_solid), links in faults.items():
        part = f"Body {body}" + ("" if links == [WHOLE_BODY] else f", links {links},")
        outcome = "is seen by its colliders" if is_solid else "is not seen and hides nothing"
        if not (shape.is_collider or world.collider_fallback):
            outcome = "makes a scan raise UnknownShapeError"
        yield f"{part} {outcome}: {shape.cause}. {shape.remedy}."


def _about_differences(reader: SceneReader, look: Callable[[SceneReader], View]) -> Iterator[str]:
    try:
        solid, drawn = look(reader), look(_twin(reader, "visual"))
    except (InvalidValueError, UnknownShapeError):  # too large to compare, or not yet placed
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
