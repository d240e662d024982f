"""Another monitor's table of minutes: reading it, and comparing bouts with it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from cudlog.errors import ConfigError, DataError, FormatError
from cudlog.formats.csv_reader import CsvRow
from cudlog.units import DAY_MIN, DAY_S, HOUR_S, MINUTE_S
from cudlog_herd.bouts import EATING, RUMINATION
from cudlog_herd.intervals import compute_bin_durations, intersect_intervals, merge_intervals
from cudlog_trainer.bouts.agreement import BoutComparison, MinutePair, Period
from cudlog_trainer.bouts.estimates import EstimatedBouts
from cudlog_trainer.bouts.observations import EmitNote
from cudlog_trainer.bouts.reference_tables import find_header, is_time_of_day, parse_time_of_day

COVERAGE_TOLERANCE = 1e-6  # for rounding at a coverage of 1
_MIN_REGULAR_STEPS = 3  # fewer intervals between rows show no pattern


@dataclass(frozen=True, order=True)
class MonitorReading:
    """One row of the table. Times are Unix seconds."""

    animal: str
    start_s: float
    end_s: float
    line_number: int
    minutes_by_activity: dict[str, float]


@dataclass(frozen=True)
class MonitorTiming:
    """How a row's time defines its period."""

    zone: tzinfo | None
    get_day_start_s: Callable[[str, date], float]
    """Takes an animal and the date of a farm day."""
    period_min: float | None = None
    """None means a day if the rows have dates alone, and otherwise an hour."""
    stamped_at_end: bool = False


def read_monitor_table(
    path: Path, headings: Mapping[str, str], timing: MonitorTiming, emit_note: EmitNote
) -> list[MonitorReading]:
    """Return the rows that have a value, sorted by animal and time.

    Raises FormatError for a malformed row, and DataError if one animal's periods overlap.
    """
    header = find_header(path, headings)
    required = "eating_min" if "eating_min" in headings else "rumination_min"
    rows = header.read_rows(path, ("animal", required))
    if not header.sources.keys() & {"start", "time", "date"}:
        raise FormatError(f"{path} has no time column. Name it with --column start=HEADING.")
    column = next(key for key in ("start", "time", "date") if key in header.sources)
    rows_by_animal = defaultdict(list)
    for row in rows:
        if any(row.has_value(f"{activity}_min") for activity in (RUMINATION, EATING)):
            rows_by_animal[row.get_text("animal")].append(row)
    is_daily = timing.period_min in (None, DAY_MIN) and all(
        _has_date_alone(row, column) for group in rows_by_animal.values() for row in group
    )
    if is_daily and timing.zone is None:
        raise ConfigError(f"The dates in {path} have no time zone. Give --tz.")

    readings = []
    for animal, group in rows_by_animal.items():
        if is_daily:
            days = (row.parse_date(column) - timedelta(timing.stamped_at_end) for row in group)
            get_start_s = timing.get_day_start_s
            periods: Sequence[tuple[float, float] | None] = [
                (get_start_s(animal, day), get_start_s(animal, day + timedelta(1))) for day in days
            ]
        else:
            periods = _parse_periods(group, column, timing)
            if timing.period_min is None:
                _check_hourly_spacing(path, [period[0] for period in periods if period])
        for row, period in zip(group, periods, strict=True):
            if period is None:
                emit_note(f"Omitted line {row.line} of {path}: the clocks changed at its time.")
            else:
                minutes = _parse_minutes(row, (period[1] - period[0]) / MINUTE_S)
                readings.append(MonitorReading(animal, *period, row.line, minutes))
    readings.sort()
    for earlier, later in pairwise(readings):
        if earlier.animal == later.animal and later.start_s < earlier.end_s:
            raise DataError(
                f"{path}, lines {earlier.line_number} and {later.line_number}: two periods of "
                f"animal {later.animal} overlap. Remove one, or set --period if a row is not "
                f"{(earlier.end_s - earlier.start_s) / MINUTE_S:g} minutes."
            )
    return readings


