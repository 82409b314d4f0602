"""The servo loop's timing while the simulator and CNN run at 60 frames a second. `python -m benchmarks.haptics`

The peer for one exchange is Haply's package. Both speak to the simulated Inverse3 through a pseudo-terminal, so the
time that USB takes is not in these figures. It needs Linux.
"""

import argparse
import os
import subprocess
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import sonoguide as sg
from sonoguide.agents.guide import Advice
from sonoguide.geometry import Floats
from sonoguide.haptics.driver import ZERO, exchange, open_port
from sonoguide.haptics.inverse3 import Inverse3
from sonoguide.haptics.session import HapticSession, Settings
from sonoguide.haptics.simulated.terminal import SimulatedDevice
from sonoguide.imaging.effects import Beam, ultrasound

HAPLY_PYTHON = Path(".venv-haply/bin/python")  # from `make haply`
HAPLY_ROUND_TRIP = """
import statistics, sys, timeit, HaplyHardwareAPI as haply
stream = haply.SerialStream(sys.argv[1])
inverse3 = haply.Inverse3(stream, 1.0)
print(1e6 * statistics.median(timeit.repeat(lambda: inverse3.end_effector_force((0, 0, 0)), number=1, repeat=5000)))
"""
FRAME_HZ = 60
type Frame = Callable[[Floats], Advice]


def workload() -> Frame:
    """Moves the probe, simulates its image and asks the guide. On arriving it starts afresh, to keep a force on."""
    scan, guide, rng = sg.Scan.phantom(), sg.Guide(), np.random.default_rng(0)
    pose, beam = sg.sample_poses("wide", 1, rng), Beam.random(rng, 1)

    def frame(move: Floats) -> Advice:
        pose[:] = pose @ move
        advice = guide.step(ultrasound(scan, pose, beam, rng=rng)[0], 0.75, move)
        if advice.arrived or not advice.is_brain:
            pose[:] = sg.sample_poses("wide", 1, rng)
            guide.reset()
        return advice

    frame(np.eye(4))
    return frame


def ours(frame: Frame, seconds: float, real_time_priority: bool) -> None:
    with (
        SimulatedDevice() as device,
        HapticSession.open("inverse3", device.port, None, Settings(lever=True)) as session,
    ):
        pid = session.servo.child.process.pid
        if real_time_priority and os.sched_getscheduler(pid) != os.SCHED_FIFO:
            return
        for thread in () if real_time_priority else Path(f"/proc/{pid}/task").iterdir():
            os.sched_setscheduler(int(thread.name), os.SCHED_OTHER, os.sched_param(0))
        frames, start_cpu_s = 0, _cpu_s(pid)
        for _ in session.frames(seconds, FRAME_HZ):
            session.send(frame(session.read().move))
            frames += 1
        report, cpu = session.report(), (_cpu_s(pid) - start_cpu_s) / seconds
        peak_mb = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    name = f"sonoguide, {'real-time' if real_time_priority else 'ordinary'} priority"
    timing = (report.rate_hz, report.p99_period_ms, report.longest_period_ms)
    _row(name, *timing, frames / seconds, f"{cpu:.0%} of a core, {peak_mb:.0f} MB")


def round_trips() -> None:
    with SimulatedDevice() as device:
        with open_port(device.port) as port:
            driver = Inverse3()
            ours_us = 1e6 * np.median(timeit.repeat(lambda: exchange(driver, port, ZERO, 1.0), number=1, repeat=5000))
        peer_us = float(subprocess.check_output([HAPLY_PYTHON, "-c", HAPLY_ROUND_TRIP, device.port]).split()[-1])
    print(f"\nOne force out and one position back: {ours_us:.0f} µs; HaplyHardwareAPI {peer_us:.0f} µs.")


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _row(name: str, rate_hz: float, p99_ms: float, longest_ms: float, frame_hz: float, cost: str) -> None:
    print(
        f"| {name} | {rate_hz:.0f} Hz | {p99_ms:.2f} ms | {longest_ms:.1f} ms | {frame_hz:.0f} | {cost} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10.0, help="for each row")
    torch.set_num_threads(1)  # as every command that drives a device does
    seconds, frame = parser.parse_args().seconds, workload()
    print("| Servo loop | Mean rate | 99th-percentile period | Longest | Frames a second | Servo process |")
    print("|---|---|---|---|---|---|")
    ours(frame, seconds, real_time_priority=True)
    ours(frame, seconds, real_time_priority=False)
    if HAPLY_PYTHON.exists():
        round_trips()


if __name__ == "__main__":
    main()
