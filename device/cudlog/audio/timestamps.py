"""Parsing of the timestamp in a file name or a tag. It is read whole or not at all."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

from cudlog.errors import FormatError
from cudlog.formats.datetimes import localise_time, parse_zone

VALID_YEARS = range(2001, 2100)  # a clock that was never set starts in 1970, 1980 or 2000

_TIMESTAMP = re.compile(
    r"""(?<!\d)(?P<year>\d{4})[-_:. /]?(?P<month>\d\d)[-_:. /]?(?P<day>\d\d)
    (?:[-_ ]?(?P<iso>T)|[ _]at[ _]|[-_ $.,]{0,3})
    # Four digits after a date may be an animal ID, so they are a time only with other evidence.
    (?=\d\d[-:.h]|\d\d[_ ]\d\d[_ ]\d\d|\d{6}|(?<=T)\d{4}|(?<!\d)\d(?:[:h]|[-._]\d\d[-._])\d\d
       |(?:(?!00)\d{3,4}[ap]m|\d{4}(?:Z|UTC|GMT)|(?<!\d)\d[-._]\d\d[-_\s]?[ap]\.?m)(?![a-z]))
    (?P<hour>\d\d|(?<!\d)\d(?=\D|\d\d[-_ ]?[ap]m))(?P<separator>[-_:. h]?)(?P<minute>\d\d)
    (?:[-_:. m]?(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})|(?P<milliseconds>\d{3}))?)?
    (?!\d)(?:[ms](?![a-z]))?
    (?:[-_.\s]?(?P<meridiem>[ap](?=(?:\.\s?)?m)|vor|nach)(?:\.\s?)?m(?![a-z\d])\.?)?""",
    re.IGNORECASE | re.VERBOSE,
)
# A fraction that could also be a sequence number. It matters only if a zone follows.
_SEPARATED_FRACTION = re.compile(r"[-_](\d{3}|\d{6})(?=Z|[-+]\d\d:?\d\d|[-_ ]?(?:UTC|GMT|[AP]M))")
_OFFSET = (
    r"(?P<sign>[-+\u2212\u2013]|plus|minus|[pm])[_ ]?(?P<hours>1[0-4]|0?\d)"
    r"(?:[-:_.h]?(?P<minutes>00|30|45)|\.(?P<decimals>5|75))?(?!\d|[.:]\d)"
)
_UTC_ZONE = re.compile(
    rf"(?:(?<![a-z])(?:UTC|GMT|Zulu)|(?<=\d{{6}})Z(?![-+]))(?:[_ ]?{_OFFSET}|(?![a-z]|[_ ]?\+\d))",
    re.IGNORECASE,
)
_ZULU_ZONE = re.compile(r"[-_ ]?Z(?![a-z\d])", re.IGNORECASE)
# The lookahead excludes a latitude that is followed by a longitude.
_BARE_OFFSET = re.compile(rf"(?P<separator>[_ (\[]*){_OFFSET}(?![-+]\d{{3}}(?!\d))")
_ZONE_NAME = re.compile(
    r"(?<![a-z])(Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US(?=.[a-z]{7}))"
    r"[-_. ]([a-z]+)([_ ][a-z]+)?",
    re.IGNORECASE,
)
_ZONE_ABBREVIATION = re.compile(r"[-_ (\[]*([A-Z]{3,4})(?![A-Z\d])", re.IGNORECASE)
_HOURS_BY_ABBREVIATION = {
    "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "BST": 1,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "ADT": -3,
    "NST": -3.5, "NDT": -2.5, "AKST": -9, "AKDT": -8, "HST": -10, "BRT": -3, "UYT": -3,
    "CLT": -4, "CLST": -3, "SAST": 2, "PKT": 5, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
# These denote several zones, or are also words.
_HOURS_BY_AMBIGUOUS_ABBREVIATION: dict[str, tuple[float, ...]] = {
    "CST": (-6, 8, -5), "IST": (1, 5.5, 2), "AST": (-4, 3), "ART": (-3,),
    "WET": (0,), "WEST": (1,), "WAT": (1,), "CAT": (2,), "EAT": (3,), "MET": (1,), "MEST": (2,),
    "ICT": (7,), "WIB": (7,), "WITA": (8,), "WIT": (9,), "MYT": (8,), "PHT": (8,), "TRT": (3,),
    "COT": (-5,), "PET": (-5,), "ECT": (-5,), "BOT": (-4,), "NPT": (5.75,), "NZT": (12, 13),
}  # fmt: skip


class ClockReading(NamedTuple):
    """A time by a recorder's clock."""

    timestamp: datetime
    """Naive unless the recorder gave an unambiguous zone."""
    ambiguous_zone: str = ""
    """Text that may be a zone. The timestamp is usable only if the user's zone confirms it."""
    possible_offsets: tuple[timedelta, ...] = ()
    """The UTC offsets that `ambiguous_zone` can denote."""


