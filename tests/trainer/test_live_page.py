import re
import threading

import numpy as np
from playwright.sync_api import expect
from pyigtl import ImageMessage

from benchmarks.scanner import Screen, igtl_server
from sonoguide.geometry import move_from_vector, standard_plane
from sonoguide.imaging.effects import Beam


def test_the_page_guides_then_says_why_it_does_not(start_server, page, real_scan):
    screen, pose = Screen(real_scan), standard_plane("tv") @ move_from_vector([-18, 0, 0, 0, 0, 0])
    brains = [screen.show(pose, Beam(noise=0.05)) for _ in range(3)]
    darkness = list(np.random.default_rng(0).integers(0, 12, (3, 100, 100), np.uint8))
    playing, done = [brains], threading.Event()

    def play(scanner):
        for count in range(10**9):
            if done.wait(0.15):
                return
            if (pictures := playing[0]) and not scanner.outgoing_messages:
                scanner.send_message(ImageMessage(pictures[count % len(pictures)][None]), wait=False)

    with igtl_server() as scanner:
        server = start_server("live", scanner.url)
        threading.Thread(target=play, args=(scanner,), daemon=True).start()
        try:
            page.goto(server.url)
            words = page.get_by_role("status")
            expect(page.get_by_text("not diagnosis")).to_be_visible()
            expect(page.get_by_text("No frames are stored")).to_be_visible()
            expect(words).to_have_text(re.compile("Slide|Fan|Rock|Rotate"))
            expect(page.locator(".image-view")).to_have_attribute("data-frames", re.compile(r"\d"))
            for playing[0], notice in ((darkness, "No brain in view"), (brains[:1], "frozen"), ([], "No picture")):
                expect(words).to_contain_text(notice)
        finally:
            done.set()
            page.close()
            server.kill()
