"""Validation excerpts, and a user's answers. The JSON values belong to the trainer's farm check."""

from collections import defaultdict
from typing import NamedTuple

from cudlog_herd.store.allocations import UNASSIGNED_PREFIX
from cudlog_herd.store.anchors import (
    ANCHOR_COLUMNS,
    ANCHOR_END_S,
    ANCHOR_START_S,
    Anchor,
    join_to_allocations,
)
from cudlog_herd.store.database import HerdConnection


class AnswerRow(NamedTuple):
    activity: str | None
    labels_json: str | None
    is_blind: bool
    author: str
    created_s: float


class ExcerptRow(NamedTuple):
    """The animal and the Unix times are the current ones of its audio."""

    id: int
    animal: str
    start_s: float
    end_s: float
    sample_json: str
    revealed_s: float | None
    answers: list[AnswerRow]
    """Oldest first, without the withdrawn ones."""


def insert_excerpt(herd: HerdConnection, anchor: Anchor, sample_json: str) -> int:
    [(excerpt_id,)] = herd.execute(
        f"INSERT INTO excerpts ({ANCHOR_COLUMNS}, sample) VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
        (*anchor, sample_json),
    )
    return int(excerpt_id)


def list_excerpt_rows(herd: HerdConnection) -> list[ExcerptRow]:
    """Return the excerpts whose data belongs to an animal and is not excluded, oldest first."""
    answers = defaultdict(list)
    for excerpt_id, activity, labels_json, is_blind, author, created_s in herd.execute(
        "SELECT excerpt, activity, labels, blind, author, created_s FROM answers"
        " WHERE withdrawn_s IS NULL ORDER BY id"
    ):
        answer = AnswerRow(activity, labels_json, bool(is_blind), author, created_s)
        answers[excerpt_id].append(answer)
    rows = herd.execute(
        f"SELECT p.id, a.animal, {ANCHOR_START_S}, {ANCHOR_END_S}, p.sample, p.revealed_s"
        f" FROM {join_to_allocations('excerpts')} GROUP BY p.id"
        " HAVING count(a.excluded) = 0 AND min(a.animal) = max(a.animal)"
        f" AND a.animal NOT GLOB '{UNASSIGNED_PREFIX}*' ORDER BY p.id"
    )
    return [ExcerptRow._make((*row, answers[row[0]])) for row in rows]


def insert_answer(herd: HerdConnection, excerpt_id: int, answer: AnswerRow) -> None:
    herd.execute(
        "INSERT INTO answers (excerpt, activity, labels, blind, author, created_s)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (excerpt_id, *answer),
    )


def mark_answers_withdrawn(herd: HerdConnection, excerpt_id: int, now_s: float) -> None:
    query = "UPDATE answers SET withdrawn_s = ? WHERE excerpt = ? AND withdrawn_s IS NULL"
    herd.execute(query, (now_s, excerpt_id))


def mark_revealed(herd: HerdConnection, excerpt_id: int, now_s: float) -> None:
    query = "UPDATE excerpts SET revealed_s = ? WHERE id = ? AND revealed_s IS NULL"
    herd.execute(query, (now_s, excerpt_id))


def read_current_model(herd: HerdConnection, animal: str) -> str | None:
    """Return the model that recognised the latest audio of `animal` in the audio catalogue."""
    row = herd.execute(
        "SELECT s.model FROM shares a CROSS JOIN blocks b ON b.id = a.block"
        " CROSS JOIN streams s ON s.key = b.stream CROSS JOIN clocks c ON c.uid = s.clock"
        " WHERE a.animal = ? AND EXISTS (SELECT 1 FROM audio_files f WHERE f.clock = s.clock"
        " AND coalesce(f.stream_channel, s.channel) = s.channel"
        " AND f.offset_s < a.end_s - c.origin_utc"
        " AND f.offset_s + f.duration_s > a.start_s - c.origin_utc)"
        " ORDER BY a.start_s DESC LIMIT 1",
        (animal,),
    ).fetchone()
    return str(row[0]) if row else None
