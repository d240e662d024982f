"""The start time that is part of a recording's fingerprint, and an AudioMoth's comment.

A naive datetime is a reading of the recorder's clock, whose time zone only the user knows.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from cudlog.audio.timestamps import VALID_YEARS

_BWF_ORIGINATION = slice(320, 338)  # of the bext chunk: yyyy-mm-dd, then hh:mm:ss

_DATE = r"(?P<year>\d{4})[-_:. /]?(?P<month>\d\d)[-_:. /]?(?P<day>\d\d)"
_TIME = r"(?P<hour>\d\d)[-_:. h]?(?P<minute>\d\d)(?:[-_:. m]?(?P<second>\d\d))?"
_OFFSET = r"(?P<sign>[+-])(?P<hours>1[0-4]|0?\d)(?::?(?P<minutes>\d\d))?"

_AUDIOMOTH = re.compile(
    rf"Recorded at {_TIME}(?P<fraction>\.\d+)? (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}}) "
    rf"\((?P<utc>UTC)(?:{_OFFSET})?\)"
)
_GUANO = re.compile(
    rf"^Timestamp: *{_DATE}[T ]{_TIME}(?P<fraction>\.\d+)?(?:(?P<utc>Z)|{_OFFSET})?", re.MULTILINE
)
_BWF = re.compile(_DATE + _TIME)


def parse_metadata_start(tag_text: str, bext_chunk: bytes) -> datetime | None:
    """Return the start in an AudioMoth comment, a GUANO field or a BWF chunk, in that order.

    The result is an input of the stored fingerprint: parse new sources in another function.
    """
    origination = bext_chunk[_BWF_ORIGINATION].decode("latin-1")
    return (
        parse_audiomoth_start(tag_text)
        or _create_timestamp(_GUANO.search(tag_text))
        or _create_timestamp(_BWF.match(origination))
    )


def parse_audiomoth_start(tag_text: str) -> datetime | None:
    """Return the start in an AudioMoth comment."""
    return _create_timestamp(_AUDIOMOTH.search(tag_text))


def parse_recorder_name(tag_text: str) -> str | None:
    """Return the recorder's make and serial number, if the tags contain them."""
    match = re.search(r"AudioMoth ([0-9A-F]{16})", tag_text)
    return f"AudioMoth-{match[1]}" if match else None


def _create_timestamp(match: re.Match[str] | None) -> datetime | None:
    if match is None:
        return None
    fields = {name: text for name, text in match.groupdict().items() if text}
    with suppress(ValueError):
        zone = None
        if fields.keys() & {"sign", "utc"}:
            offset = timedelta(
                hours=int(fields.get("hours", 0)), minutes=int(fields.get("minutes", 0))
            )
            zone = timezone(-offset if fields.get("sign") == "-" else offset)
        year, month, day, hour, minute, second = (
            int(fields.get(name, 0))
            for name in ("year", "month", "day", "hour", "minute", "second")
        )
        timestamp = datetime(year, month, day, hour, minute, second, tzinfo=zone)
        if year in VALID_YEARS:
            return timestamp + timedelta(seconds=float(fields.get("fraction", 0)))
    return None
