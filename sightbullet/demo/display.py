"""A window onto a headless simulation, kept by another process.

On Linux, closing PyBullet's window ends its process on the spot. And each call to a window's
engine waits for another thread, so a simulation stepped there would fall behind real time.
"""

import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from sightbullet.demo.annotation import annotate
from sightbullet.demo.viewer import Controls, Picture, Sliders
from sightbullet.draw import lines
from sightbullet.engine import bodies, building
from sightbullet.errors import DisconnectedError
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.internals import internal

_SERVE = "import sys; sys.path = sys.argv[1:]; from sightbullet.demo import viewer; viewer.serve()"


class Display:
    def __init__(self, sim: Simulation, sliders: Sliders) -> None:
        self._sim, self.is_open = sim, True
        self.wedges = self.outline = self.sliders = self.follows = False
        self.belief = internal(sim).scene.camera.belief
        self._process = subprocess.Popen(
            [sys.executable, "-c", _SERVE, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._courier = ThreadPoolExecutor(1)
        self._reply: Future[Controls | None] = Future()
        try:
            self._reply.set_result(self._exchange((internal(sim).scene, sliders)))
            if not self.is_open:
                raise DisconnectedError("the window closed as it opened")
        except BaseException:
            self.close()
            raise

    def show(self, *captions: str) -> Controls | None:
        """Draw the present, and return the user's input. None while the last frame is drawn."""
        if not (self.is_open and self._reply.done()):
            return None
        controls = self._reply.result()
        self._reply = self._courier.submit(self._exchange, self._picture(captions))
        return controls

    def _picture(self, captions: tuple[str, ...]) -> Picture:
        sim, first = self._sim, self._sim.creatures[0]
        client, annotation = sim.world.client_id, annotate(sim, self.wedges, self.belief)
        if self.outline:
            annotation.lines.extend(lines.outline_lines(first.sight, first.view))
        moving = [body for creature in sim.creatures for body in creature.bodies]
        moving += [prey.body for prey in sim.prey]
        moving += [body for body in sim.obstacles if bodies.base_mass(client, body)]
        postures = {body: building.posture(client, body) for body in moving}
        followed = first.pose.position if self.follows else None
        return Picture(postures, annotation, captions, self.sliders, followed)

    def _exchange(self, message: object) -> Controls | None:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            reply: Controls | Exception = pickle.load(self._process.stdout)
        except (EOFError, OSError):
            self.is_open = False
            return None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self.is_open = False
        with suppress(OSError), self._process:
            self._process.kill()
            self._courier.shutdown()
