"""Tables of agreement between estimated and reference rumination and eating.

A difference is estimated minus reference, in minutes per period. An undefined statistic is None.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cudlog.arrays import FloatArray, IndexArray
from cudlog_herd.bouts.behaviour import EATING, RUMINATION, STATES
from cudlog_trainer.bouts.agreement_statistics import (
    Estimate,
    estimate_concordance,
    estimate_kappa,
    estimate_limits,
    estimate_mean,
    estimate_proportion,
)

ALL_ANIMALS = "(all)"
SUMMARY_COLUMNS = (
    *("activity", "animal", "balanced_accuracy", "recall", "precision", "periods"),
    *("reference_min", "bias_min", "mae_min", "limit_low_min", "limit_high_min", "concordance"),
)
"""The first columns of `tabulate_scores`."""
PERIOD_COLUMNS = ("animal", "period", "activity", "reference_min", "cudlog_min")
INTERVAL_STATISTICS = (
    *("sensitivity", "specificity", "precision", "kappa", "overall_kappa"),
    *("bias_min", "limit_low_min", "limit_high_min", "concordance"),
)
"""Each has the columns NAME_ci_low and NAME_ci_high."""

type ScoreRow = dict[str, str | float | None]


class Period(NamedTuple):
    """An hour or a day, for which minutes are compared."""

    name: str
    start_s: float
    end_s: float
    whole_min: float = 0
    """Its duration, or 0 for a day that is defined by its recordings."""


class MinutePair(NamedTuple):
    """Minutes of one activity. Pairs with the same animal, period and activity are summed."""

    animal: str
    period: str
    activity: str
    reference_min: float
    estimated_min: float
    compared_min: float = 0
    """The part of the period that both series cover."""
    whole_min: float = 0


@dataclass(frozen=True)
class BoutComparison:
    """Estimated bouts compared with an observer or with another monitor."""

    pairs: list[MinutePair] = field(default_factory=list)
    confusions: list[tuple[str, IndexArray]] = field(default_factory=list)
    """For each observer record: the animal, and samples by [reference state, estimated state]."""


def merge_comparisons(comparisons: Iterable[BoutComparison]) -> BoutComparison:
    """Pool several comparisons into one, with one sorted pair per animal, period and activity."""
    parts = list(comparisons)
    totals: dict[tuple[str, str, str, float], FloatArray] = defaultdict(lambda: np.zeros(3))
    for pair in (pair for part in parts for pair in part.pairs):
        totals[*pair[:3], pair.whole_min] += pair[3:6]
    pairs = [MinutePair._make((*key[:3], *sums.tolist(), key[3])) for key, sums in totals.items()]
    return BoutComparison(sorted(pairs), [item for part in parts for item in part.confusions])


def tabulate_periods(comparison: BoutComparison) -> list[ScoreRow]:
    """Return one row per animal, period and activity: the points of a Bland-Altman plot."""
    return [
        dict(zip(PERIOD_COLUMNS, (*pair[:3], round(pair[3], 2), round(pair[4], 2)), strict=True))
        for pair in comparison.pairs
    ]


def tabulate_confusion(comparison: BoutComparison) -> list[ScoreRow]:
    """Return the pooled confusion matrix: one row for each of the observer's states."""
    matrix = np.sum([matrix for _, matrix in comparison.confusions], axis=0)
    columns = [f"cudlog_{state}" for state in STATES]
    return [
        {"observer": state, **dict(zip(columns, counts, strict=True))}
        for state, counts in zip(STATES, matrix.tolist(), strict=True)
    ]


def tabulate_scores(comparison: BoutComparison) -> list[ScoreRow]:
    """Return, for each activity, one row per animal and one for all animals."""
    matrices: dict[str, IndexArray] = {}
    for animal, matrix in comparison.confusions:
        matrices[animal] = matrices.get(animal, 0) + matrix
    rows = []
    for activity, pairs_by_animal in group_pairs(comparison).items():
        all_animals = sorted(pairs_by_animal.keys() | matrices.keys())
        groups = [(animal, [animal]) for animal in all_animals]
        for name, animals in [*groups, (ALL_ANIMALS, all_animals)] if all_animals else ():
            pairs = [pairs_by_animal[animal] for animal in animals if animal in pairs_by_animal]
            scores = _score_minutes(pairs)
            if matrices:
                scores |= _score_states(np.array([matrices[key] for key in animals]), activity)
            rows.append({"activity": activity, "animal": name} | _format_scores(scores))
    return rows


