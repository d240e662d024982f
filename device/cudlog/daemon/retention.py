"""The limits on the disk space of continuous audio and of clips. The oldest are deleted first."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from cudlog.config import Config
from cudlog.store.audio_files import AUDIO, CLIPS, list_numbered_files
from cudlog.system.hardware import get_free_bytes

_MB = 1_000_000
_MIN_FREE_MB = 5  # whatever `min_free_mb` is, the database's WAL must fit


def restore_free_space(
    config: Config, required_bytes: int = 0, purposes: Sequence[str] = (AUDIO, CLIPS)
) -> bool:
    """Delete files until `required_bytes` leave `min_free_mb` free, and return whether they do.

    `purposes` are the directories to delete from, in order.
    """
    min_free_bytes = _get_min_free_bytes(config) + required_bytes
    with suppress(OSError):
        for directory in map(config.get_directory, purposes):
            if (
                directory.exists()
                and (excess_bytes := min_free_bytes - get_free_bytes(config.db)) > 0
            ):
                _delete_oldest_files(list_numbered_files(directory), excess_bytes)
        return not required_bytes or get_free_bytes(config.db) >= min_free_bytes
    return False


def enforce_size_limit(directory: Path, limit_mb: int, required_bytes: int) -> int:
    """Delete files until `required_bytes` fit. Return the bytes that then remain, or less than 0.

    Raises OSError.
    """
    remaining_bytes = limit_mb * _MB - required_bytes
    if remaining_bytes < 0:
        return remaining_bytes
    files = list_numbered_files(directory)
    remaining_bytes -= _sum_sizes(files)
    return remaining_bytes + _delete_oldest_files(files, -remaining_bytes)


def measure_audio_capacity(config: Config) -> int:
    """Return the bytes that continuous audio may take, within `audio_mb` and the disk."""
    used_bytes = _sum_sizes(list_numbered_files(config.get_directory(AUDIO)))
    available_bytes = used_bytes + get_free_bytes(config.db) - _get_min_free_bytes(config)
    return min(config.audio_mb * _MB, available_bytes)


def create_private_directory(directory: Path) -> None:
    """Create `directory`, and delete the temporary files that a power cut left in it."""
    directory.mkdir(mode=0o750, exist_ok=True)  # the audio may contain speech
    for path in directory.glob(".[0-9]*.part"):
        path.unlink()


def list_clips_to_push(config: Config) -> list[Path]:
    """Return the clips and their tracks, oldest first, if `push_clips` is set."""
    files = list_numbered_files(config.get_directory(CLIPS)) if config.push_clips else []
    return [path for _, path in files]


def _get_min_free_bytes(config: Config) -> int:
    return max(config.min_free_mb, _MIN_FREE_MB) * _MB


def _sum_sizes(files: Sequence[tuple[int, Path]]) -> int:
    return sum(path.stat().st_size for _, path in files)


def _delete_oldest_files(files: Sequence[tuple[int, Path]], byte_count: int) -> int:
    """Return the bytes deleted. Files that share a number are deleted together."""
    deleted_bytes = 0
    for _, group in groupby(files, key=lambda file: file[0]):
        if deleted_bytes >= byte_count:
            break
        for _, path in group:
            deleted_bytes += path.stat().st_size
            path.unlink()
    return deleted_bytes
