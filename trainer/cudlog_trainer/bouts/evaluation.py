"""Evaluation of label tracks or a database against an observer or another monitor."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from cudlog.audio.timestamps import parse_timestamp
from cudlog.errors import ConfigError, DataError
from cudlog.formats.datetimes import format_time, parse_time, parse_zone
from cudlog.formats.labels import get_track_stem
from cudlog.formats.text import format_name_list
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.bouts import load_bout_model
from cudlog_herd.farm import read_farm
from cudlog_herd.intervals import Intervals, intersect_intervals, merge_intervals
from cudlog_herd.store.animal_ids import check_spelling
from cudlog_herd.store.database import read_application_id
from cudlog_herd.store.inventory import check_animals, list_animals
from cudlog_herd.sync.open_database import open_database
from cudlog_trainer.bouts.activity_labels import LabelMapper, parse_label_options
from cudlog_trainer.bouts.agreement import BoutComparison, Period, merge_comparisons
from cudlog_trainer.bouts.estimates import EstimatedBouts, read_database_bouts, read_track_bouts
from cudlog_trainer.bouts.monitor import (
    MonitorReading,
    MonitorTiming,
    compare_with_monitor,
    read_monitor_table,
)
from cudlog_trainer.bouts.observations import (
    EmitNote,
    list_track_files,
    pair_tracks,
    parse_track_name,
    read_observer_file,
    select_track_record,
)
from cudlog_trainer.bouts.observer_comparison import build_reference, compare_with_observer
from cudlog_trainer.bouts.observer_records import ObserverRecord
from cudlog_trainer.bouts.observer_sheets import remove_animal_prefix
from cudlog_trainer.bouts.periods import PeriodCalendar, create_track_periods, omit_partial_periods
from cudlog_trainer.bouts.reference_tables import parse_column_options

MAX_OVERLAP_S = 30 * MINUTE_S  # the last scan of a sheet represents time that the next may cover


@dataclass(frozen=True)
class BoutEvaluationOptions:
    """The arguments of `cudlog evaluate bouts`, under the names of its options."""

    source: Path
    observer: Path | None = None
    monitor: Path | None = None
    animal: str | None = None
    start: str | None = None
    tz: str | None = None
    by: str | None = None
    period_min: float | None = None
    stamped_at_end: bool = False
    min_coverage: float = 0.95
    bout_model: Path | None = None
    times_only: bool = False
    day_start: str | None = None
    labels: Sequence[str] = ()
    columns: Sequence[str] = ()

    @property
    def is_database(self) -> bool:
        return self.source.is_file() and read_application_id(self.source) is not None


@dataclass(frozen=True)
class _DatedSource:
    """A source of bouts in Unix time."""

    calendar: PeriodCalendar
    animals: list[str]
    read_bouts: Callable[[str, Intervals], EstimatedBouts]


def evaluate_bouts(options: BoutEvaluationOptions, emit_note: EmitNote) -> BoutComparison:
    """Compare the source with its reference, over the time that both cover.

    `emit_note` receives a message for everything that is omitted or inferred. Raises ConfigError
    for missing or conflicting options, and DataError if no time is common.
    """
    mapper = parse_label_options(options.labels)
    notes: list[str] = []
    if options.observer and not options.monitor:
        compare = _compare_dated_records if options.is_database else _compare_tracks
        comparison = merge_comparisons(compare(options, options.observer, mapper, notes.append))
    elif options.monitor and not options.observer:
        comparison = merge_comparisons(_compare_monitor(options, options.monitor, notes.append))
    else:
        raise ConfigError("Exactly one reference is required. Give --observer or --monitor.")
    notes = list(dict.fromkeys([*notes, *mapper.format_notes()]))
    names = f"{options.source} and {options.observer or options.monitor}"
    if not comparison.pairs:
        advice = "Check the animal IDs, the times and zone, and the activity names."
        raise DataError(" ".join([f"{names} have no time in common.", *notes, advice]))
    has_sessions = bool(options.observer) and options.by != "hour"
    comparison = omit_partial_periods(comparison, options.min_coverage, has_sessions, notes.append)
    if not comparison.pairs and not comparison.confusions:
        advice = "Give a shorter --by, or a lower --min-coverage."
        raise DataError(" ".join([f"{names} have no whole period in common.", *notes, advice]))
    for note in notes:
        emit_note(note)
    return comparison


def _compare_tracks(
    options: BoutEvaluationOptions, observer: Path, mapper: LabelMapper, emit_note: EmitNote
) -> Iterator[BoutComparison]:
    model, headings = load_bout_model(options.bout_model), parse_column_options(options.columns)
    zone = parse_zone(options.tz) if options.tz else None
    start = parse_time(options.start, zone) if options.start else None
    for source_path, path in pair_tracks(options.source, observer, emit_note):
        records = read_observer_file(path, headings, zone, start)
        if any(record.is_dated for record in records):
            yield from _compare_dated_records(options, observer, mapper, emit_note)
            return
        record = select_track_record(path, records, options.animal, source_path, emit_note)
        if record is None:
            continue
        animal, day = parse_track_name(path)
        # A track has no end, so an observer's time after its last movement is idle.
        bouts = read_track_bouts(source_path, model, options.times_only).bouts
        by_hour = options.by == "hour"
        yield compare_with_observer(
            options.animal or record.animal or animal,
            build_reference(record, mapper, emit_note),
            EstimatedBouts(bouts, merge_intervals((-np.inf, np.inf))),
            create_track_periods(get_track_stem(path) if by_hour else day, by_hour),
        )


def _compare_dated_records(
    options: BoutEvaluationOptions, observer: Path, mapper: LabelMapper, emit_note: EmitNote
) -> Iterator[BoutComparison]:
    headings = parse_column_options(options.columns)
    with _open_dated_source(options) as source:
        calendar = source.calendar
        start = parse_time(options.start, calendar.zone) if options.start else None
        records = []
        for path in list_track_files(observer, emit_note):
            file_records = read_observer_file(path, headings, calendar.zone, start)
            if not file_records:
                emit_note(f"Omitted {path}: it has no labels.")
            records += file_records
        previous: dict[str, list[tuple[Path, Intervals]]] = defaultdict(list)
        unobserved = []
        for animal, record in _select_records(records, source.animals, options, emit_note):
            origin_s = _find_origin(record, start, calendar.zone, emit_note)
            reference = build_reference(record, mapper, emit_note).shift_times(origin_s or 0)
            _check_overlap(animal, record.path, reference.watched, previous[animal])
            previous[animal].append((record.path, reference.watched))
            comparison = compare_with_observer(
                animal,
                reference,
                source.read_bouts(animal, reference.watched),
                partial(calendar.get_hour, origin_s)
                if options.by == "hour"
                else partial(calendar.get_day, animal),
            )
            if not comparison.pairs:
                unobserved.append(f"{animal} in {record.path.name}")
            yield comparison
        if unobserved:
            emit_note(f"Found no time to compare for: {format_name_list(unobserved)}.")


def _select_records(
    records: Sequence[ObserverRecord],
    animals: Sequence[str],
    options: BoutEvaluationOptions,
    emit_note: EmitNote,
) -> list[tuple[str, ObserverRecord]]:
    """Return each record with its animal: from its content, or else from its file name."""
    names = [record.animal or parse_track_name(record.path)[0] for record in records]
    names = [name if name in animals else remove_animal_prefix(name) for name in names]
    if len(records) == 1 and not records[0].animal and (options.animal or len(animals) == 1):
        return [(options.animal or animals[0], records[0])]
    check_spelling(names, animals)
    if options.animal and len(set(names)) == 1 and names[0] not in animals:
        emit_note(f"Scored the labels of {names[0]} as animal {options.animal}.")
        return [(options.animal, record) for record in records]
    selected = _select_animals(names, animals, options, emit_note)
    return [pair for pair in zip(names, records, strict=True) if pair[0] in selected]


def _select_animals(
    names: Sequence[str],
    animals: Sequence[str],
    options: BoutEvaluationOptions,
    emit_note: EmitNote,
) -> set[str]:
    selected = set(names) & set([options.animal] if options.animal else animals)
    if names and not selected and not options.animal:
        raise DataError(
            f"{options.source} has none of the animals {format_name_list(sorted(set(names)))}. "
            "Correct the IDs, or give --animal."
        )
    if omitted := sorted(set(names) - selected):
        reason = "--animal excludes" if options.animal else f"{options.source} does not have"
        emit_note(f"Omitted the animals that {reason}: {format_name_list(omitted)}.")
    return selected


def _find_origin(
    record: ObserverRecord, start: datetime | None, zone: tzinfo | None, emit_note: EmitNote
) -> float | None:
    """Return the Unix time from which a record's times count, or None if they are Unix times."""
    if record.is_dated:
        return None
    if start:
        return start.timestamp()
    if record.observation_date:
        start_s = parse_time(record.observation_date, zone).timestamp()
        emit_note(
            f"Took the start of each observation in {record.path} from its Observation date. "
            "BORIS sets that to the time of coding unless it is edited."
        )
        return start_s
    reading = parse_timestamp(get_track_stem(record.path))
    if reading is None or reading.ambiguous_zone:
        raise ConfigError(
            f"The times in {record.path} are relative. Give --start, or put the start in the file "
            "name: 0042_2026-05-04T06-00-00.txt."
        )
    return parse_time(reading.timestamp.isoformat(), zone).timestamp()


