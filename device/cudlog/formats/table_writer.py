"""Tabular output as aligned text, CSV or JSON."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from cudlog.formats.text import escape_control_characters

TABLE_FORMATS = ("table", "csv", "json")


def write_table(
    rows: Iterable[Mapping[str, object]],
    columns: Sequence[str],
    output_format: str = "table",
    file: TextIO | None = None,
) -> None:
    """Write `rows` in one of TABLE_FORMATS, to `file` or else to standard output.

    None becomes an empty cell, or null in JSON. Numbers are not rounded.
    """
    file = file or sys.stdout
    records = (list(map(row.get, columns)) for row in rows)
    if output_format == "csv":
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_formula, columns))
        writer.writerows(map(escape_formula, record) for record in records)
    elif output_format == "json":
        file.write("[")
        for index, record in enumerate(records):
            line = json.dumps(dict(zip(columns, record, strict=True)), default=str)
            file.write(f"{',' if index else ''}\n  {line}")
        file.write("\n]\n")
    else:
        print(_format_aligned_table(records, columns), file=file)


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if not isinstance(value, str):
        return value
    value = value.replace("\r", "\n")
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def _format_aligned_table(records: Iterable[list[object]], columns: Sequence[str]) -> str:
    from tabulate import tabulate  # imported on use: `status` and `run` must start quickly

    table = [
        [escape_control_characters(cell) if isinstance(cell, str) else cell for cell in record]
        for record in records
    ]
    text_columns = {
        index for record in table for index, cell in enumerate(record) if isinstance(cell, str)
    }
    return str(tabulate(table, columns, disable_numparse=sorted(text_columns), floatfmt=""))
