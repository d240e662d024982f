"""Sending a device's new data to a destination.

The device stores no push state: it compares its blocks with the destination's file names. A new
USB stick, a rebuilt server or a restored SD card therefore needs no special handling.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cudlog.errors import FormatError
from cudlog.store.connection import CorruptDatabaseError
from cudlog_herd.formats.blocks import BlockVersion, StreamDescriptor
from cudlog_herd.formats.inbox import CLIPS_DIRECTORY_NAME, format_directory_name
from cudlog_herd.formats.serialisation import MAX_DATA_BYTES
from cudlog_herd.sync.destinations import PARTIAL_SUFFIX, Destination
from cudlog_herd.sync.device_reader import DeviceReader
from cudlog_herd.sync.parcels import (
    format_parcel_name,
    is_complete_size,
    parse_parcel_name,
    read_parcel,
    select_newer_versions,
)

_TRANSFER_BYTES = 2_000_000  # bounds memory use, and the data to resend after a lost connection
_FILE_COST_BYTES = 8000  # opening a file takes about as long as transferring this much
_MAX_CLIP_BYTES = 50_000_000  # for each push, so that a backlog does not delay the next parcels


@dataclass
class PushResult:
    parcel_count: int = 0
    size_bytes: int = 0
    damaged_count: int = 0
    """The damaged parcels that were found at the destination."""
    errors: list[CorruptDatabaseError] = field(default_factory=list)
    """One for each corrupt block. The other blocks were sent."""
    omitted_devices: set[str] = field(default_factory=set)


def push_database(path: Path, destination: Destination, only_device: str = "") -> PushResult:
    """Send the blocks that `destination` lacks or has damaged, and delete superseded parcels.

    If `only_device` is set, the data that was logged under any other name is omitted.
    """
    result = PushResult()
    with closing(DeviceReader(path)) as reader:
        streams_by_directory = defaultdict[str, dict[BlockVersion, StreamDescriptor]](dict)
        for version, stream in reader.list_blocks().items():
            if only_device in ("", stream.device):
                streams_by_directory[format_directory_name(stream.device)][version] = stream
            else:
                result.omitted_devices.add(stream.device)
        for directory, streams in streams_by_directory.items():
            _push_directory(reader, streams, destination, directory, result)
    return result


def push_clips(paths: Sequence[Path], destination: Destination, device: str) -> int:
    """Send the files that `destination` lacks, or has in another size. Return their count."""
    if not paths:
        return 0
    directory = f"{format_directory_name(device)}/{CLIPS_DIRECTORY_NAME}"
    sizes, file_count, total_bytes = destination.list_files(directory), 0, 0
    files: dict[str, bytes] = {}
    for path in paths:
        with suppress(FileNotFoundError):  # the daemon deletes and renames clips
            if total_bytes < _MAX_CLIP_BYTES and sizes.get(path.name) != path.stat().st_size:
                files[path.name] = path.read_bytes()
                file_count, total_bytes = file_count + 1, total_bytes + len(files[path.name])
        if files and (sum(map(len, files.values())) >= _TRANSFER_BYTES or path == paths[-1]):
            destination.write_files(directory, files, ())
            files = {}
    return file_count


def _push_directory(
    reader: DeviceReader,
    streams: Mapping[BlockVersion, StreamDescriptor],
    destination: Destination,
    directory: str,
    result: PushResult,
) -> None:
    sizes = destination.list_files(directory)
    own_blocks = {(version.stream_key, version.day) for version in streams}
    names_by_block, existing = defaultdict(list), {}
    for name in sizes:
        version = parse_parcel_name(name.removesuffix(PARTIAL_SUFFIX))
        if version and (block := (version.stream_key, version.day)) in own_blocks:
            names_by_block[block].append((name, version))
            if not name.endswith(PARTIAL_SUFFIX):
                existing[name] = version
    damaged = _find_damaged_names(destination, directory, {name: sizes[name] for name in existing})
    result.damaged_count += len(damaged)
    intact = [version for name, version in existing.items() if name not in damaged]
    damaged_blocks = {(existing[name].stream_key, existing[name].day) for name in damaged}
    pending = {
        *select_newer_versions(streams, intact),
        *(version for version in streams if (version.stream_key, version.day) in damaged_blocks),
    }
    files, obsolete_names, cost_bytes = {}, [], 0
    for number, version in enumerate(sorted(pending), 1):
        try:
            parcel = reader.read_parcel(streams[version].uid, version.day)
        except CorruptDatabaseError as error:
            result.errors.append(error)
        else:
            content = files[format_parcel_name(parcel.version)] = parcel.to_bytes()
            cost_bytes += len(content) + _FILE_COST_BYTES
            block_names = names_by_block[version.stream_key, version.day]
            obsolete_names += _find_superseded_names(block_names, parcel.version)
        if cost_bytes >= _TRANSFER_BYTES or number == len(pending):
            destination.write_files(directory, files, obsolete_names)
            result.parcel_count += len(files)
            result.size_bytes += sum(map(len, files.values()))
            files, obsolete_names, cost_bytes = {}, [], 0


def _find_damaged_names(
    destination: Destination, directory: str, sizes: Mapping[str, int]
) -> set[str]:
    """Read back a random sample of the parcels, and another of those with a suspicious size."""
    damaged = {name for name, size_bytes in sizes.items() if not size_bytes}
    names, sample = [name for name in sizes if name not in damaged], []
    random.shuffle(names)
    budgets_bytes = dict.fromkeys((False, True), destination.verified_bytes)
    for name in names:
        if budgets_bytes[is_complete := is_complete_size(sizes[name])] > 0:
            budgets_bytes[is_complete] -= sizes[name] + _FILE_COST_BYTES
            if sizes[name] > MAX_DATA_BYTES:
                damaged.add(name)
            else:
                sample.append(name)
    for path in destination.fetch_files(directory, sample) if sample else ():
        try:
            if format_parcel_name(read_parcel(path).version) != path.name:
                damaged.add(path.name)
        except FormatError, OSError:
            damaged.add(path.name)
    return damaged


def _find_superseded_names(
    block_names: Iterable[tuple[str, BlockVersion]], new: BlockVersion
) -> list[str]:
    """Return the complete or partial files of one block whose content is a subset of `new`."""
    return [
        name
        for name, old in block_names
        if old != new
        and old.extent_ms <= new.extent_ms
        and old.clock_revision <= new.clock_revision
    ]
