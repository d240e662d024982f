"""Agreement with R's lmerTest and emmeans. reference/reference.R wrote the expected values."""

import json
from pathlib import Path

import pytest

from support.trials import analyse_table

pytestmark = pytest.mark.slow
CASES = json.loads((Path(__file__).parent / "reference" / "reference.json").read_text())["cases"]


@pytest.mark.parametrize("name", CASES)
def test_results_match_lmertest_and_emmeans(tmp_path, name):
    case = CASES[name]
    [result] = analyse_table(tmp_path, case["csv"]).results
    estimates = [mean.estimate for mean in result.means.values()]
    assert [item.value for item in estimates] == pytest.approx(case["lsmean"], abs=1e-3)
    assert [item.standard_error for item in estimates] == pytest.approx(case["sem"], rel=1e-4)
    assert [item.df for item in estimates] == pytest.approx(case["df"], rel=1e-3)
    assert [pair.p for pair in result.comparisons] == pytest.approx(case["pairwise_p"], abs=1e-4)
    assert (0 in result.variances.values()) == case["singular"]
    for test, expected in zip(result.tests.values(), case["tests"].values(), strict=True):
        assert [test.f, test.error_df, test.p] == pytest.approx(expected, rel=1e-3)
