"""Writing Audacity label tracks. The daemon imports this, without the readers in `labels`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cudlog.system.output_files import open_output_file


class Label(NamedTuple):
    """A labelled interval of a recording, or a point if `end_s` equals `start_s`."""

    start_s: float
    end_s: float
    kind: str


def format_track_lines(labels: Iterable[Label]) -> Iterator[str]:
    """Return the lines of an Audacity track, with times to the millisecond."""
    return (f"{start:.3f}\t{end:.3f}\t{kind}\n" for start, end, kind in labels)


def write_track(path: Path | str, labels: Iterable[Label], *, replace: bool = False) -> None:
    """Write an Audacity track atomically, under the overwrite rule of `open_output_file`."""
    with (
        open_output_file(Path(path), replace=replace) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="\n") as file,
    ):
        file.writelines(format_track_lines(labels))
