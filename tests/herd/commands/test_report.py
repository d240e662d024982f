import re
import shutil
import subprocess

import pytest

from cudlog.units import HOUR_S
from support.cli import assert_cli_error, run_cli
from support.environment import ROOT, require
from support.herd import DeviceSimulator


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Four days of data. The microphone fails for the last three hours."""
    device = DeviceSimulator(tmp_path_factory.mktemp("report") / "pi.db")
    return device.log_activity(93 * HOUR_S).log_activity(3 * HOUR_S, state="silent").path


@pytest.fixture
def run_report(database, tmp_path):
    return lambda *options: run_cli("report", database, "--tz", "UTC", *options, cwd=tmp_path)


def test_report_prints_alerts(run_report):
    assert "Cow 0042: Microphone not hearing" in run_report().stdout


def test_report_at_past_time_omits_later_fault(run_report):
    result = run_report("--at", "2026-05-02T05:00", "-o", "-")
    assert "Sat 2 May 2026, 05:00" in result.stdout
    assert "Microphone not hearing" not in result.stdout


def test_report_overwrites_earlier_report(run_report, tmp_path):
    run_report()
    run_report("--days", 1, "--title", "Second")
    [path] = tmp_path.iterdir()
    html = path.read_text("utf-8")
    assert "Second" in html
    assert re.findall(r"<tr><th>\w+ (\d+) May", html.partition('id="cows"')[2]) == ["5", "4"]


def test_report_refuses_other_file_before_reading_database(tmp_path):
    (tmp_path / "report.html").write_text("notes")
    assert_cli_error(run_cli("report", "missing.db", cwd=tmp_path), "report.html", "--replace")


def test_report_replace_keeps_backup(run_report, tmp_path):
    (tmp_path / "report.html").write_text("notes")
    assert run_report("--replace").returncode == 0
    assert (tmp_path / "report.html.bak").read_text() == "notes"


def test_report_never_replaces_database(run_report, database):
    content = database.read_bytes()
    assert_cli_error(run_report("-o", database, "--replace"), "also an input")
    assert database.read_bytes() == content


def test_report_requires_time_zone(database, tmp_path):
    assert_cli_error(run_cli("report", database, cwd=tmp_path), "--tz")
    assert not list(tmp_path.iterdir())


def test_report_of_empty_herd_shows_setup_steps(herd, herd_path):
    html = run_cli("report", herd_path, "-o", "-", check=True).stdout
    assert "No cows yet" in html
    assert "cudlog sync" in html


def test_systemd_accepts_report_units():
    require(shutil.which("systemd-analyze"), "needs systemd-analyze")
    units = sorted(ROOT.glob("systemd/cudlog-report.*"))
    command = ["systemd-analyze", "verify", "--recursive-errors=no", *units]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (len(units), result.returncode) == (2, 0), result.stderr
