import numpy as np
import pytest

from cudlog.errors import DataError
from cudlog_herd.trials.meal_criterion import fit_meal_criterion


def test_criterion_is_intersection_of_distributions():
    medians_s = np.repeat([240, 6000], 1000)  # equal spreads intersect at the geometric mean
    intervals_s = np.random.default_rng(0).lognormal(np.log(medians_s), 0.6)
    assert fit_meal_criterion(intervals_s) == pytest.approx(1200, rel=0.06)


@pytest.mark.parametrize(("count", "message"), [(20, "needs 100"), (1000, "do not separate")])
def test_one_distribution_is_rejected(count, message):
    with pytest.raises(DataError, match=message):
        fit_meal_criterion(np.random.default_rng(0).lognormal(8, 1, count))
