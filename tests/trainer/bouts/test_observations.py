from datetime import UTC, datetime

import pytest

from cudlog.errors import DataError, FormatError
from cudlog_trainer.bouts.observations import pair_tracks, read_observer_file

START = datetime(2026, 5, 1, 23, 55, tzinfo=UTC)
SCANS = {"A1": [(0, 0, "eating"), (300, 300, "R")], "0057": [(0, 0, "lying"), (300, 300, "")]}
TABULAR_HEADER = "Time,Media file path,Subject,Behavior,Modifier 1,Status\n"


@pytest.fixture
def read_labels(tmp_path):
    def read(text, start=None):
        (tmp_path / "a.csv").write_text(text)
        labels = {}
        for record in read_observer_file(tmp_path / "a.csv", {}, UTC, start):
            origin_s = START.timestamp() * record.is_dated
            shifted = [(low - origin_s, high - origin_s, kind) for low, high, kind in record.labels]
            labels[record.animal] = shifted
        return labels

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Cow,Time,Activity\nA1,2026-05-01 23:55,eating\n0057,2026-05-01 23:55,lying\n"
        "A1,2026-05-02 00:00,R\n0057,2026-05-02 00:00,\n",
        "Scans\nDate;Time;A1;Cow 0057\n01.05.2026;23.55;eating;lying\n;0.00;R;\n",
        "date,time,A1,0057\n2026-05-01,11:55 PM,eating,lying\n2026-05-01,2400,R,\n",
        "animal,date,23:55,00:00\nA1,2026-05-01,eating,R\n0057,2026-05-01,lying,\n",
    ],
)
def test_sheet_layouts_give_same_scans(read_labels, text):
    assert read_labels(text) == SCANS


def test_start_dates_sheet_without_dates(read_labels):
    assert read_labels("time,A1,0057\n23:55,eating,lying\n00:00,R,\n", START) == SCANS


def test_sheet_interval_can_cross_midnight(read_labels):
    text = "animal,date,start,end,behaviour\n7,2026-05-01,23:55,00:05,eating\n"
    assert read_labels(text) == {"7": [(0, 600, "eating")]}


def test_aggregated_boris_export_is_split_by_subject(read_labels):
    text = (
        "Observation id,Time offset (s),Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
        "a,100,1,eating,STATE,100,160\na,100,No focal subject,gate,POINT,105,NA\n"
    )
    assert read_labels(text) == {"1": [(0, 60, "eating")], None: [(5, 5, "gate")]}


def test_tabular_boris_export_pairs_concurrent_states(read_labels):
    text = (
        f"Observation id,a\nTime offset (s),0\n\n{TABULAR_HEADER}1,a.avi,7,lying,None,START\n"
        "2,a.avi,7,oral,cud,START\n5,a.avi,7,lying,None,STOP\n9,a.avi,7,oral,cud,STOP\n"
    )
    assert read_labels(text) == {"7": [(1, 5, "lying"), (2, 9, "oral cud")]}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (f"{TABULAR_HEADER}1,a.avi,7,lying,,START\n", "line 2: START of 'lying' has no STOP"),
        (f"{TABULAR_HEADER}1,a.avi,7,lying,,STOP\n", "line 2: STOP of 'lying' is unexpected"),
        ("time,7\n06:00,eating\n", "line 2: '06:00' has no date"),
        ("date,time,7\n2026-05-01,12:55,idle\n,1:00,idle\n", "line 3: .* 24-hour clock"),
        ("animal,time,Verhalten\n7,2026-05-01 06:00,idle\n", "--column behaviour=HEADING"),
    ],
)
def test_unclear_table_is_rejected(read_labels, text, expected_message):
    with pytest.raises(FormatError, match=expected_message):
        read_labels(text)


@pytest.fixture
def directories(tmp_path):
    names = "a/1_x.txt", "a/2_x.txt", "a/3_x.txt", "b/1_x.Table.1.selections.txt", "b/2_x.csv"
    for name in (*names, "b/notes.pdf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "a", tmp_path / "b"


def test_pair_tracks_matches_raven_and_csv_names(directories):
    names = [(source.name, path.name) for source, path in pair_tracks(*directories, [].append)]
    assert names == [("1_x.txt", "1_x.Table.1.selections.txt"), ("2_x.txt", "2_x.csv")]


def test_pair_tracks_names_unused_files(directories):
    notes = []
    pair_tracks(*directories, notes.append)
    assert all(name in " ".join(notes) for name in ("notes.pdf", "3_x.txt"))


def test_pair_tracks_rejects_two_files_for_one_recording(directories):
    (directories[1] / "2_x.txt").touch()
    with pytest.raises(DataError, match="tracks of one recording"):
        pair_tracks(*directories, [].append)


@pytest.mark.parametrize("times", ["12:45 12:50 12:55 1:00 1:05", "23:45 23:50 23:55 0:00 0:05"])
def test_clock_that_wraps_on_one_date_is_rejected(read_labels, times):
    rows = "".join(f"2026-05-01,{time},eating\n" for time in times.split())
    with pytest.raises(FormatError, match=r"line 5.*24-hour"):
        read_labels(f"date,time,A1\n{rows}")


def test_hour_and_minute_columns_give_one_time(read_labels):
    text = "cow,date,hour,minute,activity\n7,2026-05-02,0,5,eating\n"
    assert read_labels(text) == {"7": [(600, 600, "eating")]}


def test_behaviour_and_activity_columns_give_one_label(read_labels):
    text = "cow,time,behaviour,activity\n7,2026-05-01 23:55,lying,ruminating\n"
    assert read_labels(text) == {"7": [(0, 0, "lying ruminating")]}


def test_two_observers_of_one_scan_are_rejected(read_labels):
    text = "cow,time,activity,observer\n7,2026-05-01 23:55,idle,A\n7,2026-05-01 23:55,eating,B\n"
    with pytest.raises(FormatError, match="'A' and 'B'"):
        read_labels(text)
