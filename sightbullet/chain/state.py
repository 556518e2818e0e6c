"""The internal state of a `Chain` or a `Chains`: joint limits and link poses."""

import numpy as np

from sightbullet.chain import head_path, rule
from sightbullet.chain.head_path import HeadPaths
from sightbullet.chain.rule import SPACING
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.support.arrays import Floats


class ChainState:
    """The state of a batch of chains with the same joints. A `Chain` is a batch of one.

    `joints` and each chain's frames have the layouts that `chain.rule` describes.
    """

    all_frames: Floats  # (chains, links + 1, 7): a position and a quaternion for each head and link
    _head_paths: HeadPaths | None  # None unless the motion is "retrace"
    _head_pose: Pose | None  # computed on request, and cached until the frames change

    def __init__(self, joints: Floats, motion_code: int) -> None:
        self.joints = joints
        self._motion_code = motion_code

    def straighten(self, head_frames: Floats) -> None:
        """Move the heads to `head_frames` (chains, 7), and lay the links straight behind them."""
        forwards = vectors.forward_vectors(head_frames)
        distances_from_head = np.append(0, self.joints[:, SPACING].cumsum())
        all_frames = head_frames[:, None].repeat(len(distances_from_head), axis=1)
        all_frames[..., :3] -= forwards[:, None] * distances_from_head[:, None]
        self.set_frames(all_frames)

    def set_frames(self, all_frames: Floats) -> None:
        """Replace the pose of every head and link, and discard the recorded paths of the heads."""
        self.all_frames = all_frames
        self._head_pose = None
        self._head_paths = None
        if self._motion_code == rule.RETRACE:
            self._head_paths = head_path.initial_paths(all_frames, self.joints[:, SPACING])

    def follow(self, head_frames: Floats) -> None:
        """Move the heads to `head_frames` (chains, 7), and make the links follow."""
        rule.follow_heads(
            self.all_frames, self.joints, head_frames, self._motion_code, self._head_paths
        )
        self._head_pose = None

    def joint_angles(self) -> Floats:
        """Return each joint's yaw, pitch and twist (chains, links, 3)."""
        angles = np.empty((len(self.all_frames), len(self.joints), 3))
        rule.compute_joint_angles(self.all_frames, angles)
        return angles

    def copy(self) -> "ChainState":
        """Return a copy that can move independently of this state."""
        duplicate = ChainState(self.joints, self._motion_code)
        duplicate.restore(self)
        return duplicate

    def restore(self, saved: "ChainState") -> None:
        """Restore the link poses from a saved copy, but keep the current joint limits."""
        self.all_frames = saved.all_frames.copy()
        self._head_pose = saved._head_pose
        self._head_paths = None
        if saved._head_paths is not None:
            points, newest_slots, point_counts, min_point_gap = saved._head_paths
            self._head_paths = HeadPaths(
                points.copy(), newest_slots.copy(), point_counts.copy(), min_point_gap
            )

    # The remaining members are only for a batch that holds a single chain.

    @property
    def frames(self) -> Floats:
        """The chain's frames (links + 1, 7). This is a view, which the next move overwrites."""
        frames: Floats = self.all_frames[0]
        return frames

    @property
    def head(self) -> Pose:
        """The head's pose, which stays the same object until the chain moves."""
        if self._head_pose is None:
            self._head_pose = unchecked_pose(*vectors.as_frame(self.frames[0]))
        return self._head_pose

    def follow_pose(self, head: Pose) -> None:
        """Move the head to a `Pose`, and make the links follow."""
        self.follow(np.array([head.position + head.orientation]))
        # Cache the caller's pose, unless it is tied to a body by `Pose.carried_by`.
        self._head_pose = head if head.carrier is None else None

    def push_back(self, head: Pose) -> None:
        """Move the head a short way backward, and slide the links back along their own shape.

        The tail goes straight on. Whatever the chain's motion is, the links do not buckle.
        """
        paths = head_path.initial_paths(self.all_frames, self.joints[:, SPACING])
        head_frames = np.array([head.position + head.orientation])
        rule.follow_heads(self.all_frames, self.joints, head_frames, rule.RETRACE, paths)
        self.restart_head_path()

    def restart_head_path(self) -> None:
        """Make a retracing chain follow its present shape, after a move off the recorded path."""
        self.set_frames(self.all_frames)

    def nudge(self, offsets: Floats) -> None:
        """Move the head and links by `offsets` (links + 1, 3), then restore spacings and limits."""
        rule.nudge_links(self.frames, self.joints, offsets)
        self._head_pose = None

    def lift(self, height: float) -> None:
        """Raise the whole chain rigidly, by `height` metres."""
        self.all_frames[0, :, 2] += height
        self._head_pose = None

    def move_toward(self, earlier_frames: Floats, fraction: float) -> None:
        """Move the chain part of the way back to a similar, earlier pose, by interpolation."""
        current = self.frames
        change = earlier_frames - current
        # The quaternions q and -q are the same orientation, so move toward whichever is nearer.
        is_flipped = (earlier_frames[:, 3:] * current[:, 3:]).sum(1) < 0
        change[is_flipped, 3:] = -earlier_frames[is_flipped, 3:] - current[is_flipped, 3:]
        blended = current + fraction * change
        blended[:, 3:] /= np.linalg.norm(blended[:, 3:], axis=1, keepdims=True)
        self.set_frames(blended[None])
        # Interpolation breaks the spacings and joint limits. Moving by zero enforces them again.
        self.nudge(np.zeros((len(blended), 3)))
