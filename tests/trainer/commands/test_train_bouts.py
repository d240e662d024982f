import pytest

from cudlog.formats.labels import write_track
from cudlog_trainer.simulation.timeline import simulate_day
from support.cli import assert_cli_error, run_cli

COMMAND = "train", "bouts", "movements.txt", "--observer=0042_monday.txt"


@pytest.fixture
def directory(tmp_path):
    day = simulate_day(0, rumination_min=31, eating_min=10, duration_s=4000)
    write_track(tmp_path / "movements.txt", day.to_labels())
    write_track(tmp_path / "0042_monday.txt", day.bouts)
    return tmp_path


def test_train_bouts_rejects_existing_output_before_fitting(directory):
    (directory / "farm.json").write_text("{}")
    assert_cli_error(run_cli(*COMMAND, "--out=farm.json", cwd=directory), "--replace")


def test_train_bouts_never_overwrites_input(directory):
    result = run_cli(*COMMAND, "--out=0042_monday.txt", "--replace", cwd=directory)
    assert_cli_error(result, "an input")


def test_train_bouts_requires_two_animals_for_cross_validation(directory):
    assert_cli_error(run_cli(*COMMAND, "--out=farm.json", cwd=directory), "--no-cross-validate")


def test_train_bouts_rejects_short_activity(directory):
    result = run_cli(*COMMAND, "--out=farm.json", "--no-cross-validate", cwd=directory)
    assert_cli_error(result, "10 min of eating")
