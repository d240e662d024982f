"""Event-level metrics.

Each label matches at most one prediction: the nearest unused one whose midpoint lies inside it. A
hit also needs the correct kind. F1 = 2 hits / (labels + predictions), or 0 if there are neither.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cudlog.formats.labels import Label
from cudlog.movements import BITING_KINDS, UNKNOWN, JawMovement

CALIBRATION_BINS = 10


class EventPair(NamedTuple):
    """The kinds of a label and of its prediction. None marks a false event or a miss."""

    reference_kind: str | None
    estimated_kind: str | None
    confidence: float = 0.0


@dataclass(frozen=True)
class KindScore:
    """The scores of one kind. The field names are manifest and JSON keys."""

    labels: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class EventScores:
    """Scores pooled over recordings. The field names are manifest and JSON keys."""

    labels: int
    predictions: int
    event_f1: float
    detection_f1: float
    kinds: dict[str, KindScore]
    confusion: dict[str, dict[str, int]]
    """Counts by reference kind, then estimated kind. "none" marks a false event or a miss."""
    calibration_error: float
    """The mean difference between confidence and hit rate, over CALIBRATION_BINS equal bins."""
    bite_count_error: float
    """Bites plus chew-bites: the mean over recordings of |estimated - reference| / reference."""


def match_predictions(
    labels: Sequence[Label], movements: Sequence[JawMovement]
) -> list[int | None]:
    """Return for each label the index of its matching movement, or None."""
    midpoints = np.array([movement.start_s + movement.duration_s / 2 for movement in movements])
    order = np.argsort(midpoints, kind="stable")
    midpoints = midpoints[order]
    unused = dict(enumerate(order.tolist()))
    matches: list[int | None] = []
    for start_s, end_s, _ in labels:
        inside = range(midpoints.searchsorted(start_s), midpoints.searchsorted(end_s, "right"))
        candidates = [(abs(midpoints[i] - (start_s + end_s) / 2), i) for i in inside if i in unused]
        matches.append(unused.pop(min(candidates)[1]) if candidates else None)
    return matches


def pair_events(labels: Sequence[Label], movements: Sequence[JawMovement]) -> list[EventPair]:
    """Return one pair for each label, in order, then one for each unmatched movement."""
    unmatched = {
        index: (movement.kind, movement.confidence) for index, movement in enumerate(movements)
    }
    pairs = [
        EventPair(kind, None) if index is None else EventPair(kind, *unmatched.pop(index))
        for (_, _, kind), index in zip(labels, match_predictions(labels, movements), strict=True)
    ]
    return pairs + [EventPair(None, *estimate) for estimate in unmatched.values()]


def compute_scores(recordings: Iterable[Sequence[EventPair]]) -> EventScores:
    """Pool the pairs of several recordings. Labels of unknown kind count in detection F1 only."""
    recordings = list(recordings)
    all_pairs = [pair for pairs in recordings for pair in pairs]
    known_pairs = [pair for pair in all_pairs if pair.reference_kind != UNKNOWN]
    confusion = Counter(pair[:2] for pair in known_pairs)
    reference = Counter(pair.reference_kind for pair in known_pairs if pair.reference_kind)
    estimated = Counter(pair.estimated_kind for pair in known_pairs if pair.estimated_kind)
    kinds = sorted({*reference, *estimated})
    match_count = sum(1 for pair in all_pairs if pair.reference_kind and pair.estimated_kind)
    hit_count = sum(confusion[kind, kind] for kind in kinds)
    return EventScores(
        labels=reference.total(),
        predictions=estimated.total(),
        event_f1=_divide_or_zero(2 * hit_count, reference.total() + estimated.total()),
        detection_f1=_divide_or_zero(2 * match_count, len(all_pairs) + match_count),
        kinds={
            kind: KindScore(
                reference[kind],
                precision=_divide_or_zero(confusion[kind, kind], estimated[kind]),
                recall=_divide_or_zero(confusion[kind, kind], reference[kind]),
                f1=_divide_or_zero(2 * confusion[kind, kind], reference[kind] + estimated[kind]),
            )
            for kind in kinds
        },
        confusion={
            row or "none": {column or "none": confusion[row, column] for column in (*kinds, None)}
            for row in (*kinds, None)
        },
        calibration_error=_compute_calibration_error(known_pairs),
        bite_count_error=_compute_bite_count_error(recordings),
    )


def _compute_calibration_error(pairs: Sequence[EventPair]) -> float:
    predictions = [pair for pair in pairs if pair.estimated_kind]
    confidences = np.array([pair.confidence for pair in predictions])
    is_hit = np.array([pair.reference_kind == pair.estimated_kind for pair in predictions])
    bins = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    total_error = float(np.abs(np.bincount(bins, confidences - is_hit)).sum())
    return _divide_or_zero(total_error, len(predictions))


def _compute_bite_count_error(recordings: Iterable[Sequence[EventPair]]) -> float:
    errors = []
    for pairs in recordings:
        known_pairs = [pair for pair in pairs if pair.reference_kind != UNKNOWN]
        if reference_count := sum(pair.reference_kind in BITING_KINDS for pair in known_pairs):
            estimated_count = sum(pair.estimated_kind in BITING_KINDS for pair in known_pairs)
            errors.append(abs(estimated_count - reference_count) / reference_count)
    return _divide_or_zero(sum(errors), len(errors))


def _divide_or_zero(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0
