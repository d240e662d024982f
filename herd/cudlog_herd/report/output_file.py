"""Writing a report under the overwrite rule. An earlier report needs no `--replace`."""

from collections.abc import Iterable
from pathlib import Path

from cudlog.system.output_files import check_output_file, open_output_file

_GENERATOR_TAG = b'<meta name="generator" content="cudlog">'
_HEADER_BYTES = 500  # every release writes the tag within this prefix


def is_report(path: Path) -> bool:
    """Whether cudlog generated the file."""
    with path.open("rb") as file:
        return _GENERATOR_TAG in file.read(_HEADER_BYTES)


def check_report_path(
    path: Path, *, replace: bool = False, input_paths: Iterable[Path] = ()
) -> None:
    """Raise OutputError if `write_report` would refuse `path`, or if it is an input."""
    check_output_file(path, replace=replace, is_generated=is_report, input_paths=input_paths)


def write_report(html: str, path: Path, *, replace: bool = False) -> None:
    """Write atomically, so that a browser never loads a partial report."""
    with open_output_file(path, replace=replace, is_generated=is_report) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")
