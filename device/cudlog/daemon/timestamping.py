"""Mapping a sound card's samples to the uptime clock.

A packet arrives after a variable delay, and never early. So the packet with the least delay in a
chunk gives the offset between sample time and uptime. Measuring it in every chunk follows the
card's drift. A delay that persists in every packet means that samples were lost.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from cudlog.audio.microphone import OVERFLOW, Packet
from cudlog.daemon.faults import FAULT_MESSAGES

# Audio is recognised and committed in chunks of this duration. The recogniser's latency is under
# 4 s, so a kill loses under 15 s.
CHUNK_S = 10
FIRST_CHUNK_S = 5  # shows sooner that the microphone works again
# A packet with this delay is queued. ALSA delivers a period of up to 0.5 s as one burst, whose
# first packet can reach this delay; its last packet has under 0.25 s, and releases the queue.
_MAX_DELAY_S = 0.5
_LOSS_TIMEOUT_S = 2.0  # four periods in which every packet is delayed
_MIN_SEGMENT_S = 2.0  # a shorter segment cannot be recognised, and becomes part of the gap


@dataclass(frozen=True, slots=True)
class AudioChunk:
    """The next part of a *segment*: audio in which no sample is missing."""

    samples: bytes | memoryview
    """Interleaved int16."""
    sample_rate: int
    channel_count: int
    input_name: str
    offset_s: float
    """The time on the clock minus the time counted in samples from the start of the segment."""

    @property
    def duration_s(self) -> float:
        return len(self.samples) / (2 * self.channel_count * self.sample_rate)


@dataclass(frozen=True, slots=True)
class AudioGap:
    """The end of a segment. Audio is missing until at least `end_s`."""

    end_s: float
    reason: str
    """The span state to store."""
    message: str


class PacketTimestamper:
    """Converts the packets of one open microphone into chunks and gaps."""

    def __init__(self, input_name: str, sample_rate: int, channel_count: int) -> None:
        self._format = sample_rate, channel_count, input_name
        self._bytes_per_s = 2 * sample_rate * channel_count
        self._start_segment()

    def _start_segment(self) -> None:
        self._chunk_parts: list[bytes] = []
        self._queue: list[Packet] = []
        self._received_bytes = self._emitted_bytes = 0
        self._offset_s = self._chunk_offset_s = math.inf

    def add_packet(self, packet: Packet) -> Iterator[AudioChunk | AudioGap]:
        if packet.loss_reason:
            yield from self._restart_segment([packet], packet.loss_reason)
            return
        self._received_bytes += len(packet.samples)
        offset_s = packet.uptime_s - self._received_bytes / self._bytes_per_s
        self._queue.append(packet)
        if offset_s - self._offset_s < _MAX_DELAY_S:
            self._chunk_parts += [queued.samples for queued in self._queue]
            self._queue.clear()
            self._offset_s = min(self._offset_s, offset_s)
            self._chunk_offset_s = min(self._chunk_offset_s, offset_s)
            chunk_s = CHUNK_S if self._emitted_bytes else FIRST_CHUNK_S
            if self._received_bytes - self._emitted_bytes >= chunk_s * self._bytes_per_s:
                yield from self.flush()
        elif packet.uptime_s - self._queue[0].uptime_s > _LOSS_TIMEOUT_S and len(self._queue) > 2:
            yield from self._restart_segment(self._queue, OVERFLOW)

    def flush(self) -> Iterator[AudioChunk]:
        """Yield the audio received so far, except queued packets, whose time is uncertain."""
        samples, self._chunk_parts = b"".join(self._chunk_parts), []
        if samples and self._emitted_bytes + len(samples) >= _MIN_SEGMENT_S * self._bytes_per_s:
            self._emitted_bytes += len(samples)
            # A shorter chunk may hold only the delayed part of a burst.
            if len(samples) >= _LOSS_TIMEOUT_S * self._bytes_per_s:
                self._offset_s = self._chunk_offset_s
            self._chunk_offset_s = math.inf
            yield AudioChunk(samples, *self._format, self._offset_s)

    def _restart_segment(
        self, packets: list[Packet], reason: str
    ) -> Iterator[AudioChunk | AudioGap]:
        yield from self.flush()
        self._start_segment()
        # The first packet may hold samples from before and after the loss, so it joins the gap.
        yield AudioGap(packets[0].uptime_s, reason, FAULT_MESSAGES[reason])
        for packet in packets[1:]:
            yield from self.add_packet(packet)
