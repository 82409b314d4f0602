"""An OpenIGTLink client that reconnects.

pyigtl decodes the messages. Its own client is not used: it never notices that a server has closed the connection, and
polls for messages only every 10 ms.
"""

import select
import socket
import struct
import threading
import time
from collections.abc import Generator
from urllib.parse import unquote, urlsplit

from pyigtl import ImageMessage
from pyigtl.messages import MessageBase

from sonoguide.files import SonoguideError
from sonoguide.guidance.frames import Frame
from sonoguide.guidance.sources.igtl_frames import Tracker, frame_from_image

DEFAULT_PORT = 18944
MAX_MESSAGE_BYTES = 1 << 28

_USED_TYPES = ("IMAGE", "TRANSFORM")
_RETRY_S = 0.25
_POLL_S = 0.1
_STALL_S = 3.0  # to connect, or in the middle of a message
_POSE_WAIT_S = 0.015  # for a transform that is sent just after its image


class IgtlClient:
    """Frames from igtl://HOST:PORT, or from one of its image streams with igtl://HOST:PORT/NAME."""

    def __init__(self, url: str, transform: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            self._address = (parts.hostname, DEFAULT_PORT if parts.port is None else parts.port)
        except ValueError:
            self._address = (None, 0)
        if not all(self._address):
            raise SonoguideError(f"{url} is not an address; write it as igtl://HOST:PORT")
        self._url, self._image_name, self._transform = url, unquote(parts.path.strip("/")), transform
        self.trouble: str | None = f"connecting to {url}"

    def frames(self, stop: threading.Event) -> Generator[Frame]:
        while not stop.is_set():
            try:
                with socket.create_connection(self._address, _STALL_S) as link:
                    _keep_alive(link)
                    self.trouble = None
                    yield from self._frames_of(link, stop)
            except OSError as error:
                self.trouble = f"no link to {self._url} ({error.strerror or error}); trying again"
            stop.wait(_RETRY_S)

    def _frames_of(self, link: socket.socket, stop: threading.Event) -> Generator[Frame]:
        tracker, name = Tracker(self._transform), self._image_name
        waiting: ImageMessage | None = None
        deadline = 0.0
        while not stop.is_set():
            timeout_s = max(deadline - time.monotonic(), 0) if waiting else _POLL_S
            message = self._receive(link) if select.select([link], [], [], timeout_s)[0] else None
            if isinstance(message, ImageMessage):
                if sum(side > 1 for side in message.image.shape[:3]) != 2:
                    self.trouble = f"{message.device_name!r} is not a 2D image"
                elif message.device_name == (name := name or message.device_name):
                    deadline = deadline if waiting else time.monotonic() + _POSE_WAIT_S
                    waiting = message
                else:
                    self.trouble = f"waiting for the image {name!r}; the server sends {message.device_name!r}"
            elif message is not None:
                tracker.add(message)
            if waiting and (time.monotonic() >= deadline or not tracker.is_behind(waiting.timestamp)):
                try:
                    self.trouble = None
                    yield frame_from_image(waiting, tracker)
                except SonoguideError as error:
                    self.trouble = str(error)
                waiting = None

    def _receive(self, link: socket.socket) -> MessageBase | None:
        """The next message, or None if it is of no use or cannot be decoded."""
        try:
            header = MessageBase.parse_header(_read(link, MessageBase.IGTL_HEADER_SIZE))
        except UnicodeDecodeError:
            header = None
        if header is None or header["header_version"] not in (1, 2, 3) or header["body_size"] > MAX_MESSAGE_BYTES:
            raise ConnectionError("what it sends is not OpenIGTLink")
        body = _read(link, header["body_size"])
        if header["message_type"] not in _USED_TYPES:
            return None
        message = MessageBase.create_message(header["message_type"])
        try:
            message.unpack(header, body)
        except (ValueError, TypeError, KeyError, NotImplementedError, struct.error) as error:
            self.trouble = f"cannot decode the message {header['device_name']!r}: {error}"
            return None
        return message


def _read(link: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := link.recv_into(rest)):
            raise ConnectionError("the server closed it")
        rest = rest[count:]
    return data


def _keep_alive(link: socket.socket) -> None:
    """Notice a pulled cable within seconds. Silence alone is no fault: a frozen scanner may send nothing."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (("TCP_KEEPIDLE", 2), ("TCP_KEEPALIVE", 2), ("TCP_KEEPINTVL", 1), ("TCP_KEEPCNT", 3)):
        if hasattr(socket, option):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
