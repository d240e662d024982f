import numpy as np
import pytest

from cudlog.audio.recording import Recording
from support.audio import SAMPLE_RATE, encode_audio, generate_samples, write_audio

SAMPLES = generate_samples()[: 12 * SAMPLE_RATE]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff", "a.ogg", "a.mp3", "a.m4a", "a.aac"])
def test_range_equals_the_slice_of_a_complete_read(tmp_path, name):
    path = tmp_path / name
    if path.suffix in (".m4a", ".aac"):
        encode_audio(path, "aac", SAMPLES)
    else:
        write_audio(path, SAMPLES)
    with Recording(path) as recording:
        expected = np.pad(recording.read_samples(), (0, 4 * SAMPLE_RATE))
        for first in (0, 5_001, 150_003, 11 * SAMPLE_RATE, 13 * SAMPLE_RATE):
            samples = recording.read_range(first, 2 * SAMPLE_RATE)
            np.testing.assert_allclose(samples, expected[first:][: len(samples)], atol=2e-3)


def test_range_after_damage_in_an_mp3_keeps_its_time(tmp_path):
    path = encode_audio(tmp_path / "a.mp3", "mp3", np.tile(SAMPLES, 2))
    data = bytearray(path.read_bytes())
    data[20_000:23_000] = bytes(3_000)
    path.write_bytes(data)
    with Recording(path) as recording:
        expected = recording.read_samples()[20 * SAMPLE_RATE :][:SAMPLE_RATE]
        samples = recording.read_range(20 * SAMPLE_RATE, SAMPLE_RATE)
    np.testing.assert_allclose(samples, expected, atol=1e-5)


def test_known_duration_reveals_the_pauses_of_a_renamed_triggered_file(tmp_path):
    marker = np.zeros(256, np.int16)
    marker[:32] = -1
    marker[7] = 1  # a pause of 128 blocks
    samples = (SAMPLES[: 256 * 100] * 32768).astype(np.int16)
    path = write_audio(tmp_path / "a.wav", np.concatenate([samples, marker, samples]))
    with Recording(path) as recording:
        after_pause = recording.read_range(256 * 228, 1000, 256 * 328 / SAMPLE_RATE)
    np.testing.assert_array_equal(after_pause * 32768, samples[:1000])
