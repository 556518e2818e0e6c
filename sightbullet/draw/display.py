"""A window onto a headless simulation."""

from sightbullet.draw import lines
from sightbullet.engine import building, window
from sightbullet.simulation.simulation import Simulation


class Display:
    """Shows a twin of the scene, posed once a frame.

    Each call to a window's engine waits for another thread, and a step makes dozens, so a
    simulation that ran in the window itself would fall behind real time on a small machine.
    """

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._twin = sim, Simulation.open(sim._path, gui=True, seed=sim._seed)
        self.client = self._twin.world.client_id
        self.wedges, self.outline = len(sim.creatures) <= 4, False
        self._viewpoint = sim._stage.viewpoint(*window.WINDOW_SLOPES)
        self._pool = window.LinePool()
        self._captions: dict[int, tuple[int, str]] = {}

    def draw(self, *captions: str) -> None:
        sim, client, first = self._sim, self._twin.world.client_id, self._sim.creatures[0]
        drawing = lines.scene_lines(sim, self.wedges)
        drawing += lines.outline_lines(first.sight, first.view) if self.outline else ()
        if len(drawing) > self._pool.size:
            with window.unrendered(client):
                self._pool.draw(client, drawing, spare=40)
        moving = [body for creature in sim.creatures for body in creature.bodies]
        for body in (*moving, *(prey.body for prey in sim.prey), *sim._stage.loose):
            building.copy_pose(sim.world.client_id, client, body)
        self._pool.draw(client, drawing)
        for row, text in enumerate(captions):
            item, shown = self._captions.get(row, (-1, ""))
            if text != shown:  # text is slow to write
                place = self._viewpoint.on_screen(0.05 - window.WINDOW_SLOPES[0], 0.84 - 0.08 * row)
                self._captions[row] = window.write(client, text, place, lines.INK, item), text

    def close(self) -> None:
        self._twin.close()
