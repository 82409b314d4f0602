"""Closed loop: a simulated scanner shows a real scan, and a simulated person follows `live`'s worded instructions.

    python -m benchmarks.live_study --folds runs/folds

Each scan is shown to the fold model that never saw it. The guide gets only the screen: no pixel size and, without
--tracker, no motion. Half the fetuses lie on their other side, and half face the other way.
"""

import argparse
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.stats import binomtest

from benchmarks.measure import REAL_SCAN
from benchmarks.scanner import ROWS, Screen
from sonoguide.geometry import (
    Floats,
    PlaneErrors,
    facing_other_way,
    invert,
    move_from_vector,
    move_to_plane,
    plane_errors,
    rigid,
    rotation_from_vector,
    twin,
    vector_from_move,
)
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.instructions import FAN, SLIDE_ACROSS, Instruction, Status
from sonoguide.guidance.live import LiveGuide
from sonoguide.imaging import belly
from sonoguide.imaging.pose_ranges import sample_poses
from sonoguide.pose_model.model import PoseModel
from sonoguide.scans.scan import Scan

LIMIT_S = 120.0  # as in the trainer's study

_TINTS = ((1, 1, 1), (1, 1, 1), (1, 0.85, 0.6))


class Person:
    """Does what the words said a moment ago: at their own pace, slower near the end, a little askew, with a tremor.

    When the brain is lost they go back the way they came, or else slide in search of it, as the page tells them to.
    """

    def __init__(self, grip: Floats, rng: np.random.Generator) -> None:
        self.grip, self.finished, self._rng = grip, False, rng
        self._reaction_s = rng.uniform(0.25, 0.6)
        self._pace = np.repeat([rng.uniform(5, 12), rng.uniform(6, 15)], 3)  # millimetres and degrees a second
        self._lead_s = rng.uniform(0.6, 1.5)  # they slow down this long before the amount shown runs out
        self._askew = np.eye(6) + 0.05 * rng.normal(size=(6, 6))
        self._velocity = np.zeros(6)
        self._heard: deque[tuple[float, Instruction | None]] = deque()
        self._following: Instruction | None = None
        self._trail: list[Floats] = []

    def act(self, instruction: Instruction | None, now_s: float, step_s: float) -> None:
        self._heard.append((now_s, instruction))
        while self._heard[0][0] <= now_s - self._reaction_s:
            self._following = self._heard.popleft()[1]
        wanted, following = np.zeros(6), self._following
        self.finished = following is not None and following.status is Status.ARRIVED
        if following and (motion := following.motion):
            wanted[motion.axis] = motion.sign * min(
                self._pace[motion.axis], max((following.amount or 4) / self._lead_s, 1)
            )
        if following:
            self._trail.append(self.grip)
        elif self._trail:
            self.grip, self._velocity = self._trail.pop(), np.zeros(6)
            return
        elif now_s > 1:
            wanted[SLIDE_ACROSS] = 5 * np.sign(np.sin(3 * now_s**0.5))  # to and fro, further each time
        self._velocity += (self._askew @ wanted - self._velocity) * (1 - np.exp(-step_s / 0.15))
        tremor = np.array([0.3, 0.1, 0.3, 0.5, 0.5, 0.5]) * step_s**0.5 * self._rng.normal(size=6)
        self.grip = _after(self.grip, self._velocity * step_s + tremor)


def _after(grip: Floats, hand: Floats) -> Floats:
    """The grip after a hand motion: slides follow the skin, and turns pivot on the probe's face."""
    face = belly.probe_pose(grip, 0)
    outward = face[:3, 3] - belly.BELLY_CENTRE_MM
    slide_mm = face[:3, :3] @ (hand[:3] * (1, 0, 1))
    roll = rotation_from_vector(np.degrees(np.cross(outward, slide_mm) / (outward @ outward)))
    face = rigid(roll @ face[:3, :3] @ rotation_from_vector(hand[3:]), belly.BELLY_CENTRE_MM + roll @ outward)
    return belly.within_limits(belly.grip_for(face, 0) + hand * (0, 1, 0, 0, 0, 0))


