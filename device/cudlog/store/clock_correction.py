"""Correction of a clock's origin: from the wall clock, from a server, or later by the user.

Release 0.1.0 rejects any new value of `trust`. A server's time is therefore stored as network time,
a table's as the user's, and a file beside the database names the server or the table.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from cudlog.errors import DataError, StoreError
from cudlog.store.audio_files import redate_files
from cudlog.store.files import append_suffix
from cudlog.store.locking import has_writer
from cudlog.store.queries import read_clock
from cudlog.store.reader import open_snapshot
from cudlog.store.rows import (
    HARDWARE,
    MICROPHONE,
    NETWORK,
    TRUST_LEVELS,
    UNCONFIRMED,
    USER,
    ClockRow,
)
from cudlog.store.writer import DeviceStore
from cudlog.system.atomic_write import write_atomically, write_durably
from cudlog.system.hardware import has_hardware_time, has_network_time, read_boot_id
from cudlog.system.uptime import get_uptime_s
from cudlog.units import HOUR_S

_MIN_STEP_S = 0.5  # time services slew smaller errors, and uptime follows the slew
MAX_OVERLAP_S = 900  # users note the time of a battery change to within a few minutes
_REQUEST_SUFFIX = ".cudlog-clock"
_DATINGS_SUFFIX = ".cudlog-datings"
_REQUEST_TIMEOUT_S = 30  # the daemon checks for a request at each commit
_REQUEST_POLL_S = 0.2


class WallClock(NamedTuple):
    origin_utc: float
    """Unix seconds at uptime 0, according to the system clock."""
    trust: str


class Boot(NamedTuple):
    """The data on one clock: a boot, a run from a pipe, or a recording."""

    number: int
    clock: ClockRow
    start_s: float
    """The start of its first span, on its clock."""
    end_s: float
    animals: str
    dated_by: str | None = None
    """The server or the table that gave the clock its origin."""

    @property
    def confirmed_origin_utc(self) -> float | None:
        return None if self.clock.trust == UNCONFIRMED else self.clock.origin_utc


type _Datings = dict[str, tuple[float | None, str]]
"""By clock uid, an origin and its source. It applies only while the clock has that origin."""


def read_wall_clock() -> WallClock:
    # Trust is read first, so that a time read before the clock was set is never trusted.
    if sys.platform != "linux":
        trust = HARDWARE  # a Mac has a real-time clock
    else:
        trust = NETWORK if has_network_time() else HARDWARE if has_hardware_time() else UNCONFIRMED
    return WallClock(time.time() - get_uptime_s(), trust)


def apply_wall_clock(clock: ClockRow, wall_clock: WallClock) -> ClockRow:
    """Return `clock` with the origin of `wall_clock`, unless `clock` has a higher trust level."""
    trust_change = TRUST_LEVELS.index(wall_clock.trust) - TRUST_LEVELS.index(clock.trust)
    has_stepped = (
        clock.origin_utc is None or abs(wall_clock.origin_utc - clock.origin_utc) > _MIN_STEP_S
    )
    if trust_change > 0 or (trust_change == 0 and has_stepped):
        return clock.replace_origin(round(wall_clock.origin_utc, 3), wall_clock.trust)
    return clock


def read_boots(path: Path) -> list[Boot]:
    """Return every boot that has a span, oldest first."""
    with open_snapshot(path) as connection:
        rows = connection.execute(
            """SELECT c.id,
               (SELECT min(p.start_ms) FROM spans p WHERE p.clock = c.id),
               (SELECT p.end_ms FROM spans p WHERE p.clock = c.id ORDER BY p.start_ms DESC)
               FROM clocks c ORDER BY c.id"""
        ).fetchall()
        # `streams` has no index on `clock`, so a subquery would scan it once for each clock.
        query = "SELECT clock, group_concat(DISTINCT animal) FROM streams GROUP BY clock"
        animals = dict(connection.execute(query))
        boots, datings = [], _read_datings(path)
        for number, start_ms, end_ms in rows:
            if start_ms is not None and (clock := read_clock(connection, "id", number)):
                origin_utc, source = datings.get(clock.uid, (None, None))
                dated_by = source if origin_utc == clock.origin_utc else None
                times_s = start_ms / 1000, end_ms / 1000
                boots.append(Boot(number, clock, *times_s, animals.get(number) or "", dated_by))
        return boots


def find_current_boot(boots: Sequence[Boot]) -> Boot | None:
    boot_id = read_boot_id()
    return next(
        (boot for boot in boots[::-1] if boot_id and boot.clock.fingerprint == boot_id), None
    )


def set_boot_time(
    path: Path,
    number: int | None,
    anchor: Literal["start", "end", "now"],
    time_utc: float | None,
    *,
    force: bool = False,
) -> None:
    """Move a boot so that its `anchor` is at `time_utc`; with None, confirm its stored times.

    A `number` of None selects the current boot. Unless `force` is set, raises DataError if the
    boot has network or hardware time, or would overlap a confirmed boot.
    """
    boots = read_boots(path)
    boot = _find_boot(boots, number)
    anchor_s = {"start": boot.start_s, "end": boot.end_s, "now": get_uptime_s()}[anchor]
    origin_utc = boot.clock.origin_utc if time_utc is None else time_utc - anchor_s
    if origin_utc is None:
        raise DataError(f"Boot {boot.number} has no times to confirm. Give --start.")
    if not force:
        if boot.clock.trust in (NETWORK, HARDWARE):
            raise DataError(
                f"Boot {boot.number} already has {boot.clock.trust} time. Add --force to move it."
            )
        if overlap := describe_overlap(boot, origin_utc, boots):
            raise DataError(f"{overlap} Check the time, or add --force.")
    store_clocks(path, [boot.clock.replace_origin(origin_utc, USER)])


@contextmanager
def receive_clock_request(path: Path) -> Iterator[ClockRow | None]:
    """Yield the clock that another process asks the writer to store, if there is one.

    If the block succeeds, the request file is deleted, which acknowledges the request.
    """
    request_path = append_suffix(path, _REQUEST_SUFFIX)
    try:
        clock = msgspec.json.decode(request_path.read_bytes(), type=ClockRow)
    except OSError, ValueError, msgspec.DecodeError:
        clock = None
    yield clock
    if clock:
        request_path.unlink(missing_ok=True)


def _find_boot(boots: Sequence[Boot], number: int | None) -> Boot:
    current_boot = find_current_boot(boots)
    for boot in boots:
        if boot.number == number or (number is None and boot is current_boot):
            return boot
    if number is None:
        raise DataError("No microphone was logged since this machine started. Name a boot.")
    raise DataError(f"There is no boot {number}. Run cudlog clock to list them.")


def describe_overlap(boot: Boot, origin_utc: float, boots: Sequence[Boot]) -> str | None:
    """Return a sentence if `boot` at `origin_utc` would overlap another confirmed boot."""
    for other in boots:
        other_utc = other.confirmed_origin_utc
        if (
            other.clock.uid != boot.clock.uid
            and other_utc is not None
            and other.clock.source == boot.clock.source == MICROPHONE
        ):
            start_utc = max(origin_utc + boot.start_s, other_utc + other.start_s)
            end_utc = min(origin_utc + boot.end_s, other_utc + other.end_s)
            if end_utc - start_utc > MAX_OVERLAP_S:
                return (
                    f"Boot {boot.number} would overlap boot {other.number} by "
                    f"{(end_utc - start_utc) / HOUR_S:.1f} h."
                )
    return None


def store_clocks(path: Path, clocks: Sequence[ClockRow], dated_by: str | None = None) -> None:
    """Commit `clocks`. A database has one writer, so a running daemon gets requests instead."""
    if dated_by:
        datings = _read_datings(path) | {
            clock.uid: (clock.origin_utc, dated_by) for clock in clocks
        }
        write_durably(append_suffix(path, _DATINGS_SUFFIX), msgspec.json.encode(datings))
    if has_writer(path):
        for clock in clocks:
            _request_clock(path, clock)
        return
    with DeviceStore(path) as store:
        for clock in clocks:
            store.commit(clock)
        redate_files(store, path)


def _read_datings(path: Path) -> _Datings:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        content = append_suffix(path, _DATINGS_SUFFIX).read_bytes()
        datings: _Datings = msgspec.json.decode(content, type=_Datings)
        return datings
    return {}


def _request_clock(path: Path, clock: ClockRow) -> None:
    request_path = append_suffix(path, _REQUEST_SUFFIX)
    with write_atomically(request_path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(clock))
        temporary_path.chmod(0o644)  # the daemon runs as another user
    deadline_s = time.monotonic() + _REQUEST_TIMEOUT_S
    while request_path.exists() and time.monotonic() < deadline_s:
        time.sleep(_REQUEST_POLL_S)
    with suppress(FileNotFoundError):
        request_path.unlink()
        raise StoreError(
            f"The cudlog that is writing to {path} did not answer within {_REQUEST_TIMEOUT_S} s. "
            "Stop it first."
        )
