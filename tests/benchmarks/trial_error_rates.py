"""Measure how often trial-stats finds an effect of treatment in trials that have none.

    python tests/benchmarks/trial_error_rates.py [--trials 2000] [DESIGN...]

A rate of 5% is correct. With 2,000 trials, its standard error is 0.5 percentage points.
"""

import argparse
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cudlog_trainer.statistics.inference import SIGNIFICANCE_LEVEL, compute_f_test
from cudlog_trainer.statistics.mixed_model import EstimationError
from cudlog_trainer.trials.analysis import select_complete_records
from cudlog_trainer.trials.layout import infer_layout
from cudlog_trainer.trials.model import apply_pen_means, build_model
from cudlog_trainer.trials.records import PeriodRecord, TrialData, TrialOptions


class NullDesign(NamedTuple):
    """Standard deviations are relative to the residual's. Treatment 0 is a covariate period."""

    sequences: list[str]
    missing_count: int = 0
    cow_sd: float = 1.5
    pen_size: int = 1
    pen_sd: float = 0
    has_blocks: bool = False


DESIGNS = {
    "crossover": NullDesign(["AB", "BA"] * 4),
    "crossover-missing": NullDesign(["AB", "BA"] * 6, missing_count=3),
    "crossover-equal-cows": NullDesign(["AB", "BA"] * 4, cow_sd=0),
    "latin-squares-missing": NullDesign(["ABDC", "BCAD", "CDBA", "DACB"] * 2, missing_count=3),
    "blocks-covariate": NullDesign(["0A", "0B", "0C"] * 8, missing_count=2, has_blocks=True),
    "repeated-missing": NullDesign(["AAA", "BBB"] * 6, missing_count=3),
    "pens-missing": NullDesign(["A", "B"] * 3, missing_count=4, pen_size=6, pen_sd=0.7),
    "pen-crossover": NullDesign(["AB", "BA"] * 3, pen_size=4, pen_sd=0.5),
}


def simulate_null_trial(design, rng):
    period_count, records = len(design.sequences[0]), []
    period_effects = rng.normal(size=period_count)
    for pen, sequence in enumerate(design.sequences):
        pen_effects = rng.normal(rng.normal(0, design.pen_sd), design.pen_sd, period_count)
        for cow in range(design.pen_size):
            values = rng.normal(period_effects + pen_effects + rng.normal(0, design.cow_sd))
            groups = {"pen": str(pen)} | ({"block": str(pen // 3)} if design.has_blocks else {})
            for period, (treatment, value) in enumerate(zip(sequence, values, strict=True), 1):
                keys = {"animal": f"{pen}-{cow}", "period": str(period), "treatment": treatment}
                records.append(PeriodRecord(keys | groups, {"y": value}))
    for index in rng.choice(len(records), design.missing_count, replace=False):
        records[index].values.clear()
    return TrialData(records, [str(period + 1) for period in range(period_count)], ["y"])


def compute_p_value(data):
    """The treatment test of `analyse_measure`, without its slower pairwise comparisons."""
    layout = infer_layout(data, TrialOptions())
    model = build_model(layout, *select_complete_records(layout, "y"))
    model, fit = apply_pen_means(model, model.fit_values())
    return compute_f_test(fit, model.select_contrasts("treatment")).p


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", choices=DESIGNS)
    parser.add_argument("--trials", type=int, default=2000)
    options = parser.parse_args()
    for name in options.designs or DESIGNS:
        rng, p_values = np.random.default_rng(0), []
        for _ in range(options.trials):
            with suppress(EstimationError):
                p_values.append(compute_p_value(simulate_null_trial(DESIGNS[name], rng)))
        rate = np.mean(np.array(p_values) <= SIGNIFICANCE_LEVEL)
        print(f"{name:<24}{rate:6.1%} of {len(p_values)}", flush=True)
