import numpy as np
import pytest

from cudlog_trainer.review import spectrogram


@pytest.mark.parametrize("frequency_hz", [500, 2000, 6000])
def test_tone_appears_at_its_time_and_on_the_square_root_axis(frequency_hz):
    rate, margin_s = spectrogram.SAMPLE_RATE_HZ, spectrogram.MARGIN_S
    times_s = np.arange(round((spectrogram.TILE_S + 2 * margin_s) * rate)) / rate - margin_s
    envelope = np.exp(-(((times_s - 3.005) / 0.05) ** 2))
    tile = spectrogram.compute_tile(
        np.float32(envelope * np.sin(2 * np.pi * frequency_hz * times_s))
    )
    assert tile.shape == (spectrogram.BAND_COUNT, 1000)
    row, column = np.argwhere(tile == tile.max()).mean(axis=0)
    assert column == pytest.approx(300, abs=0.5)
    assert 1 - (row + 0.5) / len(tile) == pytest.approx(np.sqrt(frequency_hz / 8000), abs=0.01)
