import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from sonoguide.trainer.records import Records

PATIENCE_MS = 90_000  # the machine may be busy, and Chromium draws in software
CHROMIUM_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Server:
    """A `sonoguide` command that serves pages, in its own process on a free port."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "sonoguide", *map(str, arguments), "--port", "0", "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = next((found[0] for line in self.process.stdout if (found := re.search(r"http://\S+/", line))), None)
        assert self.url, "the server did not start"

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture(scope="module")
def start_server():
    servers = []

    def start(*arguments):
        servers.append(Server(*arguments))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A page that fails its test on any script error, and on any request that is not to loopback."""
    context = browser.new_context(viewport={"width": 1100, "height": 700}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def check_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1", "localhost"):
            faults.append(request.url)

    def check_message(message):
        if message.type == "error" and "ERR_CONNECTION" not in message.text:  # tests kill servers
            faults.append(message.text)

    context.on("request", check_request)
    context.on("console", check_message)
    context.on("weberror", lambda error: faults.append(error.error))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def records(tmp_path):
    opened = Records(tmp_path / "records.sqlite")
    yield opened
    opened.close()
