"""The rows and columns of the summary. docs/summary.md defines each column."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from cudlog.arrays import Float64Array
from cudlog.movements import BITE, CHEW, CHEW_BITE
from cudlog_herd.farm import Farm
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import list_animals, list_movement_kinds
from cudlog_herd.summary.metrics import (
    MIN_COVERAGE,
    Metrics,
    compute_summary_columns,
    format_kind_column,
    list_sources,
)
from cudlog_herd.summary.periods import Periods, create_day_periods, create_hour_periods
from cudlog_herd.timeline.halter import HALTER_OFF
from cudlog_herd.timeline.reader import (
    FRAGMENTED,
    AnimalTimeline,
    find_data_intervals,
    read_timeline,
)

type Row = dict[str, Any]
"""Values by column name. None, or an absent key, is a blank."""

# fmt: off
_DECIMAL_PLACES = {  # every other metric is an integer
    "coverage": 3, "listened_min": 2, "excluded_min": 2, "deaf_min": 2, "doubled_min": 2,
    "heard_rumination_min": 2, "heard_eating_min": 2, "rumination_min": 2, "eating_min": 2,
    "halter_off_min": 2, "fragmented_min": 2, "no_chewing_min": 2, "meal_length_min": 2,
    "intake_kg": 2, "intake_low_kg": 2, "intake_high_kg": 2, "neighbour_min": 2,
    "chews_per_bolus": 1, "bites_per_min": 1,
}
_LEADING_COLUMNS = (
    "animal", "date", "start", "period_min", "listened_min", "coverage", "jaw_movements",
    "heard_rumination_min", "heard_eating_min", "rumination_min", "eating_min",
    "rumination_bouts", "eating_bouts", "meals", "boluses", "chews_per_bolus",
    "rumination_chews", "eating_chews", "eating_bites", "bites_per_min",
)
_TRAILING_COLUMNS = (
    "intake_kg", "intake_low_kg", "intake_high_kg", "intake_coefficients",
    "deaf_min", "excluded_min", "doubled_min",
    "devices", "models", "bout_model", "meal_criterion_min",
    "group", "meal_length_min", "halter_off_min", "fragmented_min", "no_chewing_min",
    "neighbour_min", "blank_reason", "start_time_utc",
)
# fmt: on
_HOURLY_COLUMNS = ("hour", "clock_hour")
_REASONS = {
    "halter_off_min": HALTER_OFF,
    "deaf_min": "no usable audio",
    "excluded_min": "excluded",
    "fragmented_min": FRAGMENTED,
}
_NO_DATA = "no data"
_MIN_REPORTED_OVERLAP_MIN = 1  # consecutive recordings can overlap by seconds


@dataclass
class SummaryCounters:
    """Counts rows as they are written, so that a long summary is never held in memory."""

    row_count: int = 0
    blank_reasons: Counter[str] = field(default_factory=Counter)
    """The number of rows with blank totals, by `blank_reason`."""
    halter_off_min: Counter[str] = field(default_factory=Counter)
    no_chewing_min: Counter[str] = field(default_factory=Counter)
    doubled_min: Counter[str] = field(default_factory=Counter)

    def count_row(self, row: Row) -> Row:
        """Add `row` to the counters, and return it."""
        self.row_count += 1
        if reason := row["blank_reason"]:
            self.blank_reasons[reason] += 1
        if minutes := row["halter_off_min"]:
            self.halter_off_min[row["animal"]] += minutes
        if minutes := row["no_chewing_min"]:
            self.no_chewing_min[row["animal"]] += minutes
        if (minutes := row["doubled_min"]) >= _MIN_REPORTED_OVERLAP_MIN:
            self.doubled_min[row["animal"]] += minutes
        return row


def list_summary_columns(herd: HerdConnection, hourly: bool = False) -> list[str]:
    """Return the column names, with a count for each movement kind of the herd's models."""
    kinds = (BITE, CHEW, CHEW_BITE, *list_movement_kinds(herd))
    kind_columns = dict.fromkeys(map(format_kind_column, kinds))
    return [*_LEADING_COLUMNS, *kind_columns, *_TRAILING_COLUMNS, *(_HOURLY_COLUMNS * hourly)]


