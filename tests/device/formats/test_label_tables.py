from pathlib import Path

import pytest

from cudlog.errors import FormatError
from cudlog.formats.labels import Label, list_track_recordings, read_track

EXPECTED_LABELS = [Label(1, 2, "bite"), Label(3, 4, "chew")]
TWO_CHANNELS = "Selection|Channel|Begin Time (s)|End Time (s)|Annotation;1|1|1|2|bite;2|2|3|4|chew"
TWO_FILES = (
    "Selection|Begin Time (s)|End Time (s)|Begin Path|File Offset (s)|Annotation;"
    "1|1|2|D:\\cow\\a.wav|1|bite;2|63|64|D:\\cow\\b.wav|3|chew"
)


@pytest.fixture
def write_table(tmp_path):
    def write_table(text):
        (tmp_path / "table.txt").write_text(text.replace("|", "\t").replace(";", "\n"))
        return tmp_path / "table.txt"

    return write_table


@pytest.mark.parametrize(
    "text",
    [
        "Begin Time (s)|End Time (s)|Avg Entropy (bits)|Peak Amp (U)|Jaw;1|2|2.5|9|b;3|4|1e-3|8|c",
        "Begin Time (s)|End Time (s)|Annotation|Jaw;1|2||bite;3|4||chew",
        "start|end|label|type;1|2|cow 42|bite;3|4|cow 42|chew",
        "start|end|event|Observer|Code;1|2|1|AB|bite;3|4|2|AB|chew",
        "onset|offset|kind;0:01|0:02|bite;00:00:03.0|00:00:04.0|chew",
        "bite|1|2;chew|3|4",
        "Selection|Channel|start|end|kind;1|1|1|2|b;1|2|1|2|b;2|1|3|4|c;2|2|3|4|c",
    ],
)
def test_columns_are_identified_by_values(write_table, text):
    assert read_track(write_table(text)) == EXPECTED_LABELS


def test_measurement_is_not_a_kind(write_table):
    path = write_table("Begin Time (s)|End Time (s)|Max Entropy (bits);1|2|2.5")
    assert read_track(path) == [Label(1, 2, "unknown")]


def test_conflicting_kind_columns_are_rejected(write_table):
    with pytest.raises(FormatError, match="first, second"):
        read_track(write_table("start|end|first|second;1|2|bite|chew"))


def test_channel_selects_labels(write_table):
    assert read_track(write_table(TWO_CHANNELS), channel=2) == EXPECTED_LABELS[1:]


def test_different_channels_are_not_merged(write_table):
    with pytest.raises(FormatError, match="channels 1, 2"):
        read_track(write_table(TWO_CHANNELS))


def test_recording_selects_labels_with_file_times(write_table):
    assert read_track(write_table(TWO_FILES), recording=Path("b.flac")) == EXPECTED_LABELS[1:]


def test_table_lists_its_recordings(write_table):
    assert list_track_recordings(write_table(TWO_FILES)) == ["a", "b"]
