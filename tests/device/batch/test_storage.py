import os
import shutil
import sqlite3
import sys
from contextlib import closing
from copy import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from cudlog.formats.labels import read_track
from cudlog.recognition.bundle import load_bundle, save_bundle
from support.audio import START, START_UTC, read_movements, write_grazing
from support.cli import assert_cli_error, run_cli
from support.device import SAMPLE_RATE, query_database, simulate_grazing

SETTINGS = {"--animal": "0042", "--start": START, "--device": "zoom", "--model": "other"}
OPTIONS = "--animal", "0042", "--start", START
SETTINGS_QUERY = """SELECT s.animal, c.origin_utc, c.device, s.model
    FROM streams s JOIN clocks c ON c.id = s.clock ORDER BY s.id"""


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def other_model():
    """A bundle named "other", which finds fewer movements."""
    bundle = load_bundle("default")
    save_bundle(replace(bundle, decoding=replace(bundle.decoding, threshold=0.95)), Path("other"))


def run_analyze(*arguments):
    return run_cli("analyze", *arguments, "--db", "cow.db", check=True)


def read_settings():
    return query_database("cow.db", SETTINGS_QUERY)


def write_silence(*names):
    for name in names:
        soundfile.write(name, np.zeros(2 * SAMPLE_RATE, np.int16), SAMPLE_RATE)


@pytest.mark.parametrize(
    ("option", "value", "index", "expected"),
    [
        ("--animal", "7", 0, "7"),
        ("--start", "1970-01-01T00:01Z", 1, 60),
        ("--device", "h1", 2, "h1"),
    ],
)
def test_replace_changes_only_given_setting(other_model, option, value, index, expected):
    path = write_grazing("20200101T000000Z.wav", duration_s=5)
    run_analyze(path, *(f"{name}={value}" for name, value in SETTINGS.items()))
    [row], movement_count = read_settings(), len(read_movements())
    run_analyze(path, option, value, "--replace")
    assert read_settings() == [(*row[:index], expected, *row[index + 1 :])]
    assert len(read_movements()) == movement_count


def test_replace_prints_stored_start():
    run_analyze(write_grazing("a.wav", duration_s=5), "--start", "2026-05-01T09:00Z")
    result = run_analyze("a.wav", "--animal", "7", "--replace")
    assert ("2026-05-01T09:00" in result.stdout, result.stderr) == (True, "")


def test_stored_undated_recording_is_skipped_with_hint():
    run_analyze(write_grazing("20260501_090000.wav", duration_s=5))
    assert "stored undated" in run_analyze(".", "--tz", "UTC").stderr
    assert read_settings()[0][1] is None


def test_replace_completes_partly_stored_recording():
    run_analyze(write_grazing("a.wav", duration_s=5))
    with closing(sqlite3.connect("cow.db")) as connection, connection:
        connection.execute("UPDATE spans SET end_ms = 1000")
    run_analyze("a.wav", "--replace")
    assert query_database("cow.db", "SELECT max(end_ms) FROM spans") == [(5000,)]