def parse_timestamp(text: str, years: range = VALID_YEARS) -> ClockReading | None:
    """Return the first year-first timestamp in `text`, such as 20260531_143000.25+0200."""
    position = 0
    while match := _TIMESTAMP.search(text, position):
        with suppress(ValueError):
            return _parse_zone_suffix(_create_timestamp(match, years), match)
        position = match.start() + 1  # an animal ID before the date can resemble a year
    return None


def _create_timestamp(match: re.Match[str], years: range) -> datetime:
    """Return a naive datetime. Raises ValueError if a field is out of range."""
    hour = int(match["hour"])
    if match["meridiem"]:
        is_afternoon = match["meridiem"].lower() in ("p", "nach")
        if hour == 0 if is_afternoon else hour > 12:
            raise ValueError(match[0])
        hour += 12 * (is_afternoon and hour < 12) - 12 * (not is_afternoon and hour == 12)
    if int(match["year"]) not in years:
        raise ValueError(match[0])
    return datetime.fromisoformat(
        f"{match['year']}-{match['month']}-{match['day']}T{hour:02}:{match['minute']}:"
        f"{match['second'] or '00'}.{match['fraction'] or match['milliseconds'] or 0}"
    )


def _parse_zone_suffix(timestamp: datetime, match: re.Match[str]) -> ClockReading:
    """Attach the zone that follows `match`, or a UTC offset from anywhere in its string."""
    text, position = match.string, match.end()
    if fraction := _SEPARATED_FRACTION.match(text, position):
        timestamp += timedelta(seconds=float(f"0.{fraction[1]}"))
        position = fraction.end()
    suffix = text[position:]
    if _ZULU_ZONE.match(suffix):
        return ClockReading(timestamp.replace(tzinfo=UTC))
    if offset := _BARE_OFFSET.match(suffix):
        # After a hyphen, 0100 may be an animal ID, and 01 a sequence number.
        is_hyphen = offset["sign"] == "-" and not offset["separator"] and ":" not in offset[0]
        is_iso = match["iso"] and (offset["minutes"] or match["separator"] in ("", ":"))
        has_two_digits = len(offset["hours"]) == 2 or ":" in offset[0]
        if offset["sign"] == "+" or (has_two_digits and not offset["sign"].isalpha()):
            if is_iso or not is_hyphen:
                return ClockReading(timestamp.replace(tzinfo=timezone(_compute_offset(offset))))
            if offset["minutes"] or match["iso"]:
                return ClockReading(timestamp, offset[0], (_compute_offset(offset),))
        elif offset["minutes"]:
            return ClockReading(timestamp, offset[0].strip("_ (["), (_compute_offset(offset),))
    if offset := _UTC_ZONE.search(text, position) or _UTC_ZONE.search(text, 0, match.start()):
        return ClockReading(timestamp.replace(tzinfo=timezone(_compute_offset(offset))))
    if unreadable := re.match(r"\+\d[\d:]*|[-_ (]*(?:UTC|GMT)[_ ]?[-+][\d:.]+", suffix):
        return ClockReading(timestamp, unreadable[0])
    if abbreviation := _ZONE_ABBREVIATION.match(suffix):
        name = abbreviation[1]
        if hours := _HOURS_BY_ABBREVIATION.get(name.upper()):
            zone = timezone(timedelta(hours=hours))
            if name.isupper():
                return ClockReading(timestamp.replace(tzinfo=zone))
            return ClockReading(timestamp, name, (zone.utcoffset(None),))
        if choices := _HOURS_BY_AMBIGUOUS_ABBREVIATION.get(name):
            return ClockReading(timestamp, name, tuple(timedelta(hours=item) for item in choices))
    if zone_name := _ZONE_NAME.search(suffix):
        region, city, second_word = zone_name.groups("")
        for name in (f"{city}_{second_word[1:]}", city):
            with suppress(FormatError):
                return ClockReading(localise_time(timestamp, parse_zone(f"{region}/{name}")))
        return ClockReading(timestamp, zone_name[0])
    return ClockReading(timestamp)


def _compute_offset(match: re.Match[str]) -> timedelta:
    hours = float(f"{match['hours'] or 0}.{match['decimals'] or 0}")
    offset = timedelta(hours=hours, minutes=int(match["minutes"] or 0))
    return offset if (match["sign"] or "+").lower() in ("+", "p", "plus") else -offset
