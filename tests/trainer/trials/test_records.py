import pytest

from cudlog.errors import CudlogError
from cudlog_trainer.trials.records import TrialOptions, read_trial_table
from support.trials import write_table_file


@pytest.fixture
def read(tmp_path):
    def read(columns, *rows):
        text = "\n".join([f"animal,period,treatment,{columns}", *rows])
        return read_trial_table(write_table_file(tmp_path, text), TrialOptions())

    return read


def test_valid_days_are_averaged_per_24_h(read):
    rows = ("1,1,A,1,1440,480", "1,1,A,1,1500,500", "1,1,A,0,1440,10")
    [record] = read("valid,period_min,rumination_min", *rows).records
    assert record.values == {"rumination_min": pytest.approx(480)}


@pytest.mark.parametrize("cell", ["", "NA", ".", "#DIV/0!"])
def test_missing_value_is_not_zero(read, cell):
    assert read("y", f"1,1,A,{cell}", "2,1,B,3").records[0].values == {}


def test_unused_columns_are_named(read):
    data = read("y,parity,remark", "1,1,A,4,2,lame")
    assert data.notes == ["Columns that were not used: parity, remark."]


def test_washout_is_omitted(read):
    assert read("y", "1,1,A,4", "1,2,Wash-out,5", "1,3,B,6").periods == ["1", "3"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["P10,A,", "P9,B,"], ["P9", "P10"]),
        (["cov,A,", "II,A,", "I,B,"], ["cov", "I", "II"]),
        (["spring,A,", "autumn,B,"], ["spring", "autumn"]),
        (["Second,A,", "First,B,"], ["First", "Second"]),
        (["2nd,A,", "1st,B,"], ["1st", "2nd"]),
        (["late,A,2026-06-01", "early,B,2026-05-01"], ["early", "late"]),
    ],
)
def test_periods_are_in_time_order(read, rows, expected):
    assert read("start", *(f"1,{row}" for row in rows)).periods == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9,1,A,4O1", "line 4.*'4O1'"),
        ("9,1,A,1e200", "too large"),
        ("0042,1,B,4", "line 4.*treatment 'B'"),
        ("42,2,B,4", "leading zeros"),
        ("9,1,a,4", "'A' and 'a'"),
    ],
)
def test_inconsistent_row_is_rejected(read, row, message):
    with pytest.raises(CudlogError, match=message):
        read("y", "0042,1,A,1", "7,1,B,2", row)


def test_treatment_keeps_its_spelling(read):
    assert read("y", "1,1,9 m²,4").records[0].treatment == "9 m²"


def test_period_order_does_not_depend_on_first_animal(read):
    assert read("y", "1,late,A,1", "2,early,A,2", "2,late,B,3").periods == ["early", "late"]


def test_own_column_with_summary_name_is_measure(read):
    assert read("day,eating_chews,feed", "1,1,A,1,900,21").numeric_columns == [
        "eating_chews",
        "feed",
    ]


def test_row_of_units_is_skipped_and_named(read):
    assert "line 2" in read("y", ",,,kg/d", "1,1,A,4").notes[0]


def test_single_period_needs_no_column(tmp_path):
    path = write_table_file(tmp_path, "Cow No.,Diet,Pen ID,y\n7,A,3,4")
    [record] = read_trial_table(path, TrialOptions()).records
    assert record.levels == {"animal": "7", "period": "1", "treatment": "A", "pen": "3"}


def test_repeated_animal_needs_period_column(tmp_path):
    with pytest.raises(CudlogError, match="no column 'period'"):
        read_trial_table(write_table_file(tmp_path, "cow,diet,y\n7,A,4\n7,A,5"), TrialOptions())


def test_summary_days_give_group_of_most_days(read):
    rows = ("1,1,A,1440,fresh,4", "1,1,A,1440,high,4", "1,1,A,1440,high,4", "2,1,B,1440,,5")
    records = read("period_min,group,y", *rows).records
    assert [record.levels["group"] for record in records] == ["high", "none"]
