from datetime import date

import pytest

from cudlog.errors import DataError, FormatError
from cudlog_herd.trials.design import CowPeriod, read_design

HEADER = "animal,period,treatment,start,end,adaptation_days\n"
DESIGN = f"{HEADER}0042,1,hay,2026-05-01,2026-05-03,1\n0042,2,grass,2026-05-04,2026-05-07,1\n"


def write_design(directory, text):
    (path := directory / "design.csv").write_text(text, encoding="utf-8")
    return path


def test_read_design_accepts_european_spreadsheet(tmp_path):
    text = "Trial 7;;\nCow;Period;Diet;From;To;Block\n\n0042;1;hay;01.05.2026;03.05.2026;B\n"
    expected = CowPeriod("0042", "1", "hay", date(2026, 5, 1), date(2026, 5, 3), 0, {"block": "B"})
    assert read_design(write_design(tmp_path, text)) == [expected]


def test_read_design_selects_animals(tmp_path):
    path = write_design(tmp_path, f"{DESIGN}7,1,hay,2026-05-01,2026-05-03,1\n")
    assert [entry.animal for entry in read_design(path, ["7"])] == ["7"]


def test_read_design_rejects_absent_animal(tmp_path):
    with pytest.raises(DataError, match="no row for animal '7'"):
        read_design(write_design(tmp_path, DESIGN), ["7"])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (HEADER, "no rows"),
        (DESIGN.replace("05-04", "05-03"), "line 3: .* periods '1' and '2' on 2026-05-03"),
        (DESIGN.replace("0042,2", "0042,1"), "line 3: .* line 2 too"),
        (DESIGN.replace("2026-05-03", "2026-04-03"), "line 2: .* not a period"),
        (DESIGN.replace("2026-05-07", "2062-05-07"), "line 3: .* not a period"),
        (DESIGN.replace("03,1", "03,3"), "line 2: adaptation_days is 3 "),
        (DESIGN.replace("03,1", "03,0.5"), "line 2: adaptation_days is 0.5 "),
        (DESIGN.replace("grass", ""), "line 3: .*'treatment' is empty"),
        (DESIGN.replace("adaptation_days", "days of adaptation"), "Name it adaptation_days"),
    ],
)
def test_read_design_rejects_invalid_file(tmp_path, text, expected_message):
    with pytest.raises(FormatError, match=expected_message):
        read_design(write_design(tmp_path, text))


def test_read_design_converts_decimal_comma(tmp_path):
    text = "cow;period;diet;from;to;milk\n7;1;hay;2026-05-01;2026-05-03;26,5\n"
    assert read_design(write_design(tmp_path, text))[0].factors == {"milk": "26.5"}
