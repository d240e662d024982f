from copy import replace

import pytest
import soundfile

from cudlog import recognise
from cudlog.audio.device_tags import read_device_tags
from cudlog.config import Config
from cudlog.daemon.retention import enforce_size_limit, list_clips_to_push
from cudlog.formats.labels import read_track
from support.device import (
    SAMPLE_RATE,
    START_UTC,
    generate_chunks,
    generate_noise,
    get_expected_movements,
    log_events,
    log_samples,
    read_movements,
    simulate_grazing,
)


@pytest.fixture
def config(tmp_path):
    return Config(db=tmp_path / "cow.db", min_free_mb=0, clips_mb=1)


@pytest.fixture
def existing_clips(config):
    directory = config.get_directory("clips")
    directory.mkdir()
    for name in ("000001-a-sample.flac", "000002-a-sample.flac", "user.flac"):
        (directory / name).write_bytes(bytes(400_000))
    (directory / "000001-a-sample.txt").write_bytes(bytes(10))
    return directory


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_no_audio_is_saved_by_default(tmp_path):
    log_events(Config(db=tmp_path / "cow.db"), generate_chunks(10))
    assert list_names(tmp_path) == ["cow.db", "cow.db.cudlog"]


def test_clip_name_escapes_animal(config):
    log_events(replace(config, animal="../a:b"), generate_chunks(10))
    stem = "000001-..%2Fa%3Ab-20260531T060000Z-sample"
    assert list_names(config.get_directory("clips")) == [f"{stem}.flac", f"{stem}.txt"]


def test_label_track_matches_clip_audio(config):
    log_events(replace(config, clips_mb=5, clip_every_min=1), generate_chunks(90))
    paths = list(config.get_directory("clips").glob("*.flac"))
    assert 2 <= len(paths) <= 4
    samples = simulate_grazing(90)
    movements = recognise(samples, SAMPLE_RATE).movements
    for path in paths:
        clip = soundfile.read(path, dtype="int16")[0]
        start_s = samples.tobytes().index(clip.tobytes()) / 2 / SAMPLE_RATE
        assert read_device_tags(path).start_utc == START_UTC + start_s
        expected = [m for m in movements if m.end_s > start_s and m.start_s < start_s + 10]
        labels = read_track(path.with_suffix(".txt"))
        assert [label.kind for label in labels] == [movement.kind for movement in expected]
        assert labels[1].start_s == pytest.approx(expected[1].start_s - start_s, abs=0.002)


def test_random_clip_is_saved_without_chewing(config):
    log_samples(config, generate_noise(10))
    assert list_names(config.get_directory("clips"))[0].endswith("T060000Z-sample.flac")


def test_clips_are_pushed_only_with_setting(config, existing_clips):
    assert list_clips_to_push(config) == []
    expected = sorted(existing_clips.glob("0*"))
    assert list_clips_to_push(replace(config, push_clips=True)) == expected


def test_size_limit_deletes_oldest_clip(existing_clips):
    assert enforce_size_limit(existing_clips, 1, 300_000) == 300_000
    assert list_names(existing_clips) == ["000002-a-sample.flac", "user.flac"]


def test_low_free_space_deletes_clips_before_movements(config, existing_clips):
    log_events(replace(config, min_free_mb=10**9), generate_chunks(10))
    assert list_names(existing_clips) == ["user.flac"]
    assert read_movements(config.db) == get_expected_movements(10)
