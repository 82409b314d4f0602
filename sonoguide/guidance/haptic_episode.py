"""Guided episodes in which a haptic device is the hand: handle, slice, CNN, policy, force, and round again."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from sonoguide.agents.guide import Advice, Guide
from sonoguide.agents.policy import Policy
from sonoguide.agents.scoring import Outcomes
from sonoguide.files import SonoguideError, StrPath
from sonoguide.geometry import Floats, PlaneErrors, invert, vector_from_move
from sonoguide.guidance.instructions import Instructor
from sonoguide.haptics.session import HapticSession, Surface
from sonoguide.imaging import belly
from sonoguide.imaging.source import ImageSource
from sonoguide.pose_model.model import PoseModel
from sonoguide.pyenv.episodes import Episodes
from sonoguide.pyenv.observation import STEP
from sonoguide.pyenv.sensors import open_model
from sonoguide.pyenv.task import Task
from sonoguide.scans.scan import MM_PER_PIXEL, Scan

TIME_LIMIT_S = 30.0
LINGER_S = 1.0  # after arriving, so that the pulse is felt and the hand comes to rest
_RECENTRE_S = 1.5

type Screen = Callable[[Advice | None, float], None]  # shown each frame's advice and time; None between episodes


class HeldProbe:
    """One episode's probe, moved by a hand that can lift it off the belly or push harder than the belly gives."""

    def __init__(self, world: Episodes) -> None:
        self._world = world
        self.face_mm = float(world.face_mm[0])
        self._beyond_mm = 0.0  # the hand's press less the probe's

    def move(self, move: Floats) -> Surface | None:
        """Make as much of `move` as the belly allows, and return the belly as the hand should now feel it."""
        world, surface = self._world, None
        if world.on_belly:
            before = belly.probe_pose(world.grips(world.every)[0], self.face_mm)
            wanted = belly.grip_for(before @ move, self.face_mm)
            wanted[belly.PRESS] += self._beyond_mm
            allowed = belly.within_limits(wanted)
            self._beyond_mm = wanted[belly.PRESS] - allowed[belly.PRESS]
            after = belly.probe_pose(allowed, self.face_mm)
            move = invert(before) @ after
            outward = after[:3, 3] - self.face_mm * after[:3, 1] - belly.BELLY_CENTRE_MM
            surface = Surface(belly.RESTING_PRESS_MM - wanted[belly.PRESS], outward @ after[:3, :3])
        world.act(world.every, np.append(vector_from_move(move) / STEP, 0)[None])
        return surface


def run_haptic_episodes(
    haptics: HapticSession,
    scans: Sequence[Scan],
    plane: str = "tv",
    probe: str = "free",
    episodes: int = 1,
    seed: int = 0,
    model: PoseModel | StrPath | None = None,
    policy: Policy | StrPath | None = None,
    source: ImageSource | None = None,
    rate_hz: float = 60.0,
    time_limit_s: float = TIME_LIMIT_S,
    screen: Screen | None = None,
) -> dict[str, Any]:
    """Start and score episodes as the environments do, with a time limit in place of their limit on steps.

    Each is scored when the guide first says that it has arrived. Without a `screen`, a terminal shows the instruction.
    """
    if episodes < 1:
        raise SonoguideError(f"the number of episodes must be 1 or more, not {episodes}")
    # The environments move the fetus once a step, and a frame is far shorter than a step.
    task = Task(plane, scans, observation="image", fetal_motion=0, max_steps=sys.maxsize, source=source)
    world, model = Episodes(1, probe, task), open_model(model)
    rows = []
    with tqdm(total=episodes, unit="episode", disable=None, leave=False) as progress:
        for episode in range(episodes):
            world.rng = np.random.default_rng([seed, episode])
            world.begin(world.every)
            annotated = plane in world.scans[world.scan_index[0]].planes
            guide = Guide(world.targets[0] if annotated else plane, probe, model, policy)
            guide.step(world.take_images(world.every, world.rng)[0], MM_PER_PIXEL)  # compiles before any force is on
            guide.reset()
            show = screen or _terminal_screen(progress, float(world.face_mm[0]))
            _recentre(haptics, rate_hz)
            rows.append(_play(haptics, world, guide, rate_hz, time_limit_s, show))
            haptics.send(None)
            show(None, 0.0)
            progress.update()
    errors, arrived, frames, seconds, mirrored, scan_index = map(np.array, zip(*rows, strict=True))
    summary = Outcomes(PlaneErrors(*errors.T), arrived, frames, mirrored, scan_index).summary()
    pace = {"seconds": float(seconds.mean()), "frames_per_second": float(frames.sum() / max(seconds.sum(), 1e-9))}
    about = {"device": haptics.name, "plane": plane, "probe": probe}
    return about | summary | pace | {"servo": haptics.report()._asdict()}


def describe(report: dict[str, Any]) -> str:
    servo = report["servo"]
    return (
        f"{report['device']}: {report['success']:.0%} of {report['episodes']} episodes reached {report['plane']} "
        f"({report['false_arrival']:.0%} false arrivals, {report['timed_out']:.0%} timed out)\n"
        f"means   offset {report['offset_mm']:.2f} mm, tilt {report['tilt_deg']:.2f} degrees, "
        f"{report['seconds']:.1f} s at {report['frames_per_second']:.0f} frames a second\n"
        f"servo   {servo['rate_hz']:.0f} Hz, 99th-percentile period {servo['p99_period_ms']:.2f} ms, "
        f"largest force {servo['largest_force_n']:.2f} N"
    )


def _recentre(haptics: HapticSession, rate_hz: float) -> None:
    haptics.clutch = True
    for _ in haptics.frames(_RECENTRE_S, rate_hz):
        haptics.read()
        haptics.send(None)
    haptics.clutch = False
    haptics.send(None)


def _play(
    haptics: HapticSession, world: Episodes, guide: Guide, rate_hz: float, time_limit_s: float, show: Screen
) -> tuple:
    held, rows = HeldProbe(world), world.every
    haptics.face_mm = held.face_mm
    arrived, seconds, frames = False, 0.0, 0
    for now_s in haptics.frames(np.inf, rate_hz):
        surface = held.move(haptics.read().move)
        advice = guide.step(world.take_images(rows, world.rng)[0], MM_PER_PIXEL, world.moves_made(rows)[0])
        haptics.send(advice, surface)
        show(advice, now_s)
        if not arrived:
            errors, arrived, seconds, frames = np.ravel(world.errors(rows)), advice.arrived, now_s, frames + 1
        if now_s >= (seconds + LINGER_S if arrived else time_limit_s):
            break
    return errors, arrived, frames, seconds, world.mirrored[0], world.scan_index[0]


def _terminal_screen(progress: tqdm, face_mm: float) -> Screen:
    instructor = Instructor(face_mm=face_mm)

    def show(advice: Advice | None, now_s: float) -> None:
        if not progress.disable:
            words = "" if advice is None else instructor.update(advice, now_s).text
            if words != progress.postfix:
                progress.set_postfix_str(words)

    return show
