"""The start time of each recording in a batch. An unknown start is never guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from pathlib import Path

from cudlog.audio import recorders
from cudlog.audio.device_tags import DeviceTags
from cudlog.audio.metadata import parse_recorder_name
from cudlog.audio.recording import Recording
from cudlog.audio.timestamps import ClockReading
from cudlog.errors import ConfigError, FormatError
from cudlog.formats.datetimes import localise_time
from cudlog.store.rows import RECORDER, USER

# Recorders take seconds to close one file and open the next, and round timestamps to seconds.
MAX_GAP_S = 60
_MAX_OVERLAP_S = 2
_MAX_CLOCK_DRIFT = 0.001  # between a recorder's clock and its sample rate; crystals differ by less
_OFFSET_STEP_S, _MAX_OFFSET_S = 900, 50_400  # UTC offsets are quarter hours, up to 14 h
_MAX_TAG_DELAY_S = 5  # between the times in the name and in the tags of one file


@dataclass(frozen=True)
class RecordingInfo:
    """What is known about a recording before it is decoded."""

    path: Path
    header_duration_s: float
    recorder_name: str | None
    recorder_start: datetime | None
    """The start by the recorder's clock. It is aware only if the recorder gave a zone."""
    start: datetime | None = None
    trust: str = RECORDER
    start_warning: str | None = None
    may_be_export_time: bool = False
    """Whether `recorder_start` is from a tag that audio editors also write."""
    name_offset: timedelta | None = None
    """The UTC offset of the time in the file name, if only the tags show it."""
    device_tags: DeviceTags | None = None


def read_recording_info(path: Path, channel: int | None, zone: tzinfo | None) -> RecordingInfo:
    """Read a recording's header, and take its start from its tags or its file name."""
    with Recording(path, channel) as recording:
        if recording.device_tags:
            return _convert_device_tags(path, recording.header_duration_s, recording.device_tags)
        tags, duration_s = recording.tags, recording.header_duration_s
        tag_text = recording.header.tag_text
    # In a name without a file type, the last dot may belong to the time: "02.30.00 PM".
    stem = path.stem if re.fullmatch(r"\.3?[A-Za-z]\w*", path.suffix) else path.name
    name_start = recorders.parse_name_start(stem, tags)
    bwf_start = recorders.parse_bwf_start(tags)
    creation_start = recorders.parse_creation_start(tags, duration_s)
    recorder_start = recorders.parse_recorder_start(tags)
    tag_start = recorder_start or bwf_start
    # Audio editors write the export time into a BWF header, so a name with a zone is preferred.
    if (
        name_start
        and name_start.timestamp.tzinfo
        and not (tag_start and tag_start.timestamp.tzinfo)
    ):
        tag_start = None
    reading = tag_start or name_start or creation_start
    name_offset = _infer_name_offset(name_start, tag_start or creation_start)
    info = RecordingInfo(
        path,
        duration_s,
        parse_recorder_name(tag_text + tags.text),
        reading.timestamp if reading else None,
        may_be_export_time=reading not in (recorder_start, name_start),
        name_offset=name_offset,
    )
    if reading is None:
        cause = "it has no start time"
        if reading := recorders.parse_unset_clock(path.stem, tags):
            info = replace(info, recorder_start=reading.timestamp)
            cause = f"it starts in {reading.timestamp.year}, so the recorder's clock was never set"
        return _mark_undated(info, cause, "--start")
    warning = None
    if tag_start and name_start:
        if _compute_difference_s(tag_start.timestamp, name_start.timestamp) > MAX_GAP_S:
            warning = f"the start in its metadata, {reading.timestamp}, and not the one in its name"
    elif reading is creation_start:
        warning = f"its creation time, {reading.timestamp}, which editing can change"
    if warning:
        info = replace(info, start_warning=f"{path}: used {warning}. --start overrides it.")
    if zone is None and name_offset is not None:
        zone = timezone(name_offset)
    return _apply_zone(info, reading, zone)


