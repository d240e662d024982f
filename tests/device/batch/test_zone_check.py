from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from cudlog.batch.start_times import RecordingInfo, read_recording_info
from cudlog.batch.zone_check import check_zone
from cudlog.errors import ConfigError
from support.audio import AUDIOMOTH_COMMENT, write_grazing

BERLIN = ZoneInfo("Europe/Berlin")


def describe_recordings(day, times, duration_s):
    starts = [datetime.fromisoformat(f"{day}T{time}") for time in times.split()]
    return [
        RecordingInfo(Path(f"{start}.wav"), duration_s, None, start, start.replace(tzinfo=BERLIN))
        for start in starts
    ]


@pytest.mark.parametrize(
    ("day", "times", "duration_s", "message"),
    [
        ("2026-10-25", "01:30 03:30", 7200, r"starts as .* --tz \+02:00"),
        ("2026-03-29", "01:30 03:30", 7200, r"starts as .* --tz \+01:00"),
        ("2026-10-25", "01:30 02:30 03:30", 60, r"repeats.* --tz \+02:00"),
        ("2026-03-29", "02:30", 60, r"skips.* --tz \+01:00"),
    ],
)
def test_check_zone_rejects_clock_without_daylight_saving(day, times, duration_s, message):
    with pytest.raises(ConfigError, match=message):
        check_zone(describe_recordings(day, times, duration_s), BERLIN)


@pytest.mark.parametrize(("duration_s", "expected_count"), [(3600, 0), (60, 1)])
def test_check_zone_warns_unless_clock_change_is_confirmed(duration_s, expected_count):
    warnings = []
    check_zone(
        describe_recordings("2026-03-29", "01:30 03:30", duration_s), BERLIN, warnings.append
    )
    assert len(warnings) == expected_count


def test_check_zone_rejects_zone_that_tags_of_same_recorder_contradict(tmp_path):
    tagged, untagged = (
        read_recording_info(write_grazing(tmp_path / name, 1, comment), None, BERLIN)
        for name, comment in [
            ("20260531_123000.wav", AUDIOMOTH_COMMENT),
            ("20260531_124000.wav", ""),
        ]
    )
    check_zone([tagged], BERLIN)
    with pytest.raises(ConfigError, match="clock was at UTC"):
        check_zone([tagged, untagged], BERLIN)
