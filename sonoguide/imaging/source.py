"""Where simulated images come from."""

from typing import Protocol

from sonoguide.geometry import Floats, Pixels
from sonoguide.scans.scan import ImageSize, Scan


class ImageSource(Protocol):
    """Anything that slices scans as `Scan.slice` does. Whoever makes a source closes it."""

    def slice(self, scan: Scan, poses: Floats, size: ImageSize, mm_per_pixel: float) -> Pixels:
        """Images (N, rows, cols) at head-frame poses (N, 4, 4)."""
        ...


class BuiltInSource:
    """The slicing kernel in this process."""

    def slice(self, scan: Scan, poses: Floats, size: ImageSize, mm_per_pixel: float) -> Pixels:
        return scan.slice(poses, size, mm_per_pixel)
