import threading
import time

import cv2
import numpy as np
import pytest
from PIL import Image

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.sources.feed import Feed
from sonoguide.guidance.sources.names import open_source


class Burst:
    trouble = None

    def __init__(self, error=None):
        self.error, self.sent = error, threading.Event()

    def frames(self, stop):
        yield from (Frame(np.full((2, 2), level, np.uint8)) for level in range(50))
        self.sent.set()
        if self.error:
            raise self.error


def test_only_the_newest_frame_is_kept():
    with Feed(source := Burst()) as feed:
        source.sent.wait(30)
        newest = feed.take(30)
        assert (newest.number, newest.frame.pixels[0, 0]) == (49, 49)
        with pytest.raises(EOFError):
            feed.take(30)


def test_a_source_s_fault_comes_after_its_last_frame():
    with Feed(source := Burst(SonoguideError("broken"))) as feed:
        source.sent.wait(30)
        assert feed.take(30)
        with pytest.raises(SonoguideError, match="broken"):
            feed.take(30)


def test_a_file_plays_no_faster_than_it_was_recorded_and_can_loop(tmp_path):
    pages = [Image.new("L", (20, 20), level) for level in (10, 20, 30)]
    pages[0].save(tmp_path / "a.gif", save_all=True, append_images=pages[1:], duration=100)
    start = time.monotonic()
    played = [
        (frame.pixels[0, 0], time.monotonic()) for frame in open_source(f"{tmp_path}/a.gif").frames(threading.Event())
    ]
    assert [level for level, _ in played] == [10, 20, 30]
    assert played[2][1] - start >= 0.19
    looped = open_source(f"{tmp_path}/a.gif", loop=True).frames(threading.Event())
    assert [next(looped).pixels[0, 0] for _ in range(4)] == [10, 20, 30, 10]


class Grabber:
    """Stands in for OpenCV's capture device: each opening gives the next list of levels, or fails at None."""

    def __init__(self, levels):
        self.levels, self.settings, self.released = levels, {}, False

    def isOpened(self):
        return self.levels is not None

    def set(self, name, value):
        self.settings[name] = value

    def read(self):
        return (True, np.full((20, 30, 3), self.levels.pop(0), np.uint8)) if self.levels else (False, None)

    def release(self):
        self.released = True


def test_a_capture_device_is_opened_again_after_it_is_unplugged(monkeypatch):
    grabbers = [Grabber(levels) for levels in ([], [1, 2], None, [3, 4])]
    openings = iter(grabbers)
    monkeypatch.setattr(cv2, "VideoCapture", lambda device: next(openings))
    frames = open_source("7", capture_size=(1280, 720)).frames(threading.Event())
    assert [next(frames).pixels[0, 0] for _ in range(3)] == [1, 2, 3]
    frames.close()
    assert all(grabber.released for grabber in grabbers)
    assert grabbers[-1].settings[cv2.CAP_PROP_FRAME_WIDTH] == 1280


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("7", "cannot open capture device 7"),
        ("missing.mp4", "no such file"),
        ("rtsp://127.0.0.1/a", "only kind of address"),
        ("igtl://", "igtl://HOST:PORT"),
        ("igtl://127.0.0.1:port", "igtl://HOST:PORT"),
    ],
)
def test_a_bad_source_is_refused_at_once(monkeypatch, name, cause):
    monkeypatch.setattr(cv2, "VideoCapture", lambda device: Grabber(None))
    with pytest.raises(SonoguideError, match=cause):
        open_source(name)
