"""NRRD, MetaImage and NIfTI's rarer forms, through SimpleITK."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from sonoguide.files import SonoguideError
from sonoguide.scans.nifti import check_volume_shape
from sonoguide.scans.volumes.volume import Volume, clip_error


def read_itk(path: Path, image_io: str) -> Volume:
    reader = _reader(path, image_io)
    shape, channels = reader.GetSize(), reader.GetNumberOfComponents()
    if any(key.startswith("Seq_Frame") for key in reader.GetMetaDataKeys()) or (len(shape) == 2 and channels > 4):
        raise clip_error(path)
    check_volume_shape(shape, path)
    is_complex = "complex" in sitk.GetPixelIDValueAsString(reader.GetPixelID())
    if channels not in (1, 3, 4) and not is_complex:
        raise SonoguideError(f"{path} holds {channels} values a voxel, not grey or colour; export one volume of them")
    values = _values(reader, path)
    values = np.abs(values) if is_complex else values
    values = values.reshape(shape[2::-1] + ((channels,) if channels > 2 else ()))
    axes_mm = np.reshape(reader.GetDirection(), (len(shape), -1)) * reader.GetSpacing()
    return Volume.from_lps(values, axes_mm[:3, :3], reader.GetOrigin()[:3], path)


def decode_dicom(path: Path) -> NDArray[Any]:
    """A DICOM file's pixels as they are shown: rescaled, and with any palette or inversion applied."""
    return _values(_reader(path, "GDCMImageIO"), path)


def _reader(path: Path, image_io: str) -> sitk.ImageFileReader:
    try:
        str(path).encode()
    except UnicodeEncodeError:  # SimpleITK would end the process
        raise SonoguideError(f"the path {str(path)!a} is not valid Unicode; rename it") from None
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise _unreadable(path, error) from error
    return reader


def _values(reader: sitk.ImageFileReader, path: Path) -> NDArray[Any]:
    try:
        return sitk.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: RuntimeError) -> SonoguideError:
    cause = re.sub(r"^(\[nrrd\]|ITK ERROR:|\S+\(0x\w+\):|\s)+", "", str(error).strip().splitlines()[-1])
    return SonoguideError(f"cannot read {path} ({cause}); it may be damaged or cut short, so copy or export it again")
