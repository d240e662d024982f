import numpy as np
import pytest
import soundfile

from cudlog.audio.discovery import find_recordings
from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from support.audio import SAMPLE_RATE, generate_samples, read_audio, write_audio

WAV_SUBTYPES = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", subtype) for subtype in WAV_SUBTYPES),
        *(("WAVEX", "PCM_24"), ("WAVEX", "FLOAT"), ("RF64", "PCM_16"), ("AIFF", "PCM_16")),
        *(("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("OGG", "VORBIS"), ("MP3", "MPEG_LAYER_III")),
    ],
)
def test_recording_matches_libsndfile(tmp_path, container, subtype):
    mono = generate_samples()[: 8 * SAMPLE_RATE]  # two stereo blocks
    stereo = np.stack([mono[::-1], mono * 0.7], axis=1)
    path = write_audio(tmp_path / "Vache n° 1 é.Snd", stereo, format=container, subtype=subtype)
    samples, warnings = read_audio(path, channel=2)
    np.testing.assert_allclose(samples, soundfile.read(path)[0][:, 1], atol=1e-5)
    assert not warnings


def test_recording_reads_files_from_real_recorders(shared_data):
    paths = find_recordings([shared_data / "audio-formats"])
    paths = [path for path in paths if "empty" not in path.name]
    assert len(paths) == 10
    for path in paths:
        samples, warnings = read_audio(path, channel=1)
        assert not warnings
        if "no_total_number" not in path.name:  # libsndfile cannot read that file in one call
            expected = soundfile.read(path, dtype="float32", always_2d=True)[0][:, 0]
            assert np.array_equal(samples, expected)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg"])
def test_measure_duration_matches_decoded_length_of_truncated_file(tmp_path, name):
    path = write_audio(tmp_path / name, generate_samples()[: 8 * SAMPLE_RATE])
    path.write_bytes(path.read_bytes()[:-5000])
    with Recording(path) as recording:
        assert recording.measure_duration_s() == len(read_audio(path)[0]) / SAMPLE_RATE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no recording"),
        (b"", "empty"),
        (b"no audio here", "not a recording"),
        (b"\0\0\0\x20ftypM4A " + bytes(100), "header is damaged"),
    ],
)
def test_recording_rejects_unreadable_file(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(AudioError, match=message):
        read_audio(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("samples", "sample_rate", "channel", "message"),
    [
        ([], SAMPLE_RATE, None, "empty"),
        ([0.1], 100, None, "100 Hz"),
        ([0.1], SAMPLE_RATE, 2, "no channel 2"),
        (np.append(np.zeros(41 * SAMPLE_RATE), np.nan), SAMPLE_RATE, None, r"NaN.*41\.00 s"),
    ],
)
def test_recording_rejects_invalid_audio(tmp_path, samples, sample_rate, channel, message):
    soundfile.write(tmp_path / "a.wav", samples, sample_rate, "FLOAT")
    with pytest.raises(AudioError, match=message):
        read_audio(tmp_path / "a.wav", channel)
