from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.errors import FormatError
from cudlog.formats.labels import Label, find_track_files, get_track_stem, read_track, write_track

EXPECTED_LABELS = [Label(0.5, 1.25, "bite"), Label(2.0, 2.75, "chew-bite")]
RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tNotes\tAnnotation\n"
)


@pytest.fixture
def read_labels(tmp_path):
    def read_labels(text):
        (tmp_path / "track.txt").write_bytes(text.encode())
        return read_track(tmp_path / "track.txt")

    return read_labels


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t1.25\tbite\n2\t2.75\tchew-bite\n",
        "\ufeff0,5\t1,25\tBite \r\n\r\n2,0\t2,75\tCHEWBITE",
        "2\t2.75\tx\r0.5\t1.25\tb\r",
        "0.5\t1.25\tb\n\\\t100.0\t4000.0\n2\t2.75\tcb\n\\\t-1\t-1\n",
        "Cow 42, Monday\n\nstart\tend\tkind\n0.5\t1.25\tbite\t\n2\t2.75\tchew bite\t\n\t\t\n",
        "Label,End (s),Start (s)\nbite,1.25,0.5\nx,2.75,2\n",
        "0,5;1,25;bite\n2;2,75;chew_bite\n",
        '"0.5","1.25","bite"\n2, 2.75, chew-bite\n',
        "0.5  1.25 bite\n2 2.75 chew bite\n",
        RAVEN_HEADER
        + "1\tWaveform 1\t1\t0.5\t1.25\t0\t\tbite\n1\tSpectrogram 1\t1\t0.5\t1.25\t0\t\tbite\n"
        "2\tSpectrogram 1\t1\t2,0\t2,75\t0\twindy\tchewbite\n",
    ],
)
def test_read_track_accepts_dialect(read_labels, text):
    assert read_labels(text) == EXPECTED_LABELS


@pytest.mark.parametrize("separator", [".", " ", "\xa0", "\u202f"])
def test_read_track_accepts_thousands_separator(read_labels, separator):
    assert read_labels(f"1{separator}200,25\t1{separator}201,00\tchew\n") == [
        Label(1200.25, 1201, "chew")
    ]


def test_read_track_accepts_point_label(read_labels):
    assert read_labels("1\t1\t?\n") == [Label(1, 1, "unknown")]


def test_read_track_normalises_kinds(read_labels):
    labels = read_labels(
        "1\t1\t?\n2\t2\n3\t3\t\n4\t5\tr\n6\t7\tSorting\n8\t9\tRumination (windy)\n"
    )
    kinds = ["unknown", "unknown", "chew", "sorting", "rumination (windy)"]
    assert [label.kind for label in labels[1:]] == kinds


def test_read_track_accepts_empty_track(read_labels):
    assert read_labels("") == read_labels(RAVEN_HEADER) == read_labels("start\tend\tkind\n") == []


@pytest.mark.parametrize(
    "line", ["3\t2\tb", "-1\t2\tb", "nan\t2\tb", "1\tinf\tb", "b", "1,5,2,5,b"]
)
def test_read_track_reports_invalid_line(read_labels, line):
    with pytest.raises(FormatError, match=r"track\.txt, line 2"):
        read_labels(f"0\t1\tbite\n{line}\n")


def test_read_track_rejects_invalid_first_label(read_labels):
    with pytest.raises(FormatError, match="line 1"):
        read_labels("n/a\t0.84\tbite\n1\t2\tchew\n")


def test_read_track_rejects_prose(read_labels):
    with pytest.raises(FormatError, match="not a label track"):
        read_labels("Notes on the trial\nIt rained.\n")


@given(
    st.lists(
        st.tuples(st.integers(0, 10**8), st.integers(0, 2000), st.sampled_from(EXPECTED_LABELS))
    )
)
def test_write_track_round_trips(tmp_path, rows):
    labels = [Label(ms / 1000, (ms + length) / 1000, label.kind) for ms, length, label in rows]
    write_track(tmp_path / "out.txt", labels, replace=True)
    assert read_track(tmp_path / "out.txt") == sorted(labels)


@pytest.mark.parametrize(
    ("name", "count", "first_kind"),
    [
        ("crowsetta_spinetail.txt", 18, "sp"),
        ("crowsetta_Recording_1_Segment_02.Table.1.selections.txt", 6, "eato"),
        ("opensoundscape_MSD-0003_20180427_2minstart00.Table.1.selections.txt", 10, "woth"),
        ("opensoundscape_raven_with_Annotation_col.txt", 1, "cswa"),
    ],
)
def test_read_track_accepts_real_editor_file(shared_data, name, count, first_kind):
    labels = read_track(shared_data / "label-formats" / name)
    assert (len(labels), labels[0].kind) == (count, first_kind)


@pytest.mark.parametrize("cell", ["#REF!", "#DIV/0!", "#N/A"])
def test_read_track_rejects_spreadsheet_error_cell(tmp_path, cell):
    path = tmp_path / "a.txt"
    path.write_text(f"#Cow 42\n# 0.1\t0.2\tchew\n{cell}\t1.5\tbite\n2.0\t2.5\tbite\n")
    with pytest.raises(FormatError, match="line 3"):
        read_track(path)


def test_write_track_creates_directory(tmp_path):
    write_track(tmp_path / "new" / "a.txt", EXPECTED_LABELS)
    assert read_track(tmp_path / "new" / "a.txt") == EXPECTED_LABELS


def test_track_stem_omits_raven_suffix():
    assert get_track_stem(Path("cow.1.Table.2.selections.txt")) == "cow.1"


def test_find_track_files_recognises_track_by_content(tmp_path):
    (tmp_path / "a.labels").write_text("0.5\t1.0\tbite\n")
    (tmp_path / "a.wav").write_bytes(b"RIFF\0")
    assert find_track_files(tmp_path).paths == [tmp_path / "a.labels"]
