import pytest

from cudlog_trainer.bouts.agreement import BoutComparison, MinutePair


@pytest.mark.slow
def test_animal_has_one_colour_in_both_panels():
    from cudlog_trainer.bouts.plotting import plot_agreement

    keys = [("1", "rumination"), ("2", "rumination"), ("2", "eating")]
    pairs = [MinutePair(animal, "monday", activity, 10, 12) for animal, activity in keys]
    colours = [
        [tuple(points.get_edgecolor()[0]) for points in axes.collections]
        for axes in plot_agreement(BoutComparison(pairs)).axes
    ]
    (first_animal, second_animal), (second_animal_eating,) = colours
    assert first_animal != second_animal == second_animal_eating
