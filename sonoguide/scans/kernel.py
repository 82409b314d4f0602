"""Trilinear sampling of a volume, on planes and on bent sheets.

Sampling is bound by memory reads, so the volume is repacked into columns, 4 x 4 voxels in section, that overlap
their neighbours by one voxel. The eight corners of any cell then lie within 22 bytes, and a cache line serves 36
cells, for 1.8 bytes a voxel. Pixels go through three loops (addresses, reads, blend) so that the first and the
last vectorise.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy import float32, int32, uint32, uint64
from numpy.lib.stride_tricks import sliding_window_view

from sonoguide.geometry import Floats, Pixels
from sonoguide.scans.threads import run_in_shares

_BLOCK_PIXELS = 1024  # the scratch arrays of a block stay in the first-level cache
_RUN_PIXELS = 32  # a loop over a multiple of this has no slow remainder
_EDGE_VOXELS = 1e-9  # rounding must not push a pixel on the volume's face outside it

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class PackedVolume:
    """A uint8 volume laid out for sampling. Voxel (i, j, k) has its centre at those coordinates."""

    def __init__(self, voxels: Pixels) -> None:
        self.shape = voxels.shape
        padding = [(0, (n - 1) // 3 * 3 + 4 - n) for n in voxels.shape[:2]] + [(0, 2)]
        windows = sliding_window_view(np.pad(voxels, padding), (4, 4), axis=(0, 1))
        self.columns = np.ascontiguousarray(windows[::3, ::3])

    def slice(self, voxel_from_pixel: Floats, rows: int, cols: int) -> Pixels:
        """Images (N, rows, cols) for maps (N, 3, 3) from (col, row, 1) to voxel coordinates. 0 outside the volume."""
        maps = np.ascontiguousarray(voxel_from_pixel, np.float64)
        images = np.zeros((len(maps), rows, cols), np.uint8)
        run_in_shares(lambda part: _planes(self.columns, self.shape, maps[part], images[part]), len(maps), rows * cols)
        return images

    def slice_bent(self, knots: Floats, spacing: int) -> Pixels:
        """Images on sheets through voxel coordinates `knots` (N, 3, K, K), which are `spacing` pixels apart.

        The first knot is at pixel (0, 0), and an image is (K - 1) * spacing pixels square.
        """
        knots = np.ascontiguousarray(knots, np.float32)
        side = (knots.shape[-1] - 1) * spacing
        images = np.empty((len(knots), side, side), np.uint8)
        run_in_shares(lambda part: _sheets(self.columns, self.shape, knots[part], images[part]), len(knots), side**2)
        return images


def _unaligned_load(typing_context: Any, array: Any, offset: Any) -> Any:
    """An unaligned load, which numba's arrays cannot express."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.uint64(array, types.uint64), generate


_read_eight_bytes: Any = intrinsic(_unaligned_load)


@kernel
def scratch_for(pixels: int) -> tuple[Any, Any, Any]:
    """Space for the voxel coordinates of this many points, their addresses, and their cells' corners."""
    return np.empty((3, pixels), float32), np.empty(pixels, uint32), np.empty((2, pixels), uint64)


@kernel
def _read_cells(columns: Pixels, shape: Any, scratch: Any, count: int) -> tuple[Any, Any]:
    """The lower and upper corners about each point, clamped to the volume. Coordinates become those within the cell."""
    points, addresses, corners = scratch
    xs, ys, zs, lower, upper = points[0], points[1], points[2], corners[0], corners[1]
    last_x, last_y, last_z = float32(shape[0] - 1), float32(shape[1] - 1), float32(shape[2] - 1)
    across, along = int32(columns.shape[1]), int32(columns.shape[2])
    zero, third = float32(0), float32(0.33333337)  # rounded up, so that multiples of 3 divide exactly
    for p in range(count):
        x, y, z = min(max(xs[p], zero), last_x), min(max(ys[p], zero), last_y), min(max(zs[p], zero), last_z)
        i, j, k = np.floor(x), np.floor(y), np.floor(z)
        xs[p], ys[p], zs[p] = x - i, y - j, z - k
        column_i, column_j = np.floor(i * third), np.floor(j * third)
        within = int32((i - float32(3) * column_i) * float32(4) + j - float32(3) * column_j)
        addresses[p] = ((int32(column_i) * across + int32(column_j)) * along + int32(k)) * 16 + within
    for p in range(count):
        address = uint64(addresses[p])
        lower[p] = _read_eight_bytes(columns, address)
        upper[p] = _read_eight_bytes(columns, address + uint64(16))
    return lower.view(int32), upper.view(int32)  # whole words would halve the vectors' lanes


