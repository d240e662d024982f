"""The rows of a device database, and the batch that holds them until they are committed."""

import math
import os
import time
from dataclasses import dataclass, field, replace

from cudlog.movements import Heard, Span

# Values of `clocks.source`.
MICROPHONE = "microphone"
STDIN = "stdin"
RECORDING = "recording"

# Values of `clocks.trust`: the source of the clock's origin.
NETWORK = "network"
HARDWARE = "hardware"
USER = "user"
RECORDER = "recorder"
UNCONFIRMED = "unconfirmed"
TRUST_LEVELS = (UNCONFIRMED, RECORDER, HARDWARE, USER, NETWORK)  # lowest first

# Values of `spans.state` that the daemon adds to those of the recogniser and the microphone.
STARTING = "starting"
UNSTORED = "unstored"

# Consecutive spans of one state are merged up to this duration, which stores a level per minute.
SPAN_MS = 60_000
# The spectral ratio is stored in steps of 0.5 dB, so that it fits in one byte.
RATIO_STEPS_PER_DB, MAX_RATIO_STEPS = 2, 127


def generate_uid() -> str:
    return os.urandom(16).hex()


def compute_next_revision(revision: int) -> int:
    """Return Unix milliseconds if higher, so that a sync selects the later of two changes."""
    return max(revision + 1, time.time_ns() // 1_000_000)


@dataclass(frozen=True, slots=True)
class ClockRow:
    """A row of `clocks`. The field names are also the keys of a clock request file."""

    uid: str
    device: str
    source: str
    fingerprint: str | None
    origin_utc: float | None
    trust: str
    revision: int = 1

    def replace_origin(self, origin_utc: float, trust: str) -> ClockRow:
        """Return the next revision of this clock."""
        revision = compute_next_revision(self.revision)
        return replace(self, origin_utc=origin_utc, trust=trust, revision=revision)


@dataclass(frozen=True, slots=True)
class StreamRow:
    """A row of `streams`: the output of one model for one animal."""

    animal: str | None
    model: str
    kinds: tuple[str, ...]
    name: str
    channel: int = 1
    uid: str = field(default_factory=generate_uid)


@dataclass(slots=True)
class SpanRow:
    start_ms: int
    end_ms: int
    state: str
    energy: float | None
    """Power times milliseconds. Unlike a level, it is additive when spans merge."""

    @property
    def level_cb(self) -> int | None:
        if not self.energy:
            return None
        return round(100 * math.log10(self.energy / (self.end_ms - self.start_ms)))


def _quantise_ratio(ratio_db: float | None) -> int | None:
    if ratio_db is None or not math.isfinite(ratio_db):
        return None
    return max(-MAX_RATIO_STEPS, min(round(ratio_db * RATIO_STEPS_PER_DB), MAX_RATIO_STEPS))


class RowBatch:
    """The movement and span rows of one stream since its last commit."""

    def __init__(self, stream: StreamRow) -> None:
        self.stream = stream
        self.movements: list[tuple[int, int, int, int, int | None, int]] = []
        """start_ms, duration_ms, kind, confidence_pct, ratio_half_db, energy_cb"""
        self.spans: list[SpanRow] = []
        self._kind_indices = {kind: index for index, kind in enumerate(stream.kinds)}
        self._last_start_ms = -1
        self._committed_end_ms = 0
        self._last_span: SpanRow | None = None

    def add_result(self, result: Heard) -> None:
        """Append a recognition result whose times are seconds on the stream's clock."""
        for movement in result.movements:
            # start_ms is part of the primary key, so it must be unique within the stream.
            self._last_start_ms = max(round(movement.start_s * 1000), self._last_start_ms + 1)
            self.movements.append(
                (
                    self._last_start_ms,
                    round(movement.duration_s * 1000),
                    self._kind_indices[movement.kind],
                    round(movement.confidence * 100),
                    _quantise_ratio(movement.spectral_ratio_db),
                    round(movement.energy_db * 10),
                )
            )
        for span in result.spans:
            self._add_span(span)

    def _add_span(self, span: Span) -> None:
        row = self._last_span
        start_ms = max(round(span.start_s * 1000), row.end_ms if row else 0)
        end_ms = round(span.end_s * 1000)
        if end_ms <= start_ms:
            return
        energy = None if span.level_db is None else 10 ** (span.level_db / 10) * (end_ms - start_ms)
        if (
            row
            and (row.end_ms, row.state) == (start_ms, span.state)
            and row.end_ms - row.start_ms < SPAN_MS
        ):
            row.end_ms = end_ms
            if energy is not None:
                row.energy = (row.energy or 0) + energy
        else:
            row = self._last_span = SpanRow(start_ms, end_ms, span.state, energy)
        if not self.spans or self.spans[-1] is not row:
            self.spans.append(row)

    def start_new_stream(self) -> None:
        """Continue under a new stream uid, which covers no time that is already committed."""
        self.stream = replace(self.stream, uid=generate_uid())
        if not self.spans:
            self._last_span = None
        elif (row := self.spans[0]).start_ms < self._committed_end_ms:
            fraction = (row.end_ms - self._committed_end_ms) / (row.end_ms - row.start_ms)
            row.start_ms, row.energy = self._committed_end_ms, row.energy and row.energy * fraction

    def clear(self) -> None:
        """Discard the rows after they are committed."""
        self._committed_end_ms = self._last_span.end_ms if self._last_span else 0
        self.movements.clear()
        self.spans.clear()
