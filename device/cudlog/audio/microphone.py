"""Reading a microphone through a capture process, which can be killed if PortAudio hangs."""

import importlib.util
import json
import os
import select
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple

from cudlog.audio import capture
from cudlog.audio.capture import MessageKind
from cudlog.audio.inputs import AudioInput
from cudlog.errors import AudioError
from cudlog.system.uptime import get_uptime_s

# Reasons for missing audio. Each is stored as the state of a span.
ABSENT = "absent"
FROZEN = "frozen"
CRASHED = "crashed"
OVERFLOW = "overflow"
BACKLOG = "backlog"

POLL_INTERVAL_S = 0.5  # the longest delay before `should_stop` is checked
_KILL_TIMEOUT_S = 1
_LOSS_REASONS = {
    MessageKind.AUDIO_AFTER_OVERFLOW: OVERFLOW,
    MessageKind.AUDIO_AFTER_BACKLOG: BACKLOG,
}


class MicrophoneError(AudioError):
    """A capture fault. `reason` is the span state to store."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Packet(NamedTuple):
    samples: bytes
    """Interleaved int16, at most 0.25 s."""
    uptime_s: float
    """When the driver delivered the packet: soon after its last sample, never before."""
    loss_reason: str | None = None
    """OVERFLOW or BACKLOG if audio is known to be missing directly before the packet."""


def require_portaudio() -> None:
    """Raise ModuleNotFoundError if PyAudio is not installed, without importing it."""
    if importlib.util.find_spec("pyaudio") is None:
        raise ModuleNotFoundError("No module named 'pyaudio'", name="pyaudio")


def list_inputs(should_stop: Callable[[], bool] = lambda: False) -> list[AudioInput]:
    """Return the available inputs. PortAudio does not list a sound card that is in use."""
    with closing(_CaptureProcess([], should_stop)) as process:
        return [AudioInput(*fields) for fields in process.read_reply()["inputs"]]


class Microphone:
    """An open audio input. Every fault raises MicrophoneError.

    `device` and `exact` are those of `select_input`. The stream has at least `channel_count`
    channels. None means one microphone: it is delivered as channel 1, even if it is on the right
    channel of an I2S bus. Pass the attribute `name` with `exact=True` to reopen the same input.
    """

    def __init__(
        self,
        device: str | None,
        sample_rate: int | None = None,
        channel_count: int | None = None,
        *,
        exact: bool = False,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        request = {
            "device": device,
            "sample_rate": sample_rate,
            "channel_count": channel_count,
            "exact": exact,
        }
        self._process = _CaptureProcess([json.dumps(request)], should_stop)
        try:
            reply = self._process.read_reply()
        except BaseException:
            self.close()
            raise
        self.name: str = reply["name"]
        self.sample_rate: int = reply["sample_rate"]
        self.channel_count: int = reply["channel_count"]

    def read_packet(self) -> Packet:
        kind, uptime_s, body = self._process.read_message(capture.READ_TIMEOUT_S)
        if kind == MessageKind.REPLY:
            raise MicrophoneError(CRASHED, json.loads(body)["error"])
        return Packet(body, uptime_s, _LOSS_REASONS.get(kind))

    def close(self) -> None:
        self._process.close()


class _CaptureProcess:
    def __init__(self, arguments: list[str], should_stop: Callable[[], bool]) -> None:
        require_portaudio()
        self._should_stop = should_stop
        self._read_descriptor, write_descriptor = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-m", capture.__name__, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=write_descriptor,
                stderr=subprocess.DEVNULL,  # ALSA prints errors without limit once unplugged
                cwd="/",  # -m would import from the working directory first
            )
        finally:
            os.close(write_descriptor)

    def read_reply(self) -> dict[str, Any]:
        _, _, body = self.read_message(capture.OPEN_TIMEOUT_S)
        reply: dict[str, Any] = json.loads(body)
        if "error" in reply:
            raise MicrophoneError(ABSENT, reply["error"])
        return reply

    def read_message(self, timeout_s: float) -> tuple[MessageKind, float, bytes]:
        deadline_s = get_uptime_s() + timeout_s
        header = self._read_bytes(capture.HEADER.size, deadline_s)
        kind, uptime_s, body_size = capture.HEADER.unpack(header)
        return kind, uptime_s, self._read_bytes(body_size, deadline_s)

    def _read_bytes(self, size: int, deadline_s: float) -> bytes:
        parts = []
        while size:
            if select.select([self._read_descriptor], [], [], POLL_INTERVAL_S)[0]:
                parts.append(os.read(self._read_descriptor, size))
                if not parts[-1]:
                    message = "The capture process exited. If this repeats, replug the microphone."
                    raise MicrophoneError(CRASHED, message)
                size -= len(parts[-1])
            elif get_uptime_s() > deadline_s or self._should_stop():
                message = "The audio driver sends no samples. Check the cable and the power supply."
                raise MicrophoneError(FROZEN, message)
        return b"".join(parts)

    def close(self) -> None:
        self._process.kill()
        os.close(self._read_descriptor)
        # A process that is blocked in a USB driver survives SIGKILL. subprocess reaps it later.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_KILL_TIMEOUT_S)
