"""Grey PNG files, deflated by ISA-L. Encoding is most of a data set's cost, and libpng takes several times as long."""

import struct

import numpy as np
from isal import isal_zlib

from sonoguide.geometry import Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_FILTER_UP = 2  # each row is stored as its difference from the row above


def encode_pngs(images: Pixels) -> list[bytes]:
    """One file's bytes for each of `images` (N, rows, cols)."""
    count, rows, cols = images.shape
    filtered = np.empty((count, rows, 1 + cols), np.uint8)
    filtered[:, :, 0] = _FILTER_UP
    filtered[:, 0, 1:] = images[:, 0]
    np.subtract(images[:, 1:], images[:, :-1], out=filtered[:, 1:, 1:])
    start, end = _SIGNATURE + _chunk(b"IHDR", struct.pack(">IIB4x", cols, rows, 8)), _chunk(b"IEND", b"")
    return [start + _chunk(b"IDAT", isal_zlib.compress(image.data, 1)) + end for image in filtered]


def _chunk(kind: bytes, data: bytes) -> bytes:
    tagged = kind + data
    return struct.pack(">I", len(data)) + tagged + struct.pack(">I", isal_zlib.crc32(tagged))
