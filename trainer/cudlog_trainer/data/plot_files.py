"""Saving Matplotlib figures under the overwrite rule.

Each file ends with a checksum of its content, which viewers ignore. A plot whose checksum still
matches has not been edited, so a later run replaces it without `--replace`.
"""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from cudlog.errors import OutputError
from cudlog.system.output_files import check_output_file, open_output_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRAILER_BY_SUFFIX = {".png": "cudlog {}\n", ".svg": "<!-- cudlog {} -->\n", ".pdf": "%cudlog {}\n"}


def check_plot_path(path: Path, *, replace: bool = False) -> None:
    """Raise OutputError if `save_figure` would. Call it before any slow work."""
    if path.suffix.lower() not in _TRAILER_BY_SUFFIX:
        raise OutputError(
            f"Plot file {path} has the unsupported suffix {path.suffix!r}. Use .png, .svg or .pdf."
        )
    check_output_file(path, replace=replace, is_generated=_is_unedited_plot)


def save_figure(
    figure: Figure, path: Path, *, replace: bool = False, dpi: float | None = None
) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    check_plot_path(path, replace=replace)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=dpi or "figure")
    content = buffer.getvalue()
    with open_output_file(path, replace=replace, is_generated=_is_unedited_plot) as temporary_path:
        temporary_path.write_bytes(content + _create_trailer(path, content))


def _create_trailer(path: Path, content: bytes) -> bytes:
    return _TRAILER_BY_SUFFIX[path.suffix.lower()].format(xxhash.xxh64_hexdigest(content)).encode()


def _is_unedited_plot(path: Path) -> bool:
    data = path.read_bytes()
    content = data[: -len(_create_trailer(path, b""))]
    return data == content + _create_trailer(path, content)
