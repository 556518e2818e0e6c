"""Counts the frames that the patch has handled, and compares them with PyBullet's own."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Two pixels match if they have the same id, and their colours and depths are this close.
_COLOR_TOLERANCE = 3  # levels of 255, in every channel
_DEPTH_TOLERANCE = 1e-4  # in the z-buffer, which runs from 0 to 1


@dataclass(frozen=True)
class PatchReport:
    """What the patch has done so far. `Patch.report` returns it, and it prints as a short table.

    Args:
        frames: The number of images that the program has asked for.
        fallbacks: For each reason, the number of those images that were left to PyBullet.
        agreement: With `verify=True`, the share of pixels, from 0 to 1, that matched PyBullet's in
            the images that both renderers drew. Otherwise None.
        speedup: With `verify=True`, PyBullet's time for those images divided by the patch's time.
            Otherwise None.
    """

    frames: int
    fallbacks: dict[str, int]
    agreement: float | None
    speedup: float | None

    def __str__(self) -> str:
        rows = [
            ("Frames", f"{self.frames:,}"),
            ("Left to PyBullet", f"{sum(self.fallbacks.values()):,}"),
        ]
        rows += [("", f"{count:,} since {reason}") for reason, count in self.fallbacks.items()]
        if self.agreement is not None and self.speedup is not None:
            rows.append(("Matching pixels", f"{self.agreement:.3%}"))
            rows.append(("Speed-up", f"{self.speedup:.1f} times"))
        return "\n".join(f"{label:18}{value}" for label, value in rows)


@dataclass
class FrameTally:
    """The running totals from which a `PatchReport` is made."""

    frames: int = 0
    fallbacks: Counter[str] = field(default_factory=Counter)
    compared_pixels: int = 0
    matching_pixels: int = 0
    pybullet_seconds: float = 0.0
    patch_seconds: float = 0.0

    def compare(self, theirs: tuple[Any, ...], ours: tuple[Any, ...], has_mask: bool) -> None:
        """Count the matching pixels in two results of `getCameraImage`."""
        (colors, depths, ids), (our_colors, our_depths, our_ids) = theirs[2:], ours[2:]
        color_errors = np.abs(np.subtract(colors, our_colors, dtype=np.int16)).reshape(-1, 4)
        matches = color_errors.max(axis=1) <= _COLOR_TOLERANCE
        matches &= np.abs(np.subtract(depths, our_depths)).ravel() <= _DEPTH_TOLERANCE
        if has_mask:
            matches &= np.equal(ids, our_ids).ravel()
        self.compared_pixels += len(matches)
        self.matching_pixels += int(matches.sum())

    def report(self) -> PatchReport:
        agreement = speedup = None
        if self.compared_pixels:
            agreement = self.matching_pixels / self.compared_pixels
            speedup = self.pybullet_seconds / self.patch_seconds
        return PatchReport(self.frames, dict(self.fallbacks), agreement, speedup)
