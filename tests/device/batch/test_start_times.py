import struct
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from cudlog.batch.start_times import (
    chain_starts,
    flag_duplicate_starts,
    read_recording_info,
    shift_starts,
)
from cudlog.errors import ConfigError
from support.audio import AUDIOMOTH_COMMENT, START, encode_audio, write_grazing

BERLIN = ZoneInfo("Europe/Berlin")
START_TIME = datetime.fromisoformat(START)


@pytest.fixture
def create_info(tmp_path):
    def create_info(name, zone=None, **options):
        return read_recording_info(write_grazing(tmp_path / name, **options), None, zone)

    return create_info


def compute_offsets_s(recordings, origin=START_TIME):
    return [info.start.timestamp() - origin.timestamp() for info in recordings]


def test_read_recording_info_uses_audiomoth_comment(create_info):
    info = create_info("a.wav", comment=AUDIOMOTH_COMMENT)
    assert (info.start, info.recorder_name) == (START_TIME, "AudioMoth-243B1F026488F56E")


def test_read_recording_info_applies_zone_to_file_name(create_info):
    assert create_info("cow_20260531_143000.flac", BERLIN).start == START_TIME


@pytest.mark.parametrize(("name", "offset_s"), [("zoom.wav", 120), ("20260531T123000Z.wav", 0)])
def test_read_recording_info_uses_bwf_time_unless_name_has_zone(tmp_path, name, offset_s):
    path, chunk = write_grazing(tmp_path / name), bytes(320) + b"2026-05-3114:32:00" + bytes(264)
    path.write_bytes(path.read_bytes() + b"bext" + struct.pack("<I", len(chunk)) + chunk)
    assert compute_offsets_s([read_recording_info(path, None, BERLIN)]) == [offset_s]


@pytest.mark.parametrize(
    ("name", "zone", "fix"),
    [
        ("plain.wav", BERLIN, "--start"),
        ("20260531_143000.wav", None, "--tz with the zone"),
        ("20261025_023000.wav", BERLIN, "--tz with the fixed offset"),
    ],
)
def test_read_recording_info_leaves_ambiguous_start_unset(create_info, name, zone, fix):
    info = create_info(name, zone)
    assert info.start is None
    assert fix in info.start_warning


def test_read_recording_info_warns_of_conflicting_name(create_info):
    info = create_info("20260531_140000.wav", comment=AUDIOMOTH_COMMENT)
    assert "not the one in its name" in info.start_warning


def test_flag_duplicate_starts_warns_of_later_part(create_info):
    parts = [create_info(name, comment=AUDIOMOTH_COMMENT) for name in ("1.wav", "2.wav")]
    first, second = flag_duplicate_starts(parts)
    assert first.start_warning is None
    assert "same start" in second.start_warning


def test_shift_starts_keeps_intervals(create_info):
    recordings = [create_info("20110101_000021.wav"), create_info("20110101_000000.wav")]
    assert compute_offsets_s(shift_starts(recordings, START_TIME)) == [0, 21]


def test_shift_starts_rejects_gap(create_info):
    recordings = [create_info("20110101_000000.wav"), create_info("20110102_000000.wav")]
    with pytest.raises(ConfigError, match="--start"):
        shift_starts(recordings, START_TIME)


def test_chain_starts_counts_elapsed_time_across_dst_change(create_info):
    recordings = [create_info("1.wav"), create_info("2.flac", duration_s=40), create_info("3.wav")]
    start = datetime(2026, 3, 29, 1, 59, 30, tzinfo=BERLIN)
    assert compute_offsets_s(chain_starts(recordings, start, None), start) == [0, 20, 60]


def test_chain_starts_requires_first_start(create_info):
    with pytest.raises(ConfigError, match="--consecutive needs"):
        chain_starts([create_info("1.wav")], None, None)


@pytest.mark.parametrize(("zone", "is_dated"), [(BERLIN, False), (ZoneInfo("Etc/GMT+3"), True)])
def test_read_recording_info_needs_zone_to_confirm_ambiguous_offset(create_info, zone, is_dated):
    assert bool(create_info("20260531_143000-0300.wav", zone).start) == is_dated


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("20260531_090000 20260531_090040", "0:00:20 after"),
        ("20260531_090020 20260531_090000", "0:00:40 before"),
        ("20000101_000000 20000101_000040", "0:00:20 after"),
        ("REC001 REC002 REC004", "missing between .*REC002"),
    ],
)
def test_chain_starts_rejects_contradiction(create_info, names, cause):
    recordings = [create_info(f"{name}.wav") for name in names.split()]
    with pytest.raises(ConfigError, match=cause):
        chain_starts(recordings, START_TIME, None)


def test_chain_starts_rejects_accumulated_gaps(create_info):
    starts = (START_TIME + timedelta(seconds=29 * index) for index in range(8))
    recordings = [create_info(f"{start:%Y%m%d_%H%M%S}.wav") for start in starts]
    with pytest.raises(ConfigError, match="total 63 s"):
        chain_starts(recordings, START_TIME, None)


@pytest.mark.parametrize(
    "names",
    [
        "20260531_090000 20260531_090021 20260531_090040",
        "20260531_090000_1 20260531_090000_2 20260531_090000_3",
        "20260329_015940 20260329_030000 20260329_030020",
        "part_0 part_20 part_40",
        "0958 0959 1000",
    ],
)
def test_chain_starts_accepts_consecutive_names(create_info, names):
    recordings = [create_info(f"{name}.wav", BERLIN) for name in names.split()]
    assert compute_offsets_s(chain_starts(recordings, START_TIME, None)) == [0, 20, 40]


def test_read_recording_info_infers_zone_of_name_from_creation_time(tmp_path):
    tags = {"creation_time": "2026-05-31T12:30:01Z"}
    path = encode_audio(tmp_path / "20260531_143000.m4a", "alac", tags=tags)
    assert read_recording_info(path, None, None).start == START_TIME


def test_read_recording_info_reads_whole_name_that_has_no_suffix(tmp_path):
    path = write_grazing(tmp_path / "a.wav", 1).rename(tmp_path / "2026-05-31 02.30.00 PM")
    assert read_recording_info(path, None, BERLIN).start == START_TIME
