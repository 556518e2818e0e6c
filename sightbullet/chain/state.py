"""The internal object behind a `Chain` or a `Chains`: joint limits and link frames."""

import numpy as np

from sightbullet.chain import head_path, rule
from sightbullet.chain.rule import SPACING
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.support.arrays import Floats


class ChainState:
    """A batch of chains of one design. A `Chain` is a batch of one.

    `joints` and each chain's frames have the layout that `chain.rule` describes.
    """

    all_frames: Floats  # (chains, links + 1, 7)
    _paths: head_path.Paths | None
    # These two are computed from the frames on request, and cached until the frames change.
    _joint_states: tuple[Floats, Floats] | None
    _head: Pose | None

    def __init__(self, joints: Floats, motion: int) -> None:
        self.joints = joints
        self._motion = motion

    def straighten(self, heads: Floats) -> None:
        """Lay each chain straight behind its row of `heads` (chains, 7)."""
        ahead = vectors.forwards(heads)
        behind = np.append(0, self.joints[:, SPACING].cumsum())
        frames = heads[:, None].repeat(len(behind), axis=1)
        frames[..., :3] -= ahead[:, None] * behind[:, None]
        self.set_frames(frames)

    def set_frames(self, all_frames: Floats) -> None:
        """Replace every frame, and forget the paths along which the heads came."""
        self.all_frames = all_frames
        self._paths = self._joint_states = self._head = None
        if self._motion == rule.RETRACE:
            self._paths = head_path.along_chains(all_frames, self.joints[:, SPACING])

    def follow(self, heads: Floats) -> None:
        """Move the heads to `heads` (chains, 7), and the links after them."""
        self._apply_rule(heads, self._motion)

    def joint_states(self) -> tuple[Floats, Floats]:
        """Return each joint's quaternion (chains, links, 4) and angles (chains, links, 3)."""
        if self._joint_states is None:
            size = len(self.all_frames), len(self.joints)
            self._joint_states = np.empty((*size, 4)), np.empty((*size, 3))
            rule.joint_states(self.all_frames, *self._joint_states)
        return self._joint_states

    def copy(self) -> "ChainState":
        twin = ChainState(self.joints, self._motion)
        twin.restore(self)
        return twin

    def restore(self, saved: "ChainState") -> None:
        """Return to the frames of an earlier `copy`. The present joint limits stay."""
        self.all_frames = saved.all_frames.copy()
        self._joint_states = saved._joint_states
        self._head = saved._head
        self._paths = None
        if saved._paths is not None:
            points, newest, counts, gap = saved._paths
            self._paths = head_path.Paths(points.copy(), newest.copy(), counts.copy(), gap)

    def _apply_rule(self, heads: Floats, motion: int) -> None:
        rule.follow(self.all_frames, self.joints, heads, motion, self._paths)
        self._joint_states = self._head = None

    # The remaining members are for a batch of one.

    @property
    def frames(self) -> Floats:
        """The chain's frames (links + 1, 7). This is a view, which the next move overwrites."""
        frames: Floats = self.all_frames[0]
        return frames

    @property
    def head(self) -> Pose:
        """The head's pose, which stays the same object until the chain moves."""
        if self._head is None:
            self._head = unchecked_pose(*vectors.as_frame(self.frames[0]))
        return self._head

    def follow_pose(self, head: Pose) -> None:
        self.follow(np.array([head.position + head.orientation]))
        self._head = head if head.carrier is None else None

    def nudge(self, offsets: Floats) -> None:
        """Move the head and links by `offsets` (links + 1, 3), as far as the chain rule allows."""
        self.all_frames[0, :, :3] += offsets
        self._apply_rule(self.all_frames[:, 0].copy(), rule.CLASSIC)

    def move_toward(self, frames: Floats, share: float) -> None:
        """Interpolate a `share` of the way to nearby `frames` that the chain had earlier."""
        now = self.frames
        step = frames - now
        opposite = (frames[:, 3:] * now[:, 3:]).sum(1) < 0  # q and -q are one orientation
        step[opposite, 3:] = -frames[opposite, 3:] - now[opposite, 3:]
        blend = now + share * step
        blend[:, 3:] /= np.linalg.norm(blend[:, 3:], axis=1, keepdims=True)
        self.set_frames(blend[None])
        self.nudge(np.zeros((len(blend), 3)))
