"""Merging what a parcel says about a recording: its identity and its withdrawal."""

import numpy as np

from cudlog.arrays import StructuredArray
from cudlog.store import excerpts
from cudlog.units import DAY_MS
from cudlog_herd.formats.blocks import Block, RecordingDescriptor
from cudlog_herd.store.database import HerdConnection, translate_corrupt_blob
from cudlog_herd.store.withdrawals import merge_withdrawal, update_states
from cudlog_herd.sync.parcels import Parcel

# Another version has the same stem and another duration. If release 0.1.0 stored either recording,
# there is no hash to compare, and an equal duration qualifies too.
_CANDIDATES_QUERY = f"""
    SELECT s.key, s.clock, s.name FROM (
        SELECT key, clock, name, channel, animal, revision, end_ms
        FROM streams INDEXED BY streams_by_name WHERE name >= :stem AND name < :stem || '/'
        LIMIT {excerpts.MAX_NAMESAKE_COUNT}
    ) s CROSS JOIN recordings r ON r.clock = s.clock CROSS JOIN clocks c ON c.uid = s.clock
    WHERE s.clock != :clock AND s.revision = c.revision AND s.channel = :channel
    AND (abs(s.end_ms - :end_ms) > {excerpts.DURATION_TOLERANCE_MS}
         OR (s.name = :name AND (r.fingerprint IS NULL OR :fingerprint IS NULL)))
    ORDER BY s.animal IS NOT :animal, abs(c.origin_utc - :origin_utc) NULLS LAST, c.revision DESC
    LIMIT {excerpts.MAX_CANDIDATE_COUNT}"""


def merge_recording(herd: HerdConnection, parcel: Parcel) -> None:
    """Call this after the parcel's stream is merged, and before its block is allocated."""
    stream = parcel.stream
    recording = parcel.recording or RecordingDescriptor(None, stream.revision)
    herd.execute(
        "INSERT INTO recordings (clock, fingerprint, analysis_revision) VALUES (?, ?, ?)"
        " ON CONFLICT (clock) DO UPDATE SET analysis_revision = excluded.analysis_revision,"
        " fingerprint = coalesce(excluded.fingerprint, fingerprint)"
        " WHERE excluded.analysis_revision >= analysis_revision",
        (stream.clock, recording.fingerprint, recording.analysis_revision),
    )
    if recording.withdrawal_revision:
        merge_withdrawal(herd, stream.clock, recording.withdrawn, recording.withdrawal_revision)
    _match_other_versions(herd, parcel, recording)
    update_states(herd, stream.clock)


def _match_other_versions(
    herd: HerdConnection, parcel: Parcel, recording: RecordingDescriptor
) -> None:
    stream, stem = parcel.stream, excerpts.get_stem(parcel.stream.name)
    fields = ("clock", "name", "channel", "animal", "end_ms", "origin_utc")
    values = {field: getattr(stream, field) for field in fields}
    values |= {"stem": stem, "fingerprint": recording.fingerprint}
    if len(parcel.block.movements) < excerpts.MIN_MATCH_COUNT:
        return
    for key, clock, name in herd.execute(_CANDIDATES_QUERY, values).fetchall():
        if excerpts.get_stem(name) != stem:
            continue
        if excerpts.find_offset_ms(_read_movements(herd, key), parcel.block.movements) is not None:
            herd.executemany(
                "INSERT OR IGNORE INTO recording_matches (clock, other_clock) VALUES (?, ?)",
                [(clock, stream.clock), (stream.clock, clock)],
            )


def _read_movements(herd: HerdConnection, stream_key: str) -> StructuredArray:
    parts = [np.empty(0, excerpts.MOVEMENT_DTYPE)]
    query = "SELECT day, packed FROM blocks WHERE stream = ? ORDER BY day"
    for day, data in herd.execute(query, (stream_key,)).fetchall():
        with translate_corrupt_blob():
            movements = Block.from_bytes(data).movements
        parts.append(movements[["start_ms", "energy_cb"]].astype(excerpts.MOVEMENT_DTYPE))
        parts[-1]["start_ms"] += day * DAY_MS
    return np.concatenate(parts)
