"""`sonoguide haptics`: list the ports, check or calibrate a device, or run the simulated one."""

import argparse
import json
import math
import time

from sonoguide.cli.haptic_options import DEVICE_HELP, HANDLE_HELP, MAX_FORCE_HELP, PORT_HELP, opened_device
from sonoguide.cli.options import add_json, natural_int, positive_float
from sonoguide.files import SonoguideError

_CHECK_HZ = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        chosen = actions.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        chosen.set_defaults(action=action)
        return chosen

    ports = add_action("list", _list, "show the serial ports, without opening any")
    check = add_action("check", _check, "hold a gentle spring where the handle starts; report rate, jitter and forces")
    calibrate = add_action("calibrate", _calibrate, "learn how the device stands on your desk, with no force on")
    simulate = add_action("simulate", _simulate, "run a simulated device with a hand on it, and print its ports")
    for chosen in (check, calibrate):
        chosen.add_argument("--device", required=True, help=DEVICE_HELP)
        chosen.add_argument("--port", help=PORT_HELP)
        chosen.add_argument("--handle-port", metavar="PORT", help=HANDLE_HELP)
    check.add_argument("--seconds", type=positive_float, default=5.0, help="how long (default: 5)")
    check.add_argument("--max-force", type=float, default=3.0, metavar="NEWTONS", help=MAX_FORCE_HELP)
    calibrate.add_argument("--replace", action="store_true", help="replace the device's saved calibration")
    simulate.add_argument("--device", default="inverse3", help="inverse3 (default), pantograph or pantograph-v2")
    simulate.add_argument("--seconds", type=positive_float, default=math.inf, help="how long (default: until Ctrl-C)")
    simulate.add_argument("--seed", type=natural_int, default=0, help="of the hand's tremor")
    for chosen in (ports, check, simulate):
        add_json(chosen)


def run(args: argparse.Namespace) -> None:
    args.action(args)


def _list(args: argparse.Namespace) -> None:
    from serial.tools.list_ports import comports

    ports = [{"port": port.device, "description": port.description, "id": port.hwid} for port in sorted(comports())]
    lines = [f"{port['port']:<24} {port['description']}  [{port['id']}]" for port in ports]
    nothing = "No serial port found. Plug the device in, or try `sonoguide haptics check --device simulated`."
    print(json.dumps(ports) if args.json else "\n".join(lines) or nothing)


def _check(args: argparse.Namespace) -> None:
    from sonoguide.geometry import geodesic_deg
    from sonoguide.haptics.calibration import grip_rotation
    from sonoguide.haptics.session import Settings

    settings = Settings(args.max_force)
    with opened_device(args.device, args.port, args.handle_port, settings, "--port", calibrated=False) as session:
        start = session.sample()
        moved_mm = turned_deg = 0.0
        for _ in session.frames(args.seconds, _CHECK_HZ):
            session.hold(start)
            sample = session.sample()
            moved_mm = max(moved_mm, math.dist(sample.position_mm, start.position_mm))
            turned_deg = max(turned_deg, float(geodesic_deg(grip_rotation(sample), grip_rotation(start))))
        report = session.report()
    if args.json:
        moved = {"start_mm": start.position_mm, "moved_mm": moved_mm}
        turned = {"turned_deg": turned_deg if session.senses_turns else None}
        print(json.dumps({"device": session.name} | report._asdict() | moved | turned))
        return
    print(
        f"{session.name}\n"
        f"rate    {report.rate_hz:.0f} Hz over {report.ticks} ticks, {report.late_replies} late replies\n"
        f"period  median {report.median_period_ms:.2f} ms, 99th percentile {report.p99_period_ms:.2f} ms, "
        f"longest {report.longest_period_ms:.2f} ms\n"
        f"jitter  {report.jitter_ms:.3f} ms\n"
        f"force   mean {report.mean_force_n:.2f} N, largest {report.largest_force_n:.2f} N, "
        f"limit {args.max_force:g} N\n"
        f"handle  started at {tuple(round(value) for value in start.position_mm)} mm, moved up to {moved_mm:.1f} mm"
        + (f", turned up to {turned_deg:.1f} degrees" if session.senses_turns else "")
    )
    if report.rate_hz < 950 or report.p99_period_ms >= 2:
        print("The loop is too slow or uneven for a firm surface. Close other programs, or give it real-time priority.")


def _calibrate(args: argparse.Namespace) -> None:
    from sonoguide.haptics.calibration import HANDLE_STEPS, STEPS, calibrate, calibration_path, save_calibration
    from sonoguide.haptics.session import Settings

    path = calibration_path(args.device)
    if path.exists() and not args.replace:
        raise SonoguideError(f"{path} already holds a calibration; add --replace to make a new one")
    with opened_device(args.device, args.port, args.handle_port, Settings(), "--port", calibrated=False) as session:
        samples = []
        for step in STEPS + HANDLE_STEPS * session.senses_turns:
            try:
                input(f"{step} Then press Enter. ")
            except EOFError:
                raise SonoguideError("calibration needs you to press Enter; run it in a terminal") from None
            samples.append(session.sample())
    save_calibration(calibrate(samples), path, replace=args.replace)
    print(f"Saved {path}")


def _simulate(args: argparse.Namespace) -> None:
    from sonoguide.haptics.simulated.terminal import SimulatedDevice

    with SimulatedDevice(args.device, seed=args.seed) as device:
        ports = {"device": args.device, "port": device.port, "handle_port": device.handle_port}
        text = (
            f"A simulated {args.device} is on {device.port}, and its handle on {device.handle_port}. Ctrl-C ends it.\n"
            f"In another terminal: sonoguide haptics check --device {args.device} --port {device.port}"
        )
        print(json.dumps(ports) if args.json else text, flush=True)
        end_s = time.monotonic() + args.seconds
        while (left_s := end_s - time.monotonic()) > 0:
            time.sleep(min(left_s, 3600))
