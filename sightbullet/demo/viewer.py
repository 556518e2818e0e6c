"""The child process that owns the demo's PyBullet window. A `Display` starts this process.

This process builds a copy of the scene and never steps it. Pickled messages arrive on stdin: first
a `WindowSetup`, and then one `WindowUpdate` per frame. Each message is answered on stdout with the
current `UserInput`.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from sightbullet.demo.annotation import FrameOverlay
from sightbullet.demo.captions import Captions
from sightbullet.demo.floor_tint import tint_floor
from sightbullet.engine import building, connection
from sightbullet.engine.client import client_state
from sightbullet.engine.gui import canvas, debug_items, window
from sightbullet.geometry import heightmaps
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import IDENTITY, Vec
from sightbullet.scene import schema
from sightbullet.simulation.scene_builder import SceneBuilder
from sightbullet.simulation.viewpoint import following_viewpoint, scene_viewpoint
from sightbullet.world.world import World

# The (minimum, maximum, initial value) of each slider, by the slider's label.
SliderRanges = dict[str, tuple[float, float, float]]

_STDOUT_FD = 1
_STDERR_FD = 2

# The empty margins round the arena in the window, in units of half the window's height.
_ARENA_SIDE_SCREEN_MARGIN = 0.04
_ARENA_VERTICAL_SCREEN_MARGIN = 0.16  # Leaves room for the captions above and below the arena.
_PREALLOCATED_DEBUG_LINES = 12  # Made in advance, because adding a debug line is slow.

# The floor's texture shows what the creatures see. More texels give sharper edges, but cost time.
_FLOOR_TEXELS_PER_SIDE = 512
# The window's lighting dims a horizontal surface by this factor. The floor's texture compensates.
_FLOOR_BRIGHTNESS_IN_WINDOW = 0.89
_HIDDEN_FLOOR_Z = -0.23  # Metres. Puts the floor's top 3 cm below its tinted copy.
_HIDDEN_TERRAIN_Z = -1e4  # Metres. Hides the terrain, which a tinted copy replaces.


class WindowSetup(NamedTuple):
    """The first message, which tells the window's process what to build."""

    scene: schema.Scene
    slider_ranges: SliderRanges
    configurations: dict[int, building.BodyConfiguration]  # as in a `WindowUpdate`


class WindowUpdate(NamedTuple):
    """The message that tells the window's process what to draw in one frame."""

    # The base pose and the joint positions of each movable body, by body id.
    configurations: dict[int, building.BodyConfiguration]
    overlay: FrameOverlay
    captions: tuple[str, ...]
    shows_sliders: bool
    follow_target: Vec | None  # The point that the camera follows. None shows the whole arena.


class UserInput(NamedTuple):
    """The state of the keyboard and the sliders, with which the window's process replies."""

    held_keys: set[str]
    pressed_keys: set[str]  # The keys that have gone down since the previous reply.
    slider_values: dict[str, float]


def run_window_process() -> None:
    """Run the window until it is closed. Any exception is sent to the parent process."""
    # PyBullet prints to stdout, which would corrupt the replies. So the replies use a duplicate of
    # the descriptor, and stdout itself is redirected to stderr.
    with open(os.dup(_STDOUT_FD), "wb") as replies:
        os.dup2(_STDERR_FD, _STDOUT_FD)
        try:
            for user_input in _run_window():
                pickle.dump(user_input, replies)
                replies.flush()
        except Exception as error:
            pickle.dump(error, replies)


def _run_window() -> Iterator[UserInput]:
    """Read the scene from stdin, open the window, and yield the user's input once per frame."""
    setup: WindowSetup = pickle.load(sys.stdin.buffer)
    with World.connect(gui=True) as world, closing(SceneBuilder(setup.scene, world)) as builder:
        client = world.client_id
        client_state(client).uses_smooth_visuals = True
        try:
            yield from _draw_frames(client, builder, setup)
        except Exception:
            # An error after the client has disconnected only means that the user closed the window.
            if connection.is_connected(client):
                raise


