"""Assignments and exclusions as CSV rows."""

import math
from datetime import tzinfo
from pathlib import Path

from cudlog.errors import ConfigError, FormatError
from cudlog.formats.csv_reader import CsvRow, read_table
from cudlog.formats.datetimes import format_time
from cudlog_herd.formats.csv_aliases import ANIMAL_ALIASES, RANGE_ALIASES
from cudlog_herd.store.assignments import MAX_CHANNEL, Assignment

ASSIGNMENT_COLUMNS = ("row", "device", "channel", "animal", "from", "to", "excluded")
_FALSE_VALUES = ("no", "n", "false", "0")  # a yes/no column, instead of a reason
_ALIASES = {
    **ANIMAL_ALIASES,
    **dict.fromkeys(("device_id", "logger", "halter"), "device"),
    **RANGE_ALIASES,
    **dict.fromkeys(("exclude", "exclusion"), "excluded"),
}


def read_assignments(path: Path, zone: tzinfo | None) -> list[Assignment]:
    """Read a table with the columns device, animal and from; to, channel and excluded are optional.

    `zone` applies to times without a UTC offset. Raises FormatError.
    """
    rows = read_table(path, ("device", "animal", "from"), _ALIASES)
    if not rows:
        raise FormatError(f"{path} has no rows below its header. Add a row for each assignment.")
    columns = {column for row in rows for column in row.cells if column}
    unknown_columns = sorted(columns.difference(ASSIGNMENT_COLUMNS))
    if unknown_columns and "to" not in columns:
        raise FormatError(
            f"{path} has no column 'to', and the unknown column {unknown_columns[0]!r} may hold "
            "the end times. Rename it, or add an empty column 'to'."
        )
    return [_parse_row(row, zone) for row in rows]


def format_assignment_row(assignment: Assignment, zone: tzinfo) -> dict[str, object]:
    """Return a row of ASSIGNMENT_COLUMNS that `read_assignments` can read back."""
    return {
        "row": assignment.id,
        "device": assignment.device,
        "channel": assignment.channel,
        "animal": assignment.animal,
        "from": format_time(assignment.start_s, zone),
        "to": format_time(assignment.end_s, zone) if assignment.end_s < math.inf else None,
        "excluded": assignment.exclusion_reason,
    }


def _parse_row(row: CsvRow, zone: tzinfo | None) -> Assignment:
    device, animal, reason = (
        row.get_text(column) if row.has_value(column) else None
        for column in ("device", "animal", "excluded")
    )
    if reason and reason.lower() in _FALSE_VALUES:
        reason = None
    channel = row.parse_number("channel") if row.has_value("channel") else None
    if channel is not None and channel not in range(1, MAX_CHANNEL + 1):
        raise row.create_error(
            f"The channel {row.get_text('channel')!r} is invalid. Give 1 to {MAX_CHANNEL}."
        )
    start_s = row.parse_time("from", zone).timestamp()
    end_s = row.parse_time("to", zone).timestamp() if row.has_value("to") else math.inf
    try:
        return Assignment(device, int(channel) if channel else None, animal, start_s, end_s, reason)
    except ConfigError as error:
        raise row.create_error(str(error)) from error
