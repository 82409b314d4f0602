"""Can force lead a passive simulated hand to the plane? `python -m benchmarks.haptic_study [SCAN...]`

By default the servo, the drivers' bytes and the hand run on a virtual clock, with the real scan, CNN and policy
between frames. With --real-time they run in their own processes, through pseudo-terminals.
"""

import argparse
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from sonoguide.agents.guide import Advice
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


def study(case: Case, real_time: bool, **options: Any) -> dict[str, Any]:
    with ExitStack() as stack:
        settings = Settings(lever=True)
        if real_time:
            hand = stack.enter_context(SimulatedDevice(case.device))
            haptics = HapticSession.open(case.device, hand.port, hand.handle_port if case.handle else None, settings)
        else:
            haptics, hand = stepped_session(case.device, case.handle, settings)
        onlooker = Onlooker(stack.enter_context(haptics), hand, case.screen)
        report = run_haptic_episodes(haptics, probe=case.probe, screen=onlooker, **options)
    return report | {"wander_mm": np.median(onlooker.wander_mm or np.nan)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_scans(parser)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["force", "screen"])
    parser.add_argument("--episodes", type=positive_int, default=10, help="of each case")
    parser.add_argument("--plane", default="tv")
    parser.add_argument("--model", metavar="FILE")
    parser.add_argument("--policy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=30.0, help="frames a second")
    parser.add_argument("--real-time", action="store_true")
    args = parser.parse_args()
    options = {name: getattr(args, name) for name in ("episodes", "plane", "policy", "seed")}
    options |= {"scans": load_scans(args.scans), "model": PoseModel.load(args.model), "rate_hz": args.rate}
    print("| Case | Episodes | Success | False arrival | Timed out | Offset / tilt | Time | Hand at rest |")
    print("|---|---|---|---|---|---|---|---|")
    for name in args.cases:
        report = study(CASES[name], args.real_time, **options)
        print(
            "| {name} | {episodes} | {success:.0%} | {false_arrival:.0%} | {timed_out:.0%} | {offset_mm:.1f} mm / "
            "{tilt_deg:.1f}° | {seconds:.1f} s | {wander_mm:.2f} mm |".format(name=name, **report),
            flush=True,
        )


if __name__ == "__main__":
    main()
