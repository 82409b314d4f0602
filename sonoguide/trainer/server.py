"""The web server: on loopback, and closed to other sites that are open in the same browser."""

import gc
import socket
import threading
import webbrowser
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, ui
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from sonoguide.files import SonoguideError

LOOPBACK = "127.0.0.1"

_RESPONSE_HEADERS = {
    # Vue compiles its templates in the page, hence the two 'unsafe' sources. Nothing may come from another host.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class OwnPagesOnly:
    """Refuses requests and websockets that another site's page made, and forbids framing."""

    def __init__(self, inner: ASGIApp) -> None:
        self.app = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        answer = self.app
        if scope["type"] != "lifespan" and not _is_own(scope):
            refusal = f"sonoguide answers only its own pages, at http://{LOOPBACK} or http://localhost"
            answer = PlainTextResponse(refusal, 403) if scope["type"] == "http" else WebSocketClose(1008)
        await answer(scope, receive, send_with_headers)


def _is_own(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if host.partition(":")[0] not in (LOOPBACK, "localhost"):  # a name that another site has pointed at this machine
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return True
    # A course page may link to the front page. Opening it changes nothing, and the linking page cannot read it.
    return scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document" and scope["path"] == "/"


def listen(port: int) -> socket.socket:
    """Take a loopback port, or any free one for 0. Call it before slow loading, so that a busy port is told at once."""
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise SonoguideError(f"cannot use port {port} ({cause}); choose another with --port") from error


def serve(listening: socket.socket, *, open_browser: bool = True) -> None:
    """Serve the pages that were declared with `ui.page` until interrupted. Once a process."""
    url = f"http://{LOOPBACK}:{listening.getsockname()[1]}/"
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it; frames must not wait

    def announce() -> None:
        print(f"sonoguide is at {url} (Ctrl+C stops it)", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    app.on_startup(announce)
    site = FastAPI(openapi_url=None)
    ui.run_with(
        site,
        title="sonoguide",
        favicon=Path(__file__).with_name("parts") / "icon.svg",
        dark=True,
        language="en-US",
        reconnect_timeout=30,
        gzip_middleware_factory=None,
        tailwind=False,
        show_welcome_message=False,
    )
    gc.freeze()  # or a full collection, through all of torch's objects, would now and then stall the picture
    config = uvicorn.Config(
        OwnPagesOnly(site), log_level="warning", ws_per_message_deflate=False, timeout_graceful_shutdown=2
    )
    uvicorn.Server(config).run([listening])
