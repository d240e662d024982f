"""Recognition of one channel, from samples to movements and spans on the daemon's clock."""

import numpy as np
from numpy.typing import NDArray

from cudlog.daemon.buffered_writer import BufferedWriter
from cudlog.daemon.led import LedPattern
from cudlog.daemon.signal_monitor import SignalMonitor, has_good_level
from cudlog.daemon.timestamping import AudioChunk, AudioGap
from cudlog.movements import LISTENING, Heard, JawMovement, Span
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.recogniser import Recogniser
from cudlog.store.rows import STARTING
from cudlog.units import MINUTE_S

FIT_CHECK_S = 10 * MINUTE_S  # long enough to fit a halter and to wait for chewing


def extract_channel(
    samples: bytes | memoryview, channel_count: int, channel: int
) -> NDArray[np.int16]:
    """Return one channel of interleaved int16 samples. Channel numbers start at 1."""
    return np.ascontiguousarray(np.frombuffer(samples, "<i2")[channel - 1 :: channel_count])


class ChannelProcessor:
    """Recognises each segment, and fills the time between segments with the reason for the gap."""

    def __init__(
        self,
        channel: int,
        bundle: Bundle,
        writer: BufferedWriter,
        start_s: float,
        part_count: int = 1,
    ) -> None:
        """Each chunk is recognised in `part_count` parts. More use less memory, and more CPU."""
        self.channel = channel
        self.state = STARTING
        self.end_s = start_s
        """The end of the last span."""
        self.monitor = SignalMonitor(is_boot=not writer.is_resumed)
        self._fit_check_end_s = start_s + FIT_CHECK_S
        self._has_good_level = False
        self._part_count = part_count
        self._bundle = bundle
        self._writer = writer
        self._recogniser: Recogniser | None = None
        self._offset_s = 0.0

    def process_chunk(self, chunk: AudioChunk) -> list[JawMovement]:
        """Return the movements that `chunk` finalises, timed from the start of the segment."""
        self._offset_s = chunk.offset_s
        if self._recogniser is None:
            self._recogniser = Recogniser(chunk.sample_rate, self._bundle)
            self._extend_gap(chunk.offset_s)
        samples = extract_channel(chunk.samples, chunk.channel_count, self.channel)
        result = Heard()
        for part in np.array_split(samples, self._part_count):
            result.extend(self._recogniser.feed(part))
        movements = self._write_result(result)
        if self.state == LISTENING:
            self.monitor.add_audio(samples, chunk.sample_rate, movements)
            if self.end_s < self._fit_check_end_s:
                self._has_good_level = has_good_level(samples, result.spans)
        return result.movements

    def select_led_pattern(self) -> LedPattern:
        if self.state != LISTENING:
            return LedPattern.FAULT
        if self.monitor.fault:
            return LedPattern.NO_COW
        if self.end_s >= self._fit_check_end_s:
            return LedPattern.HEALTHY
        if not self.monitor.is_chewing:
            return LedPattern.AWAITING_CHEWING
        return LedPattern.GOOD_FIT if self._has_good_level else LedPattern.BAD_LEVEL

    def process_gap(self, gap: AudioGap) -> None:
        self.state = gap.reason
        self._extend_gap(gap.end_s)

    def end_segment(self) -> list[JawMovement]:
        """Return the last movements of the segment."""
        recogniser, self._recogniser = self._recogniser, None
        result = recogniser.finish() if recogniser else Heard()
        self._write_result(result)
        return result.movements

    def _extend_gap(self, end_s: float) -> None:
        self._writer.add_gap(self.channel, self.end_s, end_s, self.state)
        self.end_s = max(self.end_s, end_s)

    def _write_result(self, result: Heard) -> list[JawMovement]:
        """Return the movements of `result`, timed on the daemon's clock."""
        offset_s = self._offset_s
        spans = []
        for span in result.spans:
            # Each span starts at the end of the previous one, even when the offset has changed.
            end_s = max(self.end_s, span.end_s + offset_s)
            spans.append(Span(self.end_s, end_s, span.state, span.level_db))
            self.end_s, self.state = end_s, span.state
        movements = [  # dataclasses.replace is several times slower
            JawMovement(
                movement.start_s + offset_s,
                movement.duration_s,
                movement.kind,
                movement.confidence,
                movement.energy_db,
                movement.spectral_ratio_db,
            )
            for movement in result.movements
        ]
        self._writer.add_result(self.channel, Heard(movements, spans))
        return movements