@kernel
def _sample(columns: Pixels, shape: Any, scratch: Any, out: Pixels) -> None:
    """Fill `out` from the coordinates in the scratch space."""
    lower, upper = _read_cells(columns, shape, scratch, out.size)
    xs, ys, zs = scratch[0][0], scratch[0][1], scratch[0][2]
    for p in range(out.size):
        below = _blend_square(lower[2 * p], lower[2 * p + 1], xs[p], ys[p])[0]
        above = _blend_square(upper[2 * p], upper[2 * p + 1], xs[p], ys[p])[0]
        out[p] = int32(below + zs[p] * (above - below) + float32(0.5))


@kernel
def sample_with_slopes(columns: Pixels, shape: Any, scratch: Any, values: Floats) -> None:
    """Fill `values` likewise, and leave their slopes along the three axes in place of the coordinates."""
    lower, upper = _read_cells(columns, shape, scratch, values.size)
    xs, ys, zs = scratch[0][0], scratch[0][1], scratch[0][2]
    for p in range(values.size):
        below, below_x, below_y = _blend_square(lower[2 * p], lower[2 * p + 1], xs[p], ys[p])
        above, above_x, above_y = _blend_square(upper[2 * p], upper[2 * p + 1], xs[p], ys[p])
        z = zs[p]
        values[p], zs[p] = below + z * (above - below), above - below
        xs[p], ys[p] = below_x + z * (above_x - below_x), below_y + z * (above_y - below_y)


@njit(inline="always")
def _blend_square(near: Any, far: Any, x: Any, y: Any) -> Any:
    """Blend the first two bytes of two little-endian words, one for each i. Gives the value and its two slopes."""
    a, b = float32(int32(near & 255)), float32(int32((near >> 8) & 255))
    c, d = float32(int32(far & 255)), float32(int32((far >> 8) & 255))
    first = a + y * (b - a)
    slope_x = c + y * (d - c) - first
    return first + x * slope_x, slope_x, b - a + x * (d - c - b + a)


@kernel
def _planes(columns: Pixels, shape: Any, maps: Floats, images: Pixels) -> None:
    _, rows, cols = images.shape
    pixels, runs = np.empty(_BLOCK_PIXELS + cols + _RUN_PIXELS, np.uint8), np.empty((rows, 3), np.int64)
    scratch = scratch_for(len(pixels))
    points, steps = scratch[0], np.arange(cols + _RUN_PIXELS).astype(float32)
    for n in range(len(maps)):
        image, plane, top, filled = images[n], maps[n], 0, 0
        for row in range(rows):
            first, length = _span_inside(shape, plane, row, cols)
            runs[row] = filled, first, length
            for axis in range(3):
                start = float32(plane[axis, 0] * first + plane[axis, 1] * row + plane[axis, 2])
                step, line = float32(plane[axis, 0]), points[axis, filled:]
                for col in range(uint64(-(-length // _RUN_PIXELS) * _RUN_PIXELS)):
                    line[col] = start + step * steps[col]
            filled += length
            if filled >= _BLOCK_PIXELS or row == rows - 1:
                _sample(columns, shape, scratch, pixels[:filled])
                for done in range(top, row + 1):
                    source, target = pixels[runs[done, 0] :], image[done, runs[done, 1] :]
                    for col in range(uint64(runs[done, 2])):
                        target[col] = source[col]
                top, filled = row + 1, 0


@kernel
def _span_inside(shape: Any, plane: Floats, row: int, cols: int) -> tuple[int, int]:
    """The first column and the length of the part of a row that lies in the volume, found in double precision."""
    first, last = 0.0, cols - 1.0
    for axis in range(3):
        step, start = plane[axis, 0], plane[axis, 1] * row + plane[axis, 2]
        per_step = 1 / step if abs(step) > 1e-15 else 1e15
        low, high = (-_EDGE_VOXELS - start) * per_step, (shape[axis] - 1 + _EDGE_VOXELS - start) * per_step
        first, last = max(first, min(low, high)), min(last, max(low, high))
    if first > last:
        return 0, 0
    return int(np.ceil(first)), int(last) + 1 - int(np.ceil(first))


@kernel
def _sheets(columns: Pixels, shape: Any, knots: Floats, images: Pixels) -> None:
    side, count = images.shape[1], knots.shape[-1]
    spacing = side // (count - 1)
    scratch = scratch_for(spacing * side)
    points, lines = scratch[0], np.empty((3, count, side), float32)
    shares = (np.arange(spacing) / spacing).astype(float32)
    for n in range(len(knots)):
        for axis in range(3):
            for line in range(count):
                for knot in range(count - 1):
                    left, right = knots[n, axis, line, knot], knots[n, axis, line, knot + 1]
                    for col in range(uint64(spacing)):
                        lines[axis, line, uint64(knot * spacing) + col] = left + shares[col] * (right - left)
        for line in range(count - 1):
            for axis in range(3):
                for row in range(spacing):
                    share, base = shares[row], uint64(row * side)
                    for col in range(uint64(side)):
                        above = lines[axis, line, col]
                        points[axis, base + col] = above + share * (lines[axis, line + 1, col] - above)
            _sample(columns, shape, scratch, images[n, line * spacing : (line + 1) * spacing].reshape(-1))
