"""A connection to one player through `mlagents_envs`, with each way of failing put into words."""

import atexit
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlagents_envs
import numpy as np
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityCommunicatorStoppedException, UnityException, UnityTimeOutException
from mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel

from sonoguide.files import SonoguideError
from sonoguide.geometry import Floats, Pixels
from sonoguide.pyenv.unity import messages
from sonoguide.pyenv.unity.messages import Kind
from sonoguide.pyenv.unity.player import Player, UnityStopped
from sonoguide.pyenv.unity.server import HungUp, LoopbackServer

MLAGENTS_VERSION = "1.1.0"  # the hooks that keep its own server from starting are private, so no other will do
SILENCE_S = 10.0
WAIT_FOR_PLAY_S = 120.0

_LEAVING_S = 2.0
_REBUILD = "build it from this version's unity_project"


class _Environment(UnityEnvironment):
    """Talks through the given server to a player that it did not launch."""

    def __init__(self, server: LoopbackServer, player: Player | None, channel: RawBytesChannel) -> None:
        self._server, self._player = server, player
        self.wants_observation = False
        try:
            super().__init__(file_name=None, base_port=server.port, side_channels=[channel])
        finally:
            atexit.unregister(self._close)

    def _get_communicator(self, *_: Any) -> LoopbackServer:
        return self._server

    def _update_state(self, output: Any) -> None:
        if self.wants_observation or self._is_first_message:
            super()._update_state(output)
        else:  # decoding the sensor's PNG would be a third of a small exchange
            self._side_channel_manager.process_side_channel_message(output.side_channel)

    def _poll_process(self) -> None:
        if self._player and self._player.ending():
            raise UnityException

    def _close(self, timeout: Any = None) -> None:
        """The link closes the server and the player."""


class Link:
    """Any failure or interruption closes it, since a late reply could pass for the answer to the next request."""

    def __init__(self, executable: Path | None, port: int | None, timeout_s: float | None, interactive: bool) -> None:
        if mlagents_envs.__version__ != MLAGENTS_VERSION:
            raise SonoguideError(
                f"Unity needs mlagents-envs {MLAGENTS_VERSION}, not {mlagents_envs.__version__}; run `make unity`"
            )
        self._who = f"the Unity player {executable}" if executable else "the Unity editor"
        self._process_id = os.getpid()
        self._closed_because: str | None = None
        self._channel = RawBytesChannel(messages.CHANNEL_ID)
        self.player: Player | None = None
        if executable:
            self.server = LoopbackServer(port or 0, timeout_s or SILENCE_S)
        else:
            self.server = LoopbackServer(port or UnityEnvironment.DEFAULT_EDITOR_PORT, timeout_s or WAIT_FOR_PLAY_S)
        with self._failures_explained():
            if executable:
                self.player = Player(executable, self.server.port, interactive)
            else:
                print(f"Waiting on port {self.server.port}: press Play in the Unity editor.", file=sys.stderr)
            self._environment = _Environment(self.server, self.player, self._channel)
            self.server.timeout_s = timeout_s or SILENCE_S
            self._check_hello(self.exchange([]))

    def exchange(self, outgoing: Iterable[bytes], action: Floats | None = None) -> list[tuple[int, memoryview]]:
        """One step of the environment. Returns the kind and the fields of each message that came back."""
        with self._failures_explained():
            for message in outgoing:
                self._channel.send_raw_data(message)
            self._environment.wants_observation = action is not None
            if action is not None:
                self._environment.set_actions(messages.BEHAVIOR, ActionTuple(continuous=action[None]))
            self._environment.step()
            replies = [(m[0], memoryview(m)[1:]) for m in self._channel.get_and_clear_received_messages()]
            for kind, fields in replies:
                if kind == Kind.FAULT:
                    raise SonoguideError(f"{self._who} failed: {messages.read_text(fields)}")
            return replies

    def observation(self) -> Pixels:
        """What the agent's sensor saw after the last action."""
        sensors = [spec.name for spec in self._environment.behavior_specs[messages.BEHAVIOR].observation_specs]
        decisions, _ = self._environment.get_steps(messages.BEHAVIOR)
        return np.rint(decisions.obs[sensors.index(messages.SENSOR)][0, 0] * 255).astype(np.uint8)

    def close(self, because: str = "this Unity source is closed", grace_s: float = _LEAVING_S) -> None:
        if self._closed_because or os.getpid() != self._process_id:
            return
        self._closed_because = because
        try:
            self.server.close()
        finally:
            if self.player:
                self.player.stop(grace_s)

    def _check_hello(self, replies: list[tuple[int, memoryview]]) -> None:
        version = next((messages.read_hello(fields) for kind, fields in replies if kind == Kind.HELLO), None)
        if version is None:
            raise SonoguideError(f"{self._who} is not sonoguide's simulator; {_REBUILD}")
        if version != messages.VERSION:
            raise SonoguideError(f"{self._who} speaks version {version}, not {messages.VERSION}; {_REBUILD}")

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        if os.getpid() != self._process_id:
            raise SonoguideError("a Unity source serves the process that made it; make one in each worker")
        if self._closed_because:
            raise SonoguideError(self._closed_because)
        try:
            try:
                yield
            except UnityException as error:
                raise self._explained(error) from error
        except BaseException as error:
            because = str(error) or "this Unity source was interrupted; make a new one"
            self.close(because, _LEAVING_S if isinstance(error, UnityStopped) else 0)
            raise

    def _explained(self, error: Exception) -> SonoguideError:
        if isinstance(error, UnityCommunicatorStoppedException):
            return UnityStopped(f"{self._who} was stopped by its user")
        if ending := self.player and self.player.ending(_LEAVING_S if isinstance(error, HungUp) else 0):
            return SonoguideError(f"{self._who} {ending}")
        if isinstance(error, HungUp):
            return SonoguideError(f"{self._who} broke the connection; Unity's log may say why")
        if not isinstance(error, UnityTimeOutException):
            return SonoguideError(f"{self._who} does not fit: {str(error).splitlines()[0].rstrip('.')}; {_REBUILD}")
        what = "has been silent for" if self.server.was_called else f"did not call port {self.server.port} within"
        return SonoguideError(
            f"{self._who} {what} {self.server.timeout_s:g} s; if it is just slow, raise --unity-timeout"
        )