def summarise_herd(
    herd: HerdConnection,
    farm: Farm,
    animals: Iterable[str] | None = None,
    first_day: date | None = None,
    last_day: date | None = None,
    *,
    hourly: bool = False,
    min_coverage: float = MIN_COVERAGE,
) -> Iterator[Row]:
    """Return a row for each animal and each day or hour in which a device reported anything.

    A missing time zone or bout model raises at the call, before any row is read.
    """
    farm.require_zone()
    _ = farm.bout_model
    get_periods = lru_cache(64)(create_hour_periods if hourly else create_day_periods)

    def iter_rows(animal: str) -> Iterator[Row]:
        animal_farm = farm.select_animal(animal)
        for start_s, end_s in find_data_intervals(herd, animal).tolist():
            start_day = max(animal_farm.get_date(start_s), first_day or date.min)
            end_day = min(animal_farm.get_date(end_s), last_day or date.max)
            if start_day <= end_day:
                periods = get_periods(animal_farm, start_day, end_day)
                yield from summarise_periods(herd, animal, periods, min_coverage)

    animals = list_animals(herd, include_unassigned=True) if animals is None else animals
    return (row for animal in dict.fromkeys(animals) for row in iter_rows(animal))


def summarise_periods(
    herd: HerdConnection, animal: str, periods: Periods, min_coverage: float = MIN_COVERAGE
) -> Iterator[Row]:
    """Read one animal's timeline, and return the rows of `summarise_timeline`."""
    bounds_s = periods.history_start_s, periods.edges_s[-1]
    timeline = read_timeline(herd, periods.farm.bout_model, animal, *bounds_s)
    return summarise_timeline(timeline, periods, min_coverage)


def summarise_timeline(
    timeline: AnimalTimeline, periods: Periods, min_coverage: float = MIN_COVERAGE
) -> Iterator[Row]:
    """Yield a row, rounded for output, for each period in which a device reported anything.

    `timeline` must start at `periods.history_start_s` or earlier.
    """
    farm = periods.farm
    metrics, coefficients = compute_summary_columns(timeline, periods, min_coverage)
    logged_min = metrics["listened_min"] - metrics["fragmented_min"]
    logged_min += sum(metrics[name] for name in _REASONS)
    columns = periods.time_columns | _round_columns(metrics)
    columns["intake_coefficients"] = coefficients
    columns["blank_reason"] = _list_blank_reasons(metrics, logged_min)
    columns["group"] = [farm.roster.get_group(timeline.animal, day) for day in periods.dates]
    constants = {
        "animal": timeline.animal,
        "bout_model": farm.bout_model.identity,
        "meal_criterion_min": round(farm.meal_criterion_s / 60, 2),
    }
    records = zip(list_sources(timeline, periods), zip(*columns.values(), strict=True), strict=True)
    for sources, values in compress(records, (logged_min > 0).tolist()):
        row: Row = dict(zip(columns, values, strict=True), **constants)
        if row["jaw_movements"] is None:
            sources = []
        row["devices"] = "; ".join(sorted({source.device for source in sources})) or None
        row["models"] = "; ".join(sorted({source.model for source in sources})) or None
        yield row


def _round_columns(metrics: Metrics) -> dict[str, list[Any]]:
    table = np.array(list(metrics.values()))
    scales = np.array([[10.0 ** _DECIMAL_PLACES.get(name, 0)] for name in metrics])
    is_blank, is_integer = np.isnan(table), scales[:, 0] == 1
    table = np.rint(np.where(is_blank, 0, table) * scales) / scales
    cells = table.astype(object)
    cells[is_integer] = table[is_integer].astype(np.int64)
    cells[is_blank] = None
    return dict(zip(metrics, cells.tolist(), strict=True))


def _list_blank_reasons(metrics: Metrics, logged_min: Float64Array) -> list[str | None]:
    """Return the largest cause of unobserved time for each period whose totals are blank."""
    causes_min = [*(metrics[name] for name in _REASONS), metrics["period_min"] - logged_min]
    # Under a duty cycle, longer fragments are the remedy, whatever else is missing.
    is_fragmented = metrics["fragmented_min"] > metrics["listened_min"] / 2
    reasons = np.array([*_REASONS.values(), _NO_DATA], object)[np.argmax(causes_min, axis=0)]
    reasons[is_fragmented] = FRAGMENTED
    reasons[np.isfinite(metrics["rumination_min"])] = None
    return list(reasons)
