"""The real command, with the shipped model, in headless Chromium."""

import csv
import http.client
import io
import json
import re
import socket
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from sonoguide.cli.main import main
from sonoguide.geometry import move_from_vector, plane_errors, standard_plane
from sonoguide.trainer.records import Records
from sonoguide.trainer.replay import Replay

LEARNER = "=Zoë <img src=x> ${1} `a`"
PLANE = "<b>{{ 7*7 }}</b>"
READ_INSTRUCTION = """() => {
    const text = (selector) => document.querySelector(selector)?.textContent;
    const words = text(".instruction .words");
    return [words, parseInt(text(".instruction .amount")) || 0, text(`.probe-pad [aria-label="${words}"] kbd`)];
}"""
ARROWS = {"←": "ArrowLeft", "→": "ArrowRight", "↑": "ArrowUp", "↓": "ArrowDown"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def servers(start_server, folder):
    """The last is running. Starting one takes seconds, so the tests share it."""
    return [start_server("serve", "--data", folder, "--seed", 0)]


def begin(page, url, learner, *choices):
    page.goto(url)
    page.get_by_label("Your name").fill(learner)
    for choice in choices:
        page.get_by_role("radio", name=choice).click()
    page.get_by_role("button", name="Start scanning").click()
    page.wait_for_selector(".image-view[data-frames]")


def answered(page, action):
    """Act, and wait for the picture that results."""
    before = page.get_attribute(".image-view", "data-frames")
    action()
    page.wait_for_selector(f".image-view:not([data-frames='{before}'])")


def do_as_told(page):
    """Press the key that the page shows for its instruction, until it says that the probe is on the plane."""
    deadline = time.monotonic() + 240
    while time.monotonic() < deadline:
        words, amount, cap = page.evaluate(READ_INSTRUCTION)
        if words == "On the plane":
            return
        if cap:
            key = ARROWS.get(cap, cap.lower())
            for pressed in [f"Shift+{key}"] * min(amount // 5, 2) or [key] * max(amount, 1):
                answered(page, lambda pressed=pressed: page.keyboard.press(pressed))
        page.wait_for_timeout(250)
    pytest.fail(f"never arrived; the last instruction was {words!r}")


def hand_in(page):
    page.keyboard.press("Space")
    expect(page.get_by_text("FROZEN").first).to_be_visible()
    page.keyboard.press("Enter")
    page.wait_for_selector(".verdict")


def last_replay(folder, learner):
    records = Records(folder / "records.sqlite")
    try:
        return Replay(records, records.attempts(learner)[-1].id)
    finally:
        records.close()


def test_an_exercise_and_an_annotation_survive_a_killed_server(page, start_server, servers, folder):
    begin(page, servers[-1].url, LEARNER, "Full guidance")
    expect(page.locator(".head-view")).to_be_visible()
    do_as_told(page)
    hand_in(page)
    expect(page.get_by_alt_text("The ideal picture")).to_be_visible()
    points, replay = page.inner_text(".score"), last_replay(folder, LEARNER)
    assert replay.attempt.score.points == int(points)
    final = plane_errors(replay.at(np.inf).pose, replay.case.target)
    assert final.distance < 1.6 < plane_errors(replay.case.start, replay.case.target).distance

    page.get_by_role("button", name="Try again").click()
    page.wait_for_selector(".image-view[data-frames]")  # and never finished

    page.get_by_role("link", name="Annotate").click()
    page.wait_for_selector(".comparison .figure")
    answered(page, lambda: page.keyboard.press("Shift+ArrowUp"))
    page.get_by_label("Or your own name").fill(PLANE)
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Save as TC").click()
    expect(page.get_by_text("Saved TC")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Undid saving TC")).to_be_visible()
    expect(page.locator(".comparison")).to_contain_text("Tilt")

    servers[-1].kill()
    servers.append(start_server("serve", "--data", folder))
    url = servers[-1].url

    sidecar = json.loads((folder / "scans" / "phantoms" / "phantom-22-0.json").read_bytes())
    assert list(sidecar["planes"]) == [PLANE]
    assert sidecar["planes"][PLANE] == pytest.approx(standard_plane("tv") @ move_from_vector([0, 0, 2.5, 0, 0, 0]))
    page.goto(url + "progress")
    unfinished, finished = (page.get_by_role("row").filter(has_text=LEARNER).nth(row) for row in range(2))
    expect(unfinished).to_contain_text("Unfinished")
    expect(finished).to_contain_text(f"{points}, ")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [row["points"] for row in rows if row["learner"] == "'" + LEARNER] == [points, ""]
    finished.get_by_role("link", name="Replay").click()
    page.wait_for_selector(".image-view[data-frames]")
    answered(page, page.get_by_role("button", name="Play").click)
    page.goto(url + "report")
    expect(page.get_by_role("cell", name=LEARNER).first).to_be_visible()

    begin(page, url, "Bo", PLANE, "Exam")
    expect(page.locator(".task")).to_have_text(PLANE)


def test_two_tabs_have_a_probe_each_and_an_exam_shows_no_help(page, servers, folder):
    other = page.context.new_page()
    begin(other, servers[-1].url, "Still", "Exam")
    begin(page, servers[-1].url, "Moving", "Exam")
    expect(page.locator(".head-view, .advised")).to_have_count(0)
    expect(page.get_by_text("Name structures")).to_be_hidden()
    page.mouse.move(300, 300)
    page.mouse.down()
    answered(page, lambda: page.mouse.move(400, 300))
    page.mouse.up()
    answered(page, lambda: page.mouse.wheel(0, 100))
    answered(page, page.get_by_role("button", name="Slide left").click)
    for tab in (page, other):
        hand_in(tab)
    assert last_replay(folder, "Moving").attempt.effort.path_mm > 11
    assert last_replay(folder, "Still").attempt.effort.path_mm == 0


def test_another_site_can_neither_read_nor_drive_nor_frame_it(page, servers):
    url = servers[-1].url
    # The same server under its other name is, to the browser, another site.
    page = page.context.browser.new_page()
    page.route("http://localhost:*/", lambda route: route.fulfill(body="<p>Elsewhere", content_type="text/html"))
    page.goto(url.replace("127.0.0.1", "localhost"))
    attempts = """async ([url, path]) => [
        await fetch(url + "attempts.csv").then(() => "read", () => "refused"),
        await new Promise((done) => {
            const socket = new WebSocket(url.replace("http", "ws").slice(0, -1) + path);
            [socket.onopen, socket.onerror] = [() => done("open"), () => done("refused")];
        }),
        await new Promise((done) => document.body.append(
            Object.assign(document.createElement("iframe"), { src: url, onload: () => done("loaded") }))),
    ]"""
    assert page.evaluate(attempts, [url, WEBSOCKET]) == ["refused", "refused", "loaded"]
    assert not page.frames[1].url.startswith(url)
    page.close()


UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "c29ub2d1aWRlIHRlc3RzLg==",
    "Sec-WebSocket-Version": "13",
}
WEBSOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
LINKED = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/attempts.csv", {}, 200),
        ("/attempts.csv", {"Host": "rebound.example"}, 403),
        ("/attempts.csv", {"Host": "localhost.example"}, 403),
        ("/attempts.csv", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/attempts.csv", {"Sec-Fetch-Site": "same-site"}, 403),
        ("/attempts.csv", LINKED, 403),
        ("/", LINKED, 200),
        ("/", LINKED | {"Sec-Fetch-Dest": "iframe"}, 403),
        ("/_nicegui_ws/socket.io/?EIO=4&transport=polling", {"Origin": "null"}, 403),
        (WEBSOCKET, UPGRADE, 101),
        (WEBSOCKET, UPGRADE | {"Origin": "https://other.example"}, 403),
        (WEBSOCKET, UPGRADE | {"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
    ],
)
def test_only_its_own_pages_are_answered(servers, path, headers, status):
    connection = http.client.HTTPConnection(urlsplit(servers[-1].url).netloc)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    connection.close()
    assert response.status == status
    if status == 200:
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_a_busy_port_is_explained(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["serve", "--port", str(busy.getsockname()[1]), "--data", str(tmp_path)]) == 1
    assert re.search("cannot use port .* choose another with --port", capsys.readouterr().err)
