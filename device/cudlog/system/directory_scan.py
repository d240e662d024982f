"""Directory scanning that follows links, and accounts for every entry that it omits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from natsort import natsorted

from cudlog.system.output_files import BACKUP_SUFFIX

BROKEN_LINK = "broken link"
UNREADABLE = "unreadable"
_NAMES_PER_REASON = 3
# They hold deleted files or metadata, and count as hidden.
_SYSTEM_DIRECTORIES = ("$recycle.bin", "system volume information", "lost+found", "__macosx")


class SkippedPath(NamedTuple):
    path: Path
    reason: str


@dataclass(frozen=True)
class DirectoryScan:
    """The accepted files in natural order, and all other entries."""

    directory: Path
    paths: list[Path] = field(default_factory=list)
    skipped: list[SkippedPath] = field(default_factory=list)

    @property
    def errors(self) -> list[SkippedPath]:
        """The skipped entries that could not be examined, and so may contain data."""
        return [entry for entry in self.skipped if entry.reason in (BROKEN_LINK, UNREADABLE)]

    def format_skipped(self) -> str:
        """Return one line with the count and first names for each reason, or "" if none."""
        names_by_reason: dict[str, list[str]] = {}
        for path, reason in self.skipped:
            names_by_reason.setdefault(reason, []).append(str(path.relative_to(self.directory)))
        groups = "; ".join(
            f"{len(names)} {reason} ({', '.join(names[:_NAMES_PER_REASON])}"
            f"{', ...' if names[_NAMES_PER_REASON:] else ''})"
            for reason, names in names_by_reason.items()
        )
        return f"Skipped in {self.directory}: {groups}." if groups else ""


def scan_directory(
    directory: Path,
    accept: Callable[[Path], bool],
    *,
    recursive: bool = True,
    natural_order: bool = True,
    redirect: Callable[[Path], Path] = lambda path: path,
) -> DirectoryScan:
    """Return the regular files under `directory` for which `accept` is true.

    A file or directory that several links reach is visited once. Hidden entries and the backups
    that `--replace` makes are skipped. Raises OSError only if `directory` itself is unreadable.
    `redirect` maps each directory to the one that is listed in its place. Without `natural_order`,
    entries are sorted by name, which is much faster.
    """
    scan = DirectoryScan(directory)
    root_status = directory.stat()
    visited_ids = {(root_status.st_dev, root_status.st_ino)}

    def visit_entry(path: Path) -> str | None:
        """Return the reason for skipping `path`, if there is one."""
        if path.name.startswith(".") or path.name.casefold() in _SYSTEM_DIRECTORIES:
            return "hidden"
        if path.name.endswith(BACKUP_SUFFIX):
            return "backup"
        status = path.stat()
        # Some network file systems report inode 0 for every file.
        if status.st_ino and (status.st_dev, status.st_ino) in visited_ids:
            return "duplicate link"
        if S_ISDIR(status.st_mode):
            if not recursive:
                return "subdirectory"
            visited_ids.add((status.st_dev, status.st_ino))
            visit_directory(path)
        elif S_ISREG(status.st_mode) and accept(path):
            visited_ids.add((status.st_dev, status.st_ino))
            scan.paths.append(path)
        else:
            return "of another type"
        return None

    def visit_directory(parent: Path) -> None:
        paths = sorted(redirect(parent).iterdir(), key=lambda path: path.name)
        for path in natsorted(paths, lambda path: path.stem.casefold()) if natural_order else paths:
            try:
                reason = visit_entry(path)
            except OSError:
                reason = BROKEN_LINK if path.is_symlink() and not path.exists() else UNREADABLE
            if reason:
                scan.skipped.append(SkippedPath(path, reason))

    visit_directory(directory)
    return scan
