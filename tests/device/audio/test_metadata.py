import pytest

from cudlog.audio.metadata import parse_metadata_start
from cudlog.audio.recording import Recording


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Recorded at 10:00:00 04/05/2026 (UTC-3:30) by AudioMoth", "2026-05-04T10:00:00-03:30"),
        ("Recorded at 10:00:00 04/05/2026 (UTC+10) during", "2026-05-04T10:00:00+10:00"),
        ("GUANO|Version: 1.0\nTimestamp: 2026-05-04T10:00:00+10:00", "2026-05-04T10:00:00+10:00"),
    ],
)
def test_parse_metadata_start_reads_offset(text, expected):
    assert parse_metadata_start(text, b"").isoformat() == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("opensoundscape_audiomoth_gps.wav", "2024-05-28T10:00:00+00:00"),
        ("wavinfo_A101_3.WAV", "2018-12-31T12:40:06"),
        ("wavinfo_STE-000.wav", "2023-11-05T17:54:35"),
    ],
)
def test_parse_metadata_start_reads_real_recorders(shared_data, name, expected):
    with Recording(shared_data / "audio-formats" / name) as recording:
        header = recording.header
    assert parse_metadata_start(header.tag_text, header.bext_chunk).isoformat() == expected
