"""The cow-hour, cow-day and cow-period tables of a trial. docs/trials.md defines each column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, mode, stdev
from unicodedata import normalize

from cudlog.errors import DataError
from cudlog.formats.text import format_name_list
from cudlog_herd.farm import Farm
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.summary.periods import create_hour_periods
from cudlog_herd.summary.table import Row, list_summary_columns, summarise_timeline
from cudlog_herd.trials.daily_values import (
    DERIVED_COLUMNS,
    compute_long_gap_minutes,
    convert_to_24_h,
    derive_measures,
)
from cudlog_herd.trials.design import KEY_COLUMNS, CowPeriod
from cudlog_herd.trials.timelines import PeriodTimeline, iter_period_timelines

_DAY_COLUMNS = ("date", "day", "phase", "valid")
_PERIOD_COLUMNS = ("start", "end", "adaptation_days", "measurement_days", "valid_days")
# fmt: off
_MEAN_COLUMNS = (
    "listened_min", "rumination_min", "eating_min", "jaw_movements", "rumination_bouts",
    "eating_bouts", "meals", "boluses", "chews_per_bolus", "rumination_chews", "eating_chews",
    "eating_bites", "bites_per_min", "intake_kg", "intake_low_kg", "intake_high_kg",
)
# fmt: on
_TRAILING_MEAN_COLUMNS = (*DERIVED_COLUMNS, "meal_length_min")
_SD_COLUMNS = {"rumination_sd_min": "rumination_min", "eating_sd_min": "eating_min"}
_INTAKE = "intake_coefficients"
_NAME_COLUMNS = (_INTAKE, "devices", "models", "bout_model")


@dataclass(frozen=True)
class TrialTables:
    day_columns: list[str]
    day_rows: list[Row]
    period_columns: list[str]
    period_rows: list[Row]
    hour_columns: list[str]
    hour_rows: Iterator[Row]
    """Computed as it is read, so the herd database must still be open."""
    warnings: list[str]


def tabulate_trial(
    herd: HerdConnection,
    farm: Farm,
    design: list[CowPeriod],
    min_coverage: float,
    on_period: Callable[[PeriodTimeline, list[Row]], None] | None = None,
) -> TrialTables:
    """Return a row for every day and period of `design`, including those without data.

    `on_period` receives each cow-period's timeline and day rows. Raises DataError if an animal ID
    is probably misspelt, or a factor has a result's name.
    """
    metrics = list_summary_columns(herd)
    mean_columns = [*_MEAN_COLUMNS, *(name for name in metrics if name.startswith("n_"))]
    day_columns = [*_DAY_COLUMNS, *metrics, "halter_off_h", "long_gap_min", *DERIVED_COLUMNS]
    hour_columns = [*_DAY_COLUMNS, *list_summary_columns(herd, hourly=True)]
    period_columns = [*_PERIOD_COLUMNS, *mean_columns, *_SD_COLUMNS, *_NAME_COLUMNS, "group"]
    period_columns += _TRAILING_MEAN_COLUMNS
    factors = list(design[0].factors)
    results = {*day_columns, *period_columns} - {"group"}  # the design overrides the roster
    if reserved := [name for name in factors if name in results]:
        raise DataError(f"The design's column {reserved[0]!r} is also a result column. Rename it.")

    day_rows, period_rows = [], []
    for period in iter_period_timelines(herd, farm, design):
        keys = _get_key_cells(period.entry)
        rows = [row | keys for row in _iter_day_rows(period, min_coverage)]
        day_rows += rows
        means = _aggregate_period(period.entry, rows, [*mean_columns, *_TRAILING_MEAN_COLUMNS])
        period_rows.append(means | keys)
        if on_period:
            on_period(period, rows)

    def list_columns(columns: list[str]) -> list[str]:
        return list(dict.fromkeys([*KEY_COLUMNS, *factors, *columns]))

    return TrialTables(
        list_columns(day_columns),
        day_rows,
        list_columns(period_columns),
        period_rows,
        list_columns(hour_columns),
        _iter_hour_rows(herd, farm, design, day_rows, min_coverage),
        list(_iter_warnings(day_rows, period_rows)),
    )


def _get_key_cells(entry: CowPeriod) -> Row:
    return {name: getattr(entry, name) for name in KEY_COLUMNS} | entry.factors


def _iter_day_rows(period: PeriodTimeline, min_coverage: float) -> Iterator[Row]:
    entry, timeline, days = period
    row_by_date = {row["date"]: row for row in summarise_timeline(timeline, days, min_coverage)}
    long_gaps_min = compute_long_gap_minutes(timeline.listening, days.edges_s)
    for index, day in enumerate(days.dates):
        if row := row_by_date.get(str(day)):
            row["halter_off_h"] = round(row["halter_off_min"] / 60)
            row["long_gap_min"] = round(long_gaps_min[index], 2)
            row |= derive_measures(row)
        else:
            row = {
                "date": str(day),
                "listened_min": 0.0,
                "coverage": 0.0,
                "blank_reason": "no data",
            }
            row["group"] = days.farm.roster.get_group(entry.animal, day)
        is_measured = index >= entry.adaptation_days
        yield row | {
            "day": index + 1,
            "phase": "measurement" if is_measured else "adaptation",
            "valid": int(is_measured and row.get("rumination_min") is not None),
        }


def _iter_hour_rows(
    herd: HerdConnection,
    farm: Farm,
    design: list[CowPeriod],
    day_rows: list[Row],
    min_coverage: float,
) -> Iterator[Row]:
    day_by_key = {(row["animal"], row["date"]): row for row in day_rows}
    get_hours = lru_cache(64)(create_hour_periods)
    for entry, timeline, days in iter_period_timelines(herd, farm, design):
        hours, keys = get_hours(days.farm, entry.start, entry.end), _get_key_cells(entry)
        for row in summarise_timeline(timeline, hours, min_coverage):
            day_row = day_by_key[entry.animal, row["date"]]
            yield row | keys | {name: day_row[name] for name in _DAY_COLUMNS}


def _aggregate_period(entry: CowPeriod, day_rows: list[Row], mean_columns: list[str]) -> Row:
    valid_rows = [convert_to_24_h(row) for row in day_rows if row["valid"]]

    def list_values(column: str) -> list[float]:
        return [row[column] for row in valid_rows if row.get(column) is not None]

    period_row: Row = {
        "start": entry.start.isoformat(),
        "end": entry.end.isoformat(),
        "adaptation_days": entry.adaptation_days,
        "measurement_days": len(day_rows) - entry.adaptation_days,
        "valid_days": len(valid_rows),
    }
    for column in mean_columns:
        if values := list_values(column):
            period_row[column] = round(fmean(values), 2)
    if len(valid_rows) > 1:
        for column, source_column in _SD_COLUMNS.items():
            period_row[column] = round(stdev(list_values(source_column)), 2)
    for column in _NAME_COLUMNS:
        period_row[column] = "; ".join(_group_dates_by_name(valid_rows, column)) or None
    # One group, because a list of them would be a level of its own in a model.
    period_row["group"] = mode(row["group"] for row in day_rows[entry.adaptation_days :])
    return period_row


def _group_dates_by_name(day_rows: list[Row], column: str) -> dict[str, list[str]]:
    """Return the ISO dates on which each name occurs in a semicolon-separated column."""
    dates: dict[str, list[str]] = {}
    for row in day_rows:
        for name in filter(None, (row.get(column) or "").split("; ")):
            dates.setdefault(name, []).append(row["date"])
    return dates


def _iter_warnings(day_rows: list[Row], period_rows: list[Row]) -> Iterator[str]:
    if len(models := _group_dates_by_name(day_rows, "models")) > 1:
        ranges = (f"{name} ({min(dates)} to {max(dates)})" for name, dates in models.items())
        yield (
            f"The model changed during the trial: {', '.join(ranges)}. A difference between models "
            "can be mistaken for an effect of treatment. Put the models column in the analysis."
        )
    for column in ("period", "treatment"):
        spellings: dict[str, str] = {}
        for name in dict.fromkeys(row[column] for row in period_rows):
            first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
            if first != name:
                yield f"The {column}s {first!r} and {name!r} count as two. Check the spelling."
    if blank_rows := [row for row in period_rows if not row["valid_days"]]:
        names = format_name_list([f"{r['animal']} in period {r['period']}" for r in blank_rows])
        yield f"No valid day for {names}. Check the IDs, the dates and the coverage."
    invalid_rows = [row for row in day_rows if row["phase"] == "measurement" and not row["valid"]]
    if days := [f"{r['animal']} on {r['date']} ({r['blank_reason']})" for r in invalid_rows]:
        yield f"Measurement days that are not valid: {format_name_list(days)}."
    valid_rows = [row for row in day_rows if row["valid"]]
    if days := [f"{row['animal']} on {row['date']}" for row in valid_rows if row["no_chewing_min"]]:
        yield (
            f"Valid days with hours of no chewing: {format_name_list(days)}. If the cow was ill or "
            "the halter was off, exclude that time with `cudlog assign --exclude`."
        )
    if feeds := {row["feed"] for row in valid_rows if row.get("feed") and not row.get(_INTAKE)}:
        yield (
            f"Intake is blank for the feed {format_name_list(sorted(feeds))}, which has no "
            "coefficients. Fit them with `cudlog calibrate`."
        )
    coefficients = _group_dates_by_name(valid_rows, _INTAKE)
    if any(name.endswith("(published)") for name in coefficients):
        yield (
            "Intake comes from published coefficients, which cannot compare diets. "
            "Fit each diet's own with `cudlog calibrate`."
        )
