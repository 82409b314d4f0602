"""The messages on sonoguide's ML-Agents side channel. Messages.cs and Simulator.cs are the other end."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from uuid import UUID

import numpy as np

from sonoguide.geometry import STANDARD_PLANES, Floats
from sonoguide.scans.scan import Scan

VERSION = 1
CHANNEL_ID = UUID("6f0c1d52-93b7-4c0e-8a55-2d7e41b9a3c8")
BEHAVIOR = "Probe?team=0"
SENSOR = "slice"

# Unity's end of gRPC takes 4 MiB at a time, and that cannot be changed.
VOXELS_A_MESSAGE = 3 << 20
POSES_A_MESSAGE = 1 << 14

_AFFINE_BYTES = 12 * 8


class Kind(IntEnum):
    """A message's first byte."""

    SCAN, VOXELS, PLANE, FORGET, SLICE, EDIT, NOTICE = range(1, 8)  # to the player
    HELLO, IMAGES, SAVE, FAULT = range(128, 132)  # to Python


def scan_parts(scan_id: int, scan: Scan) -> Iterator[list[bytes]]:
    """The messages that carry a scan, in as many exchanges as it needs."""
    shape = struct.pack("<d3i", scan.size, *scan.voxels.shape)
    yield [
        _about(Kind.SCAN, scan_id, _text(scan.name), shape, _affines(scan.voxel_from_head)),
        *(plane(scan_id, name, scan.plane(name)) for name in {**STANDARD_PLANES, **scan.planes}),
    ]
    voxels = scan.voxels.ravel()
    for start in range(0, voxels.size, VOXELS_A_MESSAGE):
        yield [_about(Kind.VOXELS, scan_id, voxels[start : start + VOXELS_A_MESSAGE].tobytes())]


def plane(scan_id: int, name: str, pose: Floats) -> bytes:
    return _about(Kind.PLANE, scan_id, _text(name), _affines(pose))


def forget(scan_id: int) -> bytes:
    return _about(Kind.FORGET, scan_id)


def slices(scan_id: int, poses: Floats, rows: int, cols: int, mm_per_pixel: float) -> bytes:
    return _about(Kind.SLICE, scan_id, struct.pack("<3id", rows, cols, len(poses), mm_per_pixel), _affines(poses))


def edit(scan_id: int, pose: Floats) -> bytes:
    return _about(Kind.EDIT, scan_id, _affines(pose))


def notice(text: str) -> bytes:
    return bytes([Kind.NOTICE]) + _text(text)


def read_hello(fields: memoryview) -> int:
    """The player's version of these messages."""
    return int.from_bytes(fields[:4], "little")


def read_save(fields: memoryview) -> tuple[int, str, Floats]:
    """A scan's id, a plane's name and its pose."""
    pose = np.eye(4)
    pose[:3] = np.frombuffer(fields[-_AFFINE_BYTES:], "<f8").reshape(4, 3).T
    return int.from_bytes(fields[:4], "little"), read_text(fields[4:-_AFFINE_BYTES]), pose


def read_text(fields: memoryview) -> str:
    return str(fields[4:], "utf-8", "replace")


def _about(kind: Kind, scan_id: int, *fields: bytes) -> bytes:
    return b"".join([struct.pack("<Bi", kind, scan_id), *fields])


def _text(text: str) -> bytes:
    encoded = text.encode("utf-8", "replace")
    return struct.pack("<i", len(encoded)) + encoded


def _affines(transforms: Floats) -> bytes:
    """The top three rows, column by column."""
    return transforms[..., :3, :].mT.astype("<f8").tobytes()
