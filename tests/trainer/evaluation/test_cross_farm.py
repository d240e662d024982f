import numpy as np
import pytest

from cudlog.movements import BITING_KINDS, CHEW
from cudlog_trainer.evaluation import cross_farm
from support.trainer import create_clip


@pytest.fixture(scope="module")
def clip():
    return create_clip()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_tilt_has_stated_slope(clip, rng):
    tilted = cross_farm.apply_tilt(-6, clip, rng)
    powers = [np.abs(np.fft.rfft(item.samples)) ** 2 for item in (clip, tilted)]
    band = slice(round(1990 * clip.duration_s), round(2010 * clip.duration_s))
    gain_db = 10 * np.log10(powers[1][band].sum() / powers[0][band].sum())
    assert gain_db == pytest.approx(-6, abs=0.2)


def test_bite_gain_changes_only_biting_kinds(clip, rng):
    shifted = cross_farm.apply_bite_gain(20, clip, rng)
    for start_s, end_s, kind in clip.labels:
        index = round((start_s + end_s) / 2 * clip.sample_rate)
        expected = clip.samples[index] * (10 if kind in BITING_KINDS else 1)
        assert shifted.samples[index] == pytest.approx(expected)


def test_spliced_clip_has_stated_bite_share(clip, rng):
    labels = cross_farm.splice_bite_share(0.9, clip, rng).labels
    assert np.mean([label.kind != CHEW for label in labels]) == 0.9


def test_clipping_changes_stated_fraction(clip, rng):
    clipped = cross_farm.clip_samples(0.1, clip, rng)
    assert np.mean(clipped.samples != clip.samples) == pytest.approx(0.1, abs=0.01)
