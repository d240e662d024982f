"""Data that a release stored, and programs that follow its manual, keep working."""

import csv
import shutil

import numpy as np
import pytest
import soundfile

import cudlog
from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from support.cli import parse_csv_output, run_cli, run_cli_process
from support.environment import RELEASED_DATA

INVARIANT_COLUMNS = ("animal", "date", "listened_min", "excluded_min", "jaw_movements")


@pytest.fixture(params=["0.1.0"])
def release(request, tmp_path):
    return shutil.copytree(RELEASED_DATA / request.param, tmp_path / request.param)


@pytest.fixture
def recording(tmp_path, monkeypatch):
    """`cow.wav` in the working directory: 30 s of simulated grazing."""
    monkeypatch.chdir(tmp_path)
    samples, labels = simulate_cow(30)
    soundfile.write("cow.wav", samples, SAMPLE_RATE)
    return labels


def read_expected(release, name):
    with (release / "expected" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def export_movements(database):
    return parse_csv_output(run_cli("export", "movements", database))


def read_summary(database, *options):
    return parse_csv_output(
        run_cli("summary", database, "--min-coverage", 0, "--format", "csv", *options)
    )


def select_invariant_columns(rows):
    return [[row[column] for column in INVARIANT_COLUMNS] for row in rows]


def run_manual_example(release, name, **variables):
    exec((release / "manual" / f"{name}.txt").read_text(encoding="utf-8"), variables)
    return variables


@pytest.mark.parametrize("name", ["device", "herd"])
def test_database_exports_expected_movements(release, name):
    assert export_movements(release / f"{name}.db") == read_expected(release, f"{name}-movements")


def test_herd_database_lists_expected_assignments(release):
    result = run_cli("assign", "--herd", release / "herd.db", "--format", "csv")
    assert parse_csv_output(result) == read_expected(release, "herd-assignments")


def test_herd_database_gives_expected_observed_time(release):
    expected = select_invariant_columns(read_expected(release, "herd-summary"))
    assert select_invariant_columns(read_summary(release / "herd.db")) == expected


def test_parcels_sync_into_new_herd_database(release):
    run_cli("sync", release / "inbox", "--herd", release / "new.db", check=True)
    assert export_movements(release / "new.db") == read_expected(release, "device-movements")


@pytest.mark.parametrize("source", ["inbox", "device.db"])
def test_repeated_sync_leaves_herd_database_unchanged(release, source):
    run_cli("sync", release / source, "--herd", release / "herd.db", check=True)
    assert export_movements(release / "herd.db") == read_expected(release, "herd-movements")


def test_daemon_appends_to_device_database(release):
    samples, _ = simulate_cow(20)
    options = "--db", release / "device.db", "--animal", "new", "--start", "2026-06-01T00:00Z"
    run_cli_process(
        "run", "--stdin", "--rate", SAMPLE_RATE, *options, input=samples.tobytes(), check=True
    )
    rows = export_movements(release / "device.db")
    previous_rows = [row for row in rows if row["animal"] != "new"]
    assert previous_rows == read_expected(release, "device-movements")
    assert len(rows) > len(previous_rows)


def test_bout_model_finds_rumination(release):
    rows = read_summary(release / "herd.db", "--bout-model", release / "bout-model.json")
    minutes = [float(row["heard_rumination_min"]) for row in rows]
    assert minutes == pytest.approx([0, 15, 15, 15], abs=1.5)


@pytest.mark.parametrize("name", ["default", "svm"])
def test_bundle_recognises_movements(release, recording, name):
    result = cudlog.recognise_recording("cow.wav", model=release / "bundles" / name)
    assert len(result.movements) == pytest.approx(len(recording), rel=0.1)


@pytest.mark.parametrize("name", ["api-recording", "api-stream"])
def test_manual_recogniser_example_prints_movements(release, recording, name, capsys):
    run_manual_example(release, name)
    line_count = len(capsys.readouterr().out.split("\n")[:-1])
    assert line_count == pytest.approx(len(recording), rel=0.1)


def test_manual_bouts_example_finds_meal(release):
    rows = read_expected(release, "device-movements")
    rows = [row for row in rows if row["animal"] == "0042" and row["start"] < "2026-05-01T10"]
    variables = run_manual_example(
        release,
        "bouts",
        start_s=np.array([float(row["start_utc"]) for row in rows]),
        duration_s=np.array([float(row["duration_s"]) for row in rows]),
        biting=np.array([row["kind"] != "chew" for row in rows]),
    )
    assert len(variables["meals"]) == 1