def shift_starts(recordings: Sequence[RecordingInfo], start: datetime) -> list[RecordingInfo]:
    """Move the earliest recording to `start`, and the others by the same amount.

    Raises ConfigError unless the recorder's timestamps show that they are consecutive.
    """
    if len(recordings) == 1:
        return [_assign_start(recordings[0], start, 0)]
    pairs = [(info.recorder_start, info) for info in recordings if info.recorder_start]
    clocks = {(timestamp.tzinfo, info.recorder_name) for timestamp, info in pairs}
    if len(pairs) == len(recordings) and len(clocks) == 1:
        pairs.sort(key=lambda pair: pair[0])
        offsets = [((timestamp - pairs[0][0]).total_seconds(), info) for timestamp, info in pairs]
        if all(
            -_MAX_OVERLAP_S <= next_offset_s - offset_s - info.header_duration_s <= MAX_GAP_S
            for (offset_s, info), (next_offset_s, _) in pairwise(offsets)
        ):
            return [_assign_start(info, start, offset_s) for offset_s, info in offsets]
    raise ConfigError(
        f"One --start cannot date {len(recordings)} recordings that are not known to be "
        "consecutive. Analyse them separately, or add --consecutive if each starts as the previous "
        "one ends."
    )


def chain_starts(
    recordings: Sequence[RecordingInfo], start: datetime | None, channel: int | None
) -> list[RecordingInfo]:
    """Start each recording at the end of the previous one, from `start` or the first one's own.

    Raises ConfigError if their timestamps or their numbers show that they are not consecutive.
    """
    start = start or recordings[0].start
    if start is None:
        raise ConfigError(
            f"--consecutive needs the start of the first recording, {recordings[0].path}. "
            "Give --start, or --tz if the file has a timestamp."
        )
    chained, offset_s, drift_s = [_assign_start(recordings[0], start, 0)], 0.0, 0.0
    number_steps = [_compute_number_step(*pair) for pair in pairwise(recordings)]
    for (previous, info), number_step in zip(pairwise(recordings), number_steps, strict=True):
        with Recording(previous.path, channel) as recording:
            duration_s = recording.measure_duration_s()
        offset_s += duration_s
        cause = None
        if (gap_s := _compute_gap_s(previous, info, duration_s)) is not None:
            drift_s += gap_s
            cause = _describe_gap(previous, info, duration_s, gap_s)
            if not cause and abs(drift_s) > MAX_GAP_S + _MAX_CLOCK_DRIFT * offset_s:
                cause = f"the gaps between the timestamps total {drift_s:.0f} s at {info.path}"
        # Numbers that never rise by 1 may be times or offsets.
        elif number_step > 1 and (1 in number_steps or number_steps == [2]):
            cause = f"by their numbers, a file is missing between {previous.path} and {info.path}"
        if cause:
            raise ConfigError(
                f"--consecutive is contradicted: {cause}. Leave it out if the files have correct "
                "timestamps. Otherwise analyse each consecutive series with its own --start."
            )
        chained.append(_assign_start(info, start, offset_s))
    return chained


def flag_duplicate_starts(recordings: Sequence[RecordingInfo]) -> list[RecordingInfo]:
    """Add a warning to each repeated start. Splitting a file copies its start to every part."""
    first_paths: dict[tuple[object, ...], Path] = {}
    flagged = []
    for info in recordings:
        key = info.start, info.recorder_name, info.device_tags
        first_path = first_paths.setdefault(key, info.path)
        if info.start and first_path != info.path:
            warning = (
                f"{info.path} has the same start as {first_path}, and daily totals count that time "
                "once. If they are parts of one recording, add --consecutive and --replace."
            )
            info = replace(info, start_warning=warning)
        flagged.append(info)
    return flagged


def _convert_device_tags(path: Path, duration_s: float, tags: DeviceTags) -> RecordingInfo:
    start_utc = tags.offset_s if tags.start_utc is None else tags.start_utc
    start = datetime.fromtimestamp(start_utc, UTC)
    info = RecordingInfo(path, duration_s, tags.device, start, device_tags=tags)
    if tags.start_utc is not None:
        return replace(info, start=start)
    cause = f"the clock of {tags.device} was unconfirmed"
    return _mark_undated(
        info, cause, "--start, or date its boot with `cudlog clock` and copy it again"
    )


def _apply_zone(info: RecordingInfo, reading: ClockReading, zone: tzinfo | None) -> RecordingInfo:
    start = reading.timestamp
    if start.tzinfo:
        return replace(info, start=start)
    if reading.ambiguous_zone and not (zone and zone.utcoffset(start) in reading.possible_offsets):
        return _mark_undated(
            info,
            f"it starts at {start}, and {reading.ambiguous_zone!r} may or may not be its zone",
            "--start, or that zone as --tz",
        )
    if zone is None:
        return _mark_undated(
            info,
            f"it starts at {start} in an unknown time zone",
            "--tz with the zone of the recorder's clock",
        )
    try:
        return replace(info, start=localise_time(start, zone))
    except FormatError:
        return _mark_undated(
            info,
            f"it starts at {start}, which occurred twice or never in {zone}",
            "--tz with the fixed offset of the recorder's clock, such as +01:00",
        )


