"""Label tracks: Audacity's (start, end and kind, in seconds) and, for reading only, Raven's."""

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from cudlog.errors import FormatError
from cudlog.formats.csv_reader import (
    MAX_TITLE_ROWS,
    create_sheets_error,
    normalise_column_name,
    read_table_texts,
    remove_digit_grouping,
)
from cudlog.formats.label_tables import is_label_header, read_file_stems, read_label_table
from cudlog.formats.text import open_text
from cudlog.formats.track_writer import Label as Label
from cudlog.formats.track_writer import format_track_lines as format_track_lines
from cudlog.formats.track_writer import write_track as write_track
from cudlog.movements import BITE, CHEW, CHEW_BITE, UNKNOWN
from cudlog.system.directory_scan import DirectoryScan, scan_directory

# How the public data sets of Vanrell et al. and Martinez-Rau et al. spell the kinds.
KIND_SPELLINGS = {
    **dict.fromkeys(("b", "bite"), BITE),
    **dict.fromkeys(("c", "r", "chew"), CHEW),
    **dict.fromkeys(("x", "cb", "chewbite", "chew_bite"), CHEW_BITE),
    "": UNKNOWN,  # also the normalised form of "?"
}
# A column whose values are these identifies itself as the kind.
_KNOWN_KIND = re.compile(
    r"(bite|chew|chew-bite|sorting)$|.*(ruminat|eating|feeding|graz|idle|rest)"
)
_TRACK_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")
_RAVEN_SUFFIX = re.compile(r"(\.Table\.\d+)?\.selections$|\.Table\.\d+$", re.IGNORECASE)
_HEADER_SEARCH_LENGTH = 20_000  # characters
_NUMBER_CELL = re.compile(r'^[-"]?\d|[\t;,] ?"?\d+[.,]\d+"?[\t;,]')  # absent from a title
# A backslash starts a frequency range. #REF! is a spreadsheet error in a start time, not a comment.
_COMMENT = re.compile(r'\\|#(?!\S*[A-Z!?][\t;,]"?[\d#])')


@lru_cache(maxsize=1024)
def normalise_kind(spelling: str) -> str:
    """Return the standard name of a movement kind. Other text is returned in lower case."""
    return KIND_SPELLINGS.get(normalise_column_name(spelling), _strip_kind(spelling).lower())


def read_track(
    path: Path | str,
    *,
    recording: Path | None = None,
    channel: int | None = None,
    normalise_kinds: bool = True,
) -> list[Label]:
    """Return the labels of an Audacity track, Raven table or workbook, in time order.

    In a table that covers several files, `recording` selects one file and times count from its
    start; otherwise they run across the files. `channel` selects among channels that have
    different labels. Without `normalise_kinds`, kinds keep their spelling. Raises FormatError, with
    the line number, for a malformed label.
    """
    return sorted(map(Label._make, iter_track(Path(path), recording, channel, normalise_kinds)))


def iter_track(
    path: Path,
    recording: Path | None = None,
    channel: int | None = None,
    normalise_kinds: bool = True,
) -> Iterator[tuple[float, float, str]]:
    """Like `read_track`, in file order. An Audacity track is never held in memory."""
    parse_kind = normalise_kind if normalise_kinds else _strip_kind
    texts = read_table_texts(path, _HEADER_SEARCH_LENGTH)
    if any(map(_has_header, texts.values())):
        for start_s, end_s, kind in read_label_table(path, recording, channel, _is_known_kind):
            yield start_s, end_s, parse_kind(kind)
    elif "" in texts:
        with open_text(path) as file:
            yield from _parse_audacity(path, file, parse_kind)
    elif len(texts) == 1:
        yield from _parse_audacity(path, texts.popitem()[1].split("\n"), parse_kind)
    else:
        raise create_sheets_error(path, list(texts))


def list_track_recordings(path: Path) -> list[str]:
    """Return the stems of the audio files that a Raven table names. Other tracks name none."""
    texts = read_table_texts(path, _HEADER_SEARCH_LENGTH)
    return read_file_stems(path) if any(map(_has_header, texts.values())) else []


def get_track_stem(path: Path) -> str:
    """Return the file name without its suffix, and without Raven's ".Table.1.selections"."""
    return _RAVEN_SUFFIX.sub("", path.stem)


def find_track_files(directory: Path, *, recursive: bool = False) -> DirectoryScan:
    """Scan for files that have the suffix of a table, or that start like a track."""
    return scan_directory(directory, _is_track_file, recursive=recursive)


def _parse_audacity(
    path: Path, lines: Iterable[str], parse_kind: Callable[[str], str]
) -> Iterator[tuple[float, float, str]]:
    has_labels, title_count = False, 0
    for line_number, line in enumerate(lines, 1):
        try:  # Fast path for the exact Audacity format: a track can have millions of lines.
            start_text, end_text, kind = line.split("\t")
            start, end = float(start_text), float(end_text)
        except ValueError:
            line = line.strip()
            if not line.strip('\t ,;"') or _COMMENT.match(line):
                continue
            try:
                start, end, kind = _parse_nonstandard_line(line)
            except ValueError:
                if (
                    not has_labels
                    and title_count < MAX_TITLE_ROWS
                    and not _NUMBER_CELL.search(line)
                ):
                    title_count += 1
                    continue
                start = end = math.nan
        if not 0 <= start <= end < math.inf:
            raise FormatError(
                f"{path}, line {line_number}: {line.strip()[:60]!r} is not a label. "
                "Expected start, end and kind, separated by tabs, with 0 <= start <= end seconds."
            )
        has_labels = True
        yield start, end, parse_kind(kind)
    if title_count and not has_labels:
        raise FormatError(f"{path} is not a label track. Export one from Audacity or Raven.")


def _parse_nonstandard_line(line: str) -> tuple[float, float, str]:
    """Parse a line with decimal commas, quotes, another separator, no kind or extra columns."""
    for separator in ("\t", ";", "|", None, ","):
        cells = line.split(separator) if separator else line.split(None, 2)
        if len(cells) == 3 and _is_known_kind(cells[0]):  # the kind is in the first column
            cells = [*cells[1:], cells[0]]
        try:
            start, end = (
                float(remove_digit_grouping(cell.strip(' "')).replace(",", "."))
                for cell in cells[:2]
            )
        except ValueError:
            continue
        kind = cells[2] if len(cells) > 2 else ""
        if separator != "," or not kind.isdigit():  # 1,5,2,5 might hold decimal commas
            return start, end, kind
    raise ValueError(line)


def _strip_kind(spelling: str) -> str:
    return spelling.strip().strip('"')


def _has_header(text: str) -> bool:
    lines = islice(io.StringIO(text[:_HEADER_SEARCH_LENGTH]), MAX_TITLE_ROWS)
    return any(map(is_label_header, lines))


def _is_known_kind(spelling: str) -> bool:
    return bool(_KNOWN_KIND.match(normalise_kind(spelling)))


def _is_track_file(path: Path) -> bool:
    if path.suffix.lower() in _TRACK_SUFFIXES:
        return not path.name.startswith("~$")  # Excel's lock file
    with open_text(path) as file:
        text = file.read(_HEADER_SEARCH_LENGTH)
    return "\0" not in text and (_has_header(text) or bool(re.match(r"[\d.,]+\t[\d.,]+\s", text)))
