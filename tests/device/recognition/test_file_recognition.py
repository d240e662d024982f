import pytest
import soundfile
import soxr

from cudlog.recognition.file_recognition import recognise_recording
from support.audio import write_audio


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sample_rate", "subtype", "min_f1"),
    [
        ("a.flac", 22_050, "PCM_24", 1),
        ("a.wav", 22_050, "FLOAT", 1),
        ("a.wav", 48_000, "PCM_24", 0.9),
        ("a.wav", 384_000, "PCM_16", 0.9),
        ("a.wav", 22_050, "PCM_U8", 0.7),
        ("a.wav", 8_000, "PCM_16", 0.7),
        ("a.mp3", 44_100, None, 0.8),
        ("a.ogg", 22_050, None, 0.8),
    ],
)
def test_recognise_recording_agrees_across_formats(
    shared_data, tmp_path, name, sample_rate, subtype, min_f1
):
    original = shared_data / "jaw-movements" / "audios" / "recording_01.wav"
    samples = soxr.resample(*soundfile.read(original, dtype="float32"), sample_rate)
    converted = write_audio(tmp_path / name, samples, sample_rate, subtype=subtype)
    reference, estimated = (recognise_recording(path).movements for path in (original, converted))
    hit_count = sum(
        any(
            movement.kind == expected.kind and abs(movement.start_s - expected.start_s) < 0.15
            for movement in estimated
        )
        for expected in reference
    )
    assert 2 * hit_count / (len(reference) + len(estimated)) >= min_f1
