import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.formats.csv_reader import read_table
from cudlog.formats.table_writer import write_table

ROWS = [{"animal": "0042", "kg": -1.5}, {"animal": "1e3", "kg": None}]
SPECIAL_TEXT = st.text(st.sampled_from('=+-@\t\r\n ",;a\x1b'), min_size=1)


def format_table(rows, output_format):
    file = io.StringIO()
    write_table(rows, ["animal", "kg"], output_format, file)
    return file.getvalue()


def test_csv_keeps_ids_as_text():
    assert format_table(ROWS, "csv") == "animal,kg\n0042,-1.5\n1e3,\n"


def test_aligned_table_keeps_ids_as_text():
    assert format_table(ROWS, "table").split()[4:] == ["0042", "-1.5", "1e3"]


@pytest.mark.parametrize("rows", [ROWS, []])
def test_json_round_trips(rows):
    assert json.loads(format_table(rows, "json")) == rows


def test_escaped_formula_round_trips(tmp_path):
    animals = ["=1+1", "-7", "'t Hoekje"]
    path = tmp_path / "animals.csv"
    path.write_text(format_table([{"animal": animal} for animal in animals], "csv"))
    assert [row.get_text("animal") for row in read_table(path, ["animal"])] == animals


@given(SPECIAL_TEXT)
def test_csv_cell_is_never_a_formula(text):
    _, (cell, _) = csv.reader(io.StringIO(format_table([{"animal": text, "kg": 1}], "csv")))
    assert not cell.lstrip().startswith(tuple("=+-@"))


@given(SPECIAL_TEXT)
def test_aligned_table_has_no_terminal_escape(text):
    assert "\x1b" not in format_table([{"animal": text, "kg": 1}], "table")
