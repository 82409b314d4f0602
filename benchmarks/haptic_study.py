"""Can force lead a passive simulated hand to the plane? `python -m benchmarks.haptic_study [SCAN...]`

By default the servo, the drivers' bytes and the hand run on a virtual clock, with the real scan, CNN and policy
between frames. With --real-time they run in their own processes, through pseudo-terminals.
"""

import argparse
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from sonoguide.agents.guide import Advice
from sonoguide.agents.scoring import run_episodes
from sonoguide.cli.options import add_scans, load_scans, positive_int
from sonoguide.geometry import vector_from_rotation
from sonoguide.guidance.haptic_episode import LINGER_S, run_haptic_episodes
from sonoguide.haptics.coupling import DESK_FROM_IMAGE
from sonoguide.haptics.session import HapticSession, Settings
from sonoguide.haptics.simulated.stepped import stepped_session
from sonoguide.haptics.simulated.terminal import SimulatedDevice
from sonoguide.pose_model.model import PoseModel


class Case(NamedTuple):
    device: str
    probe: str
    handle: bool
    screen: bool


CASES = {
    "force": Case("inverse3", "free", handle=False, screen=False),
    "screen": Case("inverse3", "free", handle=True, screen=True),
    "belly-force": Case("inverse3", "belly", handle=False, screen=False),
    "belly-screen": Case("inverse3", "belly", handle=True, screen=True),
    "pantograph": Case("pantograph", "free", handle=False, screen=False),
    "no-lever": Case("inverse3", "free", handle=True, screen=False),
}
_MEANS = ("success", "false_arrival", "timed_out", "offset_mm", "tilt_deg", "seconds", "without")
_REFERENCE_EPISODES = 40


class Onlooker:
    """Shows the hand the advised turn, if the case has a screen, and watches how it settles after arriving."""

    def __init__(self, haptics: HapticSession, hand: Any, screen: bool) -> None:
        self._haptics, self._hand, self._screen = haptics, hand, screen
        self._arrived_s, self._path_mm = np.inf, []
        self.wander_mm = []

    def __call__(self, advice: Advice | None, now_s: float) -> None:
        if self._screen:
            turning = advice is not None and advice.is_brain and not advice.arrived
            self._hand.watch(tuple(DESK_FROM_IMAGE @ vector_from_rotation(advice.move[:3, :3])) if turning else None)
        if advice is None:
            if self._path_mm:
                self.wander_mm.append(np.sqrt(np.var(self._path_mm, axis=0).mean()))
            self._arrived_s, self._path_mm = np.inf, []
        elif now_s > self._arrived_s + LINGER_S / 2:
            self._path_mm.append(self._haptics.sample().position_mm)
        elif advice.arrived:
            self._arrived_s = min(self._arrived_s, now_s)


def study(case: Case, real_time: bool, rate_hz: float, **options: Any) -> dict[str, Any]:
    with ExitStack() as stack:
        settings = Settings(lever=True)
        if real_time:
            hand = stack.enter_context(SimulatedDevice(case.device))
            haptics = HapticSession.open(case.device, hand.port, hand.handle_port if case.handle else None, settings)
        else:
            haptics, hand = stepped_session(case.device, case.handle, settings)
        onlooker = Onlooker(stack.enter_context(haptics), hand, case.screen)
        report = run_haptic_episodes(haptics, probe=case.probe, screen=onlooker, rate_hz=rate_hz, **options)
    without = run_episodes(probe=case.probe, fetal_motion=0, **options | {"episodes": _REFERENCE_EPISODES})
    return report | {"wander_mm": onlooker.wander_mm, "without": without.summary()["success"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_scans(parser)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["force", "screen"])
    parser.add_argument("--episodes", type=positive_int, default=5, help="of each case, on each scan")
    parser.add_argument("--plane", default="tv")
    parser.add_argument("--model", metavar="FILE", help="{scan} stands for each scan's name, to use its fold")
    parser.add_argument("--policy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=30.0, help="frames a second")
    parser.add_argument("--real-time", action="store_true")
    args = parser.parse_args()
    scans = load_scans(args.scans)
    models = [PoseModel.load(args.model and args.model.replace("{scan}", scan.name)) for scan in scans]
    options = {name: getattr(args, name) for name in ("episodes", "plane", "policy")}
    print(
        f"| Case | Episodes | Success | {' / '.join(scan.name for scan in scans)} | False arrival | Timed out "
        "| Offset / tilt | Time | Hand at rest | Exact steps, no device |\n" + "|---" * 10 + "|"
    )
    for name in args.cases:
        reports = [
            study(CASES[name], args.real_time, args.rate, scans=[scan], model=model, seed=args.seed + i, **options)
            for i, (scan, model) in enumerate(zip(scans, models, strict=True))
        ]
        mean = {key: np.mean([report[key] for report in reports]) for key in _MEANS}
        by_scan = " / ".join(f"{report['success']:.0%}" for report in reports)
        wander_mm = [wander for report in reports for wander in report["wander_mm"]]
        print(
            f"| {name} | {args.episodes * len(scans)} | {mean['success']:.0%} | {by_scan} "
            "| {false_arrival:.0%} | {timed_out:.0%} | {offset_mm:.1f} mm / {tilt_deg:.1f}° | {seconds:.1f} s "
            "| {rest} | {without:.0%} |".format(rest=f"{np.median(wander_mm):.2f} mm" if wander_mm else "", **mean),
            flush=True,
        )


if __name__ == "__main__":
    main()
