import numpy as np
import pytest

from cudlog.errors import DataError
from support.trials import analyse_table, create_table

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (create_table(["AB"] * 6), "confounded with period"),
        (create_table("AAABBB", block=lambda cow, _: cow // 3), "confounded with block"),
        (create_table("AAABBB", pen=lambda cow, _: cow // 3), "2 pens leave no degrees"),
        (create_table(["AB", "BA"] * 4, group=lambda cow, _: cow % 2), "--unit animal"),
        (create_table(["AB", "BA"]), "2 cows leave no degrees"),
        (create_table(["AAA", "BBB"]), "2 cows leave no degrees"),
    ],
)
def test_design_that_cannot_be_estimated_is_refused(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        analyse_table(tmp_path, text)


@pytest.mark.parametrize("get_value", [lambda *_: 3, lambda cow, _: 600 + cow**2])
def test_measure_without_variation_is_named_and_omitted(tmp_path, get_value):
    analysis = analyse_table(tmp_path, create_table(["AB", "BA"] * 3, weight=get_value))
    assert [result.measure for result in analysis.results] == ["y"]
    assert "Cannot analyse weight" in analysis.notes[0]


@pytest.mark.parametrize("seed", range(8))
def test_balanced_pens_give_t_test_of_pen_means(tmp_path, seed):
    """The pens do not differ, so about half of the fits are singular."""
    from scipy import stats

    text = create_table("AB" * 12, seed=seed, pen=lambda cow, _: cow % 6)
    analysis = analyse_table(tmp_path, text)
    means = np.reshape([record.values["y"] for record in analysis.records], (4, 3, 2)).mean(0)
    test = analysis.results[0].tests["treatment"]
    assert (test.p, test.error_df) == pytest.approx((stats.ttest_ind(*means.T).pvalue, 4), 1e-3)


def test_only_different_treatment_has_its_own_letter(tmp_path):
    [result] = analyse_table(tmp_path, create_table(["ABC", "BCA", "CAB"] * 2, 60)).results
    assert [mean.letters for mean in result.means.values()] == ["b", "a", "b"]


def test_squares_in_different_periods_are_estimable(tmp_path):
    text = create_table(["ABC", "BCA", "CAB"] * 3, 60, square=lambda cow, _: cow // 3)
    for cow in (6, 7, 8):
        for period in (1, 2, 3):
            text = text.replace(f"c{cow},{period},", f"c{cow},{period + 3},")
    analysis = analyse_table(tmp_path, text)
    expected = np.mean([item.values["y"] for item in analysis.records if item.treatment == "B"])
    assert analysis.results[0].means["B"].estimate.value == pytest.approx(expected)


def test_row_order_does_not_change_results(tmp_path):
    header, *rows = create_table(["ABC", "BCA", "CAB", "ACB"] * 2).splitlines()
    first, second = (
        analyse_table(tmp_path, "\n".join([header, *lines])).results[0].tests
        for lines in (rows[2:], rows[:1:-1])
    )
    assert [test.p for test in first.values()] == pytest.approx(
        [test.p for test in second.values()], rel=1e-4
    )
