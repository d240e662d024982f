"""cudlog evaluate bouts"""

from pathlib import Path
from typing import Any

import click

from cudlog.commands.common_options import PATH, format_option, replace_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError, DataError
from cudlog.formats.table_writer import write_table
from cudlog.units import DAY_MIN
from cudlog_trainer.bouts.agreement import (
    PERIOD_COLUMNS,
    SUMMARY_COLUMNS,
    BoutComparison,
    tabulate_confusion,
    tabulate_intervals,
    tabulate_periods,
    tabulate_scores,
)
from cudlog_trainer.bouts.evaluation import BoutEvaluationOptions, evaluate_bouts
from cudlog_trainer.bouts.reference_tables import COLUMN_SPELLINGS
from cudlog_trainer.data.plot_files import check_plot_path, save_figure

label_option = click.option(
    "--label",
    "labels",
    metavar="LABEL=STATE",
    multiple=True,
    help="Read an observer's label as rumination, eating, idle or ignore. Repeatable.",
)


@click.command("bouts")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--observer",
    metavar="PATH",
    type=PATH,
    help="An observer's label track, BORIS export or scan sheet, or a directory of them.",
)
@click.option("--monitor", metavar="TABLE", type=PATH, help="Another monitor's table of minutes.")
@label_option
@click.option(
    "--column",
    "columns",
    metavar="NAME=HEADING",
    multiple=True,
    help=f"The reference's heading for {', '.join(COLUMN_SPELLINGS)}. Repeatable.",
)
@click.option("--animal", metavar="ID", help="Score this animal only.")
@click.option("--start", metavar="ISO8601", help="The date and time of the track's start.")
@tz_option()
@click.option("--day-start", metavar="HH:MM", help="The start of a day.  [default: the farm's]")
@click.option(
    "--by",
    type=click.Choice(("day", "hour"), case_sensitive=False),
    help="The period whose minutes are compared.  [default: an observer's day, a monitor's row]",
)
@click.option(
    "--period",
    "period_min",
    metavar="MINUTES",
    type=click.IntRange(1, DAY_MIN),
    help="The duration of a monitor's row.  [default: 60, or a day if rows have dates alone]",
)
@click.option("--stamped-at-end", is_flag=True, help="The monitor's times end their periods.")
@click.option(
    "--min-coverage",
    metavar="F",
    type=click.FloatRange(0, 1, min_open=True),
    default=BoutEvaluationOptions.min_coverage,
    show_default=True,
    help="Omit a period if less than this fraction of it can be compared.",
)
@click.option("--bout-model", metavar="FILE", type=PATH, help="A model from `cudlog train bouts`.")
@click.option("--times-only", is_flag=True, help="Ignore the kinds of the movements in tracks.")
@click.option("--pairs", is_flag=True, help="Print the minutes of each period, not the scores.")
@click.option("--confusion", is_flag=True, help="Print the confusion matrix, not the scores.")
@click.option("--plot", metavar="FILE", type=PATH, help="Draw Bland-Altman plots: agreement.png.")
@replace_option()
@format_option()
def command(
    pairs: bool,
    confusion: bool,
    plot: Path | None,
    replace: bool,
    output_format: str,
    **arguments: Any,
) -> None:
    """Score rumination and eating against an observer or another monitor.

    SOURCE is a device or herd database, or label tracks of movements or of bouts. Directories of
    tracks are paired by file name, which gives the animal and day: 0042_monday_1.txt. A scan sheet
    has the columns animal, date, time and behaviour. A monitor's table has animal, start,
    rumination_min and, optionally, eating_min.
    """
    options = BoutEvaluationOptions(**arguments)
    if confusion and (pairs or options.monitor):
        raise ConfigError("--confusion requires --observer, and excludes --pairs. Omit one.")
    if plot:
        check_plot_path(plot, replace=replace)
        # Imported before the evaluation, so that a missing extra is reported first.
        from cudlog_trainer.bouts.plotting import plot_agreement
    comparison = evaluate_bouts(options, emit_warning)
    if plot:
        if not comparison.pairs:
            raise DataError("--plot has no whole period to draw. Lower --min-coverage.")
        save_figure(plot_agreement(comparison), plot, replace=replace)
    if pairs:
        write_table(tabulate_periods(comparison), PERIOD_COLUMNS, output_format)
    else:
        _write_scores(comparison, confusion, output_format)


def _write_scores(comparison: BoutComparison, only_confusion: bool, output_format: str) -> None:
    rows = tabulate_confusion(comparison) if only_confusion else tabulate_scores(comparison)
    if only_confusion or output_format != "table":
        write_table(rows, list(rows[0]), output_format)
        return
    write_table(rows, [column for column in SUMMARY_COLUMNS if column in rows[0]])
    tables = {"95% confidence intervals, which need two animals or more": tabulate_intervals(rows)}
    if comparison.confusions:
        tables["Confusion matrix, in minutes or scans"] = tabulate_confusion(comparison)
    for title, table in tables.items():
        if table:
            click.echo(f"\n{title}:")
            write_table(table, list(table[0]))
