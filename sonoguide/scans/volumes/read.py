"""Choosing the reader for a file or folder."""

from pathlib import Path
from typing import cast

import nibabel
from numpy.typing import ArrayLike

from sonoguide.files import SonoguideError, StrPath
from sonoguide.scans.nifti import read_nifti
from sonoguide.scans.volumes.dicom import looks_like_dicom, read_dicom
from sonoguide.scans.volumes.itk import read_itk
from sonoguide.scans.volumes.volume import Volume, clip_error

_ITK_READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
    ".hdr": "NiftiImageIO",
    ".img": "NiftiImageIO",
}
_CLIPS = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".wmv", ".gif")
_WAYS_OUT = {
    (".zip", ".tar", ".tgz", ".gz", ".7z"): "is an archive; unpack it, and give the folder or file inside",
    (".png", ".jpg", ".jpeg", ".bmp"): "is a 2D image, not a volume; `sonoguide locate` places one in the brain",
    (".vol", ".4dv", ".mvl"): "is in a vendor's own format; export a Cartesian volume as DICOM, NRRD or NIfTI",
}
_READABLE = "is not NIfTI, NRRD, MetaImage or DICOM; convert it to one of those, with 3D Slicer for instance"


def read_volume(path: StrPath, *, voxel_mm: ArrayLike | None = None, series: int | None = None) -> Volume:
    """Read NIfTI, NRRD, MetaImage, a folder of DICOM slices or a multi-frame DICOM file.

    `voxel_mm`, one value or one an axis, replaces the header's. `series` chooses among those in a folder.
    """
    volume = _read(Path(path), series, spacing_optional=voxel_mm is not None)
    return volume if voxel_mm is None else volume.with_voxel_mm(voxel_mm)


def _read(path: Path, series: int | None, spacing_optional: bool) -> Volume:
    suffix = path.suffix.lower()
    if not path.exists():
        raise SonoguideError(f"no such file or folder: {path}")
    if path.name.upper() == "DICOMDIR":
        path = path.parent
    if path.is_dir():
        return read_dicom(path, series, spacing_optional)
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return _read_any_nifti(path)
    if suffix in _ITK_READERS:
        return read_itk(path, _ITK_READERS[suffix])
    if looks_like_dicom(path):
        return read_dicom(path, series, spacing_optional)
    if suffix in _CLIPS:
        raise clip_error(path)
    way_out = next((text for suffixes, text in _WAYS_OUT.items() if suffix in suffixes), _READABLE)
    raise SonoguideError(f"{path} {way_out}")


def _read_any_nifti(path: Path) -> Volume:
    """Grey values through nibabel, which unlike ITK takes axes that are off square; colour through ITK."""
    try:
        return Volume(*read_nifti(path))
    except SonoguideError as error:
        if error.__cause__ is not None:
            cause = str(error.__cause__).partition("\n")[0]
            raise SonoguideError(f"cannot read {path} as NIfTI ({cause}); copy or export it again") from error
        header = cast(nibabel.Nifti1Header, nibabel.load(path).header)
        if header.get_data_dtype().kind in "uif" and header.get_data_shape()[3:] not in ((1, 3), (1, 4)):
            raise
    return read_itk(path, "NiftiImageIO")
