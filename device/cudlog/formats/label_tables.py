"""Label tables with a header row: Raven selection tables, and tracks edited in a spreadsheet.

Users name their own columns, so a column is identified by its values as well as by its name.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath

from cudlog.errors import FormatError
from cudlog.formats.csv_reader import SEPARATORS, CsvRow, normalise_column_name, read_table
from cudlog.formats.text import format_name_list

_START_NAMES = ("begin_time", "begin", "start_time", "start", "onset")
_END_NAMES = ("end_time", "stop_time", "end", "stop", "offset")
_TIME_COLUMNS = {
    f"{name}{unit}": column
    for column, names in (("start", _START_NAMES), ("end", _END_NAMES))
    for name in names
    for unit in ("", "_s", "_sec", "_seconds")
    if f"{name}{unit}" != column
}
_KIND_COLUMNS = ("kind", "annotation", "label", "event", "class", "behaviour", "behavior")
_FILE_COLUMNS = ("begin_file", "begin_path")
_RAVEN_STANDARD_COLUMN = re.compile(r"start|end|selection|view|channel|(begin|end|file)_.*|")
_REMARK_COLUMN = re.compile(r"(note|comment|remark|observer|annotator)s?")
_NUMBER = re.compile(r"[+-]?(?:[\d\s.,:]+(?:e[+-]?\d+)?|inf(?:inity)?)", re.IGNORECASE)
_CLOCK_DURATION = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")


def is_label_header(line: str) -> bool:
    names = map(normalise_column_name, re.split(f"[{SEPARATORS}]", line))
    return {"start", "end"} <= {_TIME_COLUMNS.get(name, name) for name in names}


def read_file_stems(path: Path) -> list[str]:
    """Return the stems of the audio files that the table names, in order of first use."""
    rows = read_table(path, ("start", "end"), _TIME_COLUMNS)
    return list(filter(None, dict.fromkeys(map(_get_file_stem, rows))))


def read_label_table(
    path: Path, recording: Path | None, channel: int | None, is_known_kind: Callable[[str], bool]
) -> Iterator[tuple[float, float, str]]:
    """Yield the start, the end and the kind, as it is spelled, of each selection."""
    rows = read_table(path, ("start", "end"), _TIME_COLUMNS)
    kind_column = _find_kind_column(path, rows, is_known_kind)
    stems = list(filter(None, dict.fromkeys(map(_get_file_stem, rows))))
    if recording and len(stems) > 1:
        rows = [row for row in rows if _get_file_stem(row).casefold() == recording.stem.casefold()]
        if not rows or not rows[0].has_value("file_offset_s"):
            raise FormatError(
                f"{path} covers several files ({format_name_list(stems, 3)}), but has no File "
                f"Offset (s) for {recording.name}. Add that measurement in Raven."
            )
    # Raven repeats a selection for each view and each channel that it covers.
    selections: dict[tuple[str, float, float], str] = {}
    for row in _select_channel(path, rows, channel):
        start_s, end_s = _parse_seconds(row, "start"), _parse_seconds(row, "end")
        if not 0 <= start_s <= end_s:
            raise row.create_error(
                f"Start {start_s:g} s and end {end_s:g} s must satisfy 0 <= start <= end."
            )
        # Begin Time counts from the first file of a sequence, even if that has no selection.
        if recording and row.has_value("file_offset_s"):
            offset_s = _parse_seconds(row, "file_offset_s")
            if abs(offset_s - start_s) > 1e-3:  # Raven rounds the offset to 0.1 ms
                start_s, end_s = offset_s, offset_s + end_s - start_s
        key = (row.get_text("selection", str(row.line)), start_s, end_s)
        selections[key] = row.get_text(kind_column, "") or selections.get(key, "")
    return ((start_s, end_s, kind) for (_, start_s, end_s), kind in selections.items())


def _get_file_stem(row: CsvRow) -> str:
    name = next((row.cells[column] for column in _FILE_COLUMNS if row.has_value(column)), "")
    return PureWindowsPath(name).stem  # it accepts both path separators


def _parse_seconds(row: CsvRow, column: str) -> float:
    if match := _CLOCK_DURATION.fullmatch(row.get_text(column)):
        return 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", "."))
    return row.parse_number(column)


def _select_channel(path: Path, rows: list[CsvRow], channel: int | None) -> list[CsvRow]:
    rows_by_channel: dict[str, list[CsvRow]] = {}
    for row in rows:
        rows_by_channel.setdefault(row.get_text("channel", ""), []).append(row)
    selection_sets = {
        frozenset(_parse_seconds(row, "start") for row in channel_rows)
        for channel_rows in rows_by_channel.values()
    }
    if len(selection_sets) <= 1:
        return next(iter(rows_by_channel.values()), [])
    if str(channel) not in rows_by_channel:
        reason = f"none on channel {channel}" if channel else "they may be different animals"
        raise FormatError(
            f"{path} has different labels on channels {format_name_list(sorted(rows_by_channel))}, "
            f"and {reason}. Save one table for each channel."
        )
    return rows_by_channel[str(channel)]


def _find_kind_column(path: Path, rows: list[CsvRow], is_known_kind: Callable[[str], bool]) -> str:
    """Prefer a column of known kinds, then a conventional name, then the first column of text."""
    values_by_column: dict[str, list[str]] = {}
    for row in rows:
        for column, cell in row.cells.items():
            values = values_by_column.setdefault(column, [])
            if row.has_value(column) and not _RAVEN_STANDARD_COLUMN.fullmatch(column):
                values.append(cell)
    conventional = [column for column in _KIND_COLUMNS if values_by_column.get(column)]
    text_columns = [
        column
        for column, values in values_by_column.items()
        if not all(map(_NUMBER.fullmatch, values))
    ]
    known_columns = [
        column
        for column in text_columns
        if 2 * sum(map(is_known_kind, values_by_column[column])) > len(values_by_column[column])
        and 2 * len(values_by_column[column]) >= len(rows)
    ]
    if preferred := [column for column in conventional if column in known_columns]:
        return preferred[0]
    if len({tuple(values_by_column[column]) for column in known_columns}) > 1:
        raise FormatError(
            f"{path} has kinds in the columns {format_name_list(known_columns)}. "
            "Rename the one to use to 'kind'."
        )
    custom = [column for column in text_columns if not _REMARK_COLUMN.fullmatch(column)]
    named = [column for column in conventional if column in text_columns]
    return next(iter((*known_columns, *named, *custom, *conventional, *text_columns)), "kind")
