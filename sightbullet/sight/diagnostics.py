"""The checks behind `Sight.check`, for set-up mistakes and PyBullet limitations.

Each `_check_...` function yields a message in plain words for every problem that it finds.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sightbullet.colliders.body_ids import classify_bodies
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.errors import InvalidValueError, UnknownShapeError
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey, rays_from_frame
from sightbullet.sight.view import Sighting, View
from sightbullet.support.internals import internal
from sightbullet.visuals.unreadable import UnreadableReason
from sightbullet.world.model import has_collider
from sightbullet.world.query.eyes import Eye, Mount
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.targets import body_of
from sightbullet.world.world import World

_FORWARD_DIRECTION = np.array([[1.0, 0.0, 0.0]])
_MIN_CLEAR_DISTANCE_AHEAD_OF_EYE = 0.05  # metres: a nearer obstacle fills the whole view
# Colliders and visual shapes are reported as disagreeing if a target's visible fraction differs
# by more than this between the two.
_MAX_VISIBLE_FRACTION_DIFFERENCE = 0.3


def find_problems(
    reader: SceneReader, optics: Optics, eye: Eye, scan_with: Callable[[SceneReader], View]
) -> list[str]:
    """Return a message for each problem that would make a scan from `eye` misleading.

    `scan_with` is a callback that takes a `SceneReader` and returns a scan from the same eye.
    """
    reader = _non_strict_reader(reader, reader.geometry)
    client = internal(reader.world).client()
    targets, obstacles, bodies_read = reader.current_selections()
    scene, _ = reader.read([eye])
    messages = [*_check_eye_placement(reader, optics, eye), *_check_targets(client, scene, eye)]
    named_obstacles = obstacles.bodies if obstacles else frozenset()
    existing_bodies = bodies.existing_ids(client.id, bodies_read)
    for body in sorted((targets.bodies | named_obstacles).difference(existing_bodies)):
        messages.append(f"Body {body} no longer exists: it is out of range, and hides nothing.")
    messages += _check_pybullet_limits(client, existing_bodies, reader.geometry, eye)
    messages += _check_unreadable_shapes(client, scene.geometries.unreadable, reader.world)
    if reader.geometry == "collision":
        for body in sorted(
            Colliders(client, classify_bodies(client, named_obstacles)).bodies_without_collider
        ):
            messages.append(
                f'Obstacle {body} has no collider, so it hides nothing unless geometry="visual".'
            )
        messages += _check_colliders_match_visuals(reader, scan_with)
    return messages


def _non_strict_reader(reader: SceneReader, geometry: GeometryName) -> SceneReader:
    """Return a copy of a reader that uses the given geometry and tolerates unreadable shapes."""
    copy = SceneReader(reader.world, geometry, reader.targets, reader.obstacles, is_strict=False)
    copy.sees_own_link &= reader.sees_own_link
    return copy


def _check_eye_placement(reader: SceneReader, optics: Optics, eye: Eye) -> Iterator[str]:
    """Report an eye that is inside or right against an obstacle, or that is mounted wrongly."""
    distance, body, link = _first_obstacle_ahead(reader, eye, _MIN_CLEAR_DISTANCE_AHEAD_OF_EYE)
    if body >= 0:
        where = "inside" if distance == 0 else f"{distance * 1000:.0f} mm from"
        message = f"The eye is {where} body {body}, link {link}, which blocks it."
        if not isinstance(eye, Mount):
            message += " If that body carries the eye, use a Mount or Pose.carried_by."
        yield message
    elif reader.geometry == "visual":
        yield from _check_eye_inside_collider(reader, eye)
    if isinstance(eye, Mount):
        yield from _check_mount_direction(reader, optics, eye)


def _check_eye_inside_collider(reader: SceneReader, eye: Eye) -> Iterator[str]:
    """Report an eye that is inside a collider, for a `Sight` that looks at visual shapes.

    Visual shapes are invisible from within, because back faces are culled. So only a collider can
    reveal that the eye is inside a body.
    """
    collision_reader = _non_strict_reader(reader, "collision")
    distance, body, link = _first_obstacle_ahead(
        collision_reader, eye, _MIN_CLEAR_DISTANCE_AHEAD_OF_EYE
    )
    if distance == 0:
        yield f"The eye is inside the collider of body {body}, link {link}, and may see through it."


def _check_mount_direction(reader: SceneReader, optics: Optics, mount: Mount) -> Iterator[str]:
    """Report a mount that faces +X on a ROS optical frame, or that looks into its own robot."""
    client = internal(reader.world).client()
    link_names = kinematics.link_names(client, mount.body)  # The base, link -1, comes first.
    link_name = link_names[kinematics.link_index(client, mount.body, mount.link) + 1]
    if "optical" in link_name.lower() and mount.forward == (1, 0, 0):
        yield f"Link {link_name!r} looks like a ROS optical frame (+Z forward). Use Mount.optical."

    # Cast a ray straight ahead, with the eye's own robot as the only obstacle. The link that
    # carries the eye is ignored, unless the user set `Mount.self_occlusion`.
    robot = LiveSelection(reader.world, "obstacles", [mount.body])
    robot_reader = SceneReader(reader.world, reader.geometry, obstacles=robot, is_strict=False)
    robot_reader.sees_own_link &= bool(mount.self_occlusion)
    self_occluding_mount = replace(mount, self_occlusion=True)
    distance, body, link = _first_obstacle_ahead(robot_reader, self_occluding_mount, optics.far)
    if body >= 0:
        yield (
            f"The eye looks into its own robot: link {link_names[link + 1]!r} is {distance:.2f} m "
            f"straight ahead. Check `forward`, which is in the link's URDF frame."
        )


def _first_obstacle_ahead(
    reader: SceneReader, eye: Eye, max_distance: float
) -> tuple[float, int, int]:
    """Return the distance, body and link of the first obstacle on the eye's forward axis.

    The body is -1 if there is no obstacle within `max_distance`.
    """
    scene, placed_eyes = reader.read([eye])
    rays = rays_from_frame(placed_eyes.frame(0), _FORWARD_DIRECTION, 0.0, max_distance)
    (hit,) = scene.cast(rays, placed_eyes.ignored_links)
    return hit.distance, hit.body, hit.link


def _check_targets(client: Client, scene: SensorScene, eye: Eye) -> Iterator[str]:
    """Report an empty list of targets, and each target that carries the eye or has no shape."""
    if not scene.target_selection.members:
        yield "There are no targets."
    try:
        columns_with_shapes = set(scene.targets.columns.tolist())
    except InvalidValueError:  # A target has too many links. `_check_pybullet_limits` reports that.
        return
    carrier = eye.body if isinstance(eye, Mount) else eye.carrier
    for column, target in enumerate(scene.target_selection.members):
        body = body_of(target)
        if body == carrier:
            yield f"Target {target} carries the eye, so this eye never sees it."
        elif column not in columns_with_shapes and bodies.link_count(client.id, body) is not None:
            yield f"Target {target} has no collider, and no readable shape with alpha above 0."


def _check_pybullet_limits(
    client: Client, body_ids: list[int], geometry: GeometryName, eye: Eye
) -> Iterator[str]:
    """Report each body of a kind that PyBullet does not describe fully."""
    ids_by_kind = classify_bodies(client, body_ids)
    for body in ids_by_kind.with_hidden_links:
        yield (
            f"Body {body} uses maximal coordinates, so PyBullet does not name its links: as a "
            f"target only its base counts, and as a blocker it is always link -1."
        )
    for body, link_count in ids_by_kind.jointed.items():
        skeleton = kinematics.skeleton_of(client, body, link_count)
        has_mount = isinstance(eye, Mount) and eye.body == body
        if skeleton.is_oversized:
            yield f"Body {body} blocks as link -1, because {kinematics.oversized_body_error(body)}."
        elif not skeleton.reports_all_joints and (geometry == "visual" or has_mount):
            yield (
                f"Body {body} has a planar joint or was made in a batch, so after a step its "
                f"visual shapes and its mounts are where they were one step before."
            )
    for body, body_type in zip(body_ids, bodies.body_types(client.id, body_ids)):
        if body_type == bodies.SOFT_BODY and geometry == "collision":
            yield f"Body {body} is soft: an eye inside it is not noticed."


def _check_unreadable_shapes(
    client: Client, unreadable: dict[LinkKey, UnreadableReason], world: World
) -> Iterator[str]:
    """Report the visual shapes that cannot be read, with one message for similar links of a body.

    Links are similar if they have the same problem, and either all or none of them have colliders.
    """
    links_by_problem: dict[tuple[int, UnreadableReason, bool], list[int]] = {}
    for (body, link), problem in unreadable.items():
        group = body, problem, has_collider(client, (body, link))
        links_by_problem.setdefault(group, []).append(link)
    for (body, problem, has_colliders), links in links_by_problem.items():
        subject = f"Body {body}" if links == [WHOLE_BODY] else f"Body {body}, links {links},"
        if not (problem.matches_collider or world.collider_fallback):
            outcome = "makes a scan raise UnknownShapeError"
        elif has_colliders:
            outcome = "is seen by its colliders"
        else:
            outcome = "is not seen and hides nothing"
        yield f"{subject} {outcome}: {problem.cause}. {problem.remedy}."


def _check_colliders_match_visuals(
    reader: SceneReader, scan_with: Callable[[SceneReader], View]
) -> Iterator[str]:
    """Report each target whose visibility differs between colliders and visual shapes."""
    try:
        collision_view = scan_with(reader)
        visual_view = scan_with(_non_strict_reader(reader, "visual"))
    except (InvalidValueError, UnknownShapeError):
        return  # A body is too large to compare, or the poses of its shapes are not yet known.
    for target in collision_view.targets:
        collision = collision_view[target]
        visual = visual_view[target]
        fraction_difference = abs(collision.fraction - visual.fraction)
        if (
            collision.visible != visual.visible
            or fraction_difference > _MAX_VISIBLE_FRACTION_DIFFERENCE
        ):
            yield (
                f"Colliders and visual shapes differ here: target {target} is "
                f"{_describe_visibility(collision)}, but for a camera it is "
                f'{_describe_visibility(visual)}. Use geometry="visual" for that answer.'
            )


def _describe_visibility(sighting: Sighting) -> str:
    if sighting.visible:
        return f"{sighting.fraction:.0%} in view"
    return f"hidden by body {sighting.blocker.body}" if sighting.blocker else "out of view"
