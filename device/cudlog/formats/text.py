"""Reading text files, and formatting users' text for messages."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from cudlog.errors import FormatError

MAX_TEXT_BYTES = 200_000_000  # 50 days of one cow's jaw movements are 60 MB


def open_text(path: Path) -> TextIO:
    """Open a UTF-8 file. Invalid bytes become U+FFFD, and matter only in a value that is used."""
    return path.open(encoding="utf-8-sig", errors="replace")


def read_text(path: Path | str, max_length: int = -1) -> str:
    """Return the content of a UTF-8 file, or its first `max_length` characters.

    Raises FormatError if the file exceeds MAX_TEXT_BYTES, or contains NUL as UTF-16 does.
    """
    path = Path(path)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise FormatError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB. Split it.")
    with open_text(path) as file:
        text = file.read(max_length)
    if "\0" in text:
        raise FormatError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).")
    return text


def escape_control_characters(text: str) -> str:
    """Replace with "?" each character that could move a terminal's cursor or break a line."""
    return "".join(character if character.isprintable() else "?" for character in text)


def format_name_list(names: Sequence[object], max_count: int = 8) -> str:
    """Join the first `max_count` names with commas, and count the rest: "a, b and 3 more"."""
    omitted_count = len(names) - max_count
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(map(str, names[:max_count])) + suffix
