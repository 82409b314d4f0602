"""Sequences recorded by the Plus toolkit and 3D Slicer, as MetaImage or NRRD."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.readers.video import USUAL_FRAME_RATE

PLUS_SUFFIXES = (".mha", ".mhd", ".nrrd", ".nhdr")


def read_plus_sequence(path: Path) -> Iterator[Frame]:
    """The frames, shallow side up. The file is one compressed block, so it is held whole."""
    import SimpleITK as sitk

    try:
        image = sitk.ReadImage(path)
    except RuntimeError:
        raise SonoguideError("it is damaged, or not the MetaImage or NRRD that its name says") from None
    fields = {key.replace(" ", "").lower(): image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if not any(key.startswith("seq_frame") for key in fields):
        raise SonoguideError("it is not a sequence of frames; `sonoguide import` reads volumes")
    pictures = sitk.GetArrayViewFromImage(image)
    if image.GetDimension() == 2:  # ITK takes NRRD's list axis for the components of a pixel
        pictures = np.moveaxis(np.atleast_3d(pictures), -1, 0)
    if fields.get("ultrasoundimageorientation", "MF")[1:2] == "N":  # rows run towards the transducer
        pictures = pictures[:, ::-1]
    spacing = image.GetSpacing()[:2]  # 1 is a placeholder
    start = float(fields.get("seq_frame0000_timestamp", 0))
    for index, picture in enumerate(pictures):
        stamp = float(fields.get(f"seq_frame{index:04}_timestamp", start + index / USUAL_FRAME_RATE))
        yield Frame.of(picture.copy(), spacing, in_mm=spacing != (1, 1), seconds=stamp - start)
