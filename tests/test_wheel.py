"""The built wheel, installed without extras in a clean environment and used outside the checkout.

scripts/check-installs also covers uv, a git URL and unconstrained versions.
"""

import os
import subprocess
import sys

import pytest
import soundfile

from support.cli import assert_cli_error
from support.environment import ROOT, require

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_installed(tmp_path_factory):
    """Return a function that runs a program of the clean environment."""
    directory = tmp_path_factory.mktemp("wheel")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run_command(*command, check=True):
        result = subprocess.run(
            command, cwd=directory, env=environment, capture_output=True, text=True
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    pip, venv = (sys.executable, "-m", "pip"), directory / "venv"
    download = run_command(*pip, "download", "--no-deps", "--retries=0", "hatchling", check=False)
    require(download.returncode == 0, "needs pip and a package index")
    run_command(*pip, "wheel", "--no-deps", ROOT)
    run_command(sys.executable, "-m", "venv", "--without-pip", venv)
    [wheel] = directory.glob("cudlog-*.whl")
    constraints = ROOT / "constraints.txt"
    run_command(*pip, "--python", venv, "install", "--no-compile", "-c", constraints, wheel)
    return lambda program, *arguments, check=True: run_command(
        venv / "bin" / program, *arguments, check=check
    )


@pytest.fixture(scope="module")
def demo_directory(run_installed, tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    run_installed("cudlog", "demo", "--output", directory)
    return directory


def test_demo_writes_report(demo_directory):
    assert "0218" in (demo_directory / "report.html").read_text(encoding="utf-8")


def test_analyze_writes_label_track(run_installed, demo_directory, tmp_path):
    run_installed("cudlog", "analyze", demo_directory, "--labels", tmp_path)
    assert len((tmp_path / "simulated-cow.txt").read_text().splitlines()) > 500


def test_report_shows_analysed_recording(run_installed, demo_directory):
    options = "--db", "cow.db", "--animal", "0042", "--start", "2026-05-01T09:30Z"
    run_installed("cudlog", "analyze", demo_directory, *options)
    options = "--tz", "UTC", "--at", "2026-05-02T05:00", "--output", "-"
    assert "0042" in run_installed("cudlog", "report", "cow.db", *options).stdout


def test_wheel_contains_systemd_units(run_installed):
    code = "import importlib.resources as r; print(r.read_text('cudlog', 'systemd/cudlog.service'))"
    assert "[Service]" in run_installed("python", "-c", code).stdout


@pytest.mark.parametrize(
    ("package", "name"),
    [
        ("cudlog_herd", "fleet/server/install-server"),
        ("cudlog_trainer", "review/static/tracks/tracks.js"),
        ("cudlog_trainer", "trials/templates/table.html"),
    ],
)
def test_wheel_contains_resource(run_installed, package, name):
    code = f"import importlib.resources as r; print(r.is_resource({package!r}, {name!r}))"
    assert run_installed("python", "-c", code).stdout.split() == ["True"]


def test_plain_install_has_no_training_libraries(run_installed):
    names = ["tensorflow", "keras", "scipy", "pandas", "numpy"]
    code = f"import importlib.util; print(*filter(importlib.util.find_spec, {names}))"
    assert run_installed("python", "-c", code).stdout.split() == ["numpy"]


def test_analyze_names_missing_dask_extra(run_installed, tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.0], 22_050)
    arguments = "analyze", tmp_path, "--cluster", "tcp://127.0.0.1:0"
    assert_cli_error(run_installed("cudlog", *arguments, check=False), "[dask]")


def test_devices_names_missing_mic_extra(run_installed):
    assert_cli_error(run_installed("cudlog", "devices", check=False), "[mic]")