def compare_with_monitor(
    readings: Sequence[MonitorReading],
    estimated: EstimatedBouts,
    get_period: Callable[[MonitorReading], Period],
    min_coverage: float,
) -> tuple[BoutComparison, int]:
    """Compare one animal's sorted readings. Also count those omitted for low coverage."""
    edges_s = np.ravel([(reading.start_s, reading.end_s) for reading in readings])
    durations_s = np.diff(edges_s)[::2]
    coverage = compute_bin_durations(estimated.listening, edges_s)[::2] / durations_s
    is_covered = coverage >= max(min_coverage - COVERAGE_TOLERANCE, COVERAGE_TOLERANCE)
    covered = list(compress(readings, is_covered))
    periods, pairs = list(map(get_period, covered)), []
    for activity in (RUMINATION, EATING):
        bouts = merge_intervals([bout[:2] for bout in estimated.bouts if bout.kind == activity])
        observed_s = compute_bin_durations(intersect_intervals(bouts, estimated.listening), edges_s)
        # The monitor's value is for the whole row, so the estimate must be too.
        minutes = (observed_s[::2][is_covered] / coverage[is_covered] / MINUTE_S).tolist()
        for reading, period, estimated_min in zip(covered, periods, minutes, strict=True):
            if (reference_min := reading.minutes_by_activity.get(activity)) is not None:
                values = reference_min, estimated_min, (reading.end_s - reading.start_s) / MINUTE_S
                key = reading.animal, period.name, activity
                pairs.append(MinutePair(*key, *values, period.whole_min))
    return BoutComparison(pairs), len(readings) - len(covered)


def _check_hourly_spacing(path: Path, starts_s: Sequence[float]) -> None:
    """Reject regular rows that are over an hour apart: each may cover the time to the next."""
    steps_min = np.diff(np.sort(starts_s)) / MINUTE_S
    if len(steps_min) < _MIN_REGULAR_STEPS:
        return
    step_min, count = Counter(steps_min.tolist()).most_common(1)[0]
    if step_min > HOUR_S / MINUTE_S and 2 * count > len(steps_min):
        raise ConfigError(
            f"The rows of {path} are {step_min:g} minutes apart. Give the time that a row covers: "
            f"--period {min(step_min, DAY_MIN):g}, or --period 60 if it is one hour."
        )


def _parse_minutes(row: CsvRow, period_min: float) -> dict[str, float]:
    minutes_by_activity = {
        activity: row.parse_number(f"{activity}_min")
        for activity in (RUMINATION, EATING)
        if row.has_value(f"{activity}_min")
    }
    for activity, minutes in minutes_by_activity.items():
        if not 0 <= minutes <= period_min:
            raise row.create_error(
                f"{activity}_min {minutes:g} is outside 0 to {period_min:g}. "
                "Give minutes, and set --period to the duration of a row."
            )
    return minutes_by_activity


def _has_date_alone(row: CsvRow, column: str) -> bool:
    if is_time_of_day(row.get_text(column)):
        return False
    return not isinstance(row.parse_date_or_time(column, UTC), datetime)


def _parse_row_time(row: CsvRow, column: str, zone: tzinfo | None) -> datetime:
    text = row.get_text(column)
    if not is_time_of_day(text):
        return row.parse_time(column, zone)
    if not row.has_value("date"):
        raise row.create_error(f"{text!r} has no date. Add a date column.")
    return parse_time_of_day(row, text, row.parse_date("date"), zone)


def _parse_periods(
    rows: Sequence[CsvRow], column: str, timing: MonitorTiming
) -> list[tuple[float, float] | None]:
    """Return each of one animal's periods, or None if a clock change makes it ambiguous."""
    zone, times, ambiguous = timing.zone, {}, {}
    for index, row in enumerate(rows):
        try:
            times[index] = _parse_row_time(row, column, zone).astimezone(zone or UTC)
        except FormatError:
            if zone is None:
                raise
            ambiguous[index] = _parse_row_time(row, column, UTC).replace(tzinfo=zone)
    # A table that lists the repeated hour twice gives its two occurrences in the table's order.
    stamps_s = [time.timestamp() for time in times.values()]
    is_descending = bool(stamps_s) and stamps_s[0] > stamps_s[-1]
    counts, seen = Counter(ambiguous.values()), set()
    for index, time in ambiguous.items():
        if counts[time] == 2 and time.replace(fold=1).timestamp() > time.timestamp():
            times[index] = time.replace(fold=int((time in seen) != is_descending))
            seen.add(time)

    step_s = (timing.period_min or HOUR_S / MINUTE_S) * MINUTE_S
    step = timedelta(seconds=-step_s if timing.stamped_at_end else step_s)
    all_stamps_s = {time.timestamp() for time in times.values()}
    periods: list[tuple[float, float] | None] = [None] * len(rows)
    for index, time in times.items():
        stamp_s, clock_s = time.timestamp(), (time + step).timestamp()
        other_s = stamp_s + step.total_seconds()
        # Across a clock change, rows follow either the local clock or elapsed time.
        if other_s not in all_stamps_s and (
            step_s == DAY_S or (step_s > HOUR_S and clock_s in all_stamps_s)
        ):
            other_s = clock_s
        periods[index] = min(stamp_s, other_s), max(stamp_s, other_s)
    return periods
