"""A Gymnasium wrapper that adds sight, a camera or a lidar to an existing PyBullet environment."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from sightbullet.errors import invalid
from sightbullet.geometry.fields import Cone
from sightbullet.limits import MAX_PIXELS
from sightbullet.rl.senses import FINITE_OBSERVATION_BOUND, Observation, SightObservationEncoder
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.image import Image
from sightbullet.sensors.lidar import Lidar
from sightbullet.sight.sight import Sight
from sightbullet.support import checks
from sightbullet.support.arrays import Singles
from sightbullet.world.query.eyes import Eye

SensorAndEye = tuple[Sight | Camera | Lidar, Eye]
"""A pair of a sensor and the eye, a `Pose` or a `Mount`, from which the sensor looks."""

SetupFunction = Callable[[gymnasium.Env[Any, Any]], SensorAndEye | Sequence[SensorAndEye]]
"""A function `setup(env)` that builds sensors in a Gymnasium environment's PyBullet world. It
returns one (sensor, eye) pair, or a list of such pairs."""

ArrayShape = tuple[int, int]
"""The (rows, columns) of a sensor's arrays: (height, width) for a `Camera`, or the numbers of
(elevations, bearings) for a `Lidar`."""

# A sensor's class and the shape of its output arrays. For a `Sight`, the shape is ().
_SensorClassAndShape = tuple[type, tuple[int, ...]]

_MAX_BODY_ID = 2**31 - 2  # Bounds the "camera_body" observation, and fits in an int32.


class SightObservation(gymnasium.ObservationWrapper[Observation, Any, Any], RecordConstructorArgs):
    """A Gymnasium wrapper that adds sensor readings to a PyBullet environment's observations.

    An observation is a dict. If the wrapped environment's observation space is a `Dict`, its keys
    are kept. Any other observation moves under the key "observation". The wrapper adds these keys:

    - `sight_targets`, with shape (slots, 5): one row for each of the nearest visible targets. A row
      holds x, y and z in metres in the eye's frame, the fraction of the target that is in view, and
      the target's index into `layers`. Unused rows are zero.
    - `sight_mask`, with shape (slots,): 1 for each row of `sight_targets` that is in use.
    - `sight_count`, with shape (1,): the number of visible targets, which may exceed `slots`.
    - `sight_rays`, with shape (rays, 2), if `rays` is above 0: the distance in metres along each
      ray of `Sight.fan`, and the layer index of what the ray hit.
    - `camera_depth` and `camera_body`, with shape (height, width), if `camera` is given: each
      pixel's depth in metres, and its body id or -1.
    - `camera_rgb`, with shape (height, width, 3) and type uint8, if `color` is True.
    - `lidar_ranges`, with shape (elevations, bearings), if `lidar` is given: ranges in metres.

    Where a pixel or a ray has no return, its distance is the sensor's range. For a fisheye that
    sees 90 degrees or more from its axis, `camera_depth` holds the distance from the eye.

    Args:
        env: The environment to wrap.
        setup: A function `setup(env)` that returns a (sensor, eye) pair, or a list of such pairs
            with at most one `Sight`, one `Camera` and one `Lidar`. It is called after every reset,
            so the environment is free to rebuild its world.
        layers: The names of the world's layers to tell apart. A target's layer index is the
            position in this list of the first layer that holds the target, or -1 if none does.
        slots: The maximum number of visible targets in an observation. Pass 0 if `setup` returns
            no `Sight`.
        rays: The number of rays to cast across the sight's field of view. 0 casts none.
        camera: The (height, width) in pixels of the `Camera` that `setup` returns, or None if
            there is no camera.
        lidar: The numbers of (elevations, bearings) of the `Lidar` that `setup` returns, or None
            if there is no lidar.
        color: Whether to add `camera_rgb`. True requires `camera`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        setup: SetupFunction,
        layers: Sequence[str] = (),
        slots: int = 8,
        rays: int = 0,
        camera: ArrayShape | None = None,
        lidar: ArrayShape | None = None,
        color: bool = False,
    ) -> None:
        if not callable(setup):
            raise invalid("setup", setup, "a function of the environment")

        # Gymnasium deep-copies the constructor's arguments. If `setup` is a bound method, that
        # would copy its object, and the copy would later close the object's PyBullet client. A
        # plain function is never copied, so `setup` is wrapped in one.
        def call_setup(env: gymnasium.Env[Any, Any]) -> SensorAndEye | Sequence[SensorAndEye]:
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
        self._setup = call_setup
        self._sight_encoder = SightObservationEncoder(layers, slots, rays)
        self._expected_sensors: list[_SensorClassAndShape] = []
        if slots:
            self._expected_sensors.append((Sight, ()))
        if camera is not None:
            self._expected_sensors.append((Camera, _check_sensor_array_shape("camera", camera)))
        if lidar is not None:
            self._expected_sensors.append((Lidar, _check_sensor_array_shape("lidar", lidar)))

        sensor_spaces = self._sight_encoder.spaces()
        if camera:
            sensor_spaces["camera_depth"] = spaces.Box(0, FINITE_OBSERVATION_BOUND, camera)
            sensor_spaces["camera_body"] = spaces.Box(-1, _MAX_BODY_ID, camera, np.int32)
        checks.instance("color", color, bool)
        if color:
            if not camera:
                raise invalid("camera", camera, "the image's (height, width), with color=True")
            sensor_spaces["camera_rgb"] = spaces.Box(0, 255, (*camera, 3), np.uint8)
        self._has_color = color
        if lidar:
            sensor_spaces["lidar_ranges"] = spaces.Box(0, FINITE_OBSERVATION_BOUND, lidar)

        env_space = env.observation_space
        self._env_observes_dict = isinstance(env_space, spaces.Dict)
        if isinstance(env_space, spaces.Dict):
            env_spaces = env_space.spaces
        else:
            env_spaces = {"observation": env_space}
        if clashing_keys := sorted(env_spaces.keys() & sensor_spaces.keys()):
            raise invalid("the environment's observation", clashing_keys, "without sight's keys")
        self.observation_space = spaces.Dict({**env_spaces, **sensor_spaces})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Reset the wrapped environment, and then call `setup` to build the sensors again.

        Args:
            seed: The seed that is passed to the wrapped environment's `reset`.
            options: The options that are passed to the wrapped environment's `reset`.

        Returns:
            The first observation with the sensor readings added, and the environment's info dict.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._sensors = self._check_setup_result(self._setup(self.env))
        return self.observation(observation), info

    def _check_setup_result(self, result: Any) -> list[SensorAndEye]:
        """Return the result of `setup` as a list, if its sensors match the observation space."""
        pairs = result if isinstance(result, list) else [result]
        actual = [_sensor_class_and_shape(pair) for pair in pairs]
        expected = self._expected_sensors
        if len(actual) != len(expected) or set(actual) != set(expected):
            descriptions = []
            for sensor_class, shape in expected:
                shape_text = f" of {shape}" if shape else ""
                descriptions.append(f"(a {sensor_class.__name__}{shape_text}, a Pose or a Mount)")
            allowed = f"{' and '.join(descriptions)}, as slots, camera and lidar say"
            raise invalid("what setup returns", result, allowed)
        return pairs

    def observation(self, observation: Any) -> Observation:
        """Read the sensors, and add their readings to an observation.

        Args:
            observation: An observation from the wrapped environment. It is not modified.

        Returns:
            A new dict that holds the given observation and the sensor readings.
        """
        combined = {**observation} if self._env_observes_dict else {"observation": observation}
        for sensor, eye in self._sensors:
            if isinstance(sensor, Sight):
                combined |= self._sight_encoder.encode(sensor, eye, sensor.scan(eye))
            elif isinstance(sensor, Camera):
                image = sensor.capture(eye)
                combined["camera_depth"] = _observed_depth(sensor, image)
                combined["camera_body"] = image.body
                if self._has_color:
                    combined["camera_rgb"] = image.rgb
            else:
                ranges = np.minimum(sensor.scan(eye).ranges, sensor.range)
                combined["lidar_ranges"] = ranges.astype(np.float32)
        return combined


