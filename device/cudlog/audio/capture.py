"""The capture process. It isolates PortAudio, which can hang or crash, and lists devices only once.

Each message on standard output is a HEADER, then JSON or interleaved int16 samples. Without an
argument, the process lists the inputs. With a JSON request, it describes the stream that it opened
and then sends audio. It imports few modules, to start quickly and use little memory.
"""

import ctypes
import json
import os
import queue
import signal
import struct
import sys
from array import array
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import Any, NoReturn

from cudlog.audio.inputs import AudioInput, describe_input, get_unique_name, select_input
from cudlog.errors import AudioError
from cudlog.system.uptime import get_uptime_s

HEADER = struct.Struct("<BdI")  # MessageKind, uptime at the last sample, body size in bytes
OPEN_TIMEOUT_S = 10
READ_TIMEOUT_S = 3

_MAX_BACKLOG_S = 20  # audio that is queued while the daemon waits for a slow SD card
_SAMPLE_RATES = (48_000, 44_100, 32_000, 22_050, 16_000)  # cheap codecs filter best at the first
# One ALSA period is one packet, and wakes both processes, so the longest that fits is used.
# It must stay well under the 0.5 s after which the daemon treats a packet as late.
_PERIODS_S = (1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
_REQUESTED_PERIOD_COUNT = 4  # PortAudio always divides the requested buffer by this number
_MIN_PERIOD_COUNT = 3  # with 2, PortAudio 19.6 overruns about once a second on kernel drivers
_MAX_UNUSED_CHANNEL_RANGE = 1  # int16 steps: an undriven I2S data line reads as 0 or -1
_CHANNEL_PROBE_FRAMES = 512  # enough for a microphone's self-noise to exceed that range


class MessageKind(IntEnum):
    REPLY = 0
    AUDIO = 1
    AUDIO_AFTER_OVERFLOW = 2
    AUDIO_AFTER_BACKLOG = 3


class _PaDeviceInfo(ctypes.Structure):
    """The first fields of PaDeviceInfo in portaudio.h."""

    _fields_ = (
        ("structVersion", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("hostApi", ctypes.c_int),
        ("maxInputChannels", ctypes.c_int),
        ("maxOutputChannels", ctypes.c_int),
        ("defaultLowInputLatency", ctypes.c_double),
    )


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    # SIGALRM ends this process even inside PortAudio, and even when the parent has exited.
    signal.alarm(OPEN_TIMEOUT_S + 1)
    try:
        import pyaudio

        portaudio = pyaudio.PyAudio()
        if len(sys.argv) > 1:
            _stream_audio(portaudio, **json.loads(sys.argv[1]))
        _send_reply(inputs=list(_enumerate_inputs(portaudio).values()))
    except AudioError as error:
        _send_reply(error=str(error))
    except (OSError, ImportError) as error:
        _send_reply(error=f"PortAudio failed: {error}. Replug the microphone or reinstall PyAudio.")
    finally:
        os._exit(0)  # closing a running stream can hang


def _enumerate_inputs(portaudio: Any) -> dict[int, AudioInput]:
    devices = map(portaudio.get_device_info_by_index, range(portaudio.get_device_count()))
    return {
        info["index"]: describe_input(
            info["name"], info["maxInputChannels"], info["defaultSampleRate"]
        )
        for info in devices
        if info["maxInputChannels"]
    }


def _stream_audio(
    portaudio: Any,
    device: str | None,
    sample_rate: int | None,
    channel_count: int | None,
    exact: bool,
) -> NoReturn:
    import pyaudio

    inputs_by_index = _enumerate_inputs(portaudio)
    inputs = list(inputs_by_index.values())
    selected = select_input(inputs, device, channel_count, exact=exact)
    index = list(inputs_by_index)[inputs.index(selected)]
    # An I2S bus is always stereo, and a pin on the microphone decides which channel it uses.
    detect_channel = not channel_count and selected.max_channel_count == 2 and not selected.is_usb
    # I2S samples have 32 bits. PortAudio would dither them to 16, and wrap around at full scale.
    sample_format = pyaudio.paInt32 if detect_channel else pyaudio.paInt16
    packets: queue.SimpleQueue[tuple[MessageKind, float, bytes]] = queue.SimpleQueue()
    next_kind = MessageKind.AUDIO

    def enqueue_packet(samples: bytes, frame_count: int, _: object, flags: int) -> tuple[None, int]:
        nonlocal next_kind
        if flags & pyaudio.paInputOverflow:
            next_kind = MessageKind.AUDIO_AFTER_OVERFLOW
        if packets.qsize() * frame_count >= _MAX_BACKLOG_S * stream_rate:
            next_kind = MessageKind.AUDIO_AFTER_BACKLOG
        else:
            packets.put((next_kind, get_uptime_s(), samples))
            next_kind = MessageKind.AUDIO
        return None, pyaudio.paContinue

    formats = _list_formats(selected, sample_rate, 2 if detect_channel else channel_count or 1)
    for stream_rate, stream_channel_count in formats:
        try:
            stream = open_stream(
                portaudio, index, stream_rate, stream_channel_count, sample_format, enqueue_packet
            )
            stream.start_stream()
            break
        except OSError as error:
            cause = error.strerror or error
    else:
        fix = f"Remove rate = {sample_rate}" if sample_rate else "Stop any program that uses it"
        raise AudioError(f"Cannot open {selected.name!r}: {cause}. {fix}.")
    _send_reply(
        name=get_unique_name(inputs, selected, device),
        sample_rate=stream_rate,
        channel_count=1 if detect_channel else stream_channel_count,
    )
    while True:
        signal.alarm(2 * READ_TIMEOUT_S)
        kind, uptime_s, samples = packets.get()
        signal.alarm(0)  # the write may block on a busy parent; a dead parent breaks the pipe
        _send_message(kind, uptime_s, extract_used_channel(samples) if detect_channel else samples)


def _list_formats(
    audio_input: AudioInput, sample_rate: int | None, channel_count: int
) -> list[tuple[int, int]]:
    """Return the (sample rate, channel count) pairs to try, in order of preference."""
    sample_rates = (
        [sample_rate] if sample_rate else [*_SAMPLE_RATES, audio_input.default_sample_rate]
    )
    max_count = audio_input.max_channel_count
    channel_counts = (channel_count, min(max(channel_count, 2), max_count), max_count)
    return [(rate, count) for rate in sample_rates for count in channel_counts]


def open_stream(
    portaudio: Any,
    index: int,
    sample_rate: int,
    channel_count: int,
    sample_format: int,
    callback: Callable[..., Any],
) -> Any:
    """Open a stopped PyAudio stream whose buffer holds at least _MIN_PERIOD_COUNT periods.

    A card with a small buffer gets a shorter period. If no period fits, the longest is used.
    Raises OSError if the input does not support the format.
    """

    def open_with_period(period_frames: int) -> Any:
        # PortAudio's buffer is the latency plus one period. It truncates the latency to frames.
        latency_frames = (_REQUESTED_PERIOD_COUNT - 1) * period_frames + 0.5
        _set_input_latency(index, latency_frames / sample_rate)
        return portaudio.open(
            rate=sample_rate,
            channels=channel_count,
            format=sample_format,
            input=True,
            input_device_index=index,
            frames_per_buffer=period_frames,
            stream_callback=callback,
            start=False,
        )

    periods_frames = [round(period_s * sample_rate) for period_s in _PERIODS_S]
    for period_frames in periods_frames:
        stream = open_with_period(period_frames)
        buffer_frames = round(stream.get_input_latency() * sample_rate) + period_frames
        if buffer_frames >= _MIN_PERIOD_COUNT * period_frames:
            return stream
        stream.close()
    return open_with_period(periods_frames[0])


def _set_input_latency(index: int, latency_s: float) -> None:
    """Overwrite the device's default latency: PyAudio requests that, and has no parameter."""
    import pyaudio

    with suppress(AttributeError):  # a statically linked PortAudio may not export the function
        get_device_info = ctypes.CDLL(pyaudio.pa.__file__).Pa_GetDeviceInfo
        get_device_info.restype = ctypes.POINTER(_PaDeviceInfo)
        get_device_info(index).contents.defaultLowInputLatency = latency_s


def extract_used_channel(stereo_samples: bytes) -> bytes:
    """Convert int32 stereo to int16 mono: the left channel, unless only the right has a signal."""
    interleaved = array("h", stereo_samples)[1::2]  # the upper halves, in little-endian order
    left_has_signal, right_has_signal = (
        max(probe) - min(probe) > _MAX_UNUSED_CHANNEL_RANGE
        for probe in (interleaved[offset : 2 * _CHANNEL_PROBE_FRAMES : 2] for offset in (0, 1))
    )
    return interleaved[int(right_has_signal and not left_has_signal) :: 2].tobytes()


def _send_reply(**fields: object) -> None:
    _send_message(MessageKind.REPLY, get_uptime_s(), json.dumps(fields).encode())


def _send_message(kind: MessageKind, uptime_s: float, body: bytes) -> None:
    message = memoryview(HEADER.pack(kind, uptime_s, len(body)) + body)
    while message:
        message = message[os.write(1, message) :]


if __name__ == "__main__":
    main()
