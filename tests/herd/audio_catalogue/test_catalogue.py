import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from cudlog.audio.device_tags import DeviceTags
from cudlog.audio.flac_writer import FlacWriter
from cudlog.errors import AudioError, ConfigError
from cudlog.store.recording_paths import read_recording_paths
from cudlog_herd.audio_catalogue.registration import add_directory, refresh_catalogue
from cudlog_herd.audio_catalogue.segments import (
    list_animals_with_audio,
    list_audio_segments,
    read_audio,
)
from cudlog_herd.formats.inbox import OWNER_FILE_NAME
from cudlog_herd.store.database import open_herd
from support import audio, device
from support.audio import START, START_UTC, write_audio, write_grazing
from support.cli import run_cli, run_cli_process
from support.herd import MAY_1, DeviceSimulator, sync_sources

CLIPS = "inbox/cudlog-pi/clips"


def analyse_recording(path, database, *options, animal="0042"):
    arguments = "--db", database, "--animal", animal, "--start", START
    run_cli("analyze", path, *arguments, *options, check=True)
    return database


def execute_sql(database, sql, *parameters):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(sql, parameters)


def list_paths(herd, animal="0042"):
    refresh_catalogue(herd)
    return [segment.path for segment in list_audio_segments(herd, animal)]


def write_clip(path, clock_uid, offset_s, value=1000, channel=1):
    """Write 2 s of a constant `value`, as the daemon does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = FlacWriter(16_000, DeviceTags("pi", "0042", channel, clock_uid, offset_s, 0))
    writer.encode_samples(np.full(32_000, value, np.int16))
    writer.finish_encoding()
    writer.write_pending(path)
    return path


@pytest.fixture
def recording(tmp_path):
    path = write_grazing(tmp_path / "card" / "cow.wav")
    analyse_recording(path, tmp_path / "cow.db")
    return path


@pytest.fixture
def boot(tmp_path, herd):
    simulator = DeviceSimulator(tmp_path / "cudlog.db").log_activity(60)
    run_cli("push", tmp_path / "inbox", "--db", simulator.path, check=True)
    (tmp_path / CLIPS).mkdir()
    sync_sources(herd, tmp_path / "inbox")
    return simulator


def test_analysed_recording_is_read_at_its_time(herd, recording, tmp_path):
    sync_sources(herd, tmp_path / "cow.db")
    assert list_paths(herd) == [recording]
    assert list_animals_with_audio(herd) == ["0042"]
    rate = device.SAMPLE_RATE
    samples = read_audio(herd, "0042", START_UTC + 19, START_UTC + 21, rate)
    expected = np.pad(audio.read_audio(recording)[0][19 * rate :], (0, rate))
    np.testing.assert_allclose(samples, expected, atol=1e-4)


def test_moved_recording_is_found_in_a_directory_under_another_name(herd, recording, tmp_path):
    sync_sources(herd, tmp_path / "cow.db")
    namesake = write_grazing(tmp_path / "archive" / "cow.wav")
    moved = recording.rename(tmp_path / "archive" / "renamed.wav")
    assert refresh_catalogue(herd).missing_recordings == ["cow.wav"]
    add_directory(herd, moved.parent)
    assert refresh_catalogue(herd).unmatched == [str(namesake)]
    assert list_paths(herd) == [moved]


def test_analysing_again_updates_the_path(herd, recording, tmp_path):
    moved = recording.rename(tmp_path / "moved.wav")
    sync_sources(herd, analyse_recording(moved, tmp_path / "cow.db"))
    assert list_paths(herd) == [moved]


def test_directory_can_be_moved_with_its_herd_database(recording, tmp_path):
    with open_herd(recording.parent / "farm.db", create=True) as herd:
        sync_sources(herd, tmp_path / "cow.db")
    directory = recording.parent.rename(tmp_path / "elsewhere")
    with open_herd(directory / "farm.db") as herd:
        assert list_paths(herd) == [directory / "cow.wav"]


def test_recording_without_a_fingerprint_is_matched_by_its_energies(herd, recording, tmp_path):
    sync_sources(herd, tmp_path / "cow.db")
    herd.execute("UPDATE recordings SET fingerprint = NULL")
    assert list_paths(herd) == []  # the path alone is not trusted
    other_samples = audio.read_audio(recording)[0][::-1]
    namesake = write_audio(tmp_path / "other" / "cow.wav", other_samples, device.SAMPLE_RATE)
    add_directory(herd, namesake.parent)
    assert list_paths(herd) == []
    add_directory(herd, recording.parent)
    assert list_paths(herd) == [recording]


def test_second_channel_is_matched_after_the_first(herd, tmp_path):
    samples = audio.read_audio(write_grazing(tmp_path / "mono.wav"))[0]
    stereo = np.column_stack((samples, samples[::-1]))
    path = write_audio(tmp_path / "pair.wav", stereo, device.SAMPLE_RATE)
    for channel, animal in enumerate("AB", 1):
        database = analyse_recording(path, tmp_path / "cow.db", "--channel", channel, animal=animal)
        sync_sources(herd, database)
        refresh_catalogue(herd)
        assert [item.channel for item in list_audio_segments(herd, animal)] == [channel]


def test_forged_path_to_other_audio_is_not_matched(herd, recording, tmp_path):
    private = write_grazing(tmp_path / "private" / "cow.wav")
    execute_sql(tmp_path / "cow.db", "UPDATE recording_paths SET path = ?", os.fsencode(private))
    sync_sources(herd, tmp_path / "cow.db")
    assert list_paths(herd) == []


@pytest.mark.parametrize("path", [rb"\\host\share\a.wav", b"//host/a.wav", b"a\0.wav", "text"])
def test_network_and_invalid_paths_are_dropped(path, tmp_path):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE recording_paths AS SELECT ? AS path", (path,))
        assert read_recording_paths(connection, tmp_path / "cow.db") == []


def test_replaced_file_is_not_read(herd, recording, tmp_path):
    sync_sources(herd, tmp_path / "cow.db")
    refresh_catalogue(herd)
    shutil.copy(write_grazing(tmp_path / "other.wav"), recording)
    assert not read_audio(herd, "0042", START_UTC, START_UTC + 1).any()
    assert list_paths(herd) == []


def test_missing_directory_is_refused(herd, tmp_path):
    with pytest.raises(ConfigError, match="absent"):
        add_directory(herd, tmp_path / "absent")


def test_clips_are_matched_by_clock_and_channel(herd, boot, tmp_path):
    clip = write_clip(tmp_path / CLIPS / "a.flac", boot.clock.uid, 10)
    write_clip(tmp_path / CLIPS / "b.flac", "another clock", 20)
    write_clip(tmp_path / CLIPS / "c.flac", boot.clock.uid, 30, channel=2)
    write_audio(tmp_path / CLIPS / "d.flac", np.zeros(100))
    assert list_paths(herd) == [clip]


def test_clip_from_the_directory_of_another_device_is_named_and_skipped(herd, boot, tmp_path):
    clip = write_clip(tmp_path / CLIPS / "a.flac", boot.clock.uid, 10)
    (tmp_path / "inbox" / OWNER_FILE_NAME).write_text("other")
    assert str(clip) in refresh_catalogue(herd).warnings[0]
    assert list_paths(herd) == []


def test_overlapping_files_give_disjoint_segments_that_follow_the_clock(herd, boot, tmp_path):
    for offset_s in (10, 11, 20):
        write_clip(tmp_path / "cudlog-audio" / f"{offset_s}.flac", boot.clock.uid, offset_s)
    sync_sources(herd, boot.set_clock_origin(MAY_1 + 100).path)
    refresh_catalogue(herd)
    segments = list_audio_segments(herd, "0042")
    bounds_s = [(item.start_s - MAY_1, item.end_s - MAY_1) for item in segments]
    assert bounds_s == [(110, 112), (112, 113), (120, 122)]


def test_clip_that_is_swapped_under_the_same_stamp_is_refused(herd, boot, tmp_path):
    clip = write_clip(tmp_path / CLIPS / "a.flac", boot.clock.uid, 10)
    refresh_catalogue(herd)
    status = clip.stat()
    clip.write_bytes(clip.read_bytes().replace(b"cudlog", b"vendor"))
    os.utime(clip, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(AudioError, match="has changed"):
        read_audio(herd, "0042", MAY_1 + 10, MAY_1 + 11)


@pytest.mark.slow
def test_continuous_audio_of_the_daemon_is_read_at_its_time(herd, tmp_path):
    samples, rate = device.simulate_grazing(20), device.SAMPLE_RATE
    (tmp_path / "cudlog.toml").write_text("audio_mb = 100")
    options = "--stdin", "--rate", rate, "--start", START, "--animal", "0042"
    arguments = "run", "--config", "cudlog.toml", "--db", "cudlog.db", *options
    run_cli_process(*arguments, input=samples.tobytes(), cwd=tmp_path, check=True)
    sync_sources(herd, tmp_path / "cudlog.db")
    refresh_catalogue(herd)
    actual = read_audio(herd, "0042", START_UTC + 12, START_UTC + 14, rate)
    np.testing.assert_allclose(actual, samples[12 * rate : 14 * rate] / 32768, atol=1e-4)
