"""Which recordings count in a herd database.

`recordings.state` is derived from the analyses and withdrawals that are stored, so it does not
depend on the order in which they arrived:

- A withdrawal applies to the audio with the animal and start that it had then. A later analysis
  with another animal or start is a correction, and counts.
- Of several analyses of the same audio, only the latest counts. Restoring one makes it the latest.
"""

from collections.abc import Iterable
from typing import NamedTuple

from cudlog.store.rows import compute_next_revision
from cudlog_herd.store.allocations import update_allocations
from cudlog_herd.store.database import HerdConnection

COUNTED = "counted"
REPLACED = "replaced"
WITHDRAWN = "withdrawn"

RECORDING_STREAMS = """recordings r CROSS JOIN clocks c ON c.uid = r.clock
    CROSS JOIN streams s ON s.clock = c.uid AND s.revision = c.revision"""
"""Joins each recording, in any state, with its clock and its current stream."""

_RELATED_CLOCKS = """
    SELECT :clock UNION SELECT m.other_clock FROM recording_matches m WHERE m.clock = :clock
    UNION SELECT o.clock FROM recordings r CROSS JOIN recordings o WHERE r.clock = :clock
    AND o.fingerprint >= rtrim(r.fingerprint, '0123456789')
    AND o.fingerprint < rtrim(r.fingerprint, '0123456789') || '~'"""


class _Analysis(NamedTuple):
    clock: str
    fingerprint: str | None
    revision: int
    state: str
    animal: str | None
    origin_utc: float | None
    is_withdrawal: bool | None
    """This and the remaining fields are None if it was never withdrawn or restored."""
    decision_revision: int | None
    decision_animal: str | None
    decision_origin_utc: float | None

    @property
    def audio_hash(self) -> str:
        return self.fingerprint.partition("/")[0] if self.fingerprint else self.clock

    @property
    def precedence(self) -> tuple[int, str]:
        restored_revision = 0 if self.is_withdrawal else self.decision_revision or 0
        return max(self.revision, restored_revision), self.clock


def set_withdrawn(herd: HerdConnection, clock: str, withdrawn: bool) -> None:
    """Withdraw or restore a recording, inside the caller's transaction."""
    revisions = (
        max(analysis.revision, analysis.decision_revision or 0)
        for analysis in _read_related(herd, clock)
    )
    merge_withdrawal(herd, clock, withdrawn, compute_next_revision(max(revisions)))
    update_states(herd, clock)


def merge_withdrawal(herd: HerdConnection, clock: str, withdrawn: bool, revision: int) -> None:
    """Store a withdrawal or a restoration, unless a later one is stored."""
    herd.execute(
        "INSERT INTO withdrawals (clock, withdrawn, revision, animal, origin_utc)"
        f" SELECT c.uid, ?, ?, s.animal, c.origin_utc FROM {RECORDING_STREAMS} WHERE r.clock = ?"
        " ON CONFLICT (clock) DO UPDATE SET withdrawn = excluded.withdrawn,"
        " revision = excluded.revision, animal = excluded.animal, origin_utc = excluded.origin_utc"
        " WHERE excluded.revision >= withdrawals.revision",
        (withdrawn, revision, clock),
    )


def update_states(herd: HerdConnection, clock: str) -> None:
    """Derive the state of a recording and of the other analyses of its audio."""
    related = _read_related(herd, clock)
    for analysis in related:
        others = related if analysis.clock == clock else _read_related(herd, analysis.clock)
        if (state := _compute_state(analysis, others)) != analysis.state:
            herd.execute("UPDATE recordings SET state = ? WHERE clock = ?", (state, analysis.clock))
            update_clock_allocations(herd, analysis.clock)


def update_clock_allocations(herd: HerdConnection, clock: str) -> None:
    query = "SELECT b.id FROM streams s JOIN blocks b ON b.stream = s.key WHERE s.clock = ?"
    update_allocations(herd, [block_id for (block_id,) in herd.execute(query, (clock,))])


def _read_related(herd: HerdConnection, clock: str) -> list[_Analysis]:
    rows = herd.execute(
        "SELECT r.clock, r.fingerprint, r.analysis_revision, r.state, s.animal, c.origin_utc,"
        " w.withdrawn, w.revision, w.animal, w.origin_utc"
        f" FROM {RECORDING_STREAMS} LEFT JOIN withdrawals w ON w.clock = r.clock"
        f" WHERE r.clock IN ({_RELATED_CLOCKS})",
        {"clock": clock},
    )
    return list(map(_Analysis._make, rows))


def _compute_state(analysis: _Analysis, related: Iterable[_Analysis]) -> str:
    decisions, is_replaced = [(0, False)], False
    for other in related:
        is_same_audio = other.clock == analysis.clock or (
            other.fingerprint is not None and other.fingerprint == analysis.fingerprint
        )
        settings = other.decision_animal, other.decision_origin_utc
        if is_same_audio and settings == (analysis.animal, analysis.origin_utc):
            decisions.append((other.decision_revision or 0, bool(other.is_withdrawal)))
        is_other_animals_channel = (
            not is_same_audio
            and other.audio_hash == analysis.audio_hash
            and (analysis.animal is None or other.animal != analysis.animal)
        )
        is_replaced |= other.precedence > analysis.precedence and not is_other_animals_channel
    return WITHDRAWN if max(decisions)[1] else REPLACED if is_replaced else COUNTED
