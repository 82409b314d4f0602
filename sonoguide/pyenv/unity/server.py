"""The gRPC server that a player calls, in place of ML-Agents' own.

That one listens on every interface, shares its port, mixes the calls of two players, and in places waits for ever.
"""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

import grpc
from mlagents_envs.communicator import Communicator
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import add_UnityToExternalProtoServicer_to_server
from mlagents_envs.exception import UnityCommunicatorStoppedException, UnityException, UnityTimeOutException

from sonoguide.files import SonoguideError
from sonoguide.scans.scan import MAX_IMAGE_SIDE

_OK, _STOPPING = 200, 400
_POLL_S = 0.1
_OPTIONS = {
    "grpc.so_reuseport": 0,
    "grpc.max_receive_message_length": MAX_IMAGE_SIDE**2 + (4 << 20),
    "grpc.http2.lookahead_bytes": 8 << 20,  # a whole batch may come without a pause
}


class HungUp(UnityException):
    """The player's connection broke while it waited for a command."""


class _DaemonThreads(Executor):
    """A player's call waits for Python's next command. In an ordinary pool, that would keep Python from exiting."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        Thread(target=lambda: future.set_result(work(*args, **kwargs)), name="sonoguide-unity", daemon=True).start()
        return future


class LoopbackServer(Communicator):
    """Serves the first player that calls. `timeout_s` limits each wait for it, and may be changed."""

    def __init__(self, port: int, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._calls: SimpleQueue[Any] = SimpleQueue()
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._first: dict[str, str] = {}
        self._server = grpc.server(_DaemonThreads(), options=list(_OPTIONS.items()))
        add_UnityToExternalProtoServicer_to_server(self, self._server)
        try:
            self.port: int = self._server.add_insecure_port(f"127.0.0.1:{port}")
        except RuntimeError:
            raise SonoguideError(f"cannot listen for Unity on port {port}; free it, or choose another") from None
        self._server.start()

    @property
    def was_called(self) -> bool:
        return bool(self._first)

    def Exchange(self, request: Any, context: grpc.ServicerContext) -> Any:
        if self._first.setdefault("peer", context.peer()) != context.peer():
            return _message(_STOPPING)
        answered = Event()
        context.add_callback(lambda: None if answered.is_set() else self._calls.put(None))
        self._calls.put(request)
        reply = self._replies.get()
        answered.set()
        return reply

    def initialize(self, inputs: Any, poll_callback: Callable[[], None]) -> Any:
        introduction = self._next_call(poll_callback)
        self.exchange(inputs, poll_callback)
        return introduction

    def exchange(self, inputs: Any, poll_callback: Callable[[], None]) -> Any:
        self._replies.put(_message(_OK, inputs))
        return self._next_call(poll_callback)

    def close(self) -> None:
        self._replies.put(_message(_STOPPING))
        self._server.stop(grace=_POLL_S).wait(timeout=5)  # the garbage collector may call from gRPC's own thread

    def _next_call(self, check_player: Callable[[], None]) -> Any:
        # Polls are counted rather than timed, so that a suspended Python does not blame the player on waking.
        for _ in range(max(1, round(self.timeout_s / _POLL_S))):
            with suppress(Empty):
                call = self._calls.get(timeout=_POLL_S)
                if call is None:
                    raise HungUp
                if call.header.status != _OK:
                    raise UnityCommunicatorStoppedException
                return call.unity_output
            check_player()
        raise UnityTimeOutException


def _message(status: int, inputs: Any = None) -> Any:
    return UnityMessageProto(header={"status": status}, unity_input=inputs)