def _check_overlap(
    animal: str, path: Path, watched: Intervals, others: Sequence[tuple[Path, Intervals]]
) -> None:
    for other_path, other in others:
        if other[0, 0] < watched[-1, 1] and watched[0, 0] < other[-1, 1]:
            overlap = intersect_intervals(watched, other)
            if np.diff(overlap).sum() > min(MAX_OVERLAP_S, np.diff(watched).sum() / 2):
                raise DataError(
                    f"{other_path} and {path} both have an observation of animal {animal} at "
                    f"{format_time(overlap[0, 0])}. Score them separately, or give each its own "
                    "start instead of --start."
                )


def _compare_monitor(
    options: BoutEvaluationOptions, path: Path, emit_note: EmitNote
) -> Iterator[BoutComparison]:
    with _open_dated_source(options) as source:
        calendar = source.calendar
        timing = MonitorTiming(
            calendar.zone, calendar.get_day_start_s, options.period_min, options.stamped_at_end
        )
        readings = read_monitor_table(
            path, parse_column_options(options.columns), timing, emit_note
        )
        if options.by == "day" and calendar.zone is None:
            raise ConfigError("--by day requires the farm's time zone. Give --tz.")

        def get_period(reading: MonitorReading) -> Period:
            duration_min = (reading.end_s - reading.start_s) / MINUTE_S
            if options.by == "day":
                day = calendar.get_day(reading.animal, reading.start_s)
                # A daily row is a whole day, even if the monitor's day starts at another time.
                return day._replace(whole_min=0) if duration_min > day.whole_min / 2 else day
            if options.by == "hour" and duration_min < HOUR_S / MINUTE_S:
                return calendar.get_hour(None, reading.start_s)
            name = calendar.get_hour(reading.start_s, reading.start_s).name
            return Period(name, reading.start_s, reading.end_s)

        names = [reading.animal for reading in readings]
        check_spelling(names, source.animals)
        selected, omitted_count = _select_animals(names, source.animals, options, emit_note), 0
        for animal, group in groupby(readings, lambda reading: reading.animal):
            if animal in selected:
                rows = list(group)
                intervals = merge_intervals([(row.start_s, row.end_s) for row in rows])
                comparison, count = compare_with_monitor(
                    rows, source.read_bouts(animal, intervals), get_period, options.min_coverage
                )
                omitted_count += count
                yield comparison
        if omitted_count:
            emit_note(
                f"Omitted {omitted_count} rows with coverage below {options.min_coverage:.0%}."
            )


