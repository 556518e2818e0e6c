"""Sight for a Gymnasium environment that you already have."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from sightbullet.errors import invalid
from sightbullet.limits import MAX_PIXELS
from sightbullet.rl.senses import LARGE, Observation, Senses
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.lidar import Lidar
from sightbullet.sight.sight import Sight
from sightbullet.support import checks
from sightbullet.world.query.eyes import Eye

Sensor = tuple[Sight | Camera | Lidar, Eye]
Setup = Callable[[gymnasium.Env[Any, Any]], Sensor | Sequence[Sensor]]
Shape = tuple[int, int]


class SightObservation(gymnasium.ObservationWrapper[Observation, Any, Any], RecordConstructorArgs):
    """Adds what an eye sees to a PyBullet environment's observation.

    `setup(env)` returns a sensor and its eye, or a list of such pairs with at most one `Sight`,
    one `Camera` and one `Lidar`. It is called after every reset, so the host may rebuild its
    world. An observation that is no Dict moves under the key "observation". Added are:

    - `sight_targets` (slots, 5): the nearest seen targets, as x, y, z in metres in the eye's
      frame, the fraction in view, and an index into `layers` (-1 for none). Unused rows are zero.
    - `sight_mask` (slots,): 1 for each row in use.
    - `sight_count` (1,): how many targets are seen, which may be more than `slots`.
    - `sight_rays` (rays, 2), if `rays` is above 0: `Sight.fan`'s distances, and layer indices.
    - `camera_depth` and `camera_body`, if `camera` gives the image's (height, width).
    - `camera_rgb` (height, width, 3) of uint8 too, with `color=True`.
    - `lidar_ranges`, if `lidar` gives the sweep's (elevations, bearings).

    A pixel or a ray with no return holds the sensor's range. With no `Sight`, pass `slots=0`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        setup: Setup,
        layers: Sequence[str] = (),
        slots: int = 8,
        rays: int = 0,
        camera: Shape | None = None,
        lidar: Shape | None = None,
        color: bool = False,
    ) -> None:
        if not callable(setup):
            raise invalid("setup", setup, "a function of the environment")

        # Gymnasium deep-copies these arguments. That leaves a plain function alone, whereas a
        # bound method's copy would take its object's client with it, and close it.
        def call_setup(env: gymnasium.Env[Any, Any]) -> Sensor | Sequence[Sensor]:
            return setup(env)

        RecordConstructorArgs.__init__(
            self,
            setup=call_setup,
            layers=layers,
            slots=slots,
            rays=rays,
            camera=camera,
            lidar=lidar,
            color=color,
        )
        super().__init__(env)
        self._setup, self._senses = call_setup, Senses(layers, slots, rays)
        self._shapes = {
            Sight: () if slots else None,
            Camera: _shape("camera", camera),
            Lidar: _shape("lidar", lidar),
        }
        ours = self._senses.spaces()
        if camera:
            ours["camera_depth"] = spaces.Box(0, LARGE, camera)
            ours["camera_body"] = spaces.Box(-1, 2**31 - 2, camera, np.int32)
        checks.instance("color", color, bool)
        if color:
            if not camera:
                raise invalid("camera", camera, "the image's (height, width), with color=True")
            ours["camera_rgb"] = spaces.Box(0, 255, (*camera, 3), np.uint8)
        self._has_color = color
        if lidar:
            ours["lidar_ranges"] = spaces.Box(0, LARGE, lidar)
        host = env.observation_space
        self._is_dict = isinstance(host, spaces.Dict)
        theirs = host.spaces if isinstance(host, spaces.Dict) else {"observation": host}
        if clashes := sorted(theirs.keys() & ours.keys()):
            raise invalid("the environment's observation", clashes, "without sight's keys")
        self.observation_space = spaces.Dict({**theirs, **ours})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Reset the host, then call `setup` again."""
        observation, info = self.env.reset(seed=seed, options=options)
        made: Any = self._setup(self.env)
        pairs = made if isinstance(made, list) else [made]
        found = [
            _described(pair[0]) if isinstance(pair, tuple) and len(pair) == 2 else None
            for pair in pairs
        ]
        wanted = [(kind, shape) for kind, shape in self._shapes.items() if shape is not None]
        if len(found) != len(wanted) or set(found) != set(wanted):
            words = " and ".join(
                f"(a {kind.__name__}{f' of {shape}' if shape else ''}, a Pose or a Mount)"
                for kind, shape in wanted
            )
            raise invalid("what setup returns", made, f"{words}, as slots, camera and lidar say")
        self._sensors: list[Sensor] = pairs
        return self.observation(observation), info

    def observation(self, observation: Any) -> Observation:
        """The host's observation, with fresh readings added."""
        found = {**observation} if self._is_dict else {"observation": observation}
        for sensor, eye in self._sensors:
            if isinstance(sensor, Sight):
                found |= self._senses.read(sensor, eye, sensor.scan(eye))
            elif isinstance(sensor, Camera):
                image = sensor.capture(eye)
                found["camera_depth"] = np.minimum(image.depth, np.float32(sensor.field.range))
                found["camera_body"] = image.body
                if self._has_color:
                    found["camera_rgb"] = image.rgb
            else:
                found["lidar_ranges"] = np.minimum(sensor.scan(eye).ranges, sensor.range).astype(
                    np.float32
                )
        return found


def _shape(name: str, value: Any) -> tuple[int, ...] | None:
    if value is None:
        return None
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise invalid(name, value, "None, or the shape (rows, columns) of the sensor's arrays")
    rows = checks.integer(name, value[0], 1, MAX_PIXELS)
    return rows, checks.integer(name, value[1], 1, MAX_PIXELS // rows)


def _described(sensor: object) -> tuple[type, tuple[int, ...]] | None:
    if isinstance(sensor, Camera):
        return Camera, (sensor.height, sensor.width)
    if isinstance(sensor, Lidar):
        return Lidar, (len(sensor.elevations_deg), len(sensor.bearings_deg))
    return (Sight, ()) if isinstance(sensor, Sight) else None
