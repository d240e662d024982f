"""Merging parcels into a herd database. The merge is idempotent and independent of order."""

from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from cudlog.store.connection import begin_transaction
from cudlog.store.rows import RECORDING
from cudlog_herd.formats.blocks import BlockVersion, StreamDescriptor
from cudlog_herd.store.allocations import update_allocations
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.withdrawals import update_clock_allocations
from cudlog_herd.sync.parcels import Parcel
from cudlog_herd.sync.recording_merge import merge_recording

# A stream's last minutes are not final, so a longer block may differ this far before the old end.
_MUTABLE_TAIL_MS = 600_000


def read_block_versions(herd: HerdConnection, stream_keys: Iterable[str]) -> Iterator[BlockVersion]:
    for key in stream_keys:
        rows = herd.execute(
            "SELECT s.key, b.day, b.extent_ms, s.revision FROM streams s"
            " JOIN blocks b INDEXED BY block_extents ON b.stream = s.key WHERE s.key = ?",
            (key,),
        )
        yield from (BlockVersion(*row) for row in rows.fetchall())


def merge_parcel(herd: HerdConnection, parcel: Parcel) -> int:
    """Store whatever is newer in `parcel`, and return the number of movements added."""
    version, block = parcel.version, parcel.block
    key = version.stream_key, version.day
    with begin_transaction(herd):
        _merge_stream(herd, parcel.stream)
        if parcel.stream.source == RECORDING:
            merge_recording(herd, parcel)
        previous_extent_ms, previous_count = herd.execute(
            "SELECT extent_ms, movements FROM blocks WHERE stream = ? AND day = ?", key
        ).fetchone() or (0, 0)
        if version.extent_ms <= previous_extent_ms:
            return 0
        columns = "extent_ms, start_ms, end_ms, listened_ms, movements, packed"
        values = (version.extent_ms, *block.bounds_ms, block.listened_ms, len(block.movements))
        [(block_id,)] = herd.execute(
            f"INSERT INTO blocks (stream, day, {columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            f" ON CONFLICT (stream, day) DO UPDATE SET ({columns}) = (excluded.extent_ms,"
            " excluded.start_ms, excluded.end_ms, excluded.listened_ms, excluded.movements,"
            " excluded.packed) RETURNING id",
            (*key, *values, parcel.block_data),
        )
        update_allocations(herd, [block_id], changed_from_ms=previous_extent_ms - _MUTABLE_TAIL_MS)
    return len(block.movements) - int(previous_count)


def _merge_stream(herd: HerdConnection, stream: StreamDescriptor) -> None:
    values = asdict(stream) | {"key": stream.key}
    previous = herd.execute("SELECT revision FROM streams WHERE key = :key", values).fetchone()
    herd.execute(
        "INSERT INTO clocks (uid, device, source, origin_utc, trust, revision)"
        " VALUES (:clock, :device, :source, :origin_utc, :trust, :revision)"
        " ON CONFLICT (uid) DO UPDATE SET device = :device, origin_utc = :origin_utc,"
        " trust = :trust, revision = :revision WHERE :revision > revision",
        values,
    )
    herd.execute(
        "INSERT INTO streams"
        " (key, clock, channel, animal, model, kinds, name, revision, start_ms, end_ms) VALUES"
        " (:key, :clock, :channel, :animal, :model, :kinds, :name, :revision, :start_ms, :end_ms)"
        " ON CONFLICT (key) DO UPDATE SET end_ms = max(end_ms, :end_ms),"
        " animal = CASE WHEN :revision > revision THEN :animal ELSE animal END,"
        " revision = max(revision, :revision)",
        values,
    )
    if previous is None or stream.revision > previous[0]:
        update_clock_allocations(herd, stream.clock)