def _infer_name_offset(
    name_start: ClockReading | None, tag_start: ClockReading | None
) -> timedelta | None:
    """Return the UTC offset at which a naive `name_start` equals an aware `tag_start`."""
    if not (name_start and tag_start and tag_start.timestamp.tzinfo) or name_start.timestamp.tzinfo:
        return None
    difference_s = (name_start.timestamp.replace(tzinfo=UTC) - tag_start.timestamp).total_seconds()
    offset_s = round(difference_s / _OFFSET_STEP_S) * _OFFSET_STEP_S
    is_offset = abs(difference_s - offset_s) <= _MAX_TAG_DELAY_S and abs(offset_s) <= _MAX_OFFSET_S
    return timedelta(seconds=offset_s) if is_offset else None


def _compute_gap_s(previous: RecordingInfo, info: RecordingInfo, duration_s: float) -> float | None:
    """Return the time from the end of `previous` to `info`, or None if it is unknown."""
    first, second = previous.recorder_start, info.recorder_start
    if first is None or second is None or first == second:  # splitting a file copies its start
        return None
    if not (first.tzinfo and second.tzinfo):
        first, second = first.replace(tzinfo=UTC), second.replace(tzinfo=UTC)
    steps_s = [second.timestamp() - first.timestamp()]
    if previous.start and info.start:  # the recorder's clock may have followed daylight saving
        steps_s.append(info.start.timestamp() - previous.start.timestamp())
    if info.may_be_export_time and 0 < steps_s[0] < duration_s / 2:
        return None  # exporting is faster than recording
    return min((step_s - duration_s for step_s in steps_s), key=abs)


def _describe_gap(
    previous: RecordingInfo, info: RecordingInfo, duration_s: float, gap_s: float
) -> str | None:
    """Return a description of `gap_s` if closing and opening files cannot explain it."""
    has_seconds = any(
        item.recorder_start and item.recorder_start.second for item in (previous, info)
    )
    tolerance_s = min(max(duration_s / 2, _MAX_OVERLAP_S), MAX_GAP_S) if has_seconds else MAX_GAP_S
    if abs(gap_s) < max(tolerance_s, _MAX_CLOCK_DRIFT * duration_s):
        return None
    relation = "after" if gap_s > 0 else "before"
    interval = timedelta(seconds=round(abs(gap_s)))
    return f"by its timestamp, {info.path} starts {interval} {relation} {previous.path} ends"


def _compute_number_step(previous: RecordingInfo, info: RecordingInfo) -> int:
    """Return the rise of the only number in which two names differ, or 0."""
    if get_name_pattern(previous.path) != get_name_pattern(info.path):
        return 0
    numbers = (map(int, re.findall(r"\d+", item.path.stem)) for item in (previous, info))
    changes = [pair for pair in zip(*numbers, strict=True) if pair[0] != pair[1]]
    if len(changes) != 1:
        return 0
    [(first, second)] = changes
    is_next_hour = (first % 100, second % 100) == (59, 0)
    is_next_month = first > 100 and 28 <= first % 100 <= 31 and second == first // 100 * 100 + 101
    return 1 if is_next_hour or is_next_month else second - first


def get_name_pattern(path: Path) -> tuple[Path, tuple[str, ...]]:
    """Return the directory and the name without its numbers, which a recorder's files share."""
    return path.parent, tuple(re.split(r"\d+", path.stem))


def _compute_difference_s(first: datetime, second: datetime) -> float:
    if not (first.tzinfo and second.tzinfo):
        first, second = first.replace(tzinfo=None), second.replace(tzinfo=None)
    return abs(first - second).total_seconds()


def _mark_undated(info: RecordingInfo, cause: str, fix: str) -> RecordingInfo:
    warning = f"{info.path} is undated and is excluded from daily totals: {cause}."
    hint = f"To date it, run it again with --replace and {fix}."
    return replace(
        info, start_warning=f"{warning} {hint} Other settings and edited tracks are kept."
    )


def _assign_start(info: RecordingInfo, origin: datetime, offset_s: float) -> RecordingInfo:
    # Addition to a local datetime is wall-clock arithmetic, which is wrong across a DST change.
    start = (origin.astimezone(UTC) + timedelta(seconds=offset_s)).astimezone(origin.tzinfo)
    return replace(info, start=start, trust=USER, start_warning=None)
