import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from copy import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from cudlog.formats.labels import read_track
from cudlog.recognition.bundle import load_bundle, save_bundle
from cudlog.recognition.file_recognition import recognise_recording
from support.audio import (
    AUDIOMOTH_COMMENT,
    START,
    START_UTC,
    read_movements,
    read_start_offsets,
    write_grazing,
)
from support.cli import assert_cli_error, run_cli, run_cli_process
from support.device import SAMPLE_RATE, query_database, simulate_grazing

STORE_OPTIONS = "--db", "cow.db", "--animal", "0042", "--start", START
EDITED_TRACK = "1\t2\tbite\n"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_analyze(*arguments):
    return run_cli("analyze", *arguments, check=True)


def write_stereo(signal_channel):
    stereo = np.zeros((len(simulate_grazing(20)), 2), np.int16)
    stereo[:, signal_channel - 1] = simulate_grazing(20)
    soundfile.write("stereo.wav", stereo, SAMPLE_RATE)


def read_revisions():
    return query_database("cow.db", "SELECT uid, revision FROM clocks")


def test_analyze_outputs_match_recognise_recording():
    path = write_grazing("Vache é 1.WAV")
    result = run_analyze(path, *STORE_OPTIONS, "--labels", "out", "--format", "JSON")
    movements = recognise_recording(path).movements
    assert len(movements) > 10
    labels = read_track("out/Vache é 1.txt")
    for movement, label, row in zip(movements, labels, read_movements(), strict=True):
        assert label == pytest.approx((movement.start_s, movement.end_s, movement.kind), abs=1e-3)
        expected = ("0042", START_UTC + label.start_s, movement.duration_s, label.kind)
        assert row == pytest.approx((*expected, movement.confidence), abs=1e-3)
    (printed,) = json.loads(result.stdout)
    assert (printed["start"], printed["jaw_movements"]) == (START, len(movements))
    assert printed["chew"] == sum(movement.kind == "chew" for movement in movements)
    assert result.stderr == ""


def test_analyze_without_outputs_only_prints(tmp_path):
    path = write_grazing(tmp_path / "a.flac")
    header, _, row = run_analyze(path.name).stdout.splitlines()
    expected = "recording start minutes listened_min jaw_movements per_min bite chew chew-bite"
    assert header.split() == expected.split()
    assert str(len(recognise_recording(path).movements)) in row.split()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("options", [(), ("--replace",)])
def test_analyze_skips_renamed_copy(options):
    shutil.copy(write_grazing("a.wav"), "renamed.wav")
    run_analyze("a.wav", *STORE_OPTIONS)
    revisions = read_revisions()
    assert "already in" in run_analyze("renamed.wav", *STORE_OPTIONS, *options).stderr
    assert read_revisions() == revisions


def test_analyze_stores_copies_in_one_batch_once():
    shutil.copy(write_grazing("a.wav"), "b.wav")
    assert "1 recording was already in" in run_analyze(".", "--db", "cow.db").stderr
    assert list(read_start_offsets()) == ["a.wav"]


@pytest.mark.parametrize(
    ("option", "value"), [("animal", "8"), ("start", "2026-06-01T00:00Z"), ("model", "other")]
)
def test_analyze_rejects_changed_setting(option, value):
    bundle = load_bundle("default")
    save_bundle(replace(bundle, decoding=replace(bundle.decoding, threshold=0.49)), Path("other"))
    run_analyze(write_grazing("a.wav"), *STORE_OPTIONS)
    expected = read_movements(), read_revisions()
    result = run_cli("analyze", "a.wav", *STORE_OPTIONS, f"--{option}", value)
    assert_cli_error(result, option, "--replace")
    assert (read_movements(), read_revisions()) == expected


def test_analyze_replace_applies_changed_setting():
    run_analyze(write_grazing("a.wav"), *STORE_OPTIONS)
    rows = read_movements()
    run_analyze("a.wav", *STORE_OPTIONS, "--animal", " 8 ", "--replace")
    assert read_movements() == [("8", *row[1:]) for row in rows]


