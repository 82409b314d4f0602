"""The pixels of ultrasound DICOM files, single and multi-frame."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_fragments, generate_frames
from pydicom.pixels import apply_color_lut, convert_color_space, iter_pixels

from sonoguide.files import SonoguideError
from sonoguide.geometry import Pixels
from sonoguide.guidance.frames import Frame, check_sides, eight_bit
from sonoguide.guidance.readers.regions import read_layout
from sonoguide.guidance.readers.video import USUAL_FRAME_RATE, read_video

_ELEMENT_HEADER_BYTES = 12  # of encapsulated pixel data, which is always explicit VR

# Scanners break the standard in small ways, in fields that are not used here.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def has_dicom_prefix(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_dicom(path: Path) -> Iterator[Frame]:
    with path.open("rb") as file:
        header = dcmread(file, stop_before_pixels=True, force=True)
        if not header.get("Rows") or not header.get("Columns"):
            raise SonoguideError("it holds no image" if "SOPClassUID" in header else "it is damaged, or not DICOM")
        if not file.peek(1) and not _is_deflated(header):
            raise SonoguideError("it is cut short: it ends before its pixels")
        check_sides(header.Rows, header.Columns)
        layout, to_shown = read_layout(header), _display(header)
        count, stated = 0, int(header.get("NumberOfFrames") or 1)
        for stored, seconds in zip(_stored_frames(file, header), _frame_times(header), strict=False):
            picture = layout.blanked(to_shown(stored))
            count += 1
            yield Frame.of(picture, layout.pixel_shape, in_mm=layout.in_mm, seconds=seconds if stated > 1 else None)
        if count < stated:
            raise SonoguideError(f"it is cut short: it ends after {count} of its {stated} frames")


def _stored_frames(file: BinaryIO, header: Dataset) -> Iterator[NDArray[Any]]:
    """Grey values, palette indices or RGB, from a file that stands at its pixel data."""
    syntax = header.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):
        return _lossless_jpeg_frames(file, header)
    if syntax in uid.MPEGTransferSyntaxes:
        return _video_frames(file)
    if _is_deflated(header):
        file.seek(0)
        return iter_pixels(dcmread(file))
    return iter_pixels(file, transfer_syntax_uid=syntax)


def _is_deflated(header: Dataset) -> bool:
    return header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian


def _lossless_jpeg_frames(file: BinaryIO, header: Dataset) -> Iterator[NDArray[Any]]:
    """pydicom's own decoders for these are under the GPL, or abort the process on a damaged file."""
    file.seek(_ELEMENT_HEADER_BYTES, 1)
    for encoded in generate_frames(file, number_of_frames=int(header.get("NumberOfFrames") or 1)):
        stored = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED)
        if stored is None or stored.shape[:2] != (header.Rows, header.Columns):
            raise SonoguideError("its lossless JPEG is damaged, or deeper than 8 bits; export it uncompressed")
        stored = stored if stored.ndim == 2 else stored[..., ::-1].copy()
        is_ybr = header.PhotometricInterpretation == "YBR_FULL"
        yield convert_color_space(stored, "YBR_FULL", "RGB") if is_ybr else stored


def _video_frames(file: BinaryIO) -> Iterator[Pixels]:
    """An MPEG or H.264 loop: after the offset table, the fragments are an ordinary video file."""
    file.seek(_ELEMENT_HEADER_BYTES, 1)
    fragments = generate_fragments(file)
    next(fragments)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "loop")).open("wb") as video:
            video.writelines(fragments)
        yield from (frame.shown[..., ::-1].copy() for frame in read_video(path))


def _display(header: Dataset) -> Callable[[NDArray[Any]], Pixels]:
    """From stored values to the grey or RGB that the screen showed."""
    colours = header.get("PhotometricInterpretation")
    if colours == "PALETTE COLOR":
        palette = _palette(header)
        return lambda indices: palette.take(indices, axis=0, mode="clip")
    if colours == "MONOCHROME1":
        return lambda values: 255 - eight_bit(values)
    return eight_bit


def _palette(header: Dataset) -> Pixels:
    """The RGB of every stored value."""
    # pydicom clips indices to the type of the table's entries, so an 8-bit table is asked for 256 at most.
    bits = min(header.BitsStored, header.RedPaletteColorLookupTableDescriptor[2])
    palette = apply_color_lut(np.arange(2**bits), header)[:, :3]
    if header.original_encoding[1] is False and "RedPaletteColorLookupTableData" in header:
        palette = palette.byteswap()  # pydicom reads a plain table as little-endian, whatever the file is
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)


def _frame_times(header: Dataset) -> Iterator[float]:
    """Seconds from the first frame, without end."""
    rate = float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or USUAL_FRAME_RATE)
    period_ms = float(header.get("FrameTime") or 1000 / rate)
    gaps_ms = np.atleast_1d(header.get("FrameTimeVector") or 0).astype(float).tolist()
    return (ms / 1000 for ms in accumulate(chain(gaps_ms, repeat(period_ms))))
