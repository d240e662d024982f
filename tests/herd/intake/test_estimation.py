import numpy as np
import pytest

from cudlog_herd.intake.estimation import DEFAULT_COEFFICIENTS, estimate_intakes

TOTALS = {"pasture": (20_000, 400, 0), "barn": (999, 100, 0), "silage": (1, 1, 1)}


def estimate_period(*offered_feeds, barn_rates=(np.nan,) * 3):
    totals = np.array([[values] for values in TOTALS.values()], float)
    is_offered = np.array([[feed in offered_feeds] for feed in TOTALS])
    intakes = estimate_intakes(
        list(TOTALS), totals, is_offered, DEFAULT_COEFFICIENTS, np.array([barn_rates])
    )
    return (intakes.low_kg[0], intakes.kg[0], intakes.high_kg[0]), intakes.coefficients[0]


def test_estimate_intakes_sums_ranges_over_feeds():
    assert estimate_period("pasture", "barn")[0] == pytest.approx((15.665, 23, 30.335))


def test_estimate_intakes_describes_coefficients():
    description = estimate_period("pasture", "barn")[1]
    assert description == "barn: 0.13 kg/min (published); pasture: 0.5 g/bite (published)"


def test_estimate_intakes_applies_barn_rate_of_day():
    kg, description = estimate_period("barn", barn_rates=(0.1, 0.08, 0.12))
    assert kg == pytest.approx((8, 10, 12))
    assert description.startswith("barn: 27 kg/day")


@pytest.mark.parametrize("feeds", [(), ("pasture", "silage")])
def test_estimate_intakes_is_blank_without_feed_or_coefficients(feeds):
    kg, description = estimate_period(*feeds)
    assert np.isnan(kg).all()
    assert description is None
