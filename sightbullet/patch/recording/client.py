"""Everything that the patch has recorded about one PyBullet client."""

from typing import Any

from sightbullet.engine import bodies
from sightbullet.geometry.vectors import Frame
from sightbullet.patch.bodies import RecordedBody
from sightbullet.patch.recording.files import ClientFiles
from sightbullet.patch.sources import ShapeSource
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.readback.records import ClientRecords


class RecordedClient:
    """The bodies, shapes and textures of one client, each keyed by the id that PyBullet gave it."""

    def __init__(self, client_id: int, files: ClientFiles, fallback_reason: str) -> None:
        self.id = client_id
        self.files = files
        self.fallback_reason = fallback_reason  # why only PyBullet can draw for this client, or ""
        self.fallback_reason_until_reset = ""  # the same, but cleared by `resetSimulation`
        self.bodies: dict[int, RecordedBody] = {}
        self.sensor_records = ClientRecords()  # what sightbullet's own sensors need of `bodies`
        self.visual_shapes: dict[int, ShapeSource] = {}
        self.collision_shapes: dict[int, ShapeSource] = {}
        self.textures: dict[int, Texture | None] = {}
        # PyBullet still accepts a texture id from before a reset, but then uses some other texture.
        self.first_valid_texture_id = 0
        # The bodies that were added, changed or removed since the camera last drew, in order.
        self.changed_bodies: dict[int, None] = {}
        # PyBullet applies the flags of `loadURDF` to later bodies too, until it draws an image.
        self.has_loading_flags = False
        # PyBullet keeps each light argument of `getCameraImage` until a later call changes it.
        self.light_arguments: dict[str, Any] = {}
        # For each jointed body, the pose after its base's latest reset with a non-unit quaternion.
        self.unnormalized_poses: dict[int, Frame] = {}

    def put_body(self, body_id: int, body: RecordedBody) -> None:
        """Store a body that is new or has changed."""
        self.bodies[body_id] = body
        self.changed_bodies[body_id] = None
        rows = bodies.visual_shape_rows(self.id, body_id)
        self.sensor_records.put(body_id, body.record_for_sensors(rows))

    def remove_body(self, body_id: int) -> None:
        self.bodies.pop(body_id, None)
        self.sensor_records.bodies.pop(body_id, None)
        self.unnormalized_poses.pop(body_id, None)
        self.changed_bodies[body_id] = None

    def has_displaced_links(self) -> bool:
        """Return whether a body may still have the non-unit quaternion that it was reset with.

        Until the next step, PyBullet scales the distances from that body's base to its links by the
        quaternion's squared length. It reports a unit quaternion all the same.
        """
        poses = self.unnormalized_poses
        return any(bodies.base_pose(self.id, body_id) == poses[body_id] for body_id in poses)

    def mark_all_bodies_changed(self) -> None:
        self.changed_bodies |= dict.fromkeys(self.bodies)

    def reset(self) -> None:
        """Forget the bodies, shapes and textures that `resetSimulation` has removed."""
        for body_id in list(self.bodies):
            self.remove_body(body_id)
        self.visual_shapes.clear()
        self.collision_shapes.clear()
        if self.textures:
            self.first_valid_texture_id = max(self.textures) + 1
        self.textures.clear()
        self.fallback_reason_until_reset = ""
