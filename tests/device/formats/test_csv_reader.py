from datetime import UTC, date

import pytest

from cudlog.errors import FormatError
from cudlog.formats.csv_reader import read_table


@pytest.fixture
def read_rows(tmp_path):
    def read_rows(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        rows = read_table(tmp_path / "t.csv", ("animal", "date", "intake_kg"), {"cow": "animal"})
        return [
            (row.get_text("animal"), row.parse_date("date"), row.parse_number("intake_kg"))
            for row in rows
        ]

    return read_rows


@pytest.mark.parametrize(
    "text",
    [
        "animal,date,intake_kg\n0042,2026-03-04,18.125\n7,2026-03-25,1200.5\n",
        "\ufeffCow;Date;Intake (kg)\r\n0042;04.03.2026;18,125\r\n7;25.03.2026;1.200,5\r\n",
        'Trial 3, spring\n\nINTAKE KG,animal,date,\n18.125,0042,3/4/26,\n,,,\n"1,200.5",7,3/25/26,',
        "sep=;\nanimal;date;intake_kg\n0042;04/03/2026;18,125\n7;25/03/2026;1 200,5\n",
        "animal\tdate\tintake_kg\tnote\n 0042 \t4 Mar 2026\t18,125\n7\tMarch 25, 2026\t1200,5\tx\n",
        'animal,date,intake_kg\n="0042",2026/03/04,18.125\n7,2026-03-25 00:00:00,1.2005E3\n',
    ],
)
def test_read_table_accepts_spreadsheet_dialect(read_rows, text):
    assert read_rows(text) == [("0042", date(2026, 3, 4), 18.125), ("7", date(2026, 3, 25), 1200.5)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,03/04/2026,2", "line 2: In '03/04/2026' either the day or the month"),
        ('1,2026-03-04,"1,234"', "line 2: '1,234' in 'intake_kg' could be"),
        ("1,2026-03-04,18,5", "line 2: There are more cells"),
        ("1,2026-03-04,nan", "line 2: 'nan' in 'intake_kg' is not a number"),
        (",2026-03-04,2", "line 2: The column 'animal' is empty"),
        ('"1,2026-03-04,2\n2,2026-03-04,2', "Check its quotes"),
    ],
)
def test_read_table_reports_invalid_cell_with_line(read_rows, row, message):
    with pytest.raises(FormatError, match=message):
        read_rows(f"animal,date,intake_kg\n{row}\n")


def test_read_table_names_missing_column(read_rows):
    with pytest.raises(FormatError, match="no column 'date'"):
        read_rows("animal,intake_kg\n")


def test_read_table_names_duplicate_column(read_rows):
    with pytest.raises(FormatError, match="two columns for 'date'"):
        read_rows("animal,date,intake_kg,Date\n")


def test_read_table_ignores_invalid_utf8_in_unused_cell(read_rows):
    rows = read_rows("animal;date;intake_kg;note\nRosa;2026-03-04;2;prés\n", "cp1252")
    assert rows[0][0] == "Rosa"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_read_table_rejects_invalid_utf8_in_used_cell(read_rows, encoding):
    with pytest.raises(FormatError, match="UTF-8"):
        read_rows("animal;date;intake_kg\nRosé;2026-03-04;2\n", encoding)


def test_parse_time_applies_zone_only_without_offset(tmp_path):
    (tmp_path / "t.csv").write_text("at\n2026-03-04 10:00\n2026-03-04 12:00+02:00\n")
    naive, aware = read_table(tmp_path / "t.csv", ["at"])
    assert naive.parse_time("at", UTC) == aware.parse_time("at", None)


def test_get_heading_keeps_spelling(tmp_path):
    (tmp_path / "t.csv").write_text("animal,Milk (kg)\n7,31\n")
    assert read_table(tmp_path / "t.csv", ["animal"])[0].get_heading("milk_kg") == "Milk (kg)"


def test_duplicate_column_is_rejected_only_if_read(tmp_path):
    (tmp_path / "t.csv").write_text("animal,Fat (%),Fat\n7,4.1,\n")
    [row] = read_table(tmp_path / "t.csv", ["animal"])
    assert row.has_value("fat")
    with pytest.raises(FormatError, match="columns 2 and 3"):
        row.parse_number("fat")


@pytest.mark.parametrize(("header", "expected"), [("Cow No.,x", "1"), ("Cow No.,Cow", "2")])
def test_alias_of_alias_has_lowest_priority(tmp_path, header, expected):
    (tmp_path / "t.csv").write_text(f"{header}\n1,2\n")
    [row] = read_table(tmp_path / "t.csv", ["animal"], {"cow": "animal", "cow_no": "cow"})
    assert row.get_text("animal") == expected
