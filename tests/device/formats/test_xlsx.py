from datetime import date, datetime, time

import pytest
from openpyxl import Workbook

from cudlog.errors import FormatError
from cudlog.formats.csv_reader import read_table
from cudlog.formats.labels import Label, read_track


@pytest.fixture
def save_workbook(tmp_path):
    def save_workbook(*sheets, number_format=None):
        workbook = Workbook()
        for rows in sheets:
            sheet = workbook.create_sheet()
            for row in rows:
                sheet.append(row)
            if number_format:
                sheet["A2"].number_format = number_format
        workbook.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return save_workbook


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        ("0042", "@", "0042"),
        (42, "0000", "0042"),
        (42.0, None, "42"),
        (372212345678901, None, "372212345678901"),
        (18.125, "0", "18.125"),
        (date(2026, 5, 1), None, "2026-05-01"),
        (datetime.fromisoformat("2026-05-01T00:00"), "dd/mm/yy hh:mm", "2026-05-01 00:00:00"),
        (datetime.fromisoformat("2026-05-01T14:30"), "dd/mm/yy", "2026-05-01 14:30:00"),
        (time(6, 30), None, "06:30:00"),
        (1.25, "h:mm", "06:00:00"),
    ],
)
def test_cell_is_read_as_text(save_workbook, value, number_format, expected):
    path = save_workbook([["Value"], [value]], number_format=number_format)
    assert [row.get_text("value") for row in read_table(path, ["value"])] == [expected]


def test_error_gives_row_number_of_sheet(save_workbook):
    path = save_workbook([["Notes"]], [["Trial 3"], [], ["animal", "kg"], ["7", "heavy"]])
    with pytest.raises(FormatError, match="line 4"):
        read_table(path, ["animal", "kg"])[0].parse_number("kg")


def test_several_matching_sheets_are_rejected(save_workbook):
    path = save_workbook([["animal"], ["7"]], [["animal"], ["8"]])
    with pytest.raises(FormatError, match="several sheets"):
        read_table(path, ["animal"])


def test_truncated_workbook_is_rejected(save_workbook):
    path = save_workbook([["animal"], ["7"]])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(FormatError, match="cannot be read as an"):
        read_table(path, ["animal"])


@pytest.mark.parametrize("header", [[], ["Start", "End", "Kind"]])
def test_workbook_is_read_as_track(save_workbook, header):
    assert read_track(save_workbook([header, [0.5, 1.25, "b"]])) == [Label(0.5, 1.25, "bite")]
