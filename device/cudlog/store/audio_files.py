"""The names and the dates of the audio files that accompany a device database."""

import re
import time
from pathlib import Path
from urllib.parse import quote

import msgspec

from cudlog.audio.device_tags import DeviceTags, read_device_tags, write_start
from cudlog.config import Config
from cudlog.store.queries import read_clock
from cudlog.store.rows import UNCONFIRMED, ClockRow
from cudlog.store.writer import DeviceStore

AUDIO, CLIPS = "audio", "clips"  # the directories, for `Config.get_directory`
RANDOM, LEAST_CONFIDENT = "sample", "doubtful"  # the selection criterion, as in a clip's name
_NAME_PATTERN = re.compile(rf"(\d{{6,}})-.*-({RANDOM}|{LEAST_CONFIDENT}|channel\d+)\.(?:flac|txt)")
_MAX_ANIMAL_LENGTH = 60  # characters in a file name


def list_numbered_files(directory: Path) -> list[tuple[int, Path]]:
    """Return the number and path of each file that the daemon wrote, oldest first."""
    matches = ((_NAME_PATTERN.fullmatch(path.name), path) for path in directory.glob("*"))
    return sorted((int(match[1]), path) for match, path in matches if match)


def find_next_number(directory: Path) -> int:
    """Numbers give the order of the files even if their times are wrong."""
    return 1 + max((number for number, _ in list_numbered_files(directory)), default=0)


def format_file_name(number: int, tags: DeviceTags, criterion: str | None = None) -> str:
    """Return the name of a clip that `criterion` selected, or else of continuous audio."""
    animal = quote(tags.animal or "", safe="")[:_MAX_ANIMAL_LENGTH]
    start = f"undated-{tags.clock_uid[:8]}-{tags.offset_s:.0f}s"
    if tags.start_utc is not None:
        start = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(tags.start_utc))
    channel = f"channel{tags.channel}"
    parts = (animal or channel, start, criterion) if criterion else (animal, start, channel)
    return f"{number:06}-{'-'.join(filter(None, parts))}.flac"


def apply_clock(tags: DeviceTags, clock: ClockRow) -> DeviceTags:
    """Return `tags` with the start that `clock` gives."""
    start_utc = None
    if clock.origin_utc is not None and clock.trust != UNCONFIRMED:
        start_utc = round(clock.origin_utc + tags.offset_s, 6)
    return msgspec.structs.replace(tags, start_utc=start_utc)


def redate_files(store: DeviceStore, database_path: Path) -> None:
    """Retag and rename the files whose clock has changed. Raises OSError or StoreError.

    `database_path` is the path of `store` before symbolic links are resolved.
    """
    directories = map(Config(db=database_path).get_directory, (AUDIO, CLIPS))
    files = [file for directory in directories for file in list_numbered_files(directory)]
    if not files:
        return
    with store.begin_transaction() as connection:
        for number, path in files:
            tags = read_device_tags(path) if path.suffix == ".flac" else None
            if tags and (clock := read_clock(connection, "uid", tags.clock_uid)):
                _redate_file(number, path, tags, clock)


def _redate_file(number: int, path: Path, tags: DeviceTags, clock: ClockRow) -> None:
    new_tags, criterion = apply_clock(tags, clock), path.stem.rpartition("-")[2]
    if new_tags != tags:
        write_start(path, new_tags.start_utc)
    is_clip = criterion in (RANDOM, LEAST_CONFIDENT)
    new_path = path.with_name(format_file_name(number, new_tags, criterion if is_clip else None))
    if new_path != path and not new_path.exists():
        if (track_path := path.with_suffix(".txt")).exists():
            track_path.rename(new_path.with_suffix(".txt"))
        path.rename(new_path)
