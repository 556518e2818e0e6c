"""Shows a headless simulation in a PyBullet window that runs in a child process.

The window needs its own process for two reasons. On Linux, closing PyBullet's window ends the
process at once. Also, each call to a GUI client waits for another thread, so a simulation that was
stepped there would fall behind real time. The child process runs `demo/viewer.py`.
"""

import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from sightbullet.demo.annotation import build_overlay
from sightbullet.demo.viewer import SliderRanges, UserInput, WindowSetup, WindowUpdate
from sightbullet.draw import lines
from sightbullet.engine import bodies, building
from sightbullet.errors import DisconnectedError
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.internals import internal

# The child process is given this process's `sys.path`, so that it imports the same sightbullet.
_WINDOW_PROCESS_SCRIPT = (
    "import sys; sys.path = sys.argv[1:]; from sightbullet.demo import viewer; "
    "viewer.run_window_process()"
)


class Display:
    """Starts the window's process, sends it frames to draw, and receives the user's input.

    The constructor raises `DisconnectedError` if the window cannot be opened.
    """

    def __init__(self, sim: Simulation, slider_ranges: SliderRanges) -> None:
        self._sim = sim
        self.is_open = True
        self.shows_joint_sectors = False
        self.shows_outline = False
        self.shows_sliders = False
        self.shows_belief = internal(sim).scene.camera.belief
        self.follows_creature = internal(sim).scene.camera.follows
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WINDOW_PROCESS_SCRIPT, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        # A background thread waits for each reply, so that the simulation can keep stepping.
        self._io_thread = ThreadPoolExecutor(1)
        self._reply: Future[UserInput | None] = Future()
        try:
            setup = WindowSetup(internal(sim).scene, slider_ranges, self._read_configurations())
            self._reply.set_result(self._send_and_receive(setup))
            if not self.is_open:
                raise DisconnectedError("the window closed as it opened")
        except BaseException:
            self.close()
            raise

    def show(self, *captions: str) -> UserInput | None:
        """Send the simulation's current state to the window, and return the user's latest input.

        If the window is closed or is still drawing the previous frame, this frame is skipped and
        the result is None.
        """
        if not (self.is_open and self._reply.done()):
            return None
        user_input = self._reply.result()
        self._reply = self._io_thread.submit(
            self._send_and_receive, self._build_window_update(captions)
        )
        return user_input

    def _build_window_update(self, captions: tuple[str, ...]) -> WindowUpdate:
        """Collect the poses of the bodies that can move, and the overlay, for one frame."""
        sim = self._sim
        first_creature = sim.creatures[0]
        overlay = build_overlay(sim, self.shows_joint_sectors, self.shows_belief)
        if self.shows_outline:
            overlay.lines.extend(lines.outline_lines(first_creature.sight, first_creature.view))
        follow_target = first_creature.pose.position if self.follows_creature else None
        configurations = self._read_configurations()
        return WindowUpdate(configurations, overlay, captions, self.shows_sliders, follow_target)

    def _read_configurations(self) -> dict[int, building.BodyConfiguration]:
        """Return the base pose and joint positions of every body that can move, by body id."""
        sim = self._sim
        client = sim.world.client_id
        movable_bodies = [body for creature in sim.creatures for body in creature.bodies]
        movable_bodies += [body for prey in sim.prey for body in internal(prey).bodies]
        movable_bodies += [body for body in sim.obstacles if bodies.base_mass(client, body)]
        return {body: building.read_configuration(client, body) for body in movable_bodies}

    def _send_and_receive(self, message: object) -> UserInput | None:
        """Send a message to the window's process, and wait for the reply.

        Returns None if that process has ended. An exception from that process is raised here.
        """
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            reply: UserInput | Exception = pickle.load(self._process.stdout)
        except (EOFError, OSError):
            self.is_open = False
            return None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        """Close the window by ending its process."""
        self.is_open = False
        with suppress(OSError), self._process:
            self._process.kill()
            self._io_thread.shutdown()
