import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sonoguide.files import SonoguideError
from sonoguide.geometry import invert, limit_step, move_from_vector, transform_points, vector_from_move
from sonoguide.haptics.calibration import calibrate, load_calibration, save_calibration
from sonoguide.haptics.coupling import Coupling
from sonoguide.haptics.handle import Grip
from sonoguide.haptics.inverse3 import Inverse3
from sonoguide.haptics.servo import Sample
from sonoguide.haptics.session import Settings
from sonoguide.haptics.simulated.hand import HandModel


def test_the_handle_moves_the_probe_at_its_scale(bench):
    rig = bench(settings=Settings(scale=0.25))
    rig.hand.steady_mm = tuple(np.add(rig.hand.steady_mm, (4, 8, 12)))
    rig.session.servo.sleep(0.001)
    np.testing.assert_allclose(vector_from_move(rig.session.read().move), (1, -3, 2, 0, 0, 0), atol=0.01)


def test_the_wrist_turns_the_probe_about_its_face_and_the_pull_turns_with_it(bench, advise):
    rig = bench(hand=HandModel(mass_kg=1e9, tremor_mm=0, tremor_deg=0), with_handle=True)
    rig.session.face_mm = 60
    rig.hand.watch((0, 90, 0))  # its top goes to the right, so its beam points left
    rig.session.servo.sleep(3)
    motion = rig.session.read()
    np.testing.assert_allclose(motion.at_face, (0, 0, 0, 0, 0, 90), atol=0.2)
    np.testing.assert_allclose(transform_points(motion.move, [(0, -60, 0)]), [(0, -60, 0)], atol=1e-6)
    np.testing.assert_allclose(rig.run(1.1, advise(0, 5))[0][-1], (-1, 0, 0), atol=0.01)
    np.testing.assert_allclose(rig.session.read().force_n, (0, 1, 0), atol=0.01)


@pytest.mark.parametrize("by_button", [False, True])
def test_the_clutch_holds_the_probe_and_brings_the_handle_back(bench, advise, by_button):
    rig = bench(with_handle=True)
    start_mm = rig.hand.position_mm
    assert rig.run(1.2, advise(5))[1][0] > 10
    rig.hand.button, rig.session.clutch = by_button, not by_button
    rig.run(0.06, advise(5))
    assert not rig.run(2, advise(5))[1].any() and rig.session.read().clutched
    np.testing.assert_allclose(rig.hand.position_mm, start_mm, atol=1)
    rig.hand.button = rig.session.clutch = False
    assert rig.run(0.3, advise(5))[1][0] > 1


def test_the_pull_does_not_drag_a_handle_out_of_its_workspace(bench, advise):
    rig = bench("pantograph")
    for _ in rig.session.frames(4, 30):  # with no `read`, as when a real probe makes the images
        rig.session.send(advise(0, 0, -5))
    assert 35 < -95 - rig.hand.position_mm[1] < 50


@pytest.mark.parametrize("device", ["inverse3", "pantograph"])
def test_with_the_lever_force_alone_leads_all_six_motions(bench, advise, device):
    session = bench(device, HandModel(), settings=Settings(lever=True)).session
    pose, target, gestures = np.eye(4), move_from_vector([10, -8, 9, 20, -25, 15]), set()
    for _ in session.frames(20, 30):
        motion = session.read()
        pose = pose @ motion.move
        gestures.add(motion.gesture)
        if np.abs(remaining := vector_from_move(invert(pose) @ target)).max() < 0.7:
            break
        session.send(advise(*limit_step(remaining)))
    assert np.abs(remaining).max() < 0.7 and gestures >= {"slide", "tilt", "spin"}


@pytest.mark.parametrize("settings", [{"max_force_n": 11}, {"max_force_n": np.nan}, {"scale": 0}, {"timeout_s": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(SonoguideError, match="must be"):
        Settings(**settings)


def test_a_strength_above_one_is_refused(bench):
    with pytest.raises(SonoguideError, match="from 0 to 1"):
        bench().session.strength = 50


MOUNT, ZEROED, GRIPPED = Rotation.random(3, np.random.default_rng(0))


def held(shift_mm, turn_deg=(0, 0, 0)):
    """What a device mounted anyhow, whose handle was zeroed and is gripped anyhow, reads of a motion on the desk."""
    rotation = ZEROED * Rotation.from_rotvec(turn_deg, degrees=True) * GRIPPED
    return Sample(tuple(MOUNT.apply(shift_mm) + 50), (0, 0, 0), Grip(tuple(np.roll(rotation.as_quat(), 1))))


MOVEMENTS = [
    held((0, 0, 0)),
    held((40, 1, 0)),
    held((1, 35, 0)),
    held((0, 0, 0), (0, 30, 0)),
    held((0, 0, 0), (-25, 0, 0)),
]


def test_calibration_finds_the_users_axes_and_is_kept(tmp_path):
    save_calibration(calibrate(MOVEMENTS), tmp_path / "device.json")
    coupling = Coupling(Inverse3(), load_calibration(tmp_path / "device.json"), MOVEMENTS[0], scale=1, lever=False)
    motion = coupling.motion(held((1, 2, 3), (4, 5, 6)), clutch=False, face_mm=0)
    np.testing.assert_allclose(motion.at_face, (1, -3, 2, 4, -6, 5), atol=0.05)


@pytest.mark.parametrize(("away", "cause"), [((0, 3, 0), "only 3 mm"), ((40, 30, 0), "right angle")])
def test_calibration_refuses_poor_movements(away, cause):
    with pytest.raises(SonoguideError, match=cause):
        calibrate([*MOVEMENTS[:2], held(away)])


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 2}, "version is 2"), ({"device_from_desk": [[9, 0, 0]] * 3}, "rigid"), ({"centre_mm": [1]}, "size")],
)
def test_a_damaged_calibration_is_named(tmp_path, change, cause):
    save_calibration(calibrate(MOVEMENTS), path := tmp_path / "device.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(SonoguideError, match=f"{cause}.*calibrate --replace"):
        load_calibration(path)
