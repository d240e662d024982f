"""Reading and answering validation excerpts. Times are Unix seconds.

The model's output is withheld until it is revealed, and the database records that event. A caller
therefore cannot store an answer as blind after it has received that output.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from cudlog.errors import ConfigError
from cudlog.formats.labels import Label
from cudlog.movements import UNKNOWN
from cudlog.store.connection import begin_transaction
from cudlog_herd.bouts.behaviour import STATES
from cudlog_herd.corrections.planning import clean_text
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.excerpts import (
    AnswerRow,
    insert_answer,
    mark_answers_withdrawn,
    mark_revealed,
)
from cudlog_trainer.farm_check.records import (
    EDGE_MARGIN_S,
    ExcerptRecord,
    decode_labels,
    is_inside,
    list_records,
)

MAX_LABEL_COUNT = 100  # several times the movements of the longest excerpt
MAX_LABEL_S = 5.0


@dataclass(frozen=True)
class ExcerptMovement:
    start_s: float
    duration_s: float
    kind: str | None


@dataclass(frozen=True)
class Answer:
    activity: str | None
    """None if the user could not tell."""
    labels: list[Label] | None
    """None if the excerpt was skipped."""
    is_blind: bool
    author: str
    created_s: float


@dataclass(frozen=True)
class Excerpt:
    """Until `is_revealed`, `activity` and the kind of each movement are None."""

    id: int
    animal: str
    start_s: float
    end_s: float
    kinds: list[str]
    movements: list[ExcerptMovement]
    activity: str | None
    is_revealed: bool
    answer: Answer | None
    """The latest one."""


def list_excerpts(herd: HerdConnection) -> list[Excerpt]:
    return list(map(build_excerpt, list_records(herd)))


def read_excerpt(herd: HerdConnection, excerpt_id: int) -> Excerpt:
    """This and the functions below raise ConfigError if the excerpt does not exist."""
    return build_excerpt(_read_record(herd, excerpt_id))


def reveal_excerpt(herd: HerdConnection, excerpt_id: int, now_s: float) -> Excerpt:
    """Return the excerpt with the model's output. Later answers are not blind."""
    with begin_transaction(herd):
        mark_revealed(herd, _read_record(herd, excerpt_id).row.id, now_s)
        return read_excerpt(herd, excerpt_id)


def save_answer(
    herd: HerdConnection,
    excerpt_id: int,
    activity: str | None,
    labels: Sequence[Label],
    author: str,
    now_s: float,
) -> Excerpt:
    """Store every movement that the user heard, and reveal the excerpt.

    An earlier answer is kept: the blind one is scored, and the latest is used for training.
    """
    if activity not in (*STATES, None):
        raise ConfigError(f"activity is {activity!r:.40}. Give one of {', '.join(STATES)}.")
    with begin_transaction(herd):
        record = _read_record(herd, excerpt_id)
        labels_json = msgspec.json.encode(_convert_labels(record, labels)).decode()
        _insert_answer(herd, record, activity, labels_json, author, now_s)
        return reveal_excerpt(herd, excerpt_id, now_s)


def skip_excerpt(herd: HerdConnection, excerpt_id: int, author: str, now_s: float) -> Excerpt:
    """Record that the user could not judge the audio."""
    with begin_transaction(herd):
        _insert_answer(herd, _read_record(herd, excerpt_id), None, None, author, now_s)
        return read_excerpt(herd, excerpt_id)


def withdraw_answers(herd: HerdConnection, excerpt_id: int, now_s: float) -> Excerpt:
    """Remove the excerpt's answers from the scores and from training."""
    with begin_transaction(herd):
        mark_answers_withdrawn(herd, _read_record(herd, excerpt_id).row.id, now_s)
        return read_excerpt(herd, excerpt_id)


def build_excerpt(record: ExcerptRecord) -> Excerpt:
    row, sample, answer = record.row, record.sample, None
    is_revealed = row.revealed_s is not None
    movements = [
        ExcerptMovement(
            round(row.start_s + item.start_s, 3),
            item.duration_s,
            item.kind if is_revealed else None,
        )
        for item in sample.movements
        if is_inside(item, record.duration_s)
    ]
    if latest := record.latest_answer:
        if labels := decode_labels(latest):
            labels = [_shift_label(label, row.start_s) for label in labels]
        answer = Answer(latest.activity, labels, latest.is_blind, latest.author, latest.created_s)
    activity = sample.activity if is_revealed else None
    values = row.id, row.animal, row.start_s, row.end_s, sample.kinds
    return Excerpt(*values, movements, activity, is_revealed, answer)


def _read_record(herd: HerdConnection, excerpt_id: int) -> ExcerptRecord:
    for record in list_records(herd):
        if record.row.id == excerpt_id:
            return record
    raise ConfigError(
        f"There is no excerpt {excerpt_id}, or its data is excluded or withdrawn. Draw another."
    )


def _insert_answer(
    herd: HerdConnection,
    record: ExcerptRecord,
    activity: str | None,
    labels_json: str | None,
    author: str,
    now_s: float,
) -> None:
    is_blind, author = record.row.revealed_s is None, clean_text("author", author)
    insert_answer(herd, record.row.id, AnswerRow(activity, labels_json, is_blind, author, now_s))


def _convert_labels(record: ExcerptRecord, labels: Sequence[Label]) -> list[Label]:
    """Return valid `labels` in order, relative to the excerpt. Raises ConfigError."""
    if len(labels) > MAX_LABEL_COUNT:
        raise ConfigError(f"There are {len(labels)} labels. Give at most {MAX_LABEL_COUNT}.")
    kinds, row = dict.fromkeys((*record.sample.kinds, UNKNOWN)), record.row
    for start_s, end_s, kind in labels:
        if kind not in kinds:
            raise ConfigError(f"A label has the kind {kind!r:.40}. Give one of {', '.join(kinds)}.")
        is_near = row.start_s - EDGE_MARGIN_S <= (start_s + end_s) / 2 <= row.end_s + EDGE_MARGIN_S
        if not (is_near and 0 < end_s - start_s <= MAX_LABEL_S):
            raise ConfigError(
                f"The label from {start_s} to {end_s} is not a movement of excerpt {row.id}. "
                f"Give up to {MAX_LABEL_S:g} s between {row.start_s} and {row.end_s}."
            )
    return sorted({_shift_label(label, -row.start_s) for label in labels})


def _shift_label(label: Label, offset_s: float) -> Label:
    start_s, end_s, kind = label
    return Label(round(start_s + offset_s, 3), round(end_s + offset_s, 3), kind)
