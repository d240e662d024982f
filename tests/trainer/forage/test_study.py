import pytest

from cudlog.errors import CudlogError
from cudlog_trainer.forage.study import read_study

HEADER = "recording,sward,kind,amplitude,duration\n"


@pytest.fixture
def read_text_as_study(tmp_path):
    def read_text_as_study(text, emit_warning=print):
        (tmp_path / "features.csv").write_text(text)
        return read_study(tmp_path / "features.csv", (), emit_warning)

    return read_text_as_study


def test_read_study_accepts_european_spreadsheet(read_text_as_study):
    expected = read_text_as_study(HEADER + "a,rye,bite,0.5,0.2\na,rye,chew,0.1,0.3\n")
    text = "File;Sward;Event;Amplitude;Duration (s)\na;rye;b;0,5;0,2\nA;RYE. ;c;0,1;0,3\n"
    assert read_text_as_study(text) == expected


def test_read_study_counts_incomplete_rows(read_text_as_study):
    warnings = []
    study = read_text_as_study(HEADER + "a,rye,bite,0.5,0.2\na,rye,chew,0.1,\n", warnings.append)
    assert len(study.movements) == 1
    assert warnings == ["Rows left out because they lack amplitude or duration: 1."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recording,sward,kind,amplitude\na,rye,bite,0.5\n", "no column 'duration'"),
        (HEADER + "a,rye,bite,0.5,\n", "both amplitude and duration"),
        (HEADER + "a,rye,bite,0.5,-1\n", "line 2: The duration"),
        (HEADER + "a,rye,bite,0.5,1\na,,bite,0.5,1\n", "line 3: .*'sward'"),
    ],
)
def test_read_study_rejects_invalid_table(read_text_as_study, text, message):
    with pytest.raises(CudlogError, match=message):
        read_text_as_study(text)