@dataclass
class Room:
    """A fetus under a belly, a scanner set to its depth, and a person holding the probe at a `wide` pose."""

    scan: Scan
    plane: str
    number: int

    def __post_init__(self) -> None:
        self.rng = rng = np.random.default_rng(self.number)
        self.mirrored, other_way = self.number % 2 == 1, self.number % 4 > 1
        start = twin(facing_other_way(sample_poses("wide", 1, rng, self.scan.size), other_way), self.mirrored)
        self.target = self.scan.plane(self.plane)
        (self._head_from_belly,), (self._face_mm,) = belly.place_fetus(start @ move_to_plane(start, self.target), rng)
        on_skin = belly.set_down(invert(self._head_from_belly) @ start[0], self._face_mm)
        self.person = Person(belly.grip_for(on_skin, self._face_mm), rng)
        self._gain_db = rng.uniform(-5, 3)
        self._screen = Screen(self.scan, self._face_mm / (0.4 * ROWS), _TINTS[self.number % 3], self.number)

    @property
    def pose(self) -> Floats:
        return self._head_from_belly @ belly.probe_pose(self.person.grip, self._face_mm)

    def frame(self, now_s: float) -> Frame:
        beam = belly.beam_for(self.person.grip, self._face_mm, self._gain_db)
        return Frame.of(self._screen.show(twin(self.pose, self.mirrored), beam, now_s))

    def tracked(self, frame: Frame) -> Frame:
        """As Plus would send it, with its pixel size and an optical tracker's jitter."""
        jitter = move_from_vector(np.repeat([0.1, 0.1], 3) * self.rng.normal(size=6))
        pose = invert(self._head_from_belly) @ self.pose @ jitter
        return replace(frame, mm_per_pixel=self._screen.mm_per_pixel, tracker_pose=pose)


class Episode(NamedTuple):
    arrived: bool
    seconds: float
    errors: PlaneErrors
    worded: Floats  # for each frame that words a rotation: whether it leads towards the target
    advised: Floats  # the same for each frame whose `move` turns


def run_episode(room: Room, guide: LiveGuide, rate_hz: float, tracker: bool) -> Episode:
    """A rotation points the right way if a little of it reduces the true angle to the target."""
    guide.restart(room.plane)
    worded, advised = [], []
    for now_s in np.arange(0, LIMIT_S, 1 / rate_hz).tolist():
        frame = room.frame(now_s)
        update = guide.see(room.tracked(frame) if tracker else frame, now_s)
        needed = vector_from_move(move_to_plane(room.pose, room.target))
        if update.instruction and (motion := update.instruction.motion) and motion.axis >= FAN:
            worded.append(needed[motion.axis] * motion.sign > 0)
        if update.advice and np.abs(turn := vector_from_move(update.advice.move)[FAN:]).max() > 1e-6:
            advised.append(needed[FAN:] @ turn > 0)
        room.person.act(update.instruction, now_s, 1 / rate_hz)
        if room.person.finished:
            break
    return Episode(room.person.finished, now_s, plane_errors(room.pose, room.target), *map(np.array, (worded, advised)))


HEADER = (
    "| Scan | Episodes | Success (95% interval) | Arrived | Median time | Offset | Tilt "
    "| Worded rotations right | `move` rotations right |\n" + "|---" * 9 + "|"
)


def table_row(name: str, episodes: list[Episode]) -> str:
    successes = sum(bool(episode.arrived and episode.errors.on_target) for episode in episodes)
    low, high = binomtest(successes, len(episodes)).proportion_ci(method="wilson")
    offset_mm, tilt_deg, *_ = np.median([episode.errors for episode in episodes], axis=0)
    cells = [
        name,
        len(episodes),
        f"{successes / len(episodes):.0%} ({low:.0%} to {high:.0%})",
        f"{np.mean([episode.arrived for episode in episodes]):.0%}",
        f"{np.median([episode.seconds for episode in episodes]):.0f} s",
        f"{offset_mm:.1f} mm",
        f"{tilt_deg:.1f}°",
        f"{np.concatenate([episode.worded for episode in episodes]).mean():.1%}",
        f"{np.concatenate([episode.advised for episode in episodes]).mean():.1%}",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scans", type=Path, default=REAL_SCAN.parent, help="a folder of NAME.nii.gz")
    parser.add_argument("--folds", type=Path, help="a folder of NAME.safetensors, each trained without that scan")
    parser.add_argument("--model", help="without --folds, one model for every scan (default: the shipped one)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="of the scans")
    parser.add_argument("--episodes", type=int, default=12, help="for each scan")
    parser.add_argument("--plane", default="tv")
    parser.add_argument("--policy")
    parser.add_argument("--rate", type=float, default=15, help="frames a second")
    parser.add_argument("--tracker", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)  # as `live` does
    cv2.setNumThreads(1)

    print(HEADER)
    everything: list[Episode] = []
    for order, path in enumerate(sorted(args.scans.glob("*.nii.gz"))):
        name = path.name.removesuffix(".nii.gz")
        weights = args.folds / f"{name}.safetensors" if args.folds else args.model
        if (args.only and name not in args.only) or (args.folds and not weights.exists()):
            continue
        scan, guide = Scan.load(path), LiveGuide(PoseModel.load(weights), args.plane, args.policy)
        rooms = (Room(scan, args.plane, 1000 * order + number) for number in range(args.episodes))
        episodes = [run_episode(room, guide, args.rate, args.tracker) for room in rooms]
        print(table_row(name + (", unseen" if args.folds else ""), episodes), flush=True)
        everything += episodes
    if not everything:
        parser.error("no scan has a model")
    print(table_row("all", everything))


if __name__ == "__main__":
    main()