def test_analyze_rejects_recording_with_edited_track():
    Path("a.txt").write_text(EDITED_TRACK)
    result = run_cli("analyze", write_grazing("a.wav"), "--labels", ".", "--db", "cow.db")
    assert_cli_error(result, "--replace")
    assert (Path("a.txt").read_text(), read_movements()) == (EDITED_TRACK, [])


def test_analyze_keeps_edited_track_of_stored_recording():
    arguments = write_grazing("a.wav"), "--labels", ".", "--db", "cow.db"
    run_analyze(*arguments)
    Path("a.txt").write_text(EDITED_TRACK)
    assert "not changed" in run_analyze(*arguments).stderr
    assert Path("a.txt").read_text() == EDITED_TRACK


@pytest.mark.parametrize("options", [(), ("--replace",)])
def test_analyze_accepts_identical_track(options):
    run_analyze(write_grazing("a.wav"), "--labels", "out")
    run_analyze("a.wav", "--labels", "out", *options)
    assert list(Path("out").iterdir()) == [Path("out/a.txt")]


def test_analyze_counts_silence_as_unobserved():
    soundfile.write("a.wav", np.zeros(10 * SAMPLE_RATE), SAMPLE_RATE)
    result = run_analyze(".", "--labels", ".", "--format", "json")
    assert Path("a.txt").read_text() == ""
    assert json.loads(result.stdout)[0]["listened_min"] == 0
    assert "100% silent" in result.stderr


@pytest.mark.parametrize("job_count", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_analyze_continues_after_invalid_files(job_count):
    write_grazing("a.wav"), write_grazing("z.wav")
    Path("b.wav").write_text("no audio")
    soundfile.write("c.wav", np.append(simulate_grazing(20) / 32768, np.nan), SAMPLE_RATE, "FLOAT")
    run = run_cli if job_count == 1 else run_cli_process
    result = run(
        "analyze", ".", "absent.wav", "--db", "cow.db", "--labels", "out", "--jobs", job_count
    )
    assert (result.returncode, result.stderr.count("Error: ")) == (1, 3)
    assert set(read_start_offsets()) == {"a.wav", "z.wav"}
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.txt", "z.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("one/a.wav", "--start", "2026-05-31T14:30"), "time zone"),
        (("one", "--start", START), "--consecutive"),
        (("one/a.wav", "absent.wav", "--start", START), "absent.wav"),
        (("one", "two"), "share"),
        (("empty",), "no recordings"),
        (("one", "--animal", " "), "--animal"),
        (("one", "--cluster", ""), "--cluster"),
        (("one", "--cluster", "nonsense://", "--jobs", 2), "--jobs 2"),
        (("one", "--labels", "one/a.wav/out"), "not a directory"),
        (("one", "--db", "empty"), "not a regular file"),
    ],
)
def test_analyze_rejects_invalid_batch_before_writing(arguments, message):
    for name in ("one/a.wav", "one/b.wav", "two/A.flac"):
        write_grazing(name, duration_s=1)
    Path("empty").mkdir()
    assert_cli_error(run_cli("analyze", "--db", "cow.db", "--labels", "out", *arguments), message)
    assert sorted(path.name for path in Path().iterdir()) == ["empty", "one", "two"]


def test_analyze_does_not_modify_foreign_database():
    with closing(sqlite3.connect("cow.db")) as connection:
        connection.execute("CREATE TABLE milk (litres)")
    expected = Path("cow.db").read_bytes()
    assert_cli_error(run_cli("analyze", write_grazing("a.wav"), "--db", "cow.db"), "not a cudlog")
    assert Path("cow.db").read_bytes() == expected


def test_analyze_stores_recorder_serial_number_as_device():
    run_analyze(write_grazing("a.wav", comment=AUDIOMOTH_COMMENT), "--db", "cow.db")
    expected = [("AudioMoth-243B1F026488F56E",)]
    assert query_database("cow.db", "SELECT device FROM clocks") == expected


def test_analyze_dates_undated_recording_with_tz():
    arguments = write_grazing("20260531_143100.wav"), "--db", "cow.db"
    assert "is undated" in run_analyze(*arguments).stderr
    assert list(read_start_offsets().values()) == [None]
    run_analyze(*arguments, "--tz", "Europe/Berlin", "--replace")
    assert list(read_start_offsets().values()) == [60]


