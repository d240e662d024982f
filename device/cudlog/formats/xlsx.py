"""Conversion of Excel workbooks to tab-separated text, for the readers of text tables."""

import csv
import io
import re
import warnings
from contextlib import closing
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from cudlog.errors import FormatError
from cudlog.formats.text import MAX_TEXT_BYTES

_ZIP_SIGNATURE = b"PK\x03\x04"
_MAX_CELL_COUNT = 20_000_000  # with the empty cells that precede a filled one
_MAX_EPOCH_YEAR = 1904  # Excel counts days from 1900, or in old Mac workbooks from 1904
_SIGNIFICANT_DIGITS = 15  # Excel's precision, and the length of an ISO 11784 animal ID


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE


def read_sheets(path: Path) -> dict[str, str]:
    """Return the text of each visible sheet that has content, by title. Row n is record n.

    Raises FormatError if the file is not an .xlsx workbook, or is too large.
    """
    import openpyxl  # imported on use: it is slow to load

    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                raise ValueError(f"it expands to over {MAX_TEXT_BYTES // 10**6} MB")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
        ):
            sheets = (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible")
            texts = {sheet.title: _format_sheet(sheet) for sheet in sheets}
    except Exception as error:  # openpyxl passes on the errors of its ZIP and XML parsers
        raise FormatError(
            f"{path} cannot be read as an .xlsx workbook ({error}). Save it as CSV UTF-8."
        ) from error
    return {title: text for title, text in texts.items() if text.strip()}


def _format_sheet(sheet: Any) -> str:
    sheet.reset_dimensions()  # some programs store a wrong size, which would truncate the sheet
    output, cell_count = io.StringIO(), 0
    writer = csv.writer(output, delimiter="\t", lineterminator="\n")
    for row in sheet.iter_rows():
        if (cell_count := cell_count + len(row)) > _MAX_CELL_COUNT:
            raise ValueError(f"sheet {sheet.title!r} has over {_MAX_CELL_COUNT:,} cells")
        writer.writerow(map(_format_cell, row))
    return output.getvalue()


def _format_cell(cell: Any) -> str:
    """Return the value as text, with the leading zeros and the time of day that Excel shows."""
    match cell.value:
        case None:
            return ""
        case datetime() as value:
            format_codes = re.sub(r'\[.*?\]|".*?"', "", cell.number_format).lower()
            if value.year <= _MAX_EPOCH_YEAR and not re.search("[dy]", format_codes):
                return str(value.time())  # a series of clock times that was filled past midnight
            is_date_only = value.time() == time() and "h" not in format_codes
            return str(value.date() if is_date_only else value)
        case timedelta() as value:
            minutes, seconds = divmod(value.total_seconds(), 60)
            return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(
                ".000"
            )
        case int() | float() as value if not isinstance(value, bool):
            text = f"{value:.{_SIGNIFICANT_DIGITS}g}"
            if text.isdigit() and re.fullmatch("0+", cell.number_format):
                return text.zfill(len(cell.number_format))
            return text
        case value:
            return " ".join(str(value).splitlines())
