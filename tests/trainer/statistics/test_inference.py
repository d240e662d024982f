from importlib.util import find_spec
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.environment import require

require(find_spec("scipy"), "needs the stats extra")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inference():
    from cudlog_trainer.statistics import inference

    return inference


@given(st.integers(2, 8), st.floats(0.1, 0.9), st.integers(0, 1000))
def test_assign_letters_shares_letter_unless_means_differ(inference, count, fraction, seed):
    rng = np.random.default_rng(seed)
    means, is_different = rng.random(count), np.triu(rng.random((count, count)) < fraction, 1)
    is_different[0, 1] = True
    letters = inference.assign_letters(means, is_different | is_different.T)
    assert "a" in letters[means.argmax()]
    assert all(letters)
    for first, second in combinations(range(count), 2):
        assert is_different[first, second] == set(letters[first]).isdisjoint(letters[second])


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e6)])
@pytest.mark.parametrize("cow_sd", [3, 300])
def test_two_treatments_within_cows_match_paired_t_test(inference, cow_sd, scale, origin):
    from scipy import stats

    from cudlog_trainer.statistics.mixed_model import fit_mixed_model

    rng = np.random.default_rng(0)
    values = origin + scale * (rng.normal(0, cow_sd, (7, 1)) + rng.normal(size=(7, 2)))
    fit = fit_mixed_model(values.ravel(), np.tile(np.eye(2), (7, 1)), {"cow": np.arange(14) // 2})
    test = inference.compute_f_test(fit, np.array([[1.0, -1.0]]))
    assert (test.p, test.error_df) == pytest.approx((stats.ttest_rel(*values.T).pvalue, 6), 1e-3)


@pytest.mark.parametrize("df", [1, 2.5, 12, 5000])
@pytest.mark.parametrize(("statistic", "mean_count"), [(0.1, 3), (3.5, 4), (6, 12), (40, 3)])
def test_range_p_value_matches_scipy(inference, statistic, mean_count, df):
    from scipy import stats

    expected = stats.studentized_range.sf(statistic, mean_count, df)
    p_value = inference.compute_range_p_value(statistic, mean_count, df)
    assert p_value == pytest.approx(expected, abs=1e-8)