@contextmanager
def _open_dated_source(options: BoutEvaluationOptions) -> Iterator[_DatedSource]:
    if not options.is_database:
        if options.source.is_dir() or options.start is None:
            raise ConfigError(
                f"The reference has clock times, but the times in {options.source} are relative. "
                "Give one track and its --start, or a database."
            )
        if options.day_start:
            raise ConfigError(f"--day-start applies to a database. Omit it for {options.source}.")
        zone = parse_zone(options.tz) if options.tz else None
        start = parse_time(options.start, zone)
        model = load_bout_model(options.bout_model)
        estimated = read_track_bouts(options.source, model, options.times_only)
        estimated = estimated.shift_times(start.timestamp())
        animal = options.animal or parse_track_name(options.source)[0]
        yield _DatedSource(PeriodCalendar(zone), [animal], lambda *_: estimated)
        return
    if options.times_only:
        raise ConfigError(f"--times-only applies to tracks. Omit it for {options.source}.")
    with open_database(options.source) as herd:
        model_path = str(options.bout_model) if options.bout_model else None
        farm = read_farm(herd, tz=options.tz, day_start=options.day_start, bout_model=model_path)
        check_animals(herd, [options.animal] if options.animal else [])
        read_bouts = partial(read_database_bouts, herd, farm.bout_model)
        calendar = PeriodCalendar(farm.zone, farm if farm.zone else None)
        yield _DatedSource(calendar, list_animals(herd), read_bouts)
