"""`sonoguide import`: read a volume, align it, and write it with its sidecar."""

import argparse
import json
import sys
from pathlib import Path

from sonoguide.cli.options import add_json, positive_float, positive_int
from sonoguide.files import SonoguideError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="FILE_OR_FOLDER",
        help="NIfTI, NRRD, MetaImage, a multi-frame DICOM file, or the folder of a DICOM series",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="NAME.nii.gz", help="NAME.json and NAME.png are written beside it"
    )
    parser.add_argument(
        "--voxel-mm",
        type=positive_float,
        nargs="+",
        metavar="MM",
        help="the true voxel size, in place of the header's: one value, or three (columns, rows, slices)",
    )
    parser.add_argument("--series", type=positive_int, metavar="N", help="which of a folder's DICOM series to read")
    parser.add_argument("--weeks", type=positive_float, help="the gestational age, to record in the sidecar")
    parser.add_argument("--fetus", metavar="LABEL", help="data sets keep scans with the same label in one split")
    parser.add_argument("--model", type=Path, metavar="FILE", help="a pose model (default: the shipped one)")
    parser.add_argument("--device", default="cpu", help="where the model runs (default: cpu)")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.voxel_mm and len(args.voxel_mm) not in (1, 3):
        raise SonoguideError(f"--voxel-mm takes one value or three, not {len(args.voxel_mm)}")
    from sonoguide.pose_model.align_import import head_length_mm, import_scan
    from sonoguide.pose_model.model import PoseModel

    model = PoseModel.load(args.model, args.device)
    done = import_scan(
        args.source,
        args.out,
        model=model,
        voxel_mm=args.voxel_mm,
        series=args.series,
        weeks=args.weeks,
        fetus=args.fetus,
    )
    found = done.alignment
    for warning in done.warnings:
        print(f"sonoguide: warning: {warning}", file=sys.stderr)
    if args.json:
        report = done._asdict() | found._asdict() | {"world_from_head": found.world_from_head.tolist()}
        del report["alignment"]
        print(json.dumps(report, default=str))
    else:
        print(
            f"Found a head {head_length_mm(found):.0f} mm long (size {found.size:.2f}); "
            f"{found.agreement:.0%} of the slices agree.\n"
            f"Wrote {done.scan} and {done.sidecar}. Check the three planes in {done.picture}"
        )
