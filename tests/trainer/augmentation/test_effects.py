import numpy as np
import pytest

pytestmark = pytest.mark.slow  # SciPy takes a second to import


def test_reverberation_decays_by_60_db_in_rt60():
    from cudlog_trainer.augmentation.effects import add_reverberation

    impulse, rng = np.eye(1, 8000, dtype=np.float32)[0], np.random.default_rng(0)
    response = add_reverberation(impulse, 8000, rng, rt60_s=1, direct_db=-10)
    assert 20 * np.log10(response[1:2000].std() / response[4001:6000].std()) == pytest.approx(
        30, abs=1
    )


def test_automatic_gain_divides_level_change_by_ratio():
    from cudlog_trainer.augmentation.effects import apply_automatic_gain

    tone = np.sin(np.arange(16000) * np.pi / 5, dtype=np.float32) * np.repeat([0.1, 1], 8000)
    output = apply_automatic_gain(tone, 8000, ratio=4, attack_s=0.005, release_s=0.05)
    change_db = 20 * np.log10(output[12000:].std() / output[4000:8000].std())
    assert change_db == pytest.approx(5, abs=0.3)