def tabulate_intervals(scores: Sequence[ScoreRow]) -> list[ScoreRow]:
    """Return the pooled rows of `tabulate_scores`, with one row per activity and statistic."""
    return [
        {"activity": row["activity"], "statistic": name, "estimate": row[name]}
        | {bound: row[f"{name}_{bound}"] for bound in ("ci_low", "ci_high")}
        for row in scores
        for name in INTERVAL_STATISTICS
        if row["animal"] == ALL_ANIMALS and row.get(name) is not None
    ]


def group_pairs(comparison: BoutComparison) -> dict[str, dict[str, FloatArray]]:
    """Return reference, estimated and compared minutes, (periods, 3), by activity and animal."""
    groups: dict[str, dict[str, list[tuple[float, ...]]]] = {RUMINATION: {}, EATING: {}}
    for pair in comparison.pairs:
        groups[pair.activity].setdefault(pair.animal, []).append(pair[3:6])
    return {
        activity: {animal: np.array(rows) for animal, rows in rows_by_animal.items()}
        for activity, rows_by_animal in groups.items()
    }


def _score_states(confusions: FloatArray, activity: str) -> dict[str, Estimate]:
    """Balanced accuracy is the mean recall of rumination and eating. Idle counts as a miss."""
    hits, totals = np.diagonal(confusions, axis1=1, axis2=2), confusions.sum(axis=2)
    recalls = {
        state: estimate_proportion(hits[:, index], totals[:, index])
        for index, state in enumerate(STATES)
    }
    is_activity = np.array([[state == activity, state != activity] for state in STATES], np.intp)
    binary = is_activity.T @ confusions @ is_activity
    return {
        "balanced_accuracy": Estimate((recalls[RUMINATION].value + recalls[EATING].value) / 2),
        "recall": recalls[activity],
        "precision": estimate_proportion(binary[:, 0, 0], binary[:, :, 0].sum(axis=1)),
        "samples": Estimate(int(totals.sum())),
        "sensitivity": recalls[activity],
        "specificity": estimate_proportion(binary[:, 1, 1], binary[:, 1].sum(axis=1)),
        "kappa": estimate_kappa(binary),
        "overall_kappa": estimate_kappa(confusions),
    }


def _score_minutes(minutes: Sequence[FloatArray]) -> dict[str, Estimate]:
    if not minutes:
        names = (*SUMMARY_COLUMNS[SUMMARY_COLUMNS.index("reference_min") :], "compared_min")
        return {"periods": Estimate(0)} | dict.fromkeys(names, Estimate())
    reference, estimated, compared = np.concatenate(minutes).T
    differences = [rows[:, 1] - rows[:, 0] for rows in minutes]
    low, high = estimate_limits(differences)
    return {
        "periods": Estimate(len(reference)),
        "reference_min": Estimate(reference.mean()),
        "bias_min": estimate_mean(differences),
        "mae_min": Estimate(np.abs(estimated - reference).mean()),
        "limit_low_min": low,
        "limit_high_min": high,
        "concordance": estimate_concordance([rows[:, :2] for rows in minutes]),
        "compared_min": Estimate(compared.mean()),
    }


def _format_scores(scores: dict[str, Estimate]) -> ScoreRow:
    def round_value(name: str, value: float) -> float | None:
        if isinstance(value, int):
            return value
        digits = 1 if name.endswith("_min") else 3
        return None if np.isnan(value) else round(float(value), digits) + 0.0  # -0.0 + 0.0 is 0.0

    names = [name for name in dict.fromkeys([*SUMMARY_COLUMNS, *scores]) if name in scores]
    row: ScoreRow = {name: round_value(name, scores[name].value) for name in names}
    for name in INTERVAL_STATISTICS:
        if name in scores:
            row[f"{name}_ci_low"] = round_value(name, scores[name].low)
            row[f"{name}_ci_high"] = round_value(name, scores[name].high)
    return row
