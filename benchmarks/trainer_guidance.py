"""How often a simulated learner who does only what the instructions say finds the plane. No browser is needed.

python -m benchmarks.trainer_guidance [SCAN...] [--model FILE] [--episodes N] [--difficulty medium]
"""

import argparse
import tempfile
from collections import deque
from contextlib import closing
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from sonoguide.cli.options import add_scans, load_scans
from sonoguide.geometry import STANDARD_PLANES
from sonoguide.guidance.instructions import Status
from sonoguide.pose_model.model import PoseModel
from sonoguide.trainer.exercise import Exercise
from sonoguide.trainer.levels import DIFFICULTIES
from sonoguide.trainer.records import Records, Task

TICK_S = 1 / 15
REACTION_S = 0.3
PATIENCE_S = 120.0


class Clock:
    now_s = 0.0

    def __call__(self) -> float:
        return self.now_s


class Outcome(NamedTuple):
    arrived: bool
    changes_s: list[float]  # when the words on screen changed


def obey(exercise: Exercise, clock: Clock) -> Outcome:
    """Act, a reaction time late, on the words and the number shown: quickly while it is large, slowly at the end."""
    seen = deque(maxlen=round(REACTION_S / TICK_S))
    changes_s = []
    while clock.now_s < PATIENCE_S:
        clock.now_s += TICK_S
        exercise.tick()
        if seen and seen[-1].text != exercise.instruction.text:
            changes_s.append(clock.now_s)
        seen.append(exercise.instruction)
        if seen[0].status is Status.ARRIVED:
            return Outcome(True, changes_s)
        if motion := seen[0].motion:
            searching = seen[0].status in (Status.CHECKING, Status.NO_BRAIN)
            speed = 6 if searching else min(1.2 * seen[0].amount + 0.3, 12)
            exercise.move(np.eye(6)[motion.axis] * motion.sign * speed * TICK_S)
    return Outcome(False, changes_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_scans(parser)
    parser.add_argument("--model")
    parser.add_argument("--episodes", type=int, default=4, help="for each plane")
    parser.add_argument("--difficulty", choices=DIFFICULTIES, default="medium")
    args = parser.parse_args()
    model = PoseModel.load(args.model)
    print("| Scan | Plane | Told 'on the plane' | Passed | Offset | Tilt | Time | Instructions |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder, closing(Records(Path(folder) / "records.sqlite")) as records:
        for scan in load_scans(args.scans):
            for number, plane in enumerate(STANDARD_PLANES):
                outcomes, scores, seconds = [], [], []
                for episode in range(args.episodes):
                    task, clock = Task("benchmark", scan.name, scan.name, plane, "arrows", args.difficulty), Clock()
                    exercise = Exercise(task, scan, model, records, 3 * episode + number, clock)
                    outcomes.append(obey(exercise, clock))
                    scores.append(exercise.hand_in())
                    seconds.append(clock.now_s)
                passed = mean(outcome.arrived and score.passed for outcome, score in zip(outcomes, scores, strict=True))
                print(
                    f"| {scan.name} | {plane} | {mean(outcome.arrived for outcome in outcomes):.0%} | {passed:.0%} "
                    f"| {median(score.offset_mm for score in scores):.1f} mm "
                    f"| {median(score.tilt_deg for score in scores):.1f}° | {median(seconds):.0f} s "
                    f"| {median(len(outcome.changes_s) for outcome in outcomes):.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
