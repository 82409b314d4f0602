"""What the hand feels, read from the bytes sent on the virtual clock. Forces are x right, y away, z up."""

import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoguide.geometry import invert, limit_step, move_from_vector, vector_from_move
from sonoguide.haptics.force_law import Cue, ForceLaw, gate
from sonoguide.haptics.session import Settings, Surface
from sonoguide.haptics.simulated.hand import HandModel

CLAMP = HandModel(mass_kg=1e9, tremor_mm=0, tremor_deg=0)
HANDS = [
    HandModel(*hand, tremor_mm=0, tremor_deg=0) for hand in [(0.5, 8, 80, 0.15), (0.2, 3, 30, 0.1), (1.5, 20, 150, 0.2)]
]


def lengths(forces):
    return np.linalg.norm(forces, axis=-1)


@given(st.tuples(st.floats(), st.floats(), st.floats()), st.floats(0.1, 10))
def test_the_gate_passes_only_finite_forces_within_the_limit(force, limit):
    sent = struct.unpack("<3f", struct.pack("<3f", *gate(force, limit)))
    assert math.hypot(*sent) <= limit
    if not np.isfinite(force).all():
        assert sent == (0, 0, 0)


def test_the_gate_keeps_the_direction():
    assert gate((30, 0, -40), 3) == pytest.approx((1.8, 0, -2.4), rel=1e-5)
    assert gate((0.3, 0, -0.4), 3) == (0.3, 0, -0.4)


@pytest.mark.parametrize(
    ("move", "force"), [((5, 0, 0), (1, 0, 0)), ((0, 5, 0), (0, 0, -1)), ((0, 0, 5), (0, 1, 0))], ids="uvn"
)
def test_the_pull_is_along_the_move_and_fades_in(bench, advise, move, force):
    forces, _ = bench(hand=CLAMP).run(1.2, advise(*move))
    np.testing.assert_allclose(forces[[0, 499, -1]], np.outer([0, 0.5, 1], force), atol=0.005)


def test_the_pull_falls_smoothly_to_nothing_at_the_target(bench, advise):
    rig = bench(hand=CLAMP)
    rig.run(1, advise(5))
    pulls = [rig.run(0.08, advise(mm))[0][-1, 0] for mm in (4, 3, 2, 1, 0.3, 0.1, 0)]
    assert all(np.diff(pulls[:6]) < 0) and pulls[4] < 0.05
    assert pulls[5:] == pytest.approx([0, 0], abs=1e-6)


def test_doubt_and_strength_weaken_guidance(bench, advise):
    rig = bench(hand=CLAMP)
    assert rig.run(1.1, advise(5, confidence=0.0))[0][-1, 0] == pytest.approx(0.3, abs=0.01)
    rig.session.strength = 0.5
    assert rig.run(0.1, advise(5))[0][-1, 0] == pytest.approx(0.5, abs=0.01)
    rig.session.strength = 0
    assert not rig.run(0.1, advise(5))[0].any()


def test_guidance_is_slew_limited_but_stops_at_once(bench, advise):
    rig, rng = bench(hand=HandModel(), with_handle=True), np.random.default_rng(0)
    rig.run(1, advise(5))
    for _ in range(30):
        rig.run(0.06, advise(*limit_step(20 * rng.normal(size=6)), arrived=rng.random() < 0.2))
    rig.run(0.1, advise(5))
    forces = rig.forces()
    assert 0.019 < lengths(np.diff(forces, axis=0)).max() < 0.02001
    assert 0.5 < lengths(forces[-1]) <= lengths(forces).max() <= 1.0001
    assert not rig.run(0.02, advise(5, is_brain=False))[0].any()


@pytest.mark.parametrize(("turn", "way"), [((0, 0, 10), (1, 0, 0)), ((10, 0, 0), (0, -1, 0))], ids=["rock", "fan"])
def test_taps_point_where_the_tail_should_go_and_average_to_nothing(bench, advise, turn, way):
    rig = bench(hand=CLAMP)
    rig.run(1, advise(0, 0, 0, *turn))
    forces, _ = rig.run(1, advise(0, 0, 0, *turn))
    along = forces @ way
    np.testing.assert_allclose(forces, np.outer(along, way), atol=1e-5)
    assert along.max() > 0.45 and along.min() > -0.25 and abs(along.mean()) < 0.01


