"""A simulator and guide for fetal brain ultrasound. For training and research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from sonoguide.agents.guide import Guide
    from sonoguide.files import SonoguideError
    from sonoguide.imaging.pose_ranges import sample_poses
    from sonoguide.pose_model.model import PoseModel
    from sonoguide.scans.scan import Scan

__all__ = ["Guide", "PoseModel", "Scan", "SonoguideError", "sample_poses"]

# Loaded on first use: torch and numba take seconds to import, and `--help` and the servo process need neither.
_HOMES = {
    "Guide": "agents.guide",
    "PoseModel": "pose_model.model",
    "Scan": "scans.scan",
    "SonoguideError": "files",
    "sample_poses": "imaging.pose_ranges",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sonoguide' has no attribute {name!r}")
    return getattr(import_module(f"sonoguide.{_HOMES[name]}"), name)


for _name, _module in (("FindPlane", "find_plane"), ("ScanBelly", "scan_belly")):
    gymnasium.register(
        f"sonoguide/{_name}-v0",
        entry_point=f"sonoguide.pyenv.{_module}:{_name}Env",
        vector_entry_point=f"sonoguide.pyenv.{_module}:{_name}VectorEnv",
    )
