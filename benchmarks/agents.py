"""How well policies navigate real scans, each with a pose model that never saw it. A long study: minutes.

    python -m benchmarks.agents --folds runs/folds --scans ../shared/data/scans runs/*/policy.safetensors

The first table holds the shipped policies to their targets. The second compares policies on the same episodes.
"""

import argparse
from pathlib import Path

import numpy as np

import sonoguide as sg
from sonoguide.agents.policy import LearnedPolicy
from sonoguide.agents.prober import prober
from sonoguide.agents.scoring import run_episodes
from sonoguide.agents.symmetry import canonical
from sonoguide.geometry import STANDARD_PLANES
from sonoguide.scans.phantom.make import OLDEST_WEEKS, YOUNGEST_WEEKS

CASES = {
    "Free plane": {"probe": "free"},
    "Human hand, no tracker": {"probe": "free", "hand": "human", "tracker": False},
    "On the belly": {"probe": "belly"},
}
FORMATS = {"success": ".1%", "false_arrival": ".1%", "offset_mm": ".2f", "tilt_deg": ".2f", "steps": ".0f"}


def add_folds(parser):
    parser.add_argument("--folds", type=Path, default=Path("runs/folds"), help="NAME.safetensors never saw scan NAME")
    parser.add_argument("--scans", type=Path, default=Path("../shared/data/scans"), help="holds NAME.nii.gz")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the folds to use (default: all)")


def open_folds(args):
    """Each scan, with the model that left it out."""
    models = [path for path in sorted(args.folds.glob("*.safetensors")) if not args.only or path.stem in args.only]
    if not models:
        raise SystemExit(f"no models in {args.folds}")
    return [(sg.Scan.load(args.scans / f"{path.stem}.nii.gz"), sg.PoseModel.load(path)) for path in models]


def new_phantoms(per_week):
    seeds = range(500, 500 + per_week)
    return [sg.Scan.phantom(weeks, seed) for weeks in range(YOUNGEST_WEEKS, OLDEST_WEEKS + 1) for seed in seeds]


def score(policy, folds, case, episodes):
    """Figures (planes, folds, FORMATS)."""
    summaries = [
        run_episodes(policy, episodes, seed=seed, scans=scan, model=model, plane=plane, **case).summary()
        for plane in STANDARD_PLANES
        for seed, (scan, model) in enumerate(folds)
    ]
    return np.array([[summary[name] for name in FORMATS] for summary in summaries]).reshape(3, len(folds), -1)


def probing(observations):
    flipped, signs = canonical(observations)
    return signs * prober(flipped)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def cells(figures):
    return [format(value, form) for value, form in zip(figures, FORMATS.values(), strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policies", nargs="*", type=Path, help="more policies to compare, each on its own probe")
    parser.add_argument("--episodes", type=int, default=100, help="for each scan, plane and case")
    parser.add_argument("--phantoms", action="store_true", help="new phantoms and the shipped model, not the folds")
    add_folds(parser)
    args = parser.parse_args()
    folds = [(new_phantoms(per_week=4), sg.PoseModel.load())] if args.phantoms else open_folds(args)
    names = ["Phantoms'"] if args.phantoms else [scan.name for scan, _ in folds]
    titles = ["Success", "False arrival", "Offset, mm", "Tilt, °", "Steps"]

    print_head("Case", "Plane", *titles, *(f"{name} success" for name in names))
    shipped = {}
    for name, case in CASES.items():
        shipped[name] = score(None, folds, case, args.episodes)
        for plane, by_fold in zip(STANDARD_PLANES, shipped[name], strict=True):
            print_row(name, plane.upper(), *cells(by_fold.mean(0)), *(f"{share:.0%}" for share in by_fold[:, 0]))

    print_head("Case", "Policy", *titles)
    learned = {path: LearnedPolicy.load(path) for path in args.policies}
    for name, case in CASES.items():
        rivals = {"Not moving": "still", "Proportional": "proportional", "Prober": probing}
        rivals |= {path.parent.name: it for path, it in learned.items() if it.about["probe"] == case["probe"]}
        for rival, policy in rivals.items():
            print_row(name, rival, *cells(score(policy, folds, case, args.episodes).mean((0, 1))))
        print_row(name, "Shipped", *cells(shipped[name].mean((0, 1))))


if __name__ == "__main__":
    main()
