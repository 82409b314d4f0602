"""Faults at random moments on the virtual clock, judged by the bytes sent."""

import struct
from itertools import count

import numpy as np
import pytest

from sonoguide.haptics.driver import DeviceFault
from sonoguide.haptics.force_law import ForceLaw
from sonoguide.haptics.session import Surface

SEEDS = range(4)


def unplugged(reply, rng):
    raise OSError(5, "Input/output error")


DAMAGE = {
    "short": (lambda reply, rng: reply[: rng.integers(1, len(reply))], "cut short"),
    "lost": (lambda reply, rng: b"", "lost"),
    "header": (lambda reply, rng: bytes([reply[0] ^ rng.integers(1, 256)]) + reply[1:], "garbled"),
    "long": (lambda reply, rng: reply + rng.bytes(rng.integers(1, 30)), "garbled"),
    "nan": (lambda reply, rng: reply[:1] + struct.pack("<f", np.nan) + reply[5:], "garbled"),
    "huge": (lambda reply, rng: reply[:5] + struct.pack("<f", 1e20) + reply[9:], "garbled"),
    "unplugged": (unplugged, "connection was lost"),
}


def pulled(bench, advise, rng, device="inverse3"):
    """A rig with a force on, at a random moment."""
    rig = bench(device)
    rig.run(rng.uniform(0.05, 0.3), advise(3, 0, -4))
    rig.session.servo.sleep(rng.uniform(0, 0.02))
    assert rig.forces()[-1].any()
    return rig


@pytest.mark.parametrize("device", ["inverse3", "pantograph"])
@pytest.mark.parametrize("kind", DAMAGE)
def test_one_bad_reply_stops_the_force_until_a_restart(bench, advise, device, kind):
    damage, cause = DAMAGE[kind]
    for rng in map(np.random.default_rng, SEEDS):
        rig = pulled(bench, advise, rng, device)
        replies, last_good = count(), len(rig.forces())
        rig.tamper = lambda reply, rng=rng, replies=replies: reply if next(replies) else damage(reply, rng)
        for _ in range(2):
            with pytest.raises(DeviceFault, match=f"{cause}.*until you restart"):
                rig.run(0.2, advise(3, 0, -4))
        after = rig.forces()[last_good + 1 :]
        assert 1 <= len(after) <= 2 and not after.any()
        assert cause in rig.session.fault

    rig.sent.clear()
    rig.session.restart()
    forces, _ = rig.run(0.1, advise(3, 0, -4))
    assert rig.session.fault is None and not rig.forces()[0].any() and forces[-1].any()


@pytest.mark.parametrize("seed", SEEDS)
def test_stale_advice_stops_all_force_and_fresh_advice_fades_in(bench, advise, seed):
    rng = np.random.default_rng(seed)
    rig = pulled(bench, advise, rng)
    age_ms = rng.integers(0, 60)
    rig.session.send(advise(5), Surface(-1), age_s=age_ms / 1000)
    first = len(rig.forces())
    rig.session.servo.sleep(rng.uniform(0.15, 0.5))
    forces = rig.forces()[first:]
    assert forces[: 98 - age_ms].any(axis=1).all() and not forces[101 - age_ms :].any()
    pull = np.linalg.norm(rig.run(0.3, advise(5))[0], axis=1)
    assert (pull <= 0.001 * np.arange(1, len(pull) + 1) + 1e-6).all() and pull[-1] > 0.2


@pytest.mark.parametrize("seed", SEEDS)
def test_a_late_reply_withdraws_the_force_but_is_no_fault(bench, advise, seed):
    rig = pulled(bench, advise, np.random.default_rng(seed))
    held, replies = [], count()

    def delay_one(reply):
        held.append(reply)
        return b"" if next(replies) == 0 else b"".join(held.pop(0) for _ in list(held))

    rig.tamper = delay_one
    forces, _ = rig.run(0.1, advise(5))
    assert forces[0].any() and not forces[1].any() and 0 < np.linalg.norm(forces[2]) < 0.002
    assert rig.session.report().late_replies == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_an_exception_in_the_servo_stops_the_force(bench, advise, monkeypatch, seed):
    rig = pulled(bench, advise, np.random.default_rng(seed))
    first = len(rig.forces())
    monkeypatch.setattr(ForceLaw, "force_n", lambda *_: 1 / 0)
    with pytest.raises(DeviceFault, match="ZeroDivisionError"):
        rig.run(0.1, advise(5))
    assert rig.forces()[first:].tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_exception_in_the_caller_stops_the_force(bench, advise, seed):
    rig = pulled(bench, advise, np.random.default_rng(seed))
    first = len(rig.forces())
    with pytest.raises(KeyError), rig.session:
        raise KeyError
    assert rig.forces()[first:].tolist() == [[0, 0, 0]]
    with pytest.raises(DeviceFault, match="closed"):
        rig.session.read()


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_advice_or_a_surface_that_is_not_finite_gives_no_force(bench, advise, bad):
    rig = pulled(bench, advise, np.random.default_rng(0))
    assert not rig.run(0.05, advise(bad))[0].any()
    assert not rig.run(0.05, advise(5, confidence=bad))[0].any()
    assert not rig.run(0.05, None, Surface(-bad))[0].any()
    assert rig.run(0.05, advise(5))[0].any()


def test_a_dropped_handle_gets_no_force(bench, advise):
    rig = pulled(bench, advise, np.random.default_rng(0))
    rig.hand.push((0, 0, -80))
    forces, _ = rig.run(0.06, advise(5))
    assert forces[0].any() and not forces[20:].any()
