"""Parcels: files that each contain one block and the metadata needed to merge it.

A parcel is a line with the format version, a line with the SHA-256 of the remainder, a line of
JSON with the stream and the day, and the serialised block. The file name encodes the BlockVersion,
so a directory listing tells `push` what to send and `sync` what to read.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Self

import msgspec

from cudlog.errors import FormatError
from cudlog_herd.formats.blocks import Block, BlockVersion, RecordingDescriptor, StreamDescriptor
from cudlog_herd.formats.serialisation import MAX_DATA_BYTES

FORMAT_VERSION = 2
"""Format 2 adds withdrawals, and the spectral ratio of each movement."""
PARCEL_SUFFIX = ".parcel"
_NAME_PATTERN = re.compile(r"([0-9a-f]{24})_d(-?\d+)_e(\d+)_r(\d+)\.parcel")
_MAX_LINE_BYTES = 80  # of the version and checksum lines
_SIGNATURE_PREFIX = b"cudlog parcel "
# The header is padded until the file's size has this remainder. A directory listing then shows
# almost any truncation, including every one at a disk block, since the size is odd.
_SIZE_MODULUS, _SIZE_REMAINDER = 122, 37


class _ParcelHeader(msgspec.Struct, omit_defaults=True):
    stream: StreamDescriptor
    day: int
    recording: RecordingDescriptor | None = None


@dataclass(frozen=True, slots=True)
class Parcel:
    stream: StreamDescriptor
    day: int
    block: Block
    block_data: bytes
    """The serialised `block`, retained so that a merge does not compress it again."""
    recording: RecordingDescriptor | None = None

    @classmethod
    def from_block(cls, stream: StreamDescriptor, day: int, block: Block) -> Self:
        return cls(stream, day, block, block.to_bytes())

    @property
    def version(self) -> BlockVersion:
        return self.stream.get_block_version(self.day)

    def to_bytes(self) -> bytes:
        signature = b"%s%d\n" % (_SIGNATURE_PREFIX, FORMAT_VERSION)
        header = msgspec.json.encode(_ParcelHeader(self.stream, self.day, self.recording))
        size_bytes = len(b"%s%s\n%s\n" % (signature, _compute_checksum(b""), header))
        padding = b" " * ((_SIZE_REMAINDER - size_bytes - len(self.block_data)) % _SIZE_MODULUS)
        body = header + padding + b"\n" + self.block_data
        return b"%s%s\n%s" % (signature, _compute_checksum(body), body)


def is_complete_size(size_bytes: int) -> bool:
    """False for a parcel that is truncated, or that release 0.1.0 wrote."""
    return size_bytes % _SIZE_MODULUS == _SIZE_REMAINDER


def is_parcel_file(path: Path) -> bool:
    if path.name.lower().endswith(PARCEL_SUFFIX):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE_PREFIX)) == _SIGNATURE_PREFIX


def read_parcel(path: Path) -> Parcel:
    """Raises FormatError if the file is corrupt or invalid, or is in a newer format."""
    with path.open("rb") as file:
        signature = re.fullmatch(rb"%s(\d+)\n" % _SIGNATURE_PREFIX, file.readline(_MAX_LINE_BYTES))
        checksum = file.readline(_MAX_LINE_BYTES).strip()
        body = file.read(min(path.stat().st_size, MAX_DATA_BYTES))
    if signature and int(signature[1]) > FORMAT_VERSION:
        raise FormatError(
            f"{path} is in format {int(signature[1])}, from a newer cudlog; this version reads "
            f"format {FORMAT_VERSION}. Upgrade cudlog."
        )
    try:
        if not signature or checksum != _compute_checksum(body):
            raise ValueError("checksum mismatch")
        header_json, _, block_data = body.partition(b"\n")
        header = msgspec.json.decode(header_json, type=_ParcelHeader)
        block = Block.from_bytes(block_data)
        block.validate_rows(header.stream, header.day)
        return Parcel(header.stream, header.day, block, block_data, header.recording)
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise FormatError(
            f"{path} is damaged ({error}). Its device's pushes will find and replace it; "
            "delete it to have the next push do so."
        ) from error


def format_parcel_name(version: BlockVersion) -> str:
    return (
        f"{version.stream_key}_d{version.day:04}_e{version.extent_ms}_r{version.clock_revision}"
        f"{PARCEL_SUFFIX}"
    )


def parse_parcel_name(name: str) -> BlockVersion | None:
    """Return None if `name` is not from `format_parcel_name`."""
    match = _NAME_PATTERN.fullmatch(name)
    return BlockVersion(match[1], int(match[2]), int(match[3]), int(match[4])) if match else None


def select_newer_versions(
    candidates: Iterable[BlockVersion], existing: Iterable[BlockVersion]
) -> list[BlockVersion]:
    """Return the `candidates` that add data or a clock revision to `existing`.

    A new clock revision selects only one block of its stream, since every parcel has the clock.
    """
    extents_ms: dict[tuple[str, int], int] = {}
    revisions: dict[str, int] = {}
    for version in existing:
        key, day = version.stream_key, version.day
        extents_ms[key, day] = max(version.extent_ms, extents_ms.get((key, day), 0))
        revisions[key] = max(version.clock_revision, revisions.get(key, -1))
    selected = []
    for key, group in groupby(sorted(candidates), attrgetter("stream_key")):
        versions = list(group)
        longer = [
            version
            for version in versions
            if version.extent_ms > extents_ms.get((key, version.day), 0)
        ]
        selected += longer
        known_revisions = [revisions.get(key, -1), *(version.clock_revision for version in longer)]
        latest = max(reversed(versions), key=attrgetter("clock_revision"))
        if latest.clock_revision > max(known_revisions):
            selected.append(latest)
    return selected


def _compute_checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
