"""The four public scans: where they are published, where the head is in each, and where they are kept."""

import os
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

SOURCE_URL = (
    "https://raw.githubusercontent.com/surgical-vision/FetalUltrasoundSimulator-Unity-GameVersion/"
    "92556bad226b7741e882d00308ed3c066009b8a5/Simulator/DataFiles"
)
SLICE_FILES = tuple(f"IMG{number:04d}.dcm" for number in range(1, 154))
CREDIT = (
    "These scans are copyright (c) 2024 Surgical Vision and Robotics at UCL, under the MIT licence.\n"
    "Cite Di Vece et al., doi 10.1007/s11548-022-02609-z and arXiv 2301.08317.\n"
    "Their head frames and standard planes are model-labelled; no sonographer has checked them."
)


class PublicScan(NamedTuple):
    folder: str
    sha256: str  # of its slice files, joined in name order
    weeks: int
    size: float  # the publishers scaled every head to the 23-week one
    world_from_head: tuple[tuple[float, float, float, float], ...]  # the first three rows


PUBLIC_SCANS = {
    "21w": PublicScan(
        "21w_post_reg_fid+mask",
        "6a8d455c5919e0e12595bf6601c215c93dfda62dcc3ffe0d1c8923da7d68e895",
        21,
        1.004,
        (
            (0.987358, -0.023605, 0.156737, 4.969862),
            (0.044509, 0.990352, -0.131235, -2.905964),
            (-0.152127, 0.136552, 0.978882, 7.672494),
        ),
    ),
    "22w": PublicScan(
        "22w_post_reg_fid+mask",
        "8b5d054333fb9e0588f722b87360ec73edbdcc018e6ec4d704ff3681404b6977",
        22,
        1.0,
        (
            (0.985206, -0.069131, 0.156812, 5.104205),
            (0.102876, 0.970391, -0.218537, -3.070115),
            (-0.137061, 0.231436, 0.963147, 7.248698),
        ),
    ),
    "23w": PublicScan(
        "23w_train_pre_reg/23w_train_pre_reg",
        "7b46ed9237ae7e12e4c7c2217e493ac16f8606dfe07e155f206cf1dca807bd81",
        23,
        1.017,
        (
            (0.986511, -0.01447, 0.163053, 4.578131),
            (0.041189, 0.985979, -0.161706, -2.781102),
            (-0.158427, 0.16624, 0.973275, 7.221026),
        ),
    ),
    "25w": PublicScan(
        "25w_post_reg_fid+mask",
        "8d0d113fde175a0abda1882fec3c5dd28dd8917d4252bfb3168eb16189240dca",
        25,
        0.996,
        (
            (0.977404, -0.001166, 0.211378, 5.275189),
            (0.02652, 0.99276, -0.11715, -4.28289),
            (-0.209711, 0.120109, 0.970358, 6.667427),
        ),
    ),
}


def cached_path(name: str) -> Path:
    """Where `sonoguide fetch` keeps a public scan: under SONOGUIDE_CACHE, or else the user's cache folder."""
    cache = os.environ.get("SONOGUIDE_CACHE") or user_cache_path("sonoguide", appauthor=False)
    return Path(cache).expanduser() / "scans" / f"{name}.nii.gz"
