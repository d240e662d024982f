import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.audio.decoders.mp3 import _parse_frame_header
from support.audio import SAMPLE_RATE, generate_samples, read_audio, write_audio

BITRATE_MODES = ("CONSTANT", "VARIABLE")


def remove_info_frame(data):
    return data[data.index(data[:2], data.index(b"LAME")) :]


@pytest.fixture(scope="module")
def intact_files(tmp_path_factory):
    """The bytes and the decoded samples of an MP3, by (bit rate mode, has an info frame)."""
    path, files = tmp_path_factory.mktemp("mp3") / "a.mp3", {}
    samples = generate_samples()[: 20 * SAMPLE_RATE]
    for mode in BITRATE_MODES:
        data = write_audio(
            path, samples, 22_050, bitrate_mode=mode, compression_level=0.5
        ).read_bytes()
        for has_info_frame in (True, False):
            path.write_bytes(data if has_info_frame else remove_info_frame(data))
            files[mode, has_info_frame] = path.read_bytes(), read_audio(path)[0]
    return files


@pytest.mark.slow
@given(
    st.sampled_from(BITRATE_MODES),
    st.booleans(),
    st.sampled_from(["zeroed", "random", "removed"]),
    st.integers(10_000, 30_000),
    st.integers(700, 9_000),
)
def test_mp3_damage_shifts_no_time(
    tmp_path, intact_files, mode, has_info_frame, fault, offset, byte_count
):
    (data, expected), path = intact_files[mode, has_info_frame], tmp_path / "a.mp3"
    fillers = {"zeroed": bytes(byte_count), "random": np.random.default_rng(0).bytes(byte_count)}
    path.write_bytes(data[:offset] + fillers.get(fault, b"") + data[offset + byte_count :])
    samples, warnings = read_audio(path)
    if has_info_frame or (mode == "CONSTANT" and fault != "removed"):
        assert (len(samples), "not listened" in warnings) == (len(expected), True)
    else:
        assert "Left out" in warnings
    np.testing.assert_allclose(samples[-2000:], expected[: len(samples)][-2000:], atol=1e-4)


@pytest.mark.parametrize("mode", BITRATE_MODES)
def test_tagged_mp3_with_several_gaps_ends_on_time(tmp_path, intact_files, mode):
    (data, expected), path = intact_files[mode, True], tmp_path / "a.mp3"
    data = bytearray(data)
    data[10_000:14_096] = data[30_000:34_096] = bytes(4096)
    path.write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + data + b"TAG" + bytes(125))
    samples, warnings = read_audio(path)
    assert len(samples) == len(expected)
    np.testing.assert_allclose(samples[-SAMPLE_RATE:], expected[-SAMPLE_RATE:], atol=1e-4)
    assert ("estimates" in warnings) == (mode == "VARIABLE")


@pytest.mark.parametrize("frame_index", range(100, 108))  # each position in a packet
def test_undecodable_frame_shifts_no_later_time(tmp_path, intact_files, frame_index):
    (data, expected), path = intact_files["CONSTANT", False], tmp_path / "a.mp3"
    offset = 0
    for _ in range(frame_index):
        offset += _parse_frame_header(data[offset : offset + 4]).byte_count
    # The side information then gives more coefficients than a granule has.
    path.write_bytes(data[: offset + 5] + b"\xff" * 8 + data[offset + 13 :])
    samples, _ = read_audio(path)
    assert len(samples) == len(expected)
    assert 0 < np.count_nonzero(np.abs(samples - expected) > 1e-4) < 22_050 / 2


@pytest.mark.parametrize(
    ("transform", "expected_s"), [(remove_info_frame, 11), (lambda data: data * 2, 22)]
)
def test_mp3_without_valid_frame_count_is_read_to_end(tmp_path, transform, expected_s):
    # A loud start has large frames, so an estimate from the first frame would be far too short.
    loud = np.random.default_rng(0).uniform(-0.9, 0.9, SAMPLE_RATE)
    quiet = generate_samples()[: 10 * SAMPLE_RATE] * 0.01
    path = write_audio(tmp_path / "a.mp3", np.concatenate([loud, quiet]))
    path.write_bytes(transform(path.read_bytes()))
    samples, warnings = read_audio(path)
    assert len(samples) / SAMPLE_RATE == pytest.approx(expected_s, abs=0.5)
    assert not warnings
