"""Further lines of sight for a finished scan, past the same obstacles and from the same eyes."""

from typing import Any

import numpy as np

from sightbullet.errors import InvalidValueError
from sightbullet.geometry.rays import NO_KEY, RAY, WHOLE_BODY
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats
from sightbullet.support.tables import zeros
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.snapshot import Snapshot, lock_for


class Occluders:
    """Casts rays at the obstacles of the `Sight` that made a scan.

    For a scan of the live world, the rays see the world as it is now, and not as it was scanned. So
    a stored `View` keeps no copy of the world. A view of a snapshot keeps that snapshot.

    Args:
        reader: Reads the sight's obstacles, in the sight's geometry.
        snapshot: The snapshot that was scanned, or None for the live world.
        eyes: The eyes of the scan.
    """

    def __init__(self, reader: SceneReader, snapshot: Snapshot | None, eyes: PlacedEyes) -> None:
        self._reader: SceneReader | None = reader
        self._snapshot = snapshot
        self._skipped_body = eyes.body_all_eyes_look_through()
        self._ignored_links = eyes.ignored_links

    def hit_distances(
        self, eye: int, starts: Floats | Vec, ends: Floats, transparent_body: int = -1
    ) -> Floats:
        """Return the metres from each start to the first obstacle before its end, or inf for none.

        The rays pass through `transparent_body`, and through the links that eye `eye` ignores.
        """
        if self._reader is None:
            raise InvalidValueError(
                "this view was pickled, so it has lost its Sight, which a Hunter or an Evader "
                "needs to test lines of sight. Pass a view that Sight.scan returned in this process"
            )
        offsets = ends - starts
        lengths = np.sqrt((offsets * offsets).sum(1))
        rays = zeros(len(ends), RAY)
        rays["origin"] = starts
        rays["direction"] = offsets / np.maximum(lengths, 1e-300)[:, None]
        rays["far"] = lengths
        rays["eye"] = eye
        rays["body"], rays["link"] = (
            NO_KEY if transparent_body < 0 else (transparent_body, WHOLE_BODY)
        )
        with lock_for(self._snapshot):
            scene = self._reader.scene(self._snapshot, self._skipped_body)
            return scene.cast(rays, self._ignored_links)["distance"]

    def __deepcopy__(self, memo: object) -> "Occluders":
        return self  # A copy of a view looks at the same world.

    def __getstate__(self) -> dict[str, Any]:
        return {"_reader": None}  # A world cannot be pickled, but a view can.
