import pytest

from cudlog.features.config import FeatureConfig
from cudlog.features.gate import find_active_blocks
from cudlog.features.normalisation import FeatureNormaliser
from cudlog.features.spectrum import MelSpectrogram
from cudlog_trainer.simulation.audio import simulate_cow


@pytest.mark.parametrize(("behaviour", "expected_fraction"), [("idle", 0), ("grazing", 1)])
def test_gate_is_active_only_during_chewing(behaviour, expected_fraction):
    config = FeatureConfig()
    samples, _ = simulate_cow(30, behaviour)
    spectra = MelSpectrogram(config.sample_rate, config).feed(samples)
    active = find_active_blocks(FeatureNormaliser(config).feed(spectra).features, config)
    assert active.mean() == pytest.approx(expected_fraction, abs=0.1)
