import numpy as np
import pytest
import soundfile

from cudlog.audio.recording import Recording
from support.audio import SAMPLE_RATE, generate_samples, read_audio, write_audio


@pytest.fixture(scope="module")
def intact_files(tmp_path_factory):
    """The bytes and the decoded samples of a file in each format."""
    directory = tmp_path_factory.mktemp("intact")
    paths = [write_audio(directory / name) for name in ("a.flac", "a.mp3", "a.ogg")]
    return {path.name: (path.read_bytes(), read_audio(path)[0]) for path in paths}


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.ogg"])
def test_truncated_file_is_read_with_warning(tmp_path, intact_files, name):
    data, expected = intact_files[name]
    (tmp_path / name).write_bytes(data[: len(data) // 2])
    samples, warnings = read_audio(tmp_path / name)
    assert len(samples) / len(expected) == pytest.approx(0.5, abs=0.04)
    assert np.array_equal(samples, expected[: len(samples)])
    assert "cut off" in warnings


@pytest.mark.parametrize("name", ["a.flac", "a.ogg"])
@pytest.mark.parametrize("removed_bytes", [1, 9000])
def test_audio_after_damage_keeps_its_time(tmp_path, intact_files, name, removed_bytes):
    data, expected = intact_files[name]
    offset = len(data) // 3
    damaged = data[:offset] + bytes([data[offset] ^ 255]) + data[offset + removed_bytes :]
    (tmp_path / name).write_bytes(damaged)
    samples, warnings = read_audio(tmp_path / name)
    assert np.array_equal(samples[25 * SAMPLE_RATE :], expected[25 * SAMPLE_RATE :])
    assert not samples[abs(samples - expected) > 0.02].any()
    assert "not listened" in warnings


@pytest.mark.parametrize("name", ["a.flac", "a.ogg"])
def test_decoding_resumes_after_damage_longer_than_resync_limit(tmp_path, intact_files, name):
    data, expected = intact_files[name]
    (tmp_path / name).write_bytes(data[:20_000] + bytes(80_000) + data[100_000:])
    samples, _ = read_audio(tmp_path / name)
    assert np.array_equal(samples[40 * SAMPLE_RATE :], expected[40 * SAMPLE_RATE :])


@pytest.mark.parametrize("name", ["a.flac", "a.ogg"])
def test_only_first_of_joined_files_is_read(tmp_path, intact_files, name):
    data, expected = intact_files[name]
    (tmp_path / name).write_bytes(data * 2)
    samples, warnings = read_audio(tmp_path / name)
    assert np.array_equal(samples, expected)
    assert "only the first" in warnings


@pytest.mark.parametrize("is_damaged", [True, False])
def test_missing_first_ogg_page_is_gap_only_if_damaged(tmp_path, intact_files, is_damaged):
    data, expected = intact_files["a.ogg"]
    pages = [b"OggS" + page for page in data.split(b"OggS")[1:]]
    pages[2] = bytes(len(pages[2])) if is_damaged else b""  # the first page of audio
    (tmp_path / "a.ogg").write_bytes(b"".join(pages))
    samples, warnings = read_audio(tmp_path / "a.ogg")
    assert np.array_equal(samples[-SAMPLE_RATE:], expected[-SAMPLE_RATE:])
    assert (len(samples) == len(expected), bool(warnings)) == (is_damaged, is_damaged)


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("channel_count", [3, 5, 6, 7, 8])
def test_ogg_channels_are_numbered_in_file_order(tmp_path, subtype, channel_count):
    tone = np.sin(np.arange(4800) * 2 * np.pi * 60 / 48_000)  # low enough for a bass channel
    amplitudes = 0.1 * np.arange(1, channel_count + 1)
    path = write_audio(tmp_path / "a.ogg", tone[:, None] * amplitudes, 48_000, subtype=subtype)
    levels = [read_audio(path, channel + 1)[0].std() for channel in range(channel_count)]
    assert levels == pytest.approx(soundfile.read(path)[0].std(axis=0), rel=0.02)


def test_opus_with_low_header_sample_rate_keeps_its_duration(tmp_path):
    path = write_audio(tmp_path / "a.ogg", generate_samples()[: 2 * SAMPLE_RATE], subtype="OPUS")
    with Recording(path) as recording:
        assert recording.measure_duration_s() == recording.header_duration_s == 2
        assert not recording.warnings
