from datetime import UTC

import pytest

from cudlog.errors import FormatError
from cudlog_herd.store.assignment_csv import read_assignments
from cudlog_herd.store.assignments import Assignment
from support.herd import MAY_1


def test_read_assignments_ignores_extra_columns(tmp_path):
    path = tmp_path / "halters.csv"
    path.write_text("device,animal,from,to,notes\npi,7,2026-05-01,,lame\n")
    assert read_assignments(path, UTC) == [Assignment("pi", None, "7", MAY_1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("device,animal,from,taken off\npi,7,2026-05-01,2026-05-09\n", "taken_off"),
        ("device,animal,from,channel\npi,7,2026-05-01,0\n", "line 2.*channel '0'"),
        ("device,animal,from\npi,,2026-05-01\n", "line 2.*animal is empty"),
        ("device,animal,from\n", "no rows"),
    ],
)
def test_read_assignments_rejects_invalid_table(tmp_path, text, message):
    path = tmp_path / "halters.csv"
    path.write_text(text)
    with pytest.raises(FormatError, match=message):
        read_assignments(path, UTC)


def test_read_assignments_treats_no_as_not_excluded(tmp_path):
    path = tmp_path / "halters.csv"
    path.write_text("device,animal,from,excluded\npi,7,2026-05-01,No\n")
    assert read_assignments(path, UTC) == [Assignment("pi", None, "7", MAY_1)]
