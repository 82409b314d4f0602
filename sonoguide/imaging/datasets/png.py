"""Grey PNG files, deflated by ISA-L. Encoding is most of a data set's cost, and libpng takes several times as long."""

import struct

import numpy as np
from isal import isal_zlib

from sonoguide.geometry import Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_FILTER_UP = 2  # each row is stored as its difference from the row above
_FIRST_BLOCK_BYTES = 16  # after only one, ISA-L still counts the stream as not begun


def encode_pngs(images: Pixels) -> list[bytes]:
    """One file's bytes for each of `images` (N, rows, cols)."""
    count, rows, cols = images.shape
    filtered = np.empty((count, rows, 1 + cols), np.uint8)
    filtered[:, :, 0] = _FILTER_UP
    filtered[:, 0, 1:] = images[:, 0]
    np.subtract(images[:, 1:], images[:, :-1], out=filtered[:, 1:, 1:])
    start, end = _SIGNATURE + _chunk(b"IHDR", struct.pack(">IIB4x", cols, rows, 8)), _chunk(b"IEND", b"")
    return [start + _chunk(b"IDAT", _deflated(image.data)) + end for image in filtered.reshape(count, -1)]


def _deflated(data: memoryview) -> bytes:
    """The same bytes every time.

    If ISA-L's fast loop meets the start of a stream, it hashes a memory address, which now and then changes its
    choice of matches. A short first block keeps the start from that loop.
    """
    stream = isal_zlib.compressobj(1)
    first = stream.compress(data[:_FIRST_BLOCK_BYTES]) + stream.flush(isal_zlib.Z_SYNC_FLUSH)
    return first + stream.compress(data[_FIRST_BLOCK_BYTES:]) + stream.flush()


def _chunk(kind: bytes, data: bytes) -> bytes:
    tagged = kind + data
    return struct.pack(">I", len(data)) + tagged + struct.pack(">I", isal_zlib.crc32(tagged))
