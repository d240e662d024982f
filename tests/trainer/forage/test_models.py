from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.environment import require

require(find_spec("statsmodels"), "needs the stats extra")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def models():
    from cudlog_trainer.forage import models

    return models


@given(st.lists(st.integers(2, 3), min_size=1, max_size=3), st.integers(0, 1000))
def test_independent_model_matches_unbalanced_type_iii_anova(models, level_counts, seed):
    import pandas as pd
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    rng, cell_count = np.random.default_rng(seed), np.prod(level_counts)
    cell_indices = np.repeat(np.arange(cell_count), rng.integers(2, 7, cell_count))
    values = rng.normal(size=cell_count)[cell_indices] + rng.normal(size=len(cell_indices))
    levels = np.unravel_index(cell_indices, level_counts)
    frame = pd.DataFrame(dict(zip("abc", levels, strict=False)))
    factors = [f"C({name}, Sum)" for name in frame]
    expected = anova_lm(ols("y ~ " + "*".join(factors), frame.assign(y=values)).fit(), typ=3)
    fit = models.fit_independent_model(values, cell_indices, tuple(level_counts))
    for term in models.list_terms(level_counts):
        row = expected.loc[":".join(factors[index] for index in term)]
        assert fit.test_term(term).p == pytest.approx(row["PR(>F)"])


@pytest.mark.parametrize("scale", [1e-4, 1])
@pytest.mark.parametrize("recording_sd", [0, 1, 30])
def test_balanced_mixed_model_matches_nested_anova(models, recording_sd, scale):
    rng, recordings = np.random.default_rng(1), np.repeat(np.arange(12), 8)
    values = scale * (100 + rng.normal(0, recording_sd, 12)[recordings] + rng.normal(size=96))
    grid = values.reshape(4, 3, 8)  # cell, recording, movement
    between, within = 8 * grid.mean(2).var(1, ddof=1).mean(), grid.var(2, ddof=1).mean()
    error_variance = max(between, (8 * between + 84 * within) / 92)  # no negative component
    fit = models.fit_recording_model(values, recordings // 3, (2, 2), recordings)
    estimates = fit.estimate_means((0, 1))
    assert [estimate.mean for estimate in estimates] == pytest.approx(grid.mean((1, 2)))
    assert estimates[0].sem == pytest.approx(np.sqrt(error_variance / 24), rel=0.01)
    assert fit.test_term((0,)).error_df == 8


def test_split_plot_tests_each_factor_against_its_own_error(models):
    """Species varies between 6 cows, and height within them. Each pair has 3 recordings."""
    from scipy import stats

    rng = np.random.default_rng(0)
    cows, heights, _, _ = np.indices((6, 2, 3, 5))
    values = sum(rng.normal(size=cows.shape[:n] + (1,) * (4 - n)) * 5 / n for n in (1, 2, 3, 4))
    cells, recordings = (2 * (cows // 3) + heights).ravel(), np.arange(180) // 5
    fit = models.fit_recording_model(values.ravel(), cells, (2, 2), recordings, cows.ravel())
    means = values.mean((2, 3))
    for term, by_cow in {(0,): means.mean(1), (0, 1): means[:, 0] - means[:, 1]}.items():
        expected = stats.ttest_ind(by_cow[:3], by_cow[3:]).pvalue
        assert (fit.test_term(term).p, fit.test_term(term).error_df) == (
            pytest.approx(expected, rel=1e-3),
            4,
        )