def test_replace_keeps_stored_channel():
    samples = simulate_grazing(20)
    soundfile.write("a.wav", np.column_stack((samples[::-1] // 999, samples)), SAMPLE_RATE)
    run_analyze("a.wav", "--channel", 1)
    run_analyze("a.wav", "--animal", "7", "--replace")
    assert query_database("cow.db", "SELECT substr(fingerprint, -2) FROM clocks") == [("/1",)]


def test_replace_requires_channel_if_several_are_stored():
    soundfile.write("a.wav", np.tile(simulate_grazing(20)[:, None], 2), SAMPLE_RATE)
    for channel in (1, 2):
        run_analyze("a.wav", "--channel", channel, "--animal", channel)
    result = run_cli("analyze", "a.wav", "--db", "cow.db", "--start", START, "--replace")
    assert_cli_error(result, "--channel")


@pytest.mark.parametrize("options", [(), ("--replace",)])
def test_equal_silent_files_are_stored_once_for_each_start(options):
    write_silence(*(f"20260501T090{minute}00Z.wav" for minute in range(3)))
    run_analyze(".", *options)
    assert "3 recordings were already" in run_analyze(".", *options).stderr
    assert len(read_settings()) == 3


def test_replace_moves_equal_silent_files_by_name():
    write_silence("1.wav", "2.wav", "3.wav")
    run_analyze(".", "--consecutive", "--start", "1970-01-01T00:00:10Z")
    run_analyze(".", "--consecutive", "--start", "1970-01-01T00:00:12Z", "--replace")
    assert sorted(row[1] for row in read_settings()) == [12, 14, 16]


def test_equal_silent_files_of_two_animals_are_both_stored():
    write_silence("20260501T090000Z.wav")
    for animal in "ab":
        run_analyze(".", "--animal", animal)
    assert [row[0] for row in read_settings()] == ["a", "b"]


@pytest.mark.parametrize(("name", "options"), [("a.wav", ()), ("a trimmed.flac", ("--replace",))])
def test_trimmed_file_counts_instead_of_original(name, options):
    soundfile.write("a.wav", simulate_grazing(60), SAMPLE_RATE)
    run_analyze("a.wav", *OPTIONS)
    soundfile.write(name, simulate_grazing(60)[round(20.3 * SAMPLE_RATE) :], SAMPLE_RATE)
    assert "counts instead" in run_analyze(name, *options).stderr
    assert read_settings()[1][:2] == ("0042", pytest.approx(START_UTC + 20.3, abs=0.05))
    assert min(row[1] for row in read_movements()) > START_UTC + 20


def test_other_audio_with_same_name_is_another_recording():
    for part in np.split(simulate_grazing(60), [25 * SAMPLE_RATE]):
        soundfile.write("a.wav", part, SAMPLE_RATE)
        assert "instead" not in run_analyze("a.wav", *OPTIONS, "--replace").stderr
    assert len(read_settings()) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject such a name")
def test_file_name_that_is_not_utf8_is_stored_once():
    write_grazing("a.wav", duration_s=5).rename(os.fsdecode(b"k\xf6.wav"))
    assert "k?.wav" in run_analyze(".", "--labels", "out").stdout
    assert "already in" in run_analyze(".", "--labels", "out").stderr


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda text: text.replace("\tchew\n", "\tbite\n", 1), id="kind"),
        pytest.param(lambda text: text + "# checked\n", id="comment"),
        pytest.param(lambda text: text.partition("\n")[2], id="deletion"),
        pytest.param(lambda text: "", id="emptied"),
    ],
)
def test_replace_keeps_edited_track_and_stores_change(edit):
    run_analyze(write_grazing("a.wav"), "--labels", "out")
    track = Path("out/a.txt")
    track.write_text(expected := edit(track.read_text()))
    assert "Kept" in run_analyze("a.wav", "--labels", "out", *OPTIONS, "--replace").stderr
    assert (list(Path("out").iterdir()), track.read_text()) == ([track], expected)
    assert read_settings()[0][:2] == ("0042", START_UTC)


def test_replace_overwrites_unedited_track_without_database(other_model):
    arguments = "analyze", write_grazing("a.wav"), "--labels", "out", "--replace"
    run_cli(*arguments, "--model", "other", check=True)
    label_count = len(read_track("out/a.txt"))
    run_cli(*arguments, check=True)
    assert len(read_track("out/a.txt")) > label_count
    assert list(Path("out").iterdir()) == [Path("out/a.txt")]


def test_replace_overwrites_copied_track_that_equals_stored_movements(other_model):
    run_analyze(write_grazing("a.wav"), "--labels", "out")
    shutil.copyfile("out/a.txt", "a.txt")  # loses the modification time
    run_analyze("a.wav", "--labels", ".", "--model", "other", "--replace")
    assert len(read_track("a.txt")) == len(read_movements()) < len(read_track("out/a.txt"))
