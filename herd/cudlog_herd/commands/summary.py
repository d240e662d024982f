"""cudlog summary"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError
from cudlog.formats.datetimes import parse_date_range, parse_zone
from cudlog.formats.table_writer import write_table
from cudlog_herd.commands.messages import emit_durations, emit_omitted_data
from cudlog_herd.commands.options import farm_options
from cudlog_herd.farm import read_farm
from cudlog_herd.store.inventory import check_animals
from cudlog_herd.summary.metrics import MIN_COVERAGE
from cudlog_herd.summary.table import SummaryCounters, list_summary_columns, summarise_herd
from cudlog_herd.sync.open_database import open_database
from cudlog_herd.trials.design import read_design
from cudlog_herd.trials.tables import TrialTables, tabulate_trial

# The columns that fit a terminal. CSV and JSON have every column.
_TOTAL_COLUMNS = ("rumination_min", "eating_min")
_OBSERVED_COLUMNS = ("listened_min", "jaw_movements", "heard_rumination_min", "heard_eating_min")
_INTAKE_COLUMNS = ("intake_low_kg", "intake_high_kg")
_TRIAL_COLUMNS = {
    "day": ("animal", "period", "treatment", "date", "phase", "valid", "listened_min"),
    "hour": ("animal", "period", "treatment", "start", "phase", "valid", "listened_min"),
    "period": ("animal", "period", "treatment", "measurement_days", "valid_days"),
}


@click.command("summary")
@click.argument("database", metavar="DB", type=PATH)
@farm_options
@click.option(
    "--min-coverage",
    metavar="F",
    type=click.FloatRange(0, 1),
    default=MIN_COVERAGE,
    show_default=True,
    help="Leave totals blank when less than this fraction of the time was observed.",
)
@click.option(
    "--by", type=click.Choice(("day", "hour", "period")), default="day", show_default=True
)
@click.option(
    "--design",
    "design_path",
    metavar="CSV",
    type=PATH,
    help="A trial design, with animal, period, treatment, start, end and adaptation_days. "
    "Prints its cow-day table, or with --by its cow-hour or cow-period table.",
)
@click.option(
    "--animal", "animals", metavar="ID", multiple=True, help="Only this animal. Repeatable."
)
@click.option("--from", "start", metavar="DATE", help="The first day.")
@click.option("--to", "end", metavar="DATE", help="The last day.")
@format_option()
def command(
    database: Path,
    min_coverage: float,
    by: str,
    design_path: Path | None,
    animals: tuple[str, ...],
    start: str | None,
    end: str | None,
    output_format: str,
    **overrides: str | None,
) -> None:
    """Tabulate rumination, eating and intake for each animal and local day.

    DB is a device or a herd database. Options override the settings that `cudlog farm` stored.
    Totals are estimates for the whole day, and are blank if too little of it was observed. The
    table shows the main columns; CSV and JSON have all of them.
    """
    first_day, last_day = parse_date_range(start, end)
    if design_path and (start or end):
        raise ConfigError(f"--design {design_path} sets the days. Omit --from and --to.")
    if by == "period" and not design_path:
        raise ConfigError("--by period needs a trial design. Add --design CSV.")
    # Reading a device database is slow, so these are validated first.
    design = read_design(design_path, animals) if design_path else None
    if overrides["tz"]:
        parse_zone(overrides["tz"])
    with open_database(database) as herd:
        farm = read_farm(herd, **overrides)
        farm.require_zone()
        check_animals(herd, animals)
        if design:
            trial = tabulate_trial(herd, farm, design, min_coverage)
            _print_trial(trial, by, output_format)
        else:
            rows = summarise_herd(
                herd,
                farm,
                animals or None,
                first_day,
                last_day,
                hourly=by == "hour",
                min_coverage=min_coverage,
            )
            columns = list_summary_columns(herd, hourly=by == "hour")
            if output_format == "table":
                columns = ["animal", "group"] if farm.roster.groups else ["animal"]
                columns += ["start" if by == "hour" else "date", *_OBSERVED_COLUMNS]
                columns += _TOTAL_COLUMNS + (_INTAKE_COLUMNS if farm.scheduled_feeds else ())
            counters = SummaryCounters()
            write_table(map(counters.count_row, rows), columns, output_format)
            if not counters.row_count:
                suffix = " for those days" if start or end else ""
                emit_warning(f"{database} has no dated data{suffix}.")
            _emit_coverage_warnings(counters, by, min_coverage)
        emit_omitted_data(herd)


def _print_trial(trial: TrialTables, by: str, output_format: str) -> None:
    rows, columns = {
        "day": (trial.day_rows, trial.day_columns),
        "hour": (trial.hour_rows, trial.hour_columns),
        "period": (trial.period_rows, trial.period_columns),
    }[by]
    if output_format == "table":
        columns = [*_TRIAL_COLUMNS[by], *_TOTAL_COLUMNS]
    write_table(rows, columns, output_format)
    for warning in trial.warnings:
        emit_warning(f"Warning: {warning}")


def _emit_coverage_warnings(counters: SummaryCounters, by: str, min_coverage: float) -> None:
    if reasons := counters.blank_reasons:
        fraction = f"less than {100 * min_coverage:g}%" if min_coverage else "none"
        causes = ", ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
        emit_warning(
            f"Totals are blank in {reasons.total()} of {counters.row_count} rows, where {fraction} "
            f"of the {by} was observed: {causes}. The heard_ columns have the observed minutes."
        )
    emit_durations(
        "The halter seemed to be off, and that time is unobserved",
        counters.halter_off_min,
        "Check the halter and the cow.",
    )
    emit_durations(
        "No chewing for hours while the halter seemed to be worn, counted as zero",
        counters.no_chewing_min,
        "Check the cow. If the halter was off, exclude that time with `cudlog assign --exclude`.",
    )
    emit_durations(
        "Observed by two sources at once, and counted once",
        counters.doubled_min,
        "If they were on different animals, correct that with `cudlog assign` or --animal.",
    )
