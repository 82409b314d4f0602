"""A process that keeps time for its parent, and ends when the parent does.

It is a fresh interpreter, where `multiprocessing` would run the user's script again. Messages cross its standard
input and output, so the parent's death, however sudden, arrives as the end of a file.
"""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from sonoguide.haptics.driver import DeviceFault

START_TIMEOUT_S = 60.0
_REAL_TIME_PRIORITY = 10


class _Farewell(NamedTuple):
    fault: str


class Child:
    """The parent's end. Runs `python -m module`, whose `Parent` receives `setup`.

    `on_loss` is called if the process ends without a farewell: killed, crashed, or silent past a timeout.
    """

    def __init__(self, module: str, setup: object, title: str, on_loss: Callable[[], None] = lambda: None) -> None:
        self._title, self._on_loss = title, on_loss
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._fault: str | None = None
        self._lock = threading.RLock()
        # In a session of its own, Ctrl-Z cannot freeze it with a force on.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self.greeting = self._ask(setup, START_TIMEOUT_S)

    def call(self, method: str, *arguments: object, timeout_s: float = START_TIMEOUT_S) -> Any:
        return self._ask((method, arguments), timeout_s)

    def close(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        self._listener.join(10)
        self.process.kill()
        self._listener.join()

    def _ask(self, message: object, timeout_s: float) -> Any:
        assert self.process.stdin
        with self._lock:
            if self._fault is None:
                try:
                    with suppress(OSError, ValueError):  # it has ended, and the listener will say why
                        self.process.stdin.write(pickle.dumps(message))
                        self.process.stdin.flush()
                    answer = self._answer(timeout_s)
                except BaseException:  # an unread answer would be taken for the next one
                    self._fault = f"{self._title} was interrupted"
                    self.close()
                    raise
                if not isinstance(answer, _Farewell):
                    return answer
                self._fault = answer.fault
                self.close()
            raise DeviceFault(self._fault)

    def _answer(self, timeout_s: float) -> Any:
        for _ in range(2):  # in halves, since one wait runs out whenever this process is suspended
            with suppress(queue.Empty):
                return self._answers.get(timeout=timeout_s / 2)
        self.process.kill()
        return _Farewell(f"{self._title} froze")

    def _listen(self) -> None:
        assert self.process.stdout
        answer = None
        with self.process.stdout as answers, suppress(EOFError, pickle.UnpicklingError):
            while not isinstance(answer := pickle.load(answers), _Farewell):
                self._answers.put(answer)
        status = self.process.wait()
        if not isinstance(answer, _Farewell):
            self._on_loss()
            answer = _Farewell(f"{self._title} was killed or crashed (status {status})")
        self._answers.put(answer)


class Parent:
    """The child's end. Its loop must end once `stop` holds a reason, and then call `farewell`."""

    def __init__(self) -> None:
        self.stop: str | None = None
        self._calls, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)  # a driver's print must not reach the parent as an answer
        self._pid = os.getppid()
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._on_signal)
        try:
            self.setup = pickle.load(self._calls)
        except EOFError:
            sys.exit()
        gc.freeze()
        with suppress(AttributeError, OSError):  # Linux, for users who are allowed it
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_REAL_TIME_PRIORITY))

    @property
    def waiting(self) -> bool:
        """Whether to go on. A fork of a dead parent may hold the pipe open, so its id is watched too."""
        return self.stop is None and os.getppid() == self._pid

    def serve(self, greeting: object, **methods: Callable[..., object]) -> None:
        """Let the parent go on, and answer its calls from a thread."""
        self._send(greeting)
        threading.Thread(target=self._answer, args=(methods,), daemon=True).start()

    def farewell(self, fault: str) -> None:
        self._send(_Farewell(fault))

    def _answer(self, methods: dict[str, Callable[..., object]]) -> None:
        try:
            while True:
                method, arguments = pickle.load(self._calls)
                self._send(methods[method](*arguments))
        except EOFError:
            self.stop = "it was closed"
        finally:
            self.stop = self.stop or "a call to it failed"

    def _send(self, answer: object) -> None:
        with suppress(OSError):
            self._answers.write(pickle.dumps(answer))

    def _on_signal(self, number: int, _: object) -> None:
        self.stop = f"it received {signal.Signals(number).name}"
