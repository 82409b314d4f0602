"""Our drivers against Haply's packages, each of which keeps global state and so runs in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sonoguide.haptics.devices import make_driver
from sonoguide.haptics.driver import exchange, open_port
from sonoguide.haptics.handle import Handle

HAPLY_PYTHON = Path(__file__).parents[2] / ".venv-haply/bin/python"
FORCES = [(0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (-0.3, 0.7, 0.25), (0.5, -0.4, -2.0)]

INVERSE3 = """
import HaplyHardwareAPI as haply
stream = haply.SerialStream(port)
device = haply.Inverse3(stream, 60)
result = [device.device_wakeup_dict()["device_id"], [device.end_effector_force(force)[0] for force in forces]]
"""
HANDLE = """
import HaplyHardwareAPI as haply
result = []
class Listener(haply.Handle):
    def OnReceiveHandleInfo(self, unused, device_id, *versions):
        result.append(versions)  # the id that it reports overlaps the model's byte
    def OnReceiveHandleStatusMessage(self, device_id, quaternion, error, attached, count, user_data):
        result.append([list(quaternion), error, user_data[0]])
stream = haply.SerialStream(port)
handle = Listener(stream)
for count, ask in enumerate([handle.SendDeviceWakeup, handle.RequestStatus]):
    ask()
    while len(result) == count:
        time.sleep(0.01)
        handle.Receive()
"""
PANTOGRAPH = """
import HaplyHAPI as haply
device = haply.Device(5, haply.Board("test", port, 115200))
device.set_mechanism(haply.Pantograph(version))
ways, homes, counts = {3: ((1, 1), (168, 12), 4880), 2: ((1, 0), (241, -61), 10752)}[version]
for joint, socket in ((1, 2), (2, 1)):
    device.add_actuator(joint, ways[joint - 1], socket)
    device.add_encoder(joint, ways[joint - 1], homes[joint - 1], counts, socket)
device.device_set_parameters()
result = []
for force in forces:
    if result:
        device.set_device_torques([-force[0], -force[1]])
    device.device_write_torques()
    device.device_read_data()
    result.append(list(device.get_device_position(device.get_device_angles())))
"""


def vendor(python, script, **values):
    if not Path(python).exists():
        pytest.skip("needs `make haply`")
    lines = ["import json, time", *(f"{name} = {value!r}" for name, value in values.items()), script]
    program = "\n".join([*lines, "print(); print(json.dumps(result))"])
    done = subprocess.run([python, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def ours(device, line):
    driver = make_driver(device)
    with open_port(line.port) as port:
        port.timeout = 60  # so that a stall adds no request
        driver.wake(port, 60)
        return np.array([exchange(driver, port, force, 60)[0] for force in FORCES])


def test_inverse3_sends_and_reads_as_the_vendor_does(wire):
    theirs, mine = wire(), wire()
    device_id, positions_m = vendor(HAPLY_PYTHON, INVERSE3, port=theirs.port, forces=FORCES)
    np.testing.assert_allclose(ours("inverse3", mine), 1000 * np.array(positions_m), rtol=1e-6)
    np.testing.assert_allclose(positions_m[0], (0.019, -0.153, 0.151), rtol=1e-6)
    assert device_id == 0x0451
    assert mine.finish() == theirs.finish()


def test_handle_sends_and_reads_as_the_vendor_does(wire):
    theirs, mine = wire("handle"), wire("handle")
    for line in (theirs, mine):
        line.firmware.hand.button = True
        line.firmware.hand.watch((10, -20, 30))
        line.firmware.advance_to(1.0)
    versions, (quaternion, error, button) = vendor(HAPLY_PYTHON, HANDLE, port=theirs.port)
    with open_port(mine.port) as port:
        grip = Handle(port, 60).read()
    assert (versions, error, button, grip.button) == ([1, 2, 3], 0, 1, True)
    np.testing.assert_allclose(grip.quaternion, quaternion, rtol=1e-6)
    assert quaternion[0] > quaternion[3] > quaternion[1] > 0 > quaternion[2]
    assert mine.finish() == theirs.finish()


@pytest.mark.parametrize(("device", "version"), [("pantograph", 3), ("pantograph-v2", 2)])
def test_pantograph_sends_and_reads_as_the_vendor_does(wire, device, version):
    theirs, mine = wire(device), wire(device)
    for line in (theirs, mine):
        line.firmware.hand.steady_mm = (-31.0, -104.0, 0.0)
    positions_m = vendor(sys.executable, PANTOGRAPH, port=theirs.port, forces=FORCES, version=version)
    positions_mm = ours(device, mine)
    np.testing.assert_allclose(positions_mm[:, :2], -1000 * np.array(positions_m), atol=1e-3)
    np.testing.assert_allclose(positions_mm[0], (-31, -104, 0), atol=0.2)
    assert mine.finish()[:38] == theirs.finish()[:38]  # reset, setup and the first, zero torque
    np.testing.assert_allclose(mine.forces("pantograph"), theirs.forces("pantograph"), atol=1e-6)
    np.testing.assert_allclose(theirs.firmware.force_n, (0.5, -0.4, 0), atol=1e-4)
