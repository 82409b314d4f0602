"""Video files, through OpenCV's FFmpeg."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".ts", ".mts", ".flv")
USUAL_FRAME_RATE = 30.0


def quieten_opencv() -> None:
    """Keep OpenCV's and FFmpeg's own complaints off the terminal: each fault is reported once, in our words."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_video(path: Path) -> Iterator[Frame]:
    quieten_opencv()
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        rate = video.get(cv2.CAP_PROP_FPS)
        period = 1 / (rate if 0.1 <= rate <= 1000 else USUAL_FRAME_RATE)
        pixel_shape = _pixel_shape(video)
        count, seconds = 0, -period
        while (read := video.read())[0]:
            stamp = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            count, seconds = count + 1, stamp if stamp > seconds else seconds + period
            yield Frame.of(read[1], pixel_shape, bgr=True, seconds=seconds)
        if not count:
            raise SonoguideError("no frame could be decoded: the video is damaged, or its codec is unknown")
        # Some containers only estimate their length, so a small shortfall is no fault.
        stated = video.get(cv2.CAP_PROP_FRAME_COUNT)
        if max(count, seconds / period) + 5 < 0.9 * stated:
            raise SonoguideError(f"the video is cut short: it ends after {count} of its {stated:.0f} frames")
    finally:
        video.release()


def _pixel_shape(video: cv2.VideoCapture) -> tuple[float, float]:
    """A pixel's relative width and height, which differ in video from analogue outputs."""
    width, height = video.get(cv2.CAP_PROP_SAR_NUM), video.get(cv2.CAP_PROP_SAR_DEN)
    if min(width, height) <= 0:
        return 1, 1
    return (height, width) if video.get(cv2.CAP_PROP_ORIENTATION_META) % 180 else (width, height)
