import numpy as np
import pytest
from PIL import Image, ImageSequence

from sonoguide.drawing.animation import save_gif
from sonoguide.files import SonoguideError


@pytest.mark.parametrize("count", [1, 4])
def test_a_gif_plays_back_its_frames(tmp_path, count):
    frames = np.random.default_rng(0).integers(256, size=(count, 30, 40, 1), dtype=np.uint8).repeat(3, axis=3)
    for n, frame in enumerate(frames):
        frame[:5, 5 * n : 5 * n + 5] = (255, 183, 64)
    seconds = [0.1, 0.2, 0.3, 1.5][:count]
    save_gif(list(frames), tmp_path / "a.gif", seconds)
    with Image.open(tmp_path / "a.gif") as gif:
        for shown, frame, lasts in zip(ImageSequence.Iterator(gif), frames, seconds, strict=True):
            assert np.abs(np.asarray(shown.convert("RGB"), int) - frame).max() <= 8
            assert shown.info["duration"] == round(1000 * lasts)


def test_an_existing_file_is_kept(tmp_path):
    (path := tmp_path / "a.gif").write_text("mine")
    with pytest.raises(SonoguideError, match="already exists"):
        save_gif([np.zeros((4, 4, 3), np.uint8)], path)
    assert path.read_text() == "mine"
