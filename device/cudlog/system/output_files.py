"""The overwrite rule that every command follows.

An existing file is replaced without `--replace` only if no work can be lost: it is empty, it
equals the new content, or it is a report or an unedited plot that cudlog generated. With
`--replace`, any other file is first renamed to `NAME.bak`. An input is never an output.
"""

import filecmp
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from cudlog.errors import OutputError
from cudlog.system.atomic_write import write_atomically

BACKUP_SUFFIX = ".bak"

type GeneratedFileTest = Callable[[Path], bool]
"""Whether an existing file is generated output that holds no work of the user's."""


def check_output_directory(directory: Path) -> None:
    """Raise OutputError unless `directory` is writable, or can be created."""
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir():
        raise OutputError(f"Cannot write to {directory}: {ancestor} is not a directory.")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise OutputError(f"Cannot write to {directory}: no permission for {ancestor}.")


def check_output_file(
    path: Path,
    *,
    replace: bool = False,
    is_generated: GeneratedFileTest | None = None,
    input_paths: Iterable[Path] = (),
) -> None:
    """Raise OutputError if `path` cannot or must not be written. Call it before any slow work.

    For an output that may be written again with equal content, such as a label track, pass
    `replace=True` here and the user's flag to `open_output_file`.
    """
    check_output_directory(path.parent)
    if not path.exists():
        return
    if not path.is_file():
        raise OutputError(f"Output {path} exists and is not a regular file. Name another file.")
    if any(source.exists() and path.samefile(source) for source in input_paths):
        raise OutputError(f"Output {path} is also an input. Name another output.")
    if not replace and not _is_disposable(path, is_generated):
        raise create_exists_error(path)


def create_exists_error(path: Path) -> OutputError:
    """Return the error for an existing file that only `--replace` may replace."""
    return OutputError(
        f"{path} already exists. Name another output, or add --replace, which keeps the "
        "existing one as a .bak file."
    )


@contextmanager
def open_output_file(
    path: Path, *, replace: bool = False, is_generated: GeneratedFileTest | None = None
) -> Iterator[Path]:
    """Yield a temporary path to write, then move it to `path` under the overwrite rule.

    Parent directories are created. Raises OutputError if the rule forbids the replacement.
    """
    check_output_file(path, replace=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        yield temporary_path
        if (
            path.exists()
            and not _is_disposable(path, is_generated)
            and not filecmp.cmp(path, temporary_path, shallow=False)
        ):
            if not replace:
                raise create_exists_error(path)
            move_to_backup(path)


def move_to_backup(path: Path) -> Path:
    """Rename a file or directory to the first unused of `NAME.bak`, `NAME.2.bak` and so on."""
    suffixes = ((f".{number}" if number > 1 else "") + BACKUP_SUFFIX for number in count(1))
    candidates = (path.with_name(path.name + suffix) for suffix in suffixes)
    return path.rename(next(backup for backup in candidates if not os.path.lexists(backup)))


def _is_disposable(path: Path, is_generated: GeneratedFileTest | None) -> bool:
    return path.stat().st_size == 0 or (is_generated is not None and is_generated(path))
