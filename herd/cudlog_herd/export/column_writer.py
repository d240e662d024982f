"""CSV and JSON output for millions of rows. The text equals that of `write_table`.

Each distinct value is formatted once, and NumPy assembles the lines.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from cudlog.formats.table_writer import write_table
from cudlog_herd.export.events import ColumnBatch

type _Fragment = NDArray[np.bytes_] | bytes
"""A part of every line: one text for each line, or a constant."""


def write_column_batches(
    batches: Iterable[ColumnBatch], columns: Sequence[str], output_format: str, file: TextIO
) -> None:
    """Write csv or json. A column has numbers, text or datetime64[ms] times in UTC."""
    is_json = output_format == "json"
    if is_json:
        prefixes = [f", {json.dumps(name)}: " for name in columns]
        prefixes[0] = ",\n  {" + prefixes[0].removeprefix(", ")
        file.write("[")
    else:
        prefixes = ["", *[","] * (len(columns) - 1)]
        write_table([], columns, output_format, file)
    skip_length = int(is_json)  # no comma precedes the first JSON record
    for batch in batches:
        if row_count := len(batch[columns[0]]):
            fragments: list[_Fragment] = []
            for prefix, name in zip(prefixes, columns, strict=True):
                fragments += [prefix.encode(), *_format_column(batch[name], is_json)]
            fragments.append(b"}" if is_json else b"\n")
            file.write(_join_fragments(fragments, row_count)[skip_length:])
            skip_length = 0
    file.write("\n]\n" if is_json else "")


def _format_column(values: NDArray[Any], is_json: bool) -> Iterator[_Fragment]:
    if values.dtype.kind == "M":
        quote = b'"' if is_json else b""
        seconds, milliseconds = np.divmod(values.astype(np.int64) % 60_000, 1000)
        yield quote
        yield _map_distinct(values.astype("datetime64[m]"), lambda time: f"{time:%Y-%m-%dT%H:%M}")
        yield _map_distinct(seconds, ":{:02}".format)
        yield _map_distinct(milliseconds, ".{:03}Z".format)
        yield quote
    elif values.dtype.kind == "U":
        yield _map_distinct(values, json.dumps if is_json else _format_csv_cell)
    else:
        distinct, indices = np.unique(values, return_inverse=True)
        array = msgspec.json.encode(distinct.tolist())[1:-1]  # NaN becomes null
        yield np.array((array if is_json else array.replace(b"null", b"")).split(b","))[indices]


def _map_distinct(values: NDArray[Any], format_value: Callable[[Any], str]) -> _Fragment:
    if np.all(values == values[0]):
        return format_value(values[0].item()).encode()
    distinct, indices = np.unique(values, return_inverse=True)
    return np.array([format_value(value).encode() for value in distinct.tolist()])[indices]


def _format_csv_cell(text: str) -> str:
    line = io.StringIO()
    write_table([], [text, ""], "csv", line)
    return line.getvalue().removesuffix(",\n")


def _join_fragments(fragments: list[_Fragment], row_count: int) -> str:
    arrays = [np.asarray(fragment) for fragment in fragments]
    lines = np.empty(row_count, [(str(index), array.dtype) for index, array in enumerate(arrays)])
    for index, array in enumerate(arrays):
        lines[str(index)] = array
    return lines.tobytes().translate(None, b"\0").decode()  # NUL pads the shorter texts
