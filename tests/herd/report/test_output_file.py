import pytest

from cudlog.errors import OutputError
from cudlog_herd.report.output_file import write_report

# The first lines of a report from release 0.1.0.
RELEASED_HEADER = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="cudlog">
"""


def test_write_report_overwrites_released_report(tmp_path):
    (path := tmp_path / "report.html").write_text(RELEASED_HEADER)
    write_report("new", path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_write_report_refuses_other_file(tmp_path):
    (path := tmp_path / "notes.html").write_text("notes")
    with pytest.raises(OutputError, match="--replace"):
        write_report("new", path)
    assert path.read_text() == "notes"