def test_analyze_consecutive_corrects_duplicate_starts():
    for name in ("part1.wav", "part2.wav"):
        write_grazing(name, comment=AUDIOMOTH_COMMENT)
    assert "same start" in run_analyze(".", "--db", "cow.db").stderr
    run_analyze(".", "--db", "cow.db", "--consecutive", "--replace")
    assert read_start_offsets() == {"part1.wav": 0, "part2.wav": 20}


def test_analyze_consecutive_sorts_glob_numerically():
    paths = [write_grazing(f"part{number}.wav", duration_s=2) for number in (10, 8, 9)]
    run_analyze(*paths, *STORE_OPTIONS, "--consecutive")
    assert read_start_offsets() == {"part8.wav": 0, "part9.wav": 2, "part10.wav": 4}


def test_analyze_skips_automatic_channel_when_named_later():
    write_stereo(signal_channel=2)
    assert run_analyze("stereo.wav", "--db", "cow.db").stderr.count("channel 2") == 1
    assert "already in" in run_analyze("stereo.wav", "--db", "cow.db", "--channel", 2).stderr


@pytest.mark.parametrize("animal_options", [(), ("--animal", "7")])
def test_analyze_changes_channel_only_with_replace(animal_options):
    write_stereo(signal_channel=2)
    arguments = "stereo.wav", "--db", "cow.db", *animal_options
    run_analyze(*arguments)
    assert_cli_error(run_cli("analyze", *arguments, "--channel", 1), "another channel", "--replace")
    assert read_movements()
    run_analyze(*arguments, "--channel", 1, "--replace")
    assert "already in" in run_analyze(*arguments, "--channel", 1).stderr
    assert not read_movements()


def test_analyze_stores_one_animal_per_channel():
    write_stereo(signal_channel=1)
    expected = [(1, "Daisy"), (2, "Rosa")]
    for channel, animal in expected:
        run_analyze("stereo.wav", "--db", "cow.db", "--channel", channel, "--animal", animal)
    assert query_database("cow.db", "SELECT channel, animal FROM streams") == expected
    assert {row[0] for row in read_movements()} == {"Daisy"}


@pytest.mark.slow
def test_analyze_uses_at_most_40_bytes_per_movement(shared_data):
    # A copy makes the stored paths relative, and so independent of the data's location.
    shutil.copytree(shared_data / "jaw-movements" / "audios", "in")
    run_analyze("in", "--db", "cow.db", "--animal", "0042")
    run_cli("clock", "--db", "cow.db", check=True)  # a reader must leave no WAL behind
    assert sum(path.stat().st_size for path in Path().glob("cow.db*")) <= 40 * len(read_movements())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job_count", "signal_name"), [(1, "SIGKILL"), (2, "SIGKILL"), (2, "SIGINT")]
)
def test_analyze_resumes_interrupted_batch(job_count, signal_name):
    for hour in range(12):
        write_grazing(f"in/20260531T{hour:02}0000Z.wav", duration_s=200 + hour)
    arguments = ["analyze", "in", "--db", "cow.db", "--labels", "out", "--jobs", str(job_count)]
    with subprocess.Popen(
        [sys.executable, "-m", "cudlog", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while len(list(Path().glob("out/*.txt"))) < 2 and process.poll() is None:
            time.sleep(0.005)
        send_signal = os.killpg if signal_name == "SIGINT" else os.kill  # as a terminal does
        with suppress(ProcessLookupError):
            send_signal(process.pid, signal.Signals[signal_name])
        try:
            _, stderr = process.communicate(timeout=120)  # a surviving worker keeps the pipes open
        finally:
            process.kill()
    assert b"Traceback" not in stderr
    stored_count = len(read_start_offsets())

    resumed = run_cli_process(*arguments, "--format", "json", check=True)
    assert len(json.loads(resumed.stdout)) == 12 - stored_count
    run_analyze("in", "--db", "uninterrupted.db")
    assert read_movements() == read_movements("uninterrupted.db")
