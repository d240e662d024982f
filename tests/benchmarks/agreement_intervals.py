"""Measure how often the 95% confidence intervals of `evaluate bouts` contain the true value.

    python tests/benchmarks/agreement_intervals.py [--studies 1000]

Each simulated animal has its own bias and its own sensitivity, and 1 to 6 observed days.
"""

import argparse

import numpy as np

from cudlog_trainer.bouts import agreement_statistics as statistics

POPULATION_ANIMAL_COUNT = 20_000
NAMES = ("bias", "lower limit", "upper limit", "concordance", "sensitivity", "kappa")


def estimate_study(rng, animal_count):
    minutes, confusions = [], []
    for day_count in rng.integers(1, 7, animal_count):
        reference = rng.normal(450, 50) + rng.normal(0, 40, day_count)
        estimated = reference + rng.normal(-10, 15) + rng.normal(0, 15, day_count)
        minutes.append(np.column_stack((reference, estimated)))
        counts = day_count * np.array([100, 200])
        hits = rng.binomial(counts, rng.beta((18, 38), 2))
        confusions.append([[hits[0], counts[0] - hits[0]], [counts[1] - hits[1], hits[1]]])
    differences, matrices = [rows[:, 1] - rows[:, 0] for rows in minutes], np.array(confusions)
    return [
        statistics.estimate_mean(differences),
        *statistics.estimate_limits(differences),
        statistics.estimate_concordance(minutes),
        statistics.estimate_proportion(matrices[:, 0, 0], matrices[:, 0].sum(axis=1)),
        statistics.estimate_kappa(matrices),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    study_count, rng = parser.parse_args().studies, np.random.default_rng(0)
    truth = np.array(estimate_study(rng, POPULATION_ANIMAL_COUNT))[:, 0]
    for animal_count in (4, 8, 20):
        _, low, high = np.array([estimate_study(rng, animal_count) for _ in range(study_count)]).T
        coverage = ((truth >= low.T) & (truth <= high.T)).mean(axis=0)
        cells = (f"{name} {value:.1%}" for name, value in zip(NAMES, coverage, strict=True))
        print(f"{animal_count} animals:", ", ".join(cells))
