"""The JSON file beside a scan that says where the head is."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sonoguide.files import SonoguideError, StrPath, written_whole
from sonoguide.geometry import Floats, as_rigid

VERSION = 1


def sidecar_path(scan_path: StrPath) -> Path:
    """NAME.json for NAME.nii or NAME.nii.gz."""
    path = Path(scan_path)
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix(".json")


@dataclass(frozen=True, eq=False)
class Sidecar:
    world_from_head: Floats  # rigid, into the scan file's RAS millimetres
    size: float
    weeks: float | None = None
    planes: dict[str, Floats] = field(default_factory=dict)  # poses in the head frame
    other: dict[str, Any] = field(default_factory=dict)  # the user's own keys, kept when the file is written again

    @classmethod
    def read(cls, path: StrPath) -> Sidecar:
        try:
            return cls._from_json(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError) as error:
            raise SonoguideError(f"cannot use the sidecar {path}: {error}") from error

    @classmethod
    def _from_json(cls, stored: Any) -> Sidecar:
        for key in ("version", "world_from_head", "size"):
            if not isinstance(stored, dict) or key not in stored:
                raise SonoguideError(f"it has no {key!r}; align the scan with `sonoguide import`")
        if (version := stored.pop("version")) != VERSION:
            raise SonoguideError(f"it is version {version!r}, and this sonoguide reads version {VERSION}")
        weeks, planes = stored.pop("weeks", None), stored.pop("planes", None) or {}
        if not isinstance(planes, dict):
            raise SonoguideError("'planes' must map names to 4 x 4 poses")
        return cls(
            world_from_head=_one_pose(stored.pop("world_from_head"), "'world_from_head'"),
            size=_number(stored.pop("size"), "size", 0.1, 3),
            weeks=None if weeks is None else _number(weeks, "weeks", 5, 45),
            planes={name: _one_pose(pose, f"plane {name!r}") for name, pose in planes.items()},
            other=stored,
        )

    def write(self, path: StrPath, *, replace: bool = False) -> None:
        stored: dict[str, Any] = {"version": VERSION, "size": float(self.size)}
        if self.weeks is not None:
            stored["weeks"] = self.weeks
        stored["world_from_head"] = self.world_from_head.tolist()
        if self.planes:
            stored["planes"] = {name: pose.tolist() for name, pose in self.planes.items()}
        with written_whole(path, replace=replace) as partial:
            partial.write_text(json.dumps(stored | self.other, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _one_pose(matrix: Any, what: str) -> Floats:
    pose = as_rigid(matrix, what)
    if pose.ndim != 2:
        raise SonoguideError(f"{what} must be one 4 x 4 matrix")
    return pose


def _number(value: Any, key: str, least: float, most: float) -> float:
    if not isinstance(value, int | float) or not least <= value <= most:
        raise SonoguideError(f"{key!r} must be a number from {least} to {most}, not {value!r}")
    return value
