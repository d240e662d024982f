from dataclasses import replace

import numpy as np
import pytest

from cudlog.errors import DataError
from cudlog_trainer.data.datasets import load_noise
from support.trainer import create_clip, write_noise

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def conditions(tmp_path_factory):
    from cudlog_trainer.evaluation.conditions import build_conditions, load_daylong_data

    noise_clips = load_noise(write_noise(tmp_path_factory.mktemp("noise")))
    return build_conditions(noise_clips, [], load_daylong_data(None))


@pytest.mark.parametrize("snr_db", [20, 10, 0])
def test_noise_condition_has_stated_snr(conditions, snr_db):
    clip = create_clip(30)
    mixed = conditions["noise", f"{snr_db} dB"](clip, np.random.default_rng(0))
    signal_fraction = np.corrcoef(clip.samples, mixed.samples)[0, 1] ** 2
    assert 10 * np.log10(signal_fraction / (1 - signal_fraction)) == pytest.approx(snr_db, abs=0.5)


def test_conditions_accept_minimum_sample_rate(conditions):
    clip = replace(create_clip(), sample_rate=4000)
    for transform in conditions.values():
        assert np.isfinite(transform(clip, np.random.default_rng(0)).samples).all()


def test_load_daylong_data_names_missing_file(tmp_path):
    from cudlog_trainer.evaluation.conditions import load_daylong_data

    with pytest.raises(DataError, match=r"no JM_rumination\.txt"):
        load_daylong_data(tmp_path)
