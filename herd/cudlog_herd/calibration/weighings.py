"""The CSV table of weighed intakes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from cudlog.errors import DataError
from cudlog.formats.csv_reader import CsvRow, read_table
from cudlog.formats.datetimes import convert_bound
from cudlog.formats.text import format_name_list
from cudlog.units import DAY_S
from cudlog_herd.farm import Farm
from cudlog_herd.formats.csv_aliases import ANIMAL_ALIASES
from cudlog_herd.intake.timetable import parse_feed_name

MAX_WEIGHING_DAYS = 31  # a longer one is probably a mistyped date
# About twice a high-yielding cow's intake, so a greater value is in grams or is fresh weight.
MAX_KG_PER_DAY = 60.0

_CLOCK_TIME = re.compile(r"\d\d?[:.]\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)
_ALIASES = {
    **ANIMAL_ALIASES,
    **dict.fromkeys(("dm_kg", "kg_dm", "dmi", "dmi_kg", "intake_kg"), "dry_matter_kg"),
    **dict.fromkeys(("diet", "ration"), "feed"),
    **dict.fromkeys(("from", "start_date", "start_time"), "start"),
    **dict.fromkeys(("to", "end_date", "end_time"), "end"),
    "day": "date",
}


@dataclass(frozen=True, order=True)
class Weighing:
    """The dry matter of one feed that one animal ate between two Unix times."""

    feed: str
    animal: str
    start_s: float
    end_s: float
    kg: float
    line: int

    @property
    def day_count(self) -> float:
        return (self.end_s - self.start_s) / DAY_S


def read_weighings(
    path: Path,
    farm: Farm,
    default_feed: str | None = None,
    on_warning: Callable[[str], object] = lambda message: None,
) -> list[Weighing]:
    """Return the rows that have a weight, sorted.

    Raises FormatError for an invalid row, and DataError if there is none or two overlap.
    """
    feed = parse_feed_name(default_feed) if default_feed else None
    rows = read_table(path, ("animal", "dry_matter_kg"), _ALIASES)
    weighings = sorted(
        _parse_row(row, farm, feed) for row in rows if row.has_value("dry_matter_kg")
    )
    if not weighings:
        raise DataError(f"{path} has no value in 'dry_matter_kg'. Add a row for each weighing.")
    if lines := [row.line for row in rows if not row.has_value("dry_matter_kg")]:
        on_warning(f"Skipped, with no value in 'dry_matter_kg': line {format_name_list(lines)}.")
    for first, second in pairwise(weighings):
        is_same_series = (first.feed, first.animal) == (second.feed, second.animal)
        if is_same_series and second.start_s < first.end_s:
            raise DataError(
                f"{path}, lines {first.line} and {second.line}: two weighings of {first.feed} for "
                f"animal {first.animal} overlap. Correct or remove one; an 'end' without a time "
                "includes that whole day."
            )
    return weighings


def _parse_row(row: CsvRow, farm: Farm, feed: str | None) -> Weighing:
    for name in ("start", "end"):
        if row.has_value("date") and _CLOCK_TIME.fullmatch(row.cells.get(name, "")):
            row.cells[name] = f"{row.parse_date('date')} {row.cells[name]}"
    if row.has_value("start") or row.has_value("end"):
        start, end = (row.parse_date_or_time(name, farm.zone) for name in ("start", "end"))
        if isinstance(start, datetime) and not isinstance(end, datetime):
            raise row.create_error(
                f"'start' has a time of day, but 'end' is only the date {end}. Give its time too."
            )
    elif row.has_value("date"):
        start = end = row.parse_date("date")
    else:
        raise row.create_error("The row has no time. Give 'date', or 'start' and 'end'.")
    animal = row.get_text("animal")
    get_day_start_s = farm.select_animal(animal).get_day_start_s
    start_s = convert_bound(start, get_day_start_s)
    end_s = convert_bound(end, get_day_start_s, is_end=True)
    duration_days = (end_s - start_s) / DAY_S
    if not 0 < duration_days <= MAX_WEIGHING_DAYS:
        raise row.create_error(
            f"'end' is {duration_days:.3g} days after 'start', but must be more than 0 and at most "
            f"{MAX_WEIGHING_DAYS}. Check both times."
        )
    kg, max_kg = row.parse_number("dry_matter_kg"), MAX_KG_PER_DAY * max(duration_days, 1)
    if not 0 <= kg <= max_kg:
        raise row.create_error(
            f"'dry_matter_kg' is {kg:g}, outside 0 to {max_kg:.0f}. Give kilograms of dry matter."
        )
    if row.has_value("feed"):
        feed = row.parse_cell("feed", parse_feed_name)
    elif feed is None:
        raise row.create_error("The row has no feed. Add a 'feed' column, or give --feed.")
    return Weighing(feed, animal, start_s, end_s, kg, row.line)
