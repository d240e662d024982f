import numpy as np
import pytest
import soxr

from cudlog import load_bundle, recognise
from cudlog.recognition.clip_extraction import CHUNK_S, extract_clips
from support.recognition import SAMPLE_RATE, simulate_grazing_audio


@pytest.fixture(scope="module")
def samples():
    """Grazing that is longer than one chunk."""
    return np.resize(simulate_grazing_audio(20)[0], (CHUNK_S + 10) * SAMPLE_RATE)


@pytest.fixture(scope="module")
def clips(samples):
    return list(extract_clips(samples, SAMPLE_RATE, load_bundle("default")))


def test_extract_clips_yields_one_clip_per_movement(samples, clips):
    expected = [movement.start_s for movement in recognise(samples, SAMPLE_RATE).movements]
    assert [clip.start_s for clip in clips] == pytest.approx(expected, abs=0.001)


def test_clip_samples_match_recording(samples):
    bundle = load_bundle("default")
    sample_rate = bundle.feature_config.sample_rate
    samples = soxr.resample(samples, SAMPLE_RATE, sample_rate)
    clips = list(extract_clips(samples, sample_rate, bundle))
    assert clips[-1].start_s > CHUNK_S
    for clip in clips[:-1]:  # the last may end within its final frame
        config = clip.feature_config
        start = int(clip.start_s / config.frame_s) * config.hop_samples
        expected = samples[start:][: len(clip.features) * config.hop_samples] / 32768
        np.testing.assert_array_equal(clip.samples, expected)
