import re
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

from sonoguide.files import SonoguideError
from sonoguide.haptics.devices import make_driver
from sonoguide.haptics.driver import DeviceFault, exchange
from sonoguide.haptics.handle import Handle
from sonoguide.haptics.inverse3 import Inverse3
from sonoguide.haptics.pantograph import Pantograph


class Script:
    """A port that answers each write with the next reply."""

    def __init__(self, *replies):
        self.replies, self.unread, self.sent = list(replies), b"", b""

    in_waiting = property(lambda self: len(self.unread))

    def write(self, data):
        self.sent += data
        self.unread += self.replies.pop(0) if self.replies else b""

    def read(self, size):
        data, self.unread = self.unread[:size], self.unread[size:]
        return data


def test_inverse3_force_vector():
    assert Inverse3().encode((1, 2, 3)) == bytes.fromhex("2a 0000803f 00000040 00004040")


@pytest.mark.parametrize(("reply", "cause"), [(b"", "nothing answered"), (b"\xd0" * 22, "not an Inverse3")])
def test_inverse3_refuses_another_device(reply, cause):
    with pytest.raises(DeviceFault, match=cause):
        Inverse3().wake(Script(reply), 0.1)


def test_pantograph_setup_kinematics_and_torque():
    driver, port = Pantograph(), Script()
    driver.wake(port, 1)
    assert port.sent == bytes.fromhex("0000 01050301010301010000 00004041 00809845 00002843 00809845")
    assert driver.decode(struct.pack("<B2f", 5, 60, 120)) == pytest.approx((-19, -132.62, 0), abs=0.01)
    assert struct.unpack("<BB2f", driver.encode((-1, 0, 0))) == pytest.approx((2, 5, -0.053644, -0.053644), abs=1e-6)


def test_pantograph_keeps_the_direction_of_a_force_beyond_its_motors():
    driver = Pantograph()
    driver.decode(struct.pack("<B2f", 5, 50, 110))
    weak, strong = (np.array(struct.unpack("<2x2f", driver.encode((x, x / 2, 0)))) for x in (0.1, 5))
    np.testing.assert_allclose(strong, weak * 0.123 / np.abs(weak).max(), rtol=1e-5)


def test_pantograph_refuses_angles_that_its_links_cannot_reach():
    with pytest.raises(DeviceFault, match="home position"):
        Pantograph(2).decode(struct.pack("<B2f", 5, 90, 90))


def status(quaternion=(1, 0, 0, 0), error=0, user=b""):
    return struct.pack("<BHBB4fB", 0xDA, 1, error, 1, *quaternion, len(user)) + user


AWAKE = bytes([0xD0, 0, 1, 0, 1, 1, 1])


def test_handle_reads_any_number_of_user_bytes():
    handle = Handle(Script(status(user=b"\1\2") + AWAKE, status(user=b"\1\0\7"), status(user=b"\0\7"), status()), 0.1)
    assert [handle.read().button for _ in range(3)] == [True, False, False]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"\xdf\x01\x00\x07", "error 7"),
        (status(error=2), "error 2"),
        (status((0, 0, 0, 0)), "impossible"),
        (status((np.nan, 0, 0, 0)), "impossible"),
        (status()[:9], "not answering"),
        (b"\x2b" * 25, "garbled"),
    ],
)
def test_handle_faults(reply, cause):
    with pytest.raises(DeviceFault, match=cause):
        Handle(Script(AWAKE, reply), 0.1).read()


@pytest.mark.parametrize(
    ("name", "cause"), [("phantom", "choose from"), ("no_such_module:X", "cannot load"), ("json:loads", "subclass")]
)
def test_unknown_drivers(name, cause):
    with pytest.raises(SonoguideError, match=cause):
        make_driver(name)


def test_the_driver_in_the_docs_works(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "haptics.md").read_text(encoding="utf-8")
    (source,) = (block for block in re.findall(r"```python\n(.*?)```", page, re.S) if "(Driver)" in block)
    (tmp_path / "my_arm.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    driver, port = make_driver("my_arm:MyArm"), Script(b"OK", b"P" + struct.pack("<3f", 1, 2, 3))
    del sys.modules["my_arm"]
    driver.wake(port, 0.1)
    assert exchange(driver, port, (0, 0, 1), 0.1) == ((1, 2, 3), False)
    assert port.sent == b"?F" + struct.pack("<3f", 0, 0, 1)
