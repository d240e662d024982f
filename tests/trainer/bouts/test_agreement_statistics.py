import numpy as np
import pytest

from cudlog_trainer.bouts.agreement_statistics import (
    compute_chi2_quantile,
    compute_t_quantile,
    estimate_concordance,
    estimate_kappa,
    estimate_limits,
    estimate_mean,
    estimate_proportion,
)

REFERENCE = np.array([1.0, 2, 3])
DIFFERENCES = [np.array(values, float) for values in ([1, 3], [4, 8], [-2, 0], [5, 5])]


@pytest.mark.parametrize(("offset", "expected"), [(0, 1), (1, 4 / 7)])
def test_concordance_penalises_offset(offset, expected):
    minutes = np.column_stack((REFERENCE, REFERENCE + offset))
    assert estimate_concordance([minutes]).value == pytest.approx(expected)


def test_concordance_of_one_period_is_undefined():
    assert np.isnan(estimate_concordance([np.array([[1.0, 2]])]).value)


def test_limits_of_one_animal_match_known_values():
    assert [limit.value for limit in estimate_limits([REFERENCE])] == pytest.approx([0.04, 3.96])


def test_one_animal_has_no_interval():
    assert np.isnan(estimate_mean([REFERENCE])[1:]).all()


def test_limits_sum_variance_components():
    between, within = 10, 3  # the variance of the four means, and the mean square within animals
    expected = 3 + 1.96 * np.sqrt(between + within / 2)
    assert estimate_limits(DIFFERENCES)[1].value == pytest.approx(expected)


@pytest.mark.parametrize("repeat_count", [1, 50])
def test_bias_interval_is_t_interval_of_animal_means(repeat_count):
    estimate = estimate_mean([np.tile(values, repeat_count) for values in DIFFERENCES])
    assert estimate == pytest.approx((3, -2.032, 8.032), abs=0.001)


def test_proportion_interval_does_not_narrow_with_repeated_samples():
    successes, totals = np.array([60, 95, 80, 99]), np.full(4, 100)
    expected = estimate_proportion(successes, totals)
    assert estimate_proportion(60 * successes, 60 * totals) == pytest.approx(expected)


def test_kappa_matches_known_value():
    assert estimate_kappa(np.array([[[20, 5], [10, 15]]])).value == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("df", "t", "chi2_low", "chi2_high"),
    [(1, 12.706, 0.000982, 5.024), (7, 2.365, 1.690, 16.013), (1000, 1.962, 914.26, 1089.53)],
)
def test_quantiles_match_tables(df, t, chi2_low, chi2_high):
    chi2 = [compute_chi2_quantile(probability, df) for probability in (0.025, 0.975)]
    expected = pytest.approx([t, chi2_low, chi2_high], rel=5e-4)
    assert [compute_t_quantile(0.975, df), *chi2] == expected
