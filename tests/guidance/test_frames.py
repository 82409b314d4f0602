import cv2
import numpy as np
import pytest

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame, eight_bit


def echo_grey(picture):
    return Frame.of(picture).pixels


@pytest.fixture
def grey():
    noise = np.random.default_rng(0).normal(size=(240, 320))
    return np.clip(90 + 900 * cv2.GaussianBlur(noise, (0, 0), 6), 0, 255).astype(np.uint8)


def test_grey_saved_as_colour_is_unchanged(grey):
    assert np.array_equal(echo_grey(np.dstack([grey] * 3)), grey)


@pytest.mark.parametrize("tint", [(1, 0.8, 0.5), (0.6, 0.8, 1), (1, 0.97, 0.9)])
def test_a_tint_is_only_brightness(grey, tint):
    tinted = (grey[..., None] * tint).astype(np.uint8)
    assert np.corrcoef(echo_grey(tinted).ravel(), grey.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("colour", [(255, 30, 0), (0, 80, 255), (255, 255, 0), (0, 255, 0)])
def test_doppler_and_callipers_are_painted_over(grey, colour):
    screen = np.dstack([grey] * 3)
    cv2.circle(screen, (150, 100), 7, colour, -1)
    cv2.line(screen, (20, 200), (300, 150), colour, 2)
    covered = (screen != grey[..., None]).any(axis=2)
    error = np.abs(echo_grey(screen).astype(int) - grey)
    assert error[covered].mean() < 15
    assert not error[:80].any()


def test_deep_pictures_are_stretched_and_shallow_ones_kept():
    assert eight_bit(np.array([[0, 100, 200]], np.int16)).tolist() == [[0, 100, 200]]
    assert eight_bit(np.array([[0, 819, 4095]], np.uint16)).tolist() == [[0, 51, 255]]
    assert eight_bit(np.array([[0, 0.2, 1, np.nan]])).tolist() == [[0, 51, 255, 0]]
    assert eight_bit(np.zeros((1, 2))).tolist() == [[0, 0]]


def test_oblong_pixels_are_made_square(grey):
    frame = Frame.of(grey, (0.2, 0.3), in_mm=True)
    assert (frame.pixels.shape, frame.mm_per_pixel) == ((360, 320), 0.2)
    with pytest.raises(SonoguideError, match="each side must be"):
        Frame.of(grey, (0.001, 1))
