import shutil
from copy import replace

import numpy as np
import pytest
import soundfile

from cudlog.audio.device_tags import read_device_tags
from cudlog.config import Config
from cudlog.daemon.timestamping import AudioGap
from cudlog.diagnostics.status import read_status
from cudlog.store.clock_correction import set_boot_time
from support.cli import run_cli
from support.device import (
    NETWORK_TIME,
    SAMPLE_RATE,
    START,
    START_UTC,
    UNCONFIRMED_TIME,
    DaemonProcess,
    generate_chunks,
    get_expected_movements,
    log_events,
    log_samples,
    query_database,
    read_movements,
    simulate_grazing,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def config(tmp_path):
    """A file is completed after 0.6 MB, which is about 30 s."""
    return Config(db=tmp_path / "cudlog.db", animal="0042", min_free_mb=0, audio_mb=6)


def list_files(config):
    return sorted(config.get_directory("audio").iterdir())


def read_audio(config):
    return np.concatenate([soundfile.read(path, dtype="int16")[0] for path in list_files(config)])


def analyse_files(config, *options):
    """Return the path of the new database, and the command's messages."""
    path = config.db.with_name("analysed.db")
    result = run_cli("analyze", config.get_directory("audio"), "--db", path, *options, check=True)
    return path, result.stderr


def test_files_hold_every_sample(config):
    log_samples(config, simulate_grazing(90))
    assert list_files(config)[0].name == "000001-0042-20260531T060000Z-channel1.flac"
    assert len(list_files(config)) > 1
    assert np.array_equal(read_audio(config), simulate_grazing(90))


def test_analysis_reproduces_live_rows_across_files_and_gaps(config):
    log_events(
        config, [*generate_chunks(150, 2), AudioGap(160, "absent", ""), *generate_chunks(35, 170)]
    )
    path, messages = analyse_files(config)
    sql = "SELECT round(start_utc, 3), duration_s, kind, confidence, animal FROM jaw_movements"
    assert sorted(query_database(path, sql)) == sorted(query_database(config.db, sql))
    assert messages == ""


def test_oldest_files_are_deleted_to_stay_within_limit(config):
    config, sizes = replace(config, audio_mb=1), []

    def generate_events():
        for chunk in generate_chunks(90):
            yield chunk
            sizes.append(sum(path.stat().st_size for path in list_files(config)))

    log_events(config, generate_events())
    samples = read_audio(config)
    assert 700_000 < max(sizes) <= 1_000_000
    assert np.array_equal(samples, simulate_grazing(90)[-len(samples) :])
    assert read_movements(config.db) == get_expected_movements(90)
    first_ms = 1000 * (90 + 20) - len(samples) * 1000 // SAMPLE_RATE  # after the lost context
    expected = [row for row in get_expected_movements(90) if row[0] > first_ms]
    assert read_movements(analyse_files(config)[0])[-len(expected) :] == expected


def test_low_free_space_deletes_audio_and_keeps_movements(config):
    log_events(config, generate_chunks(10), boot_id="first")
    log_events(replace(config, min_free_mb=10**9), generate_chunks(10, 100))
    assert list_files(config) == []
    assert len(read_movements(config.db)) == 2 * len(get_expected_movements(10))
    assert "Audio is not being kept. Less than min_free_mb" in read_status(config).warnings[0]


def test_unusable_directory_does_not_stop_logging(config):
    config.get_directory("audio").touch()
    log_events(config, generate_chunks(10))
    assert read_movements(config.db) == get_expected_movements(10)
    assert "cudlog-audio: File exists" in read_status(config).warnings[0]


def test_recording_resumes_after_files_are_removed(config):
    def generate_events():
        for index, chunk in enumerate(generate_chunks(35)):
            yield chunk
            if index == 0:
                shutil.rmtree(config.get_directory("audio"))

    log_events(config, generate_events())
    assert read_device_tags(list_files(config)[0]).start_utc == START_UTC + 20
    assert read_status(config).warnings == []


def test_files_are_dated_when_clock_is_confirmed(config):
    config = replace(config, clips_mb=5)
    log_events(config, generate_chunks(35), [UNCONFIRMED_TIME] * 2 + [NETWORK_TIME])
    assert [path.name[12:28] for path in list_files(config)] == [
        "20260531T060000Z",
        "20260531T060030Z",
    ]
    assert read_movements(analyse_files(config)[0]) == get_expected_movements(35)


def test_files_of_unconfirmed_boot_are_undated_until_it_is_dated(config):
    log_events(replace(config, clips_mb=5), generate_chunks(10), [UNCONFIRMED_TIME])
    path, messages = analyse_files(config)
    assert "is undated and is excluded from daily totals: the clock of pi" in messages
    set_boot_time(config.db, 1, "start", START_UTC)
    analyse_files(config, "--replace")
    assert read_movements(path) == get_expected_movements(10)
    assert {path.stem for path in config.get_directory("clips").iterdir()} == {
        "000001-0042-20260531T060000Z-sample"
    }


@pytest.mark.parametrize("tail", [b"", bytes(3000)], ids=["kill", "power cut"])
def test_committed_audio_survives_kill(config, tmp_path, tail):
    (tmp_path / "cudlog.toml").write_text("audio_mb = 100\nmin_free_mb = 0")
    options = "--config", tmp_path / "cudlog.toml", "--stdin", "--rate", SAMPLE_RATE
    with DaemonProcess(config.db, *options, "--start", START) as daemon:
        daemon.write_samples(simulate_grazing(35))
        daemon.wait_until_committed(25)
    with list_files(config)[0].open("ab") as file:
        file.write(tail)
    expected = read_movements(config.db)
    assert read_movements(analyse_files(config)[0])[: len(expected)] == expected
