import numpy as np
import pytest

from cudlog.audio.recording import Recording
from cudlog.recognition import channel_selection
from cudlog.recognition.file_recognition import recognise_recording, select_channel
from support import device
from support.audio import write_audio

SAMPLE_RATE = device.SAMPLE_RATE


@pytest.fixture(scope="module")
def grazing():
    return device.simulate_grazing(20)[: 20 * SAMPLE_RATE] / np.float32(32768)


def write_channels(directory, *channels):
    samples = np.stack(np.broadcast_arrays(*channels), axis=1).astype(np.float32)
    return write_audio(directory / "a.wav", samples, SAMPLE_RATE, subtype="FLOAT")


def select_with_warnings(path):
    with Recording(path) as recording:
        return select_channel(recording), " ".join(recording.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("expected", [1, 2])
@pytest.mark.parametrize("fault", ["dead", "offset", "hiss", "hum", "tone bursts", "nan"])
def test_select_channel_avoids_channel_without_cow(tmp_path, grazing, expected, fault):
    times_s = np.arange(len(grazing)) / SAMPLE_RATE
    other = {
        "dead": 0,
        "offset": 0.5,
        "hiss": np.random.default_rng(0).normal(0, 0.2, len(grazing)),
        "hum": np.sin(times_s * 2 * np.pi * 50),
        "tone bursts": np.sin(times_s * 2 * np.pi * 3000) * (times_s % 3 < 0.5),
        "nan": np.nan,
    }[fault]
    channels = (grazing, other) if expected == 1 else (other, grazing)
    channel, warnings = select_with_warnings(write_channels(tmp_path, *channels))
    assert channel == expected
    assert "another animal" not in warnings


def test_select_channel_reports_second_channel_with_movements(tmp_path, grazing):
    channel, warnings = select_with_warnings(write_channels(tmp_path, grazing, -grazing))
    assert channel == 1
    assert "Channel 2 has them too" in warnings


def test_select_channel_prefers_working_channel_if_there_is_no_cow(tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE)
    assert select_with_warnings(write_channels(tmp_path, 0, hiss))[0] == 2


@pytest.mark.slow
@pytest.mark.parametrize("expected", [1, 2])
@pytest.mark.parametrize("other_fraction", [0, 0.1])
def test_recognition_uses_cow_that_starts_after_full_comparison(
    tmp_path, monkeypatch, grazing, expected, other_fraction
):
    monkeypatch.setattr(channel_selection, "_FULL_COMPARISON_S", 150)
    cow, other = np.zeros((2, 200 * SAMPLE_RATE), np.float32)
    cow[160 * SAMPLE_RATE :] = np.tile(grazing, 2)
    monkeypatch.setattr(channel_selection, "_EXCERPT_PERIOD_S", 30)
    other_count = round(other_fraction * 40 * SAMPLE_RATE)
    other[:other_count] = grazing[:other_count]
    path = write_channels(tmp_path, *((cow, other) if expected == 1 else (other, cow)))
    assert recognise_recording(path) == recognise_recording(path, channel=expected)
