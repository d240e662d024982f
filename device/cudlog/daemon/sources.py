"""The daemon's audio sources: a microphone that is reopened after every fault, or a pipe."""

import os
import select
import time
from collections.abc import Callable, Generator
from contextlib import closing

from cudlog.audio.microphone import POLL_INTERVAL_S, Microphone, MicrophoneError
from cudlog.config import Config
from cudlog.daemon.faults import FAULT_MESSAGES
from cudlog.daemon.timestamping import CHUNK_S, AudioChunk, AudioGap, PacketTimestamper
from cudlog.movements import SILENT
from cudlog.system.uptime import get_uptime_s

type AudioSource = Generator[AudioChunk | AudioGap]

# The retry delay doubles. At its maximum, audio is committed within 15 s of the input's return.
_MIN_RETRY_DELAY_S, _MAX_RETRY_DELAY_S = 0.5, 5.0
_STUCK_TIMEOUT_S = 20  # a USB microphone can repeat one sample value until it is reopened


def read_microphone(
    config: Config, should_stop: Callable[[], bool], stuck_timeout_s: float = _STUCK_TIMEOUT_S
) -> AudioSource:
    """Yield chunks and gaps, timed in uptime, until `should_stop` returns True."""
    device, exact, retry_delay_s = config.device, False, _MIN_RETRY_DELAY_S
    while not should_stop():
        try:
            microphone = Microphone(
                device,
                config.sample_rate,
                config.highest_channel,
                exact=exact,
                should_stop=should_stop,
            )
            device, exact = microphone.name, True  # never continue with another input
            with closing(microphone):
                for event in _read_until_fault(microphone, should_stop, stuck_timeout_s):
                    retry_delay_s = _MIN_RETRY_DELAY_S
                    yield event
                    del event  # frees its audio while the next chunk is captured
        except MicrophoneError as error:
            if should_stop():
                return
            yield AudioGap(get_uptime_s(), error.reason, str(error))
            deadline_s = get_uptime_s() + retry_delay_s
            while get_uptime_s() < deadline_s and not should_stop():
                time.sleep(POLL_INTERVAL_S)
            retry_delay_s = min(2 * retry_delay_s, _MAX_RETRY_DELAY_S)


def read_pipe(
    descriptor: int, sample_rate: int, channel_count: int, should_stop: Callable[[], bool]
) -> AudioSource:
    """Yield chunks of interleaved int16 samples, timed by their sample count from 0.

    A chunk's samples are valid only until the next chunk is requested.
    """
    frame_bytes = 2 * channel_count
    chunk_bytes, has_ended = CHUNK_S * sample_rate * frame_bytes, False
    # The buffer is reused: reads of varying length fragment the heap, by megabytes in a week.
    buffer = memoryview(bytearray(2 * chunk_bytes))
    while not has_ended:
        filled_bytes = 0
        while filled_bytes < chunk_bytes and not has_ended:
            has_ended = should_stop()  # one more read then drains the pipe
            if select.select([descriptor], [], [], 0 if has_ended else POLL_INTERVAL_S)[0]:
                end = filled_bytes + chunk_bytes if has_ended else chunk_bytes
                byte_count = os.readv(descriptor, [buffer[filled_bytes:end]])
                filled_bytes += byte_count
                has_ended = has_ended or not byte_count
        if end := filled_bytes - filled_bytes % frame_bytes:
            yield AudioChunk(buffer[:end], sample_rate, channel_count, "stdin", 0.0)


def _read_until_fault(
    microphone: Microphone, should_stop: Callable[[], bool], stuck_timeout_s: float
) -> AudioSource:
    timestamper = PacketTimestamper(
        microphone.name, microphone.sample_rate, microphone.channel_count
    )
    frame_bytes = 2 * microphone.channel_count
    last_change_s = get_uptime_s()
    try:
        while not should_stop():
            packet = microphone.read_packet()
            yield from timestamper.add_packet(packet)
            if packet.samples[frame_bytes:] != packet.samples[:-frame_bytes]:
                last_change_s = packet.uptime_s
            elif packet.uptime_s - last_change_s > stuck_timeout_s:
                raise MicrophoneError(SILENT, FAULT_MESSAGES[SILENT])
    except MicrophoneError:
        yield from timestamper.flush()
        raise
    yield from timestamper.flush()
