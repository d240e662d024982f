import numpy as np
import pytest

from cudlog.errors import DataError
from cudlog_herd.calibration.fitting import calibrate_feed
from cudlog_herd.intake.estimation import EatingTotals

# Five weighings of each of eight animals.
ANIMALS = [str(index // 5) for index in range(40)]
FEATURES = np.random.default_rng(0).uniform(0.5, 1.5, (40, 3)) * (20_000, 400, 1e-3)
TOTALS = [EatingTotals(*row) for row in FEATURES]
NOISE = np.random.default_rng(1).normal(1, 0.03, 40)


@pytest.mark.parametrize("slopes", [(6e-4, 0, 0), (0, 0.04, 0), (0, 0, 1e4), (3e-4, 0, 6e3)])
def test_calibrate_feed_selects_true_predictors(slopes):
    fit = calibrate_feed("hay", ANIMALS, TOTALS, FEATURES @ slopes * NOISE).coefficients
    estimated = (fit.kg_per_bite, fit.kg_per_eating_min, fit.kg_per_chewing_energy)
    assert estimated == pytest.approx(slopes, rel=0.1)


def test_calibrate_feed_range_reflects_noise():
    fit = calibrate_feed("hay", ANIMALS, TOTALS, 6e-4 * FEATURES[:, 0] * NOISE).coefficients
    assert 0.9 < fit.low_ratio < 1 < fit.high_ratio < 1.1


def test_calibrate_feed_holds_out_scored_animal():
    kg = FEATURES[:, 0] * np.where(np.array(ANIMALS) == "0", 1e-3, 5e-4)
    calibration = calibrate_feed("hay", ANIMALS, TOTALS, kg, ["bites"])
    assert calibration.held_out_kg[:5] == pytest.approx(kg[:5] / 2)


def test_calibrate_feed_rejects_too_few_animals():
    with pytest.raises(DataError, match="of 2 animals"):
        calibrate_feed("hay", ANIMALS[:10], TOTALS[:10], [1] * 10)


def test_calibrate_feed_rejects_weighings_without_eating():
    with pytest.raises(DataError, match="does not predict"):
        calibrate_feed("hay", ANIMALS, [EatingTotals()] * 40, [1] * 40)


def test_calibrate_feed_scores_true_model_above_mean():
    calibration = calibrate_feed("hay", ANIMALS, TOTALS, 6e-4 * FEATURES[:, 0] * NOISE)
    assert calibration.r_squared > 0.95
    assert not calibration.is_worse_than_mean


@pytest.mark.parametrize("kg", [25 * NOISE, [25] * 40])
def test_calibrate_feed_scores_unrelated_intakes_below_mean(kg):
    assert calibrate_feed("hay", ANIMALS, TOTALS, kg).is_worse_than_mean


def test_calibrate_feed_accepts_precise_fit_to_fixed_ration():
    totals = [EatingTotals(eating_min=320 + noise) for noise in NOISE]
    calibration = calibrate_feed("hay", ANIMALS, totals, [16] * 40)
    assert (calibration.is_worse_than_mean, calibration.r_squared) == (False, None)


def test_calibrate_feed_compares_with_mean_per_day():
    day_counts = [1, 3] * 20
    totals = [EatingTotals(*row) for row in FEATURES * np.array(day_counts)[:, None]]
    calibration = calibrate_feed("hay", ANIMALS, totals, 25 * NOISE * day_counts, (), day_counts)
    assert calibration.is_worse_than_mean