def _draw_frames(client: int, builder: SceneBuilder, setup: WindowSetup) -> Iterator[UserInput]:
    """Build the scene, then, for each frame, yield the user's input and draw the next update."""
    scene = builder.scene
    overview = _whole_arena_viewpoint(scene, *window.HALF_FOV_TANGENTS)
    overview_with_sliders = _whole_arena_viewpoint(scene, *window.HALF_FOV_TANGENTS_WITH_PANELS)
    viewpoint = overview
    shows_sliders = False
    window.set_up_window(client, viewpoint)
    window.show_panels(client, shows_sliders)
    # Shadows show how high swimmers are, but they lower the frame rate, so other scenes have none.
    if any(creature.swims for creature in scene.creatures):
        window.enable_shadows(client, max(scene.arena.size))
    # After this empty frame, nothing is drawn until the whole scene is in place. Otherwise each
    # new body would wait for a frame.
    window.draw_one_frame(client)
    floor_body, obstacle_bodies = _build_bodies(builder)
    for body, configuration in setup.configurations.items():
        building.apply_configuration(client, body, configuration)
    floor = _TintedFloor(client, builder, floor_body, obstacle_bodies)
    floor.paint(FrameOverlay([], []))
    captions = Captions(client)
    captions.show_centered(viewpoint, "Loading...")
    window.draw_one_frame(client)
    line_pool = debug_items.LinePool(_PREALLOCATED_DEBUG_LINES)
    slider_ids = debug_items.add_sliders(client, setup.slider_ranges)

    for held_keys, pressed_keys in window.poll_keyboard(client):
        slider_values = {
            name: debug_items.read_slider(client, slider) for name, slider in slider_ids.items()
        }
        yield UserInput(held_keys, pressed_keys, slider_values)

        update: WindowUpdate = pickle.load(sys.stdin.buffer)
        for body, configuration in update.configurations.items():
            building.apply_configuration(client, body, configuration)
        line_pool.draw(client, update.overlay.lines)
        floor.paint(update.overlay)
        if shows_sliders != update.shows_sliders:
            shows_sliders = update.shows_sliders
            window.show_panels(client, shows_sliders)
        new_viewpoint = overview_with_sliders if shows_sliders else overview
        if update.follow_target:
            _, tan_half_height = window.HALF_FOV_TANGENTS
            new_viewpoint = following_viewpoint(scene, update.follow_target, tan_half_height)
        # Set the camera only when the viewpoint changes, so that the user can move it by mouse.
        if new_viewpoint != viewpoint:
            viewpoint = new_viewpoint
            window.set_camera(client, viewpoint)
        captions.show(viewpoint, update.captions, shows_sliders)
        window.draw_one_frame(client)


def _whole_arena_viewpoint(
    scene: schema.Scene, half_width: float, half_height: float
) -> window.Viewpoint:
    """Return the viewpoint that fits the arena in the window, with margins.

    `half_width` and `half_height` are the tangents of half the window's fields of view.
    """
    return scene_viewpoint(
        scene, half_width - _ARENA_SIDE_SCREEN_MARGIN, half_height - _ARENA_VERTICAL_SCREEN_MARGIN
    )


def _build_bodies(builder: SceneBuilder) -> tuple[int, list[int]]:
    """Build the scene's bodies, and return the ids of the floor and of the obstacles.

    The bodies are built in the same order as in a `Simulation`, so both processes use the same ids.
    """
    floor_body, obstacle_bodies = builder.build()
    placeholder_pose = Pose((0, 0, 0))  # The caller moves each animal to its real pose.
    for creature in builder.scene.creatures:
        for _ in range(creature.count):
            builder.add_chain_body(creature, creature.chain, placeholder_pose)
    for prey in builder.scene.prey:
        for _ in range(prey.count):
            if prey.chain:
                builder.add_chain_body(prey, prey.chain, placeholder_pose)
            else:
                builder.add_ball(prey, placeholder_pose)
    return floor_body, obstacle_bodies


class _TintedFloor:
    """Copies of the floor and the terrain with a texture that is repainted at every frame.

    The original bodies are moved out of the way, so that they do not show through the copies.
    """

    def __init__(
        self, client: int, builder: SceneBuilder, floor_body: int, obstacle_bodies: list[int]
    ) -> None:
        scene = builder.scene
        self._arena = arena = scene.arena
        self._canvas = canvas.Canvas(client, arena.size, _FLOOR_TEXELS_PER_SIDE)
        building.move(client, floor_body, ((0, 0, _HIDDEN_FLOOR_Z), IDENTITY))
        self._canvas.add_surface(*heightmaps.triangulate(heightmaps.flat_heightmap(*arena.size)))
        for obstacle, body in zip(scene.obstacles, obstacle_bodies):
            if isinstance(obstacle, schema.Terrain):
                building.move(client, body, ((0, 0, _HIDDEN_TERRAIN_Z), IDENTITY))
                heightmap = builder.terrain_heightmaps[obstacle]
                self._canvas.add_surface(*heightmaps.triangulate(heightmap, has_skirt=True))
        # Compute the world x and y of the centre of every texel.
        size = _FLOOR_TEXELS_PER_SIDE
        rows, columns = np.indices((size, size), np.float32).reshape(2, -1)
        self._texel_x = ((columns + 0.5) / size - 0.5) * arena.size[0]
        self._texel_y = ((rows + 0.5) / size - 0.5) * arena.size[1]

    def paint(self, overlay: FrameOverlay) -> None:
        """Repaint the texture in the floor's colour, with the overlay's tints."""
        colors = np.full((_FLOOR_TEXELS_PER_SIDE**2, 3), self._arena.color, "float32")
        regions, _, belief = overlay
        tint_floor(colors, self._texel_x, self._texel_y, self._arena.size, regions, belief)
        self._canvas.paint(
            (colors * (255 / _FLOOR_BRIGHTNESS_IN_WINDOW)).clip(max=255).astype(np.uint8)
        )
