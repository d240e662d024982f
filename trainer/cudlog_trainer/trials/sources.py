"""Loads a trial from a table, or from a herd database and a design."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path

from cudlog.arrays import Float64Array
from cudlog.errors import ConfigError
from cudlog.formats.text import format_name_list
from cudlog.units import MINUTE_S
from cudlog_herd.farm import read_farm
from cudlog_herd.store.corrections import count_corrections
from cudlog_herd.store.database import HerdConnection, read_application_id
from cudlog_herd.summary.metrics import MIN_COVERAGE
from cudlog_herd.summary.table import Row
from cudlog_herd.sync.open_database import open_database
from cudlog_herd.trials.design import KEY_COLUMNS, read_design
from cudlog_herd.trials.diurnal import compute_diurnal_profile, find_feeding_time
from cudlog_herd.trials.meal_criterion import fit_meal_criterion, list_eating_intervals
from cudlog_herd.trials.tables import TrialTables, tabulate_trial
from cudlog_herd.trials.timelines import PeriodTimeline
from cudlog_trainer.data.factors import normalise_level
from cudlog_trainer.trials.measures import LABELS, is_summary_detail
from cudlog_trainer.trials.records import TrialData, TrialOptions, read_trial_table


@dataclass(frozen=True)
class HerdOptions:
    design_path: Path | None = None
    min_coverage: float | None = None
    feeding_time: time | None = None
    farm_settings: Mapping[str, str | None] = field(default_factory=dict)
    """The keywords of `read_farm`. The meal criterion can also be "fit"."""


@dataclass
class DiurnalProfiles:
    by_cow_period: dict[tuple[str, str], Float64Array] = field(default_factory=dict)
    """The results of `compute_diurnal_profile`, by animal and period."""
    origins: set[tuple[str, time]] = field(default_factory=set)
    """Each event that hours count from (feeding, or else the day start), with its time."""


@dataclass(frozen=True)
class HerdDetails:
    """What a herd database adds to the records: how they were measured, and the time of day."""

    tables: TrialTables
    min_coverage: float
    meal_criterion_min: float
    meal_interval_count: int | None
    """The number of intervals to which the criterion was fitted, if it was."""
    profiles: DiurnalProfiles
    correction_counts: Mapping[str, int]
    """The corrections that apply to the measurement days, by action."""

    def list_excluded_days(self) -> list[Row]:
        """Return the measurement days that are not valid, with the largest cause."""
        return [
            {name: row[name] for name in (*KEY_COLUMNS, "date", "coverage", "blank_reason")}
            for row in self.tables.day_rows
            if row["phase"] == "measurement" and not row["valid"]
        ]


def load_trial(
    source: Path,
    options: TrialOptions,
    herd_options: HerdOptions,
    on_herd: Callable[[HerdConnection], None] | None = None,
) -> tuple[TrialData, HerdDetails | None]:
    """`on_herd` receives the open database, if `source` is one. Raises a CudlogError."""
    design_path = herd_options.design_path
    if not design_path:
        if source.is_file() and read_application_id(source) is not None:
            raise ConfigError(f"{source} is a database, which has no treatments. Add --design CSV.")
        given = {**vars(herd_options), "farm_settings": None, **herd_options.farm_settings}
        if names := [name for name, value in given.items() if value is not None]:
            raise ConfigError(
                f"--{names[0].replace('_', '-')} applies to a herd database with --design, and "
                f"{source} is a table. Omit it."
            )
        return read_trial_table(source, options), None

    design, settings = read_design(design_path), dict(herd_options.farm_settings)
    data = read_trial_table(design_path, options)
    keys = {(record.animal, record.period) for record in data.records}  # without any washout
    design = [entry for entry in design if (entry.animal, normalise_level(entry.period)) in keys]
    if should_fit := (settings.get("meal_criterion") or "").lower() == "fit":
        del settings["meal_criterion"]
    min_coverage = MIN_COVERAGE if herd_options.min_coverage is None else herd_options.min_coverage
    profiles, interval_count = DiurnalProfiles(), None
    measured_ranges: list[tuple[str, float, float]] = []

    def add_period(period: PeriodTimeline, day_rows: list[Row]) -> None:
        edges_s = period.days.edges_s[period.entry.adaptation_days :].tolist()
        measured_ranges.append((period.entry.animal, edges_s[0], edges_s[-1]))
        feeding_time = herd_options.feeding_time or find_feeding_time(farm, period)
        origin = feeding_time or period.days.farm.get_day_start(period.entry.end)
        profiles.origins.add(("feeding" if feeding_time else "the day start", origin))
        is_valid = [bool(row["valid"]) for row in day_rows]
        profile = compute_diurnal_profile(period, is_valid, origin)
        profiles.by_cow_period[period.entry.animal, normalise_level(period.entry.period)] = profile

    with open_database(source) as herd:
        farm = read_farm(herd, **settings)
        farm.require_zone()
        if should_fit:
            intervals_s = list_eating_intervals(herd, farm, design)
            farm = replace(farm, meal_criterion_s=fit_meal_criterion(intervals_s))
            interval_count = len(intervals_s)
            data.notes.append(f"The fitted meal criterion is {farm.meal_criterion_s / 60:g} min.")
        tables = tabulate_trial(herd, farm, design, min_coverage, add_period)
        counts = count_corrections(herd, measured_ranges)
        if on_herd:
            on_herd(herd)
    _add_measures(data, tables, options)
    criterion_min = farm.meal_criterion_s / MINUTE_S
    return data, HerdDetails(tables, min_coverage, criterion_min, interval_count, profiles, counts)


def _add_measures(data: TrialData, tables: TrialTables, options: TrialOptions) -> None:
    """Add the measured values, and the roster's groups, to the records of the design."""
    rows = {(row["animal"], normalise_level(row["period"])): row for row in tables.period_rows}
    requested = (*options.measures, *options.covariates)
    columns = [
        name
        for name in tables.period_columns
        if (name in LABELS or name in requested or not is_summary_detail(name))
        and any(isinstance(row.get(name), float) for row in rows.values())
    ]
    has_groups = any(row["group"] for row in rows.values())
    for record in data.records:
        row = rows[record.animal, record.period]
        record.values.update({name: row[name] for name in columns if row.get(name) is not None})
        if has_groups:
            record.levels.setdefault("group", row["group"] or "none")
        for name in {*options.factors} & {"models", "devices", "bout_model"}:
            record.levels[name] = row[name] or "none"
    data.numeric_columns += columns
    data.notes += tables.warnings
    if not columns:
        names = format_name_list(list(dict.fromkeys(animal for animal, _ in rows)), 4)
        raise ConfigError(f"The database has no valid day for {names}. Check the design.")