@pytest.mark.parametrize("spin_deg", [10, -10])
def test_stirring_circles_the_way_to_spin(bench, advise, spin_deg):
    forces, _ = bench(hand=CLAMP).run(1, advise(0, 0, 0, 0, spin_deg))
    about_beam = -np.cross(forces[100:-1], forces[101:])[:, 2]
    assert (np.sign(about_beam) == np.sign(spin_deg)).all()


def test_arrival_pulses_once_even_if_it_flickers(bench, advise):
    rig = bench(hand=CLAMP)
    assert lengths(rig.run(1, advise())[0]).max() < 1e-6
    forces, _ = rig.run(0.4, advise(arrived=True))
    assert lengths(forces[:200]).max() > 0.25 and lengths(forces[220:]).max() < 1e-6
    rig.run(0.1, advise())
    assert lengths(rig.run(0.3, advise(arrived=True))[0]).max() < 1e-6


@pytest.mark.parametrize("hand", HANDS)
def test_a_led_hand_reaches_the_target_without_overshoot(bench, advise, hand):
    session, pose, left_mm = bench(hand=hand).session, np.eye(4), []
    for _ in session.frames(4, 30):
        pose = pose @ session.read().move
        remaining = vector_from_move(invert(pose) @ move_from_vector([15, 0, 0, 0, 0, 0]))
        session.send(advise(*limit_step(remaining)))
        left_mm.append(remaining[0])
    assert min(left_mm) > -0.25 and left_mm[-1] < 0.4


def belly_below(rig, hand_mm):
    skin_mm = rig.hand.position_mm[2] - hand_mm
    return lambda: Surface((rig.session.sample().position_mm[2] - skin_mm) / 2)


@pytest.mark.parametrize("hand", HANDS)
def test_the_belly_is_firm_and_the_probe_does_not_bounce(bench, hand):
    rig = bench(hand=hand)
    rig.session.strength = 0
    start_mm = rig.hand.position_mm[2]
    rig.hand.push((0, 0, -1.5))
    forces, _ = rig.run(2, surface=belly_below(rig, 10))
    assert not forces[:, :2].any() and forces[:, 2].min() == 0
    assert np.count_nonzero(np.diff(forces[:, 2] > 0)) == 1
    assert np.diff(forces[:, 2]).max() > 0.1  # beyond the slew limit of guidance
    assert np.ptp(forces[-300:, 2]) < 0.01
    assert start_mm - rig.hand.position_mm[2] == pytest.approx(10 + 3, abs=0.1)


def test_the_belly_never_sticks_or_passes_the_limit(bench):
    rig = bench(settings=Settings(max_force_n=2))
    surface = belly_below(rig, 2)
    rig.hand.push((0, 0, -6))
    rig.run(0.3, surface=surface)
    rig.hand.push((0, 0, 8))
    rig.run(0.5, surface=surface)
    assert rig.forces()[:, 2].min() == 0 == rig.forces()[-1, 2]
    assert 1.999 < lengths(rig.forces()).max() <= 2


def test_a_belly_that_appears_around_the_handle_does_not_kick_or_let_guidance_press(bench, advise):
    forces, _ = bench(hand=CLAMP).run(1.2, advise(4, 3), Surface(-1.0))
    assert np.abs(np.diff(forces[:, 2], prepend=0)).max() < 0.012
    np.testing.assert_allclose(forces[-1], (1.0, 0, 1.0), atol=0.01)


def test_a_pull_that_was_set_before_contact_stops_pressing_on_contact():
    law, cue = ForceLaw(), Cue(0.0, gain=1.0, anchor_mm=(0, 0, -50), surface=((0, 0, 1), 0.0))
    for height_mm, felt_n in ((1, -1.0), (-1, 0.5)):
        forces = [law.force_n(cue, 0.0, 0.001, (0, 0, height_mm), (0, 0, 0)) for _ in range(1100)]
        assert forces[-1] == pytest.approx((0, 0, felt_n))
