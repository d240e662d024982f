"""cudlog trial-stats"""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cudlog.commands.common_options import PATH, format_option, replace_option
from cudlog.commands.console import emit_message, emit_warning
from cudlog.formats.csv_reader import normalise_column_name
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import escape_control_characters
from cudlog_herd.commands.messages import emit_omitted_data
from cudlog_herd.commands.options import farm_options
from cudlog_herd.summary.metrics import MIN_COVERAGE
from cudlog_trainer.trials.records import TABLE_ALIASES, TrialOptions
from cudlog_trainer.trials.sources import HerdOptions, load_trial

if TYPE_CHECKING:
    from cudlog_trainer.trials.tables import JournalTable


def _parse_column(name: str) -> str:
    column = normalise_column_name(name) or name
    while column in TABLE_ALIASES:
        column = TABLE_ALIASES[column]
    return column


@click.command("trial-stats")
@click.argument("source", type=PATH)
@click.option(
    "--design",
    "design_path",
    metavar="FILE",
    type=PATH,
    help="The trial's design, if SOURCE is a herd database.",
)
@click.option(
    "--measure",
    "measures",
    metavar="COLUMN",
    type=_parse_column,
    multiple=True,
    help="Analyse this column; repeatable.  [default: every measure]",
)
@click.option(
    "-o",
    "--output",
    "output_directory",
    metavar="DIR",
    type=PATH,
    help="Write the table, the figures and the methods paragraph here.",
)
@click.option(
    "--unit",
    metavar="COLUMN",
    type=_parse_column,
    help="What received a treatment: animal, or a column such as pen.  [default: inferred]",
)
@click.option(
    "--factor",
    "factors",
    metavar="COLUMN",
    type=_parse_column,
    multiple=True,
    help="Add a fixed effect, such as parity; repeatable.",
)
@click.option(
    "--covariate",
    "covariates",
    metavar="COLUMN",
    type=_parse_column,
    multiple=True,
    help="Adjust every measure for this numeric column; repeatable.",
)
@click.option(
    "--covariate-period",
    metavar="PERIOD",
    help="The period before the treatments, or '' for none.  [default: inferred]",
)
@click.option(
    "--rows",
    "row_type",
    type=click.Choice(("means", "tests", "pairs")),
    help="Print one flat table of these.  [default: means, for csv and json]",
)
@click.option(
    "--feeding-time",
    metavar="HH:MM",
    type=click.DateTime(["%H:%M", "%H.%M"]),
    help="The start of the diurnal figure.  [default: from the timetable, or else the day start]",
)
@click.option(
    "--min-coverage",
    metavar="F",
    type=click.FloatRange(0, 1),
    help=f"The fraction of a day that must be observed.  [default: {MIN_COVERAGE}]",
)
@farm_options
@replace_option()
@format_option()
def command(
    source: Path,
    design_path: Path | None,
    measures: tuple[str, ...],
    output_directory: Path | None,
    unit: str | None,
    factors: tuple[str, ...],
    covariates: tuple[str, ...],
    covariate_period: str | None,
    row_type: str | None,
    feeding_time: datetime | None,
    min_coverage: float | None,
    replace: bool,
    output_format: str,
    **farm_settings: str | None,
) -> None:
    """Compare the treatments of a feeding trial, with a mixed model for each measure.

    SOURCE is a herd database with --design, or a table with the columns animal, period, treatment
    and any numeric ones. The experimental design is inferred from the table, and printed.
    --meal-criterion fit estimates the criterion from the intervals between eating bouts.
    """
    # These modules need the stats extra.
    from cudlog_trainer.trials.analysis import analyse_trial
    from cudlog_trainer.trials.methods import describe_models
    from cudlog_trainer.trials.tables import build_journal_table, build_result_rows

    if output_directory:
        from cudlog_trainer.trials import output_directory as outputs

        input_paths = [source, design_path or source]
        has_herd = design_path is not None
        outputs.check_trial_outputs(
            output_directory, input_paths, has_herd=has_herd, replace=replace
        )
    options = TrialOptions(measures, unit, factors, covariates, covariate_period)
    clock_time = feeding_time.time() if feeding_time else None
    herd_options = HerdOptions(design_path, min_coverage, clock_time, farm_settings)
    data, herd = load_trial(source, options, herd_options, emit_omitted_data)
    analysis = analyse_trial(data, options)
    if output_directory:
        outputs.write_trial_outputs(output_directory, analysis, herd, replace=replace)
    for line in (*describe_models(analysis), *analysis.notes):
        emit_warning(line)
    if output_format == "table" and not row_type:
        _print_journal_table(build_journal_table(analysis, herd))
    else:
        rows = build_result_rows(analysis, row_type or "means")
        write_table(rows, list(rows[0]), output_format)
    if output_directory:
        emit_warning(f"Open {output_directory / outputs.PAGE_NAME} for the results.")


def _print_journal_table(table: JournalTable) -> None:
    headings = ["", *table.treatments, "n", "SEM", *(f"P {term.lower()}" for term in table.terms)]
    # Trailing spaces keep a treatment named "n" or "SEM" distinct.
    columns = [
        escape_control_characters(name) + " " * headings[:index].count(name)
        for index, name in enumerate(headings)
    ]
    rows = [[f"{cell.text} {cell.superscript}" for cell in row] for row in table.rows]
    write_table((dict(zip(columns, row, strict=True)) for row in rows), columns)
    for line in ("", *table.footnotes):
        emit_message(line)
