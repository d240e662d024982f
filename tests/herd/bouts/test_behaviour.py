from dataclasses import asdict

import pytest

from cudlog_herd.bouts import EATING, RUMINATION, Bolus, Bout, Meal, group_meals


@pytest.mark.parametrize(
    ("criterion_s", "expected"),
    [(301, [Meal(0, 450, 150)]), (300, [Meal(0, 100, 100), Meal(400, 450, 50)])],
)
def test_group_meals_merges_gaps_below_criterion(criterion_s, expected):
    bouts = [Bout(EATING, 0, 100, 0), Bout(RUMINATION, 110, 190, 0), Bout(EATING, 400, 450, 0)]
    assert group_meals(bouts, criterion_s=criterion_s) == expected


@pytest.mark.parametrize(
    ("result", "expected_names"),
    [
        (Bout(EATING, 0, 1, 0), ["kind", "start_s", "end_s", "movements", "boluses"]),
        (Bolus(0, 1, 0), ["start_s", "end_s", "chews"]),
        (Meal(0, 1, 1), ["start_s", "end_s", "eating_s"]),
    ],
)
def test_results_keep_released_attributes(result, expected_names):
    assert list(asdict(result)) == expected_names
