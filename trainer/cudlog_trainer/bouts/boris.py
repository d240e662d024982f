"""The "aggregated events" and "tabular events" exports of BORIS, versions 7 to 9."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudlog.formats.csv_reader import CsvRow, normalise_column_name
from cudlog.formats.labels import Label
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_trainer.bouts.observer_records import MIN_UNIX_TIME_S, ObserverRecord
from cudlog_trainer.bouts.reference_tables import TableHeader, iter_first_lines

_BORIS_COLUMNS = {"observation_id", "behavior_type", "behavioral_category", "media_file_path"}
_NO_SUBJECT = "No focal subject"


def is_boris_header(header: TableHeader) -> bool:
    names = set(header.names)
    return "behavior" in names and bool(names & _BORIS_COLUMNS or {"subject", "status"} <= names)


def read_boris_export(path: Path, header: TableHeader) -> list[ObserverRecord]:
    """Return one record for each observation and subject. Raises FormatError."""
    is_aggregated = "start" in header.sources
    rows = header.read_rows(path, ("behaviour", *(("start", "end") if is_aggregated else ["time"])))
    # Version 7 writes these fields above the header.
    preamble = {
        normalise_column_name(cells[0]): cells[1].strip()
        for cells in iter_first_lines(path)
        if len(cells) > 1 and not any(cells[2:])
    }
    groups = defaultdict(list)
    for row in rows:
        for name in ("observation_date", "time_offset_s"):
            row.cells.setdefault(name, preamble.get(name, ""))
        groups[row.get_text("observation_id", ""), row.get_text("animal", "")].append(row)

    records = []
    for (_, subject), group in groups.items():
        labels = sorted(map(_parse_interval, group) if is_aggregated else _pair_events(group))
        is_dated = labels[0].start_s > MIN_UNIX_TIME_S
        origin_s = 0 if is_dated else _find_origin(group[0], labels[0].start_s)
        labels = [Label(start - origin_s, end - origin_s, kind) for start, end, kind in labels]
        animal = subject if subject not in ("", _NO_SUBJECT) else None
        start = group[0].get_text("observation_date", "") or None
        records.append(ObserverRecord(path, animal, labels, is_dated, start))
    return records


def _find_origin(row: CsvRow, first_event_s: float) -> float:
    """Return the event time at which the observation starts."""
    clock = re.search(r"[ T](\d\d?):(\d\d)(?::(\d\d))?", row.get_text("observation_date", ""))
    if clock and row.get_text("observation_type", "").lower().startswith("live"):
        # With the setting "Start from current time", events are in seconds since midnight.
        start_s = HOUR_S * int(clock[1]) + MINUTE_S * int(clock[2]) + int(clock[3] or 0)
        if start_s > HOUR_S and first_event_s > start_s - MINUTE_S:
            return start_s
    return row.parse_number("time_offset_s") if row.has_value("time_offset_s") else 0


def _get_label_text(row: CsvRow) -> str:
    """Join the behaviour and its modifiers: "lying" with "ruminating" is rumination."""
    modifiers = (cell for name, cell in row.cells.items() if name.startswith("modifier"))
    words = (word for cell in modifiers for word in cell.split("|") if word not in ("", "None"))
    return " ".join([row.get_text("behaviour"), *words])


def _parse_interval(row: CsvRow) -> Label:
    start_s = row.parse_number("start")
    is_point = row.get_text("behavior_type", "").upper() == "POINT"
    end_s = start_s if is_point else row.parse_number("end")
    if end_s < start_s:
        raise row.create_error(f"Stop {end_s:g} s is before start {start_s:g} s. Correct it.")
    return Label(start_s, end_s, _get_label_text(row))


def _pair_events(rows: Sequence[CsvRow]) -> Iterator[Label]:
    open_rows: dict[str, CsvRow] = {}
    for row in rows:
        status = row.get_text("behavior_type" if "behavior_type" in row.cells else "status").upper()
        text, time_s = _get_label_text(row), row.parse_number("time")
        if status == "POINT":
            yield Label(time_s, time_s, text)
        elif status == "START" and text not in open_rows:
            open_rows[text] = row
        elif (
            status == "STOP"
            and text in open_rows
            and (start_s := open_rows.pop(text).parse_number("time")) <= time_s
        ):
            yield Label(start_s, time_s, text)
        else:
            raise _create_pairing_error(row, f"{status} of {text!r} is unexpected")
    for text, row in open_rows.items():
        raise _create_pairing_error(row, f"START of {text!r} has no STOP")


def _create_pairing_error(row: CsvRow, problem: str) -> Exception:
    return row.create_error(f"{problem}. Fix the unpaired events in BORIS, and export again.")
