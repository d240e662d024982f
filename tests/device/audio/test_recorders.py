import pytest

from cudlog.audio import recorders
from cudlog.audio.decoders.header import RecorderTags
from cudlog.audio.recording import Recording
from support.audio import (
    AUDIOMOTH_COMMENT,
    SAMPLE_RATE,
    append_chunk,
    encode_audio,
    generate_samples,
    write_audio,
)

OLYMPUS_HEADER = b"\3dss".ljust(38, b"\xff") + b"260531143010260531153010010000"
CREATION_TIME = {"creation_time": "2026-05-31T12:30:00.000000Z"}


def read_tags(path):
    with Recording(path) as recording:
        return recording.tags


def format_reading(reading):
    return reading and reading.timestamp.isoformat().removeprefix("2026-05-31T")


@pytest.mark.parametrize(
    ("chunk_name", "content", "expected"),
    [
        (b"guan", b"GUANO|Version:1.0\nTimestamp: 2026-05-31 14:30:10 -05:00", "14:30:10-05:00"),
        (b"wamd", b"\0\0\2\0\0\0\1\0\5\0\x19\0\0\x002026-05-31 14:30:10-05:00", "14:30:10-05:00"),
        (b"olym", OLYMPUS_HEADER, "14:30:10"),
        (b"id3 ", b"GEOB\0\0\0IcdRInfo" + bytes(81) + b"2026-05-31T14:30:10", "14:30:10"),
    ],
)
def test_parse_recorder_start_reads_wav_chunk(tmp_path, chunk_name, content, expected):
    path = write_audio(tmp_path / "a.wav", generate_samples()[:100])
    tags = read_tags(append_chunk(path, chunk_name, content))
    assert format_reading(recorders.parse_recorder_start(tags)) == expected


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.m4a", "alac"),
        ("a.mp3", "mp3"),
        ("a.wv", "wavpack"),
        ("a.wma", "wmav2"),
        ("a.mka", "flac"),
    ],
)
def test_parse_recorder_start_reads_converted_comment(tmp_path, name, codec):
    samples = generate_samples()[:SAMPLE_RATE]
    path = encode_audio(tmp_path / name, codec, samples, {"comment": AUDIOMOTH_COMMENT})
    assert format_reading(recorders.parse_recorder_start(read_tags(path))) == "12:30:00+00:00"


@pytest.mark.parametrize("name", ["com.apple.quicktime.creationdate", "recordingstart"])
def test_parse_recorder_start_reads_field(name):
    tags = RecorderTags(b"", {name: "2026-05-31T14:30:00-0600"})
    assert format_reading(recorders.parse_recorder_start(tags)) == "14:30:00-06:00"


@pytest.mark.parametrize(("time", "expected"), [("14:30:10", "14:30:10"), ("", None)])
def test_parse_bwf_start_needs_converted_date_and_time(time, expected):
    tags = RecorderTags(b"", {"date": "2026-05-31", "creation_time": time})
    assert format_reading(recorders.parse_bwf_start(tags)) == expected


@pytest.mark.parametrize(
    ("fields", "is_video", "expected"),
    [
        (CREATION_TIME, False, "12:30:00+00:00"),
        (CREATION_TIME, True, "12:30:00"),
        (CREATION_TIME | {"com.android.version": "16"}, True, "12:29:00+00:00"),
        ({"creation_time": "1970-01-01T00:00:00.000000Z"}, False, None),
        ({"date": "2026-05-31"}, False, None),
        (CREATION_TIME | {"date": "2026-05-01"}, False, None),
    ],
)
def test_parse_creation_start_follows_recorder_convention(fields, is_video, expected):
    reading = recorders.parse_creation_start(RecorderTags(b"", fields, is_video), 60)
    assert format_reading(reading) == expected


@pytest.mark.parametrize(
    ("stem", "fields", "expected"),
    [
        ("260531_1430", {"encoded_by": "SONY IC RECORDER 11.4.0"}, "14:30:00"),
        ("cow", {"encoded_by": "SONY IC RECORDER", "title": "260531_1430"}, "14:30:00"),
        ("260531_0042", {}, None),
        ("260531-143010", {"date": "2026-05-31"}, "14:30:10"),
        ("260531-143010", {"date": "2031-05-26"}, None),
        ("PXL_20260531_123000250", {}, "12:30:00.250000+00:00"),
        ("WhatsApp Audio 2026-05-31 at 14.30.00", {}, None),
    ],
)
def test_parse_name_start_follows_recorder_convention(stem, fields, expected):
    assert format_reading(recorders.parse_name_start(stem, RecorderTags(b"", fields))) == expected
