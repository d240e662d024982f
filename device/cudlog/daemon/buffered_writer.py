"""Buffering of rows in memory until a commit succeeds, despite a full disk or a corrupt file."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from cudlog.errors import StoreError
from cudlog.movements import Heard, Span
from cudlog.store.clock_correction import WallClock, apply_wall_clock, receive_clock_request
from cudlog.store.connection import CorruptDatabaseError, UnavailableDatabaseError
from cudlog.store.integrity import verify_database
from cudlog.store.queries import read_clock
from cudlog.store.rows import SPAN_MS, UNSTORED, ClockRow, RowBatch, StreamRow
from cudlog.store.writer import DeviceStore
from cudlog.system.hardware import MIN_FREE_BYTES, get_free_bytes

logger = logging.getLogger(__name__)

MAX_PENDING_ROWS = 100_000  # about 15 MB, or 36 hours of one cow


class BufferedWriter:
    """Holds the rows of one clock's streams until they are committed."""

    def __init__(
        self,
        store: DeviceStore,
        clock: ClockRow,
        streams: Iterable[StreamRow],
        read_wall_clock: Callable[[], WallClock] | None = None,
        max_pending_rows: int = MAX_PENDING_ROWS,
    ) -> None:
        """Verify the database. A stored clock with the fingerprint of `clock` replaces it.

        If `read_wall_clock` is given, each commit corrects the clock's origin with it.
        """
        self.error: StoreError | OSError | None = None
        """The error of the last commit, if it failed."""
        self.batches: dict[int, RowBatch] = {}
        self.clock = clock
        self.has_clock_changed = False
        """Set when a commit corrects any clock. The caller resets it."""
        self._store = store
        self._read_wall_clock = read_wall_clock
        self._max_pending_rows = max_pending_rows
        self._unstored_intervals: dict[int, tuple[float, float]] = {}
        try:
            self._retry_after_quarantine(self._verify_and_resume)
        except UnavailableDatabaseError:
            if get_free_bytes(store.path) >= MIN_FREE_BYTES:
                raise
        self.is_resumed = self.clock.uid != clock.uid
        """Whether the daemon has already run in this boot."""
        self.batches = {stream.channel: RowBatch(stream) for stream in streams}

    def set_input_name(self, input_name: str) -> None:
        for batch in self.batches.values():
            if batch.stream.name != input_name:
                batch.stream = replace(batch.stream, name=input_name)

    def add_result(self, channel: int, result: Heard) -> None:
        """Buffer `result`. If the buffer is full, only its time is recorded, as UNSTORED."""
        row_count = sum(len(batch.movements) + len(batch.spans) for batch in self.batches.values())
        if row_count < self._max_pending_rows:
            if channel in self._unstored_intervals:
                self.add_gap(channel, *self._unstored_intervals.pop(channel), UNSTORED)
            self.batches[channel].add_result(result)
        elif result.spans:
            start_s, _ = self._unstored_intervals.get(channel, (result.spans[0].start_s, 0))
            self._unstored_intervals[channel] = (start_s, result.spans[-1].end_s)

    def add_gap(self, channel: int, start_s: float, end_s: float, state: str) -> None:
        spans = []
        while start_s < end_s:
            spans.append(Span(start_s, min(end_s, start_s + SPAN_MS / 1000), state))
            start_s = spans[-1].end_s
        self.add_result(channel, Heard(spans=spans))

    def commit(self) -> None:
        """Commit all buffered rows. On failure, set `error` and keep them for the next commit."""
        try:
            self._retry_after_quarantine(self._commit_clock_and_rows)
        except (UnavailableDatabaseError, CorruptDatabaseError, OSError) as error:
            if self.error is None:
                logger.error("%s Movements are kept in memory meanwhile.", error)
            self.error = error
        else:
            if self.error:
                logger.info("The database is writable again, and has caught up.")
            self.error = None

    def _verify_and_resume(self) -> None:
        with self._store.begin_transaction() as connection:
            verify_database(connection)  # appending would not detect corruption in old pages
            if fingerprint := self.clock.fingerprint:
                self.clock = read_clock(connection, "fingerprint", fingerprint) or self.clock

    def _commit_clock_and_rows(self) -> None:
        with receive_clock_request(self._store.path) as requested_clock:
            if requested_clock:
                self._store.commit(requested_clock)
                self.has_clock_changed = True
                if requested_clock.uid == self.clock.uid:
                    self.clock = requested_clock
        if self._read_wall_clock:
            previous, clock = self.clock, apply_wall_clock(self.clock, self._read_wall_clock())
            self.clock = clock
            self.has_clock_changed |= clock != previous
            if clock != previous and previous.origin_utc and clock.origin_utc:
                shift_s = clock.origin_utc - previous.origin_utc
                logger.info("Clock: %s. This boot's times moved by %+.1f s.", clock.trust, shift_s)
        self._store.commit(self.clock, self.batches.values())

    def _retry_after_quarantine(self, operation: Callable[[], None]) -> None:
        try:
            operation()
        except CorruptDatabaseError as error:
            new_path = self._store.quarantine_file()
            logger.error("Damaged database (%s): set aside as %s.", error.__cause__, new_path.name)
            # A sync expects each stream to be complete in one file.
            for batch in self.batches.values():
                batch.start_new_stream()
            operation()
