"""Parsing of time zones, dates, times and ranges. Ambiguous input raises FormatError."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from cudlog.errors import FormatError

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(?:\d\d){1,2}(?![\d:])")
_DOTTED_TIME = re.compile(r"(?<=\d[ T])\d\d?\.\d\d(\.\d\d)?(?![\d.])")
_DATE_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d ?[+-]\d\d?(:?\d\d)?")
_YEARS = range(1970, 2200)  # other years are typing errors, and overflow on some systems
_MAX_OFFSET = timedelta(hours=14)
# Parsing against two defaults reveals which fields the text omits.
_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-02T01"))


def parse_zone(name: str) -> tzinfo:
    """Parse a zone name (Europe/Dublin, in any letter case) or a fixed offset (+02:00)."""
    name = name.strip()
    if offset := _OFFSET.fullmatch(name):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-shift if offset[1] == "-" else shift)
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    for zone_name in available_timezones():
        if zone_name.lower() == name.lower().replace(" ", "_"):
            return ZoneInfo(zone_name)
    raise FormatError(
        f"Unknown time zone {name!r}. Give a name such as Europe/Dublin, America/Chicago or UTC."
    )


def parse_time(text: str, zone: tzinfo | None = None, day_first: bool | None = None) -> datetime:
    """Return an aware datetime. `zone` applies if `text` has no offset. A date alone is 00:00."""
    value = _parse_text(text, day_first)
    timestamp = value if isinstance(value, datetime) else datetime.combine(value, time())
    return _attach_zone(timestamp, zone, text)


def parse_date(text: str, day_first: bool | None = None) -> date:
    """Return the date in `text`. The only time it may have is 00:00, which spreadsheets add."""
    value = _parse_text(text, day_first)
    if not isinstance(value, datetime):
        return value
    if value.time() != time():
        raise FormatError(
            f"{text!r} has a time of day, but only whole days apply here. Give {value:%Y-%m-%d}."
        )
    return value.date()


def parse_date_or_time(
    text: str, zone: tzinfo | None = None, day_first: bool | None = None
) -> date | datetime:
    """Return a date if `text` has no time of day, or else the result of `parse_time`."""
    value = _parse_text(text, day_first)
    return _attach_zone(value, zone, text) if isinstance(value, datetime) else value


def parse_date_range(start: str | None, end: str | None) -> tuple[date | None, date | None]:
    """Return the first and the last day, or None for an open bound."""
    first_day, last_day = (parse_date(text) if text else None for text in (start, end))
    if first_day and last_day and last_day < first_day:
        raise FormatError(f"--to {end} is before --from {start}. Swap them.")
    return first_day, last_day


def parse_range(
    start: str | None,
    end: str | None,
    zone: tzinfo | None,
    get_day_start_s: Callable[[date], float],
) -> tuple[float, float]:
    """Return [start, end) in Unix seconds, infinite where open. A date includes that whole day."""
    start_s, end_s = -math.inf, math.inf
    if start:
        start_s = convert_bound(parse_date_or_time(start, zone), get_day_start_s)
    if end:
        end_s = convert_bound(parse_date_or_time(end, zone), get_day_start_s, is_end=True)
    if end_s <= start_s:
        raise FormatError(f"--to {end} is not after --from {start}. Swap them.")
    return start_s, end_s


def convert_bound(
    value: date | datetime, get_day_start_s: Callable[[date], float], *, is_end: bool = False
) -> float:
    """Return the Unix time of a datetime, or of the start or the end of a date."""
    if isinstance(value, datetime):
        return value.timestamp()
    return get_day_start_s(value + timedelta(is_end))


def localise_time(timestamp: datetime, zone: tzinfo) -> datetime:
    """Attach `zone` to a naive datetime. Raises FormatError for a skipped or repeated time."""
    local = timestamp.replace(tzinfo=zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise FormatError(
            f"The clocks changed in {zone} at {timestamp:%Y-%m-%d %H:%M}, so that time occurred "
            "twice or never. Give its offset from UTC, such as +01:00."
        )
    return local


def format_time(unix_s: float, zone: tzinfo = UTC) -> str:
    """Format as ISO 8601 to the second, with the UTC offset."""
    return datetime.fromtimestamp(round(unix_s), zone).isoformat()


def infer_day_first(text: str) -> bool | None:
    """Whether a date such as 25/03/2026 puts its day first; None if it is ambiguous."""
    match = _YEAR_LAST.search(text)
    if match is None:
        return None
    if int(match[3]) > 12:
        return False
    # No country writes the month first with dots.
    return True if int(match[1]) > 12 or match[2] == "." else None


def _attach_zone(timestamp: datetime, zone: tzinfo | None, text: str) -> datetime:
    if timestamp.tzinfo is not None:
        return timestamp
    if zone is None:
        raise FormatError(
            f"The time {text!r} has no time zone. Add an offset such as +02:00 or Z, or give --tz."
        )
    return localise_time(timestamp, zone)


def _parse_text(text: str, day_first: bool | None) -> date | datetime:
    # 14.30 means 14:30 in much of Europe, but would be parsed as a fraction of an hour.
    normalised = _DOTTED_TIME.sub(lambda match: match[0].replace(".", ":"), text.strip())
    # dateutil reads UTC+2 the POSIX way, as two hours behind UTC.
    normalised = re.sub(r"\(?(?:UTC|GMT) ?([+-][\d:]+)\)?", r"\1", normalised)
    numeric = _YEAR_LAST.search(normalised)
    if (inferred := infer_day_first(normalised)) is not None:
        day_first = inferred
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise FormatError(
            f"In {text!r} either the day or the month could come first. Write it as YYYY-MM-DD."
        )
    with suppress(ValueError, ArithmeticError):
        value = _parse_complete_date(normalised, bool(numeric and day_first))
        offset = value.utcoffset() if isinstance(value, datetime) else None
        if value.year in _YEARS and abs(offset or timedelta()) <= _MAX_OFFSET:
            return value
    raise FormatError(f"Cannot read {text!r} as a date or time. Write it like 2026-05-31 14:30.")


def _parse_complete_date(text: str, day_first: bool) -> date | datetime:
    if _DATE_WITH_OFFSET.fullmatch(text):  # both parsers would read the offset as a time of day
        raise ValueError(text)
    for value_type in (date, datetime):
        with suppress(ValueError):
            return value_type.fromisoformat(text)
    from dateutil import parser  # imported on use: slow, and ISO 8601 does not need it

    first: datetime
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_resolve_zone)
        for default in _DEFAULTS
    )
    # 260531 and 05062026 could have their fields in any order.
    if first.date() != second.date() or re.match(r"(?!19|20)\d{8}|\d{6}(?!\d)", text):
        raise ValueError(text)
    if first.hour == second.hour:
        return first
    if first.time() != time() or first.tzinfo:
        raise ValueError(text)
    return first.date()


def _resolve_zone(abbreviation: str | None, offset_s: int | None) -> tzinfo | None:
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s))
    if abbreviation:
        raise FormatError(
            f"{abbreviation} means different time zones in different countries. "
            "Give an offset such as +02:00."
        )
    return None
