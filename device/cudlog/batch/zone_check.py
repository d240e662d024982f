"""Detection of a --tz that the recordings contradict."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import pairwise

from cudlog.audio.timestamps import VALID_YEARS
from cudlog.batch.start_times import MAX_GAP_S, RecordingInfo, get_name_pattern
from cudlog.errors import ConfigError


def check_zone(
    recordings: Sequence[RecordingInfo],
    zone: tzinfo | None,
    on_warning: Callable[[str], object] | None = None,
) -> None:
    """Raise ConfigError if the recordings show that their recorder's clock was not in `zone`.

    `on_warning` receives a line if they cross a clock change, and show nothing either way.
    """
    local_starts = [
        (info.recorder_start.replace(tzinfo=zone), info)
        for info in recordings
        if info.recorder_start
        and not info.recorder_start.tzinfo
        and info.recorder_start.year in VALID_YEARS
    ]
    if zone is None or not local_starts:
        return
    local_starts.sort(key=lambda pair: pair[0])  # in one zone, this compares clock readings
    name_patterns = {get_name_pattern(info.path) for _, info in local_starts}
    for info in recordings:
        if info.start and info.name_offset is not None:
            is_contradicted = info.start.astimezone(zone).utcoffset() != info.name_offset
            if is_contradicted and get_name_pattern(info.path) in name_patterns:
                raise ConfigError(
                    f"--tz {zone} contradicts the metadata of {info.path}, by which the recorder's "
                    f"clock was at {timezone(info.name_offset)}. Give that as --tz."
                )
    _check_clock_changes(local_starts, on_warning)


def _check_clock_changes(
    local_starts: Sequence[tuple[datetime, RecordingInfo]],
    on_warning: Callable[[str], object] | None,
) -> None:
    """Check each change of UTC offset among starts that are in one zone and in ascending order."""

    def create_error(cause: str, start: datetime) -> ConfigError:
        return ConfigError(
            f"--tz {start.tzinfo} changes its offset on {start:%Y-%m-%d}, but {cause}. Give the "
            f"fixed offset of the recorder's clock, such as --tz {start:%:z}. If that clock did "
            "change, analyse the files before and after separately."
        )

    # For a skipped or repeated time, fold 0 has the offset before the change.
    for start, info in local_starts:
        if start.utcoffset() != start.replace(fold=1).utcoffset():
            if start.astimezone(UTC).astimezone(start.tzinfo) != start:
                raise create_error(f"{info.path} starts at {start:%H:%M}, which it skips", start)
            if local_starts[0][1].start and local_starts[-1][1].start:
                raise create_error(f"{info.path} starts at {start:%H:%M}, which it repeats", start)
    for index, ((earlier, _), (start, info)) in enumerate(pairwise(local_starts), 1):
        if earlier.utcoffset() == start.utcoffset():
            continue
        is_confirmed = False
        for previous_start, previous in local_starts[:index]:
            end_s = previous_start.timestamp() + previous.header_duration_s
            is_confirmed |= abs(start.timestamp() - end_s) <= MAX_GAP_S
            clock_end = previous_start + timedelta(seconds=previous.header_duration_s)
            if abs((start - clock_end).total_seconds()) <= MAX_GAP_S:
                cause = f"by their timestamps {info.path} starts as {previous.path} ends"
                raise create_error(cause, previous_start)
        if on_warning and not is_confirmed:
            on_warning(
                f"--tz {start.tzinfo} changes from {earlier:%:z} to {start:%:z} before "
                f"{info.path}. If the recorder's clock did not change, run it again with "
                f"--tz {earlier:%:z} and --replace."
            )
