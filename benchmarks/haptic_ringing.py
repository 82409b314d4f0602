"""Does the handle ring at the target or on the belly? `python -m benchmarks.haptic_ringing`

Step responses of several hands without tremor, through the Inverse3's bytes on the virtual clock. The advice is exact
and comes 30 times a second, one frame late. Distances are the probe's.
"""

from types import SimpleNamespace

import numpy as np

from sonoguide.geometry import limit_step, move_from_vector
from sonoguide.haptics.session import Surface
from sonoguide.haptics.simulated.hand import HandModel
from sonoguide.haptics.simulated.stepped import stepped_session

HANDS = {  # kg, N s/m, N/m, s
    "Default": (0.5, 8, 80, 0.15),
    "Light": (0.2, 3, 30, 0.1),
    "Heavy": (1.5, 20, 150, 0.2),
    "None (the bare handle)": (0.1, 0.5, 0, 0),
}
SECONDS, TICKS_PER_FRAME = 6, 33


def path_mm(hand: tuple[float, ...], belly: bool) -> np.ndarray:
    """For each millisecond, the way left to a target 20 mm off, or to a belly 5 mm down that is pressed with 1.5 N."""
    session, held = stepped_session(hand=HandModel(*hand, tremor_mm=0, tremor_deg=0))
    axis, goal_mm = (2, held.position_mm[2] - 10) if belly else (0, held.position_mm[0] - 40)
    held.push((0, 0, -1.5 * belly))
    left_mm = [(held.position_mm[axis] - goal_mm) / 2]
    for _ in range(1000 * SECONDS // TICKS_PER_FRAME):
        session.read()
        seen_mm = left_mm[-1]
        for _ in range(TICKS_PER_FRAME):
            session.servo.sleep(0.001)
            left_mm.append((held.position_mm[axis] - goal_mm) / 2)
        move = move_from_vector(limit_step(np.array([-seen_mm, 0, 0, 0, 0, 0])))
        advice = SimpleNamespace(move=move, arrived=False, is_brain=True, confidence=1.0)
        session.send(*((None, Surface(seen_mm)) if belly else (advice,)))
    return np.array(left_mm)


def main() -> None:
    print("| Hand | Target: overshoot | Crossings | Last second's swing | Belly: overshoot | Bounces | Swing |")
    print("|---|---|---|---|---|---|---|")
    for name, hand in HANDS.items():
        target, belly = path_mm(hand, belly=False), path_mm(hand, belly=True)
        crossings, bounces = np.count_nonzero(np.diff(target > 0)), np.count_nonzero(np.diff(belly > 0)) // 2
        print(
            f"| {name} | {max(-target.min(), 0):.2f} mm | {crossings} | {np.ptp(target[-1000:]):.2f} mm "
            f"| {belly[-1] - belly.min():.2f} mm | {bounces} | {np.ptp(belly[-1000:]):.2f} mm |"
        )


if __name__ == "__main__":
    main()
