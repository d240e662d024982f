import numpy as np
import pytest

from cudlog.units import HOUR_S
from cudlog_herd.bouts import find_bouts


def simulate_chews(mean_chews, pause_s=6.0, period_s=0.8, duration_s=HOUR_S):
    """Return the start of each chew, and the size of each bolus."""
    rng = np.random.default_rng(mean_chews)
    bolus_count = int(duration_s / (mean_chews * period_s + pause_s))
    sizes = rng.normal(mean_chews, 0.15 * mean_chews, bolus_count).round().astype(int)
    intervals_s = rng.normal(period_s, 0.06, sizes.sum())
    intervals_s[sizes.cumsum()[:-1]] = pause_s * rng.lognormal(0, 0.1, bolus_count - 1)
    return intervals_s.cumsum(), sizes


def find_bolus_sizes(start_s, observed=None):
    bouts = find_bouts(start_s, np.full(len(start_s), 0.5), observed=observed)
    return [bolus.chews for bout in bouts for bolus in bout.boluses]


@pytest.mark.parametrize(("pause_s", "period_s"), [(4, 0.8), (6, 0.8), (9, 1.0)])
@pytest.mark.parametrize("mean_chews", [15, 23, 35, 55, 70])
def test_boluses_of_any_size_are_exact(mean_chews, pause_s, period_s):
    start_s, sizes = simulate_chews(mean_chews, pause_s, period_s)
    assert find_bolus_sizes(start_s) == sizes.tolist()


@pytest.mark.parametrize("mean_chews", [23, 70])
def test_missed_chews_do_not_change_bolus_count(mean_chews):
    start_s, sizes = simulate_chews(mean_chews)
    is_detected = np.random.default_rng(0).random(len(start_s)) > 0.08
    assert len(find_bolus_sizes(start_s[is_detected])) == pytest.approx(len(sizes), abs=1)


@pytest.mark.parametrize(("on_s", "cycle_s"), [(120, 125), (300, 310), (900, 1080)])
def test_gaps_do_not_bias_bolus_size(on_s, cycle_s):
    start_s, sizes = simulate_chews(55, duration_s=8 * HOUR_S)
    observed = np.arange(0, 8 * HOUR_S, cycle_s)[:, None] + (0, on_s)
    found = find_bolus_sizes(start_s, observed)
    assert np.mean(found) == pytest.approx(sizes.mean(), abs=1)
    assert min(found) >= sizes.min()


def test_fragments_that_fit_only_short_boluses_give_none():
    observed = np.arange(0, HOUR_S, 60)[:, None] + (0, 55)
    assert find_bolus_sizes(simulate_chews(55)[0], observed) == []
