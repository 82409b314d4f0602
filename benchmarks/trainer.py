"""The trainer's frame rate and its delay from key to picture, measured in headless Chromium.

python -m benchmarks.trainer [SCAN]

The peer is the usual way to show frames in NiceGUI, `ui.interactive_image`, with nothing to compute or guide.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
TAPS = 30
HOLD_S = 1.5

# A picture counts as shown when the browser has painted the frame that follows its drawing.
WATCH = """() => {
    window.pressed = [], window.shown = [];
    addEventListener("keydown", (event) => pressed.push(event.timeStamp), true);
    const painted = () => requestAnimationFrame(() => setTimeout(() => shown.push(performance.now())));
    addEventListener("picture", (event) => event.detail && painted());
    document.addEventListener("load", painted, true);
}"""


@contextmanager
def server(*command: str) -> Iterator[tuple[str, int]]:
    """A server's address and process number."""
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r"http://\S+/", line))), process.pid
        finally:
            process.terminate()


def delays_ms(page: Page) -> np.ndarray:
    page.wait_for_timeout(2000)
    page.evaluate(WATCH)
    for tap in range(TAPS):
        page.keyboard.press("ArrowLeft" if tap % 2 else "ArrowRight")
        page.wait_for_timeout(110)
    page.wait_for_timeout(500)
    pressed, shown = map(np.array, page.evaluate("[pressed, shown]"))
    return shown[np.searchsorted(shown, pressed).clip(max=len(shown) - 1)] - pressed


def frames_a_second(page: Page) -> float:
    gaps_ms = []
    for key in ("q", "e"):
        page.keyboard.down(key)
        page.wait_for_timeout(300)
        page.evaluate("shown = []")
        page.wait_for_timeout(1000 * HOLD_S)
        shown = np.array(page.evaluate("shown"))
        page.keyboard.up(key)
        gaps_ms.extend(np.diff(shown[np.diff(shown, prepend=0) > 2]))  # two pictures in one paint count once
    return 1000 / np.mean(gaps_ms)


def peak_memory(pid: int) -> str:
    status = Path(f"/proc/{pid}/status")
    return (
        f"{int(re.search(r'VmHWM:[^0-9]*([0-9]+)', status.read_text())[1]) / 1024:.0f} MB" if status.exists() else "–"
    )


def report(title: str, delays: np.ndarray, rate: str, pid: int) -> None:
    print(
        f"| {title} | {rate} | {np.median(delays):.0f} ms | {np.percentile(delays, 95):.0f} ms | {peak_memory(pid)} |"
    )


def serve_peer() -> None:
    import base64
    from itertools import cycle

    from nicegui import ui

    from sonoguide.trainer.parts.image_view import jpeg
    from sonoguide.trainer.server import listen, serve

    noise = np.random.default_rng(0).integers(256, size=(TAPS, 100, 130), dtype=np.uint8).repeat(4, 1).repeat(4, 2)
    frames = cycle([f"data:image/jpeg;base64,{base64.b64encode(jpeg(frame)).decode()}" for frame in noise])

    @ui.page("/")
    def page() -> None:
        image = ui.interactive_image(next(frames)).style("width: 760px")
        ui.keyboard(lambda event: event.action.keydown and image.set_source(next(frames)))

    serve(listen(0), open_browser=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", default="phantom")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return serve_peer()
    print(
        "| Page | Frames a second | Key to picture, median | 95th percentile | Server's peak memory |\n"
        + "|---" * 5
        + "|"
    )
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as data:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1366, "height": 720})
        options = ["--port", "0", "--no-browser", "--seed", "0", "--data", data]
        with server("-m", "sonoguide", "serve", args.scan, *options) as (url, pid):
            for level in ("Full guidance", "Exam"):
                page.goto(url)
                page.get_by_label("Your name").fill("Benchmark")
                page.get_by_role("radio", name=level).click()
                page.get_by_role("button", name="Start scanning").click()
                page.wait_for_selector("[data-frames]")
                report(level, delays_ms(page), f"{frames_a_second(page):.0f}", pid)
            page.goto("about:blank")
        with server("-m", "benchmarks.trainer", "--peer") as (url, pid):
            page.goto(url)
            report("Peer: ready-made frames in `ui.interactive_image`", delays_ms(page), "–", pid)
        browser.close()


if __name__ == "__main__":
    main()
