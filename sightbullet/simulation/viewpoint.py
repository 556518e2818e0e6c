"""Places the camera that shows a scene, in the demo's window and in recordings."""

import numpy as np

from sightbullet.engine.gui.window import Viewpoint
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.scene import schema
from sightbullet.simulation.scene_builder import FLOOR_THICKNESS, WALL_THICKNESS

# How much of the world, from the image's bottom to its top, a following camera shows.
_FOLLOWING_VIEW_HEIGHT_IN_BODY_LENGTHS = 2.2
_MIN_FOLLOWING_VIEW_HEIGHT = 1  # metres
_MIN_FOLLOWING_DISTANCE_IN_BODY_LENGTHS = 1.4  # Any nearer, a wide lens distorts the body.
_SHOWN_SHARE_OF_WATER_SURFACE = 0.6  # of the width and the depth of a swimmer's arena, at its top


def scene_viewpoint(
    scene: schema.Scene, tan_half_width: float, tan_half_height: float
) -> Viewpoint:
    """Return the viewpoint of the scene's camera.

    If the scene gives no camera distance, the nearest viewpoint that shows the whole arena is used.

    Args:
        scene: The scene to show.
        tan_half_width: The tangent of half the image's horizontal field of view.
        tan_half_height: The tangent of half the image's vertical field of view.
    """
    camera = scene.camera
    viewpoint = Viewpoint(camera.target, camera.distance or 0, camera.yaw_deg, camera.pitch_deg)
    if camera.distance:
        return viewpoint
    max_x, max_y = (side / 2 + WALL_THICKNESS for side in scene.arena.size)
    corners = [
        (x, y, z)
        for x in (-max_x, max_x)
        for y in (-max_y, max_y)
        for z in (-FLOOR_THICKNESS, scene.arena.wall_height)
    ]
    if any(spec.swims for spec in scene.creatures):
        # Swimmers seldom reach the top corners, and fitting those would leave the floor small.
        corners += [
            (
                _SHOWN_SHARE_OF_WATER_SURFACE * x,
                _SHOWN_SHARE_OF_WATER_SURFACE * y,
                scene.arena.height,
            )
            for x, y, _ in corners
        ]
    # The corners' offsets from the camera's target, along the camera's axes.
    ahead, left, up = vectors.rotate_all(
        vectors.inverse(viewpoint.orientation), np.subtract(corners, camera.target)
    ).T
    # Find how far the corners stick out above and below the view of a camera placed at the target.
    # Then shift the target up or down to make the two equal, which centres the arena in the image.
    excess_above = (up - tan_half_height * ahead).max()
    excess_below = (-up - tan_half_height * ahead).max()
    distance_for_height = (excess_above + excess_below) / (2 * tan_half_height)
    distance_for_width = (np.abs(left) / tan_half_width - ahead).max()
    shift = vectors.rotate(viewpoint.orientation, (0, 0, float(excess_above - excess_below) / 2))
    return viewpoint._replace(
        target=vectors.plus(camera.target, shift),
        distance=float(max(distance_for_height, distance_for_width)),
    )


def following_viewpoint(scene: schema.Scene, target: Vec, tan_half_height: float) -> Viewpoint:
    """Return a close view of the first creature, which is at `target`."""
    length = sum(scene.creatures[0].chain.spacings)
    half_height = (
        max(_FOLLOWING_VIEW_HEIGHT_IN_BODY_LENGTHS * length, _MIN_FOLLOWING_VIEW_HEIGHT) / 2
    )
    distance = max(half_height / tan_half_height, _MIN_FOLLOWING_DISTANCE_IN_BODY_LENGTHS * length)
    camera = scene.camera
    return Viewpoint(target, distance, camera.yaw_deg, camera.pitch_deg)