def _observed_depth(camera: Camera, image: Image) -> Singles:
    """Return an image's depths, or its distances if its depths can be negative, up to the range."""
    depths = image.depth
    if isinstance(camera.field, Cone):
        depths = np.linalg.norm(image.points - image.eye.position, axis=-1).astype(np.float32)
    return np.fmin(depths, np.float32(camera.field.range))


def _check_sensor_array_shape(name: str, shape: Any) -> tuple[int, int]:
    """Validate the `camera` or `lidar` argument, and return it as (rows, columns)."""
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise invalid(name, shape, "None, or the shape (rows, columns) of the sensor's arrays")
    rows = checks.integer(name, shape[0], 1, MAX_PIXELS)
    columns = checks.integer(name, shape[1], 1, MAX_PIXELS // rows)
    return rows, columns


def _sensor_class_and_shape(pair: object) -> _SensorClassAndShape | None:
    """Return the sensor's class and array shape for a (sensor, eye) pair, and otherwise None."""
    if not isinstance(pair, tuple) or len(pair) != 2:
        return None
    sensor, _ = pair
    if isinstance(sensor, Camera):
        return Camera, (sensor.height, sensor.width)
    if isinstance(sensor, Lidar):
        return Lidar, (len(sensor.elevations_deg), len(sensor.bearings_deg))
    if isinstance(sensor, Sight):
        return Sight, ()
    return None
