"""The stored form of an excerpt. Its movements and labels are in seconds from its start."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import msgspec

from cudlog.errors import StoreError
from cudlog.formats.labels import Label
from cudlog.movements import JawMovement
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.excerpts import AnswerRow, ExcerptRow, list_excerpt_rows
from cudlog_trainer.evaluation.metrics import EventPair, match_predictions, pair_events

EDGE_MARGIN_S = 1.0  # a movement that an edge cuts has its midpoint within this
MIN_STRATUM_EXCERPTS, MIN_STRATUM_SHARE = 3, 0.05  # a rarer stratum need not be sampled
MAX_SPARSE_EXCERPTS = 40  # a stratum that is still sparse then has no audio left


class Sample(msgspec.Struct, frozen=True):
    """What was known when an excerpt was drawn. The field names are stored."""

    stratum: str
    stratum_shares: dict[str, float]
    """The fraction of this animal's audio in each stratum."""
    model: str
    kinds: list[str]
    activity: str | None
    """The model's activity. None if the audio is too short to classify."""
    movements: list[JawMovement]
    """The model's movements without a user's corrections, to EDGE_MARGIN_S outside the excerpt."""

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class ExcerptRecord:
    row: ExcerptRow
    sample: Sample

    @property
    def duration_s(self) -> float:
        return self.row.end_s - self.row.start_s

    @property
    def latest_answer(self) -> AnswerRow | None:
        return self.row.answers[-1] if self.row.answers else None

    @property
    def blind_answer(self) -> AnswerRow | None:
        """The labels that were given before the model's output was shown."""
        answers = self.row.answers
        return next((row for row in answers if row.is_blind and row.labels_json is not None), None)


def list_records(herd: HerdConnection) -> list[ExcerptRecord]:
    return [
        ExcerptRecord(row, _decode_stored_json(row.sample_json, Sample))
        for row in list_excerpt_rows(herd)
    ]


def list_sparse_strata(records: Sequence[ExcerptRecord]) -> list[str]:
    """Return the strata that have too few of `records` for their share of the audio."""
    shares = {record.row.animal: record.sample.stratum_shares for record in records}
    counts = Counter(record.sample.stratum for record in records)
    return [
        stratum
        for stratum in next(iter(shares.values()), ())
        if len(records) < MAX_SPARSE_EXCERPTS
        and counts[stratum] < MIN_STRATUM_EXCERPTS
        and fmean(row[stratum] for row in shares.values()) >= MIN_STRATUM_SHARE
    ]


def decode_labels(answer: AnswerRow | None) -> list[Label] | None:
    """Return None if there is no answer, or if the excerpt was skipped."""
    if answer is None or answer.labels_json is None:
        return None
    return _decode_stored_json(answer.labels_json, list[Label])


def is_inside(movement: JawMovement, duration_s: float, margin_s: float = 0) -> bool:
    """A movement belongs to the excerpt that contains its midpoint."""
    return -margin_s <= movement.start_s + movement.duration_s / 2 < duration_s + margin_s


def pair_excerpt_events(
    labels: Sequence[Label], movements: Sequence[JawMovement], duration_s: float
) -> list[EventPair]:
    """A movement outside the excerpt can match a label at its edge, but is never a false event."""
    matched = set(match_predictions(labels, movements))
    kept = [row for i, row in enumerate(movements) if i in matched or is_inside(row, duration_s)]
    return pair_events(labels, kept)


def _decode_stored_json[Value](text: str, value_type: type[Value]) -> Value:
    try:
        return msgspec.json.decode(text, type=value_type)
    except msgspec.DecodeError as error:
        raise StoreError(f"A stored excerpt is damaged ({error}). Restore a backup.") from error
