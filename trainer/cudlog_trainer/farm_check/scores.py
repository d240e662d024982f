"""A farm's scores from its blind answers, and the rule for when there are enough."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cudlog.movements import BITING_KINDS, UNKNOWN
from cudlog_herd.bouts import EATING
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.excerpts import read_current_model
from cudlog_herd.store.inventory import list_animals
from cudlog_trainer.evaluation.metrics import EventPair
from cudlog_trainer.farm_check.estimation import SampleDesign, SampledExcerpt, ScoreInterval
from cudlog_trainer.farm_check.records import (
    ExcerptRecord,
    decode_labels,
    list_records,
    list_sparse_strata,
    pair_excerpt_events,
)

MIN_EXCERPTS = 20
MIN_ANIMALS = 3  # or all of a smaller herd


class _ScoreRule(NamedTuple):
    """There are enough answers if every interval is narrow, or one is wholly unacceptable."""

    name: str
    max_width: float
    acceptable: tuple[float, float]

    def is_failed(self, score: ScoreInterval | None) -> bool:
        return bool(score and (score.high < self.acceptable[0] or score.low > self.acceptable[1]))


# Conventions, in the order of `Scores`. A good model reaches these widths in about 25 excerpts.
_RULES = (
    _ScoreRule("detection F1", 0.2, (0.8, 1)),
    _ScoreRule("the bite-count ratio", 0.5, (0.85, 1.15)),
    _ScoreRule("the activity agreement", 0.3, (0.8, 1)),
)


@dataclass(frozen=True)
class FarmScores:
    """A score is None until an answer defines it."""

    detection_f1: ScoreInterval | None
    bite_count_ratio: ScoreInterval | None
    """The model's bites and chew-bites over the user's."""
    activity_agreement: ScoreInterval | None
    excerpt_count: int
    """This and the next two count the blind answers, which are scored."""
    label_count: int
    animal_count: int
    unblinded_count: int
    skipped_count: int
    superseded_count: int
    """Answers about a model that the animal no longer uses."""
    models: list[str]
    is_enough: bool
    advice: str


def compute_farm_scores(herd: HerdConnection) -> FarmScores:
    """Score what each animal's current model recognised. A user's corrections have no effect."""
    get_model = cache(partial(read_current_model, herd))
    scored, omitted = [], Counter[str]()
    for record in list_records(herd):
        if not record.latest_answer:
            continue
        if get_model(record.row.animal) not in (record.sample.model, None):
            omitted["superseded"] += 1
        elif record.blind_answer:
            scored.append(record)
        else:
            omitted["skipped" if record.latest_answer.labels_json is None else "unblinded"] += 1
    herd_size = len(list_animals(herd))
    scores = estimate_scores(scored, herd_size)
    advice = find_shortfall(scored, scores, herd_size)
    return FarmScores(
        *scores,
        excerpt_count=len(scored),
        label_count=sum(len(decode_labels(record.blind_answer) or ()) for record in scored),
        animal_count=len({record.row.animal for record in scored}),
        unblinded_count=omitted["unblinded"],
        skipped_count=omitted["skipped"],
        superseded_count=omitted["superseded"],
        models=sorted({record.sample.model for record in scored}),
        is_enough=advice is None,
        advice=advice or _describe_conclusion(scores),
    )


type Scores = tuple[ScoreInterval | None, ScoreInterval | None, ScoreInterval | None]
"""Detection F1, the bite-count ratio and the activity agreement."""


def estimate_scores(records: Sequence[ExcerptRecord], herd_size: int) -> Scores:
    """Each of `records` must have a blind answer."""
    if not records:
        return None, None, None
    excerpts = [
        SampledExcerpt(
            item.row.animal, item.sample.stratum, item.sample.stratum_shares, item.duration_s
        )
        for item in records
    ]
    design, terms = SampleDesign(excerpts, herd_size), np.array(list(map(_count_terms, records))).T
    return (
        design.estimate_ratio(terms[0], terms[1], is_proportion=True),
        design.estimate_ratio(terms[2], terms[3], is_proportion=False),
        design.estimate_ratio(terms[4], terms[5], is_proportion=True),
    )


def count_bites(pairs: Iterable[EventPair]) -> tuple[int, int]:
    """Return the estimated and the reference count, without the labels of unknown kind."""
    known = [pair for pair in pairs if pair.reference_kind != UNKNOWN]
    return (
        sum(pair.estimated_kind in BITING_KINDS for pair in known),
        sum(pair.reference_kind in BITING_KINDS for pair in known),
    )


def find_shortfall(records: Sequence[ExcerptRecord], scores: Scores, herd_size: int) -> str | None:
    """Return a sentence on what is missing, or None if there are enough answers."""
    if len(records) < MIN_EXCERPTS:
        return f"{len(records)} of at least {MIN_EXCERPTS} excerpts have a blind answer."
    animal_count = len({record.row.animal for record in records})
    if animal_count < (required_count := min(MIN_ANIMALS, herd_size)):
        return (
            f"The answers are from {animal_count} of {herd_size} animals, so the scores may not "
            f"hold for the others. Add audio of at least {required_count} animals."
        )
    if list_sparse_strata(records):
        return "One of the activities has too few excerpts. Answer more."
    if any(map(_ScoreRule.is_failed, _RULES, scores, strict=True)):
        return None
    # Audio that has no eating, or is too short to classify, leaves a score undefined for good.
    answers = [(record.blind_answer, record.sample.activity) for record in records]
    has_eating = any(answer and answer.activity == EATING for answer, _ in answers)
    has_activity = any(activity for _, activity in answers)
    requirements = True, has_eating, has_activity
    for rule, score, is_required in zip(_RULES, scores, requirements, strict=True):
        if score is None and is_required:
            return f"No answer defines {rule.name} yet. Answer more, with each activity and kind."
        if score and (width := score.high - score.low) > rule.max_width:
            source = "more excerpts" + ", from more animals if possible" * (
                animal_count < herd_size
            )
            return (
                f"The interval of {rule.name} is {width:.2f} wide, and should be at most "
                f"{rule.max_width}. Answer {source}."
            )
    return None


def _describe_conclusion(scores: Scores) -> str:
    names = [rule.name for rule, score in zip(_RULES, scores, strict=True) if rule.is_failed(score)]
    if names:
        return f"There are enough answers: {names[0]} is poor on this farm. Adapt the model."
    return "There are enough answers to judge the model on this farm."


def _count_terms(record: ExcerptRecord) -> tuple[float, ...]:
    """Return the numerator and the denominator of each score."""
    answer, sample = record.blind_answer, record.sample
    pairs = pair_excerpt_events(decode_labels(answer) or (), sample.movements, record.duration_s)
    match_count = sum(1 for pair in pairs if pair.reference_kind and pair.estimated_kind)
    activity = answer.activity if answer else None
    compared_s = record.duration_s if activity and sample.activity else 0.0
    agreed_s = compared_s * (activity == sample.activity)
    return 2 * match_count, len(pairs) + match_count, *count_bites(pairs), agreed_s, compared_s
