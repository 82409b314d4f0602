"""How fast `locate` and `live` are at 800 x 600, through the commands themselves: python -m benchmarks.live"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pyigtl

from benchmarks.measure import run_command
from benchmarks.peers import ResNetLocator
from benchmarks.scanner import COLS, ROWS, Screen, igtl_server
from sonoguide.geometry import move_from_vector, standard_plane
from sonoguide.imaging.effects import Beam
from sonoguide.scans.scan import Scan

RATE_HZ = 30
LIVE_FRAMES = 240
CLIP_FRAMES = (120, 1800, 18_000)  # the last is ten minutes


def start(source: object) -> subprocess.Popen:
    command = [sys.executable, "-m", "sonoguide", "live", str(source), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def write_clip(path: Path, screens: list[np.ndarray], count: int) -> Path:
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), RATE_HZ, (COLS, ROWS))
    for index in range(count):
        video.write(screens[index % len(screens)][..., ::-1].copy())
    video.release()
    return path


def time_locate(clip: Path, count: int) -> str:
    seconds, peak_mb = run_command("locate", clip, "--json")
    return f"{seconds:.1f} s with start-up, {count / seconds:.0f} frames/s | {peak_mb:.0f} MB"


def time_peer(clip: Path) -> str:
    """Decode, shrink and one ResNet-18 pass a frame: no search for the head, and no start-up."""
    locator, video, began, count = ResNetLocator(), cv2.VideoCapture(str(clip)), time.perf_counter(), 0
    while (read := video.read())[0]:
        locator(cv2.resize(cv2.cvtColor(read[1], cv2.COLOR_BGR2GRAY), (128, 128), interpolation=cv2.INTER_AREA))
        count += 1
    return f"{count / (time.perf_counter() - began):.0f} frames/s | "


def time_live_clip(clip: Path) -> str:
    records = [json.loads(line) for line in start(clip).communicate()[0].splitlines()]
    return describe([record["lag_ms"] for record in records], records[-1]["frame"] + 1)


def time_live_igtl(screens: list[np.ndarray]) -> str:
    """From writing a frame to the socket until its line is read. pyigtl's own queue would add up to 10 ms."""
    packed = [pyigtl.ImageMessage(screen[None], device_name="Image").pack() for screen in screens]
    sent_at = []

    def send(link, *_) -> None:
        began = time.perf_counter()
        for index in range(LIVE_FRAMES):
            time.sleep(max(began + index / RATE_HZ - time.perf_counter(), 0))
            sent_at.append(time.perf_counter())
            link.sendall(packed[index % len(packed)])
        done.wait(10)

    done, lags_ms = threading.Event(), []
    with igtl_server() as server:
        server.RequestHandlerClass = send
        process = start(server.url)
        for line in process.stdout:
            lags_ms.append(1000 * (time.perf_counter() - sent_at[number := json.loads(line)["frame"]]))
            if number == LIVE_FRAMES - 1:
                break
        process.terminate()
        done.set()
        process.communicate()
        return describe(lags_ms, LIVE_FRAMES)


def describe(lags_ms: list[float], sent: int) -> str:
    median, most = np.percentile(lags_ms, (50, 99))
    return f"{len(lags_ms)} of {sent} frames; lag {median:.0f} ms, 99th percentile {most:.0f} ms | "


def main() -> None:
    screen, swing = Screen(Scan.phantom(), tint=(1, 0.85, 0.6)), np.sin(np.linspace(0, 2 * np.pi, 60, endpoint=False))
    poses = standard_plane("tv") @ move_from_vector(swing[:, None] * (4, 0, 8, 5, 10, 4))
    screens = [screen.show(pose, Beam()) for pose in poses]
    print("| Job, 800 × 600 in colour | Figure | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        clips = [write_clip(Path(folder, f"{count}.mp4"), screens, count) for count in CLIP_FRAMES]
        for count, clip in zip(CLIP_FRAMES, clips, strict=True):
            print(f"| `locate`, {count} frames | {time_locate(clip, count)} |")
        print(f"| Peer: OpenCV and ResNet-18, without start-up | {time_peer(clips[0])} |")
        print(f"| `live`, a clip at {RATE_HZ} frames/s | {time_live_clip(clips[0])} |")
    print(f"| `live`, OpenIGTLink at {RATE_HZ} frames/s, from socket to stdout | {time_live_igtl(screens)} |")


if __name__ == "__main__":
    main()
