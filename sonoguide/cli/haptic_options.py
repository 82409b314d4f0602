"""The options with which a command takes a haptic device."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from sonoguide.files import SonoguideError

if TYPE_CHECKING:
    from sonoguide.haptics.session import HapticSession, Settings

DEVICE_HELP = "inverse3, pantograph, pantograph-v2, your own driver as module:Class, or simulated[-pantograph]"
PORT_HELP = "the device's serial port, as `sonoguide haptics list` shows it"
HANDLE_HELP = "the serial port of the handle that senses orientation"
MAX_FORCE_HELP = "the most force that is ever sent (default: %(default)s)"
SIMULATED = {"simulated": "inverse3", "simulated-pantograph": "pantograph"}


def add_haptic_options(parser: argparse.ArgumentParser, port_alias: bool = False) -> None:
    """`port_alias` also accepts --port, for commands that have no port of their own."""
    add = parser.add_argument_group("haptics").add_argument
    add("--haptics", metavar="DEVICE", help=DEVICE_HELP)
    add("--haptic-port", *["--port"] * port_alias, metavar="PORT", help=PORT_HELP)
    add("--handle-port", metavar="PORT", help=HANDLE_HELP)
    add("--haptic-strength", type=float, default=1.0, metavar="S", help="of guidance, from 0 to 1 (default: 1)")
    add("--haptic-max-force", type=float, default=3.0, metavar="NEWTONS", help=MAX_FORCE_HELP)
    add("--haptic-scale", type=float, default=0.5, metavar="S", help="probe's mm for one of the hand's (default: 0.5)")
    add("--haptic-lever", action="store_true", help="with no orientation handle, lead the hand through turns too")


@contextmanager
def haptic_session(args: argparse.Namespace, lever: bool = False) -> Iterator[HapticSession | None]:
    """The device that the options name, if any. `lever` is for commands that have no other way to turn the probe."""
    if args.haptics is None:
        if args.haptic_port or args.handle_port:
            raise SonoguideError("a haptic port is given but no device; add --haptics DEVICE")
        yield None
        return
    from sonoguide.haptics.session import Settings

    settings = Settings(args.haptic_max_force, args.haptic_scale, lever or args.haptic_lever)
    with opened_device(args.haptics, args.haptic_port, args.handle_port, settings, "--haptic-port") as session:
        session.strength = args.haptic_strength
        yield session


@contextmanager
def opened_device(
    device: str, port: str | None, handle_port: str | None, settings: Settings, flag: str, calibrated: bool = True
) -> Iterator[HapticSession]:
    """A session on a real device, or on a simulated one that lasts as long. `flag` is the option that names a port."""
    from sonoguide.haptics.calibration import calibration_path, load_calibration
    from sonoguide.haptics.devices import make_driver
    from sonoguide.haptics.session import HapticSession
    from sonoguide.haptics.simulated.terminal import SimulatedDevice

    driver = make_driver(SIMULATED.get(device, device))
    calibration = None
    with ExitStack() as stack:
        if device in SIMULATED:
            if port or handle_port:
                raise SonoguideError("the simulated device makes its own ports; leave the ports out")
            simulated = stack.enter_context(SimulatedDevice(SIMULATED[device]))
            port, handle_port = simulated.port, None if settings.lever or driver.planar else simulated.handle_port
        elif not port:
            raise SonoguideError(f"name the device's port with {flag}; `sonoguide haptics list` shows the ports")
        elif calibrated:
            calibration = load_calibration(calibration_path(device))
        assert port
        session = stack.enter_context(HapticSession.open(driver, port, handle_port, settings, calibration))
        if device in SIMULATED:
            session.name = f"simulated {driver.name}"
        yield session
