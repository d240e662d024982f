import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from support.audio import SAMPLE_RATE, generate_samples, read_audio, write_audio


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("declared_bytes", [0, 12_000, 2**31, 2**32 - 1])
def test_wav_with_stale_header_is_read_to_end(tmp_path, subtype, declared_bytes):
    path = write_audio(tmp_path / "a.wav", subtype=subtype)
    expected, data = read_audio(path)[0], bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, declared_bytes)
    struct.pack_into("<I", data, data.index(b"data") + 4, declared_bytes)
    path.write_bytes(data[:-1])
    samples, warnings = read_audio(path)
    assert np.array_equal(samples, expected[:-1])
    assert ("not closed properly" in warnings) == (declared_bytes != 2**32 - 1)


@pytest.mark.parametrize("tag", [b"LIST\4\0\0\0INFO", b"cue \2\0\0\0ab", b"TAG" + bytes(125)])
def test_wav_trailing_metadata_is_not_decoded(tmp_path, tag):
    path = write_audio(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes() + tag)
    assert len(read_audio(path)[0]) == len(generate_samples())


@pytest.mark.parametrize("container", ["RF64", "WAV"])
def test_wav_over_four_gigabytes_has_full_duration(tmp_path, container):
    path = write_audio(tmp_path / "a.wav", format=container, subtype="PCM_16")
    header, data_bytes = bytearray(path.read_bytes()[:1000]), 5 * 10**9
    if container == "RF64":
        struct.pack_into("<Q", header, header.index(b"ds64") + 16, data_bytes)
    with path.open("r+b") as file:
        file.write(header)
        file.truncate(header.index(b"data") + 8 + data_bytes)  # sparse: it uses no disk space
    with Recording(path) as recording:
        assert recording.measure_duration_s() == data_bytes / 2 / SAMPLE_RATE
        assert bool(recording.warnings) == (container == "WAV")
    path.unlink()


@given(
    st.lists(st.tuples(st.integers(0, 79), st.integers(0, 255)), max_size=4), st.integers(0, 999)
)
def test_wav_with_corrupt_header_gives_samples_or_audio_error(tmp_path, changes, removed_bytes):
    path = write_audio(tmp_path / "a.wav", generate_samples()[:400], format="WAVEX")
    data = bytearray(path.read_bytes())
    for offset, byte in changes:
        data[offset] = byte
    path.write_bytes(data[: max(0, len(data) - removed_bytes)])
    try:
        samples, _ = read_audio(path)
    except AudioError:
        return
    assert len(samples)
    assert np.isfinite(samples).all()
