"""cudlog forage-stats"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option, replace_option
from cudlog.commands.console import emit_warning
from cudlog.formats.table_writer import write_table
from cudlog_trainer.data.plot_files import check_plot_path
from cudlog_trainer.forage.sources import load_study


@click.command("forage-stats")
@click.argument("source", type=PATH)
@click.option(
    "--factors",
    "factors_path",
    metavar="CSV",
    type=PATH,
    help="Measure the recordings in SOURCE, whose factors this file lists.",
)
@click.option(
    "--factor",
    "factor_names",
    metavar="COLUMN",
    multiple=True,
    help="Use this factor; repeatable.  [default: species and height, or else every other column]",
)
@click.option(
    "--rows",
    "row_type",
    type=click.Choice(("cells", "means", "anova", "movements")),
    help="Print one flat table of these.  [default: cells, for csv and json]",
)
@click.option(
    "--plot", "plot_path", metavar="FILE", type=PATH, help="Plot the cell means: forage.png."
)
@click.option(
    "--threshold",
    metavar="LEVEL",
    type=click.FloatRange(0, 1, min_open=True),
    help="Duration is the time above this fraction of full scale.  "
    "[default: 5.5% of the mean amplitude]",
)
@click.option(
    "--channel",
    metavar="N",
    type=click.IntRange(min=1),
    help="Measure this channel, from 1.  [default: as for analyze]",
)
@replace_option()
@format_option()
def command(
    source: Path,
    factors_path: Path | None,
    factor_names: tuple[str, ...],
    row_type: str | None,
    plot_path: Path | None,
    threshold: float | None,
    channel: int | None,
    replace: bool,
    output_format: str,
) -> None:
    """Test how forage changes the amplitude and duration of each kind of jaw movement.

    It fits a mixed model and the model of Li et al. 2021. In the mixed model, the experimental
    unit is the cow if there is a cow column, and otherwise the recording.

    SOURCE is a CSV with the columns recording, kind, amplitude, duration and the factors, or a
    directory that contains one named features.csv. It can also be a directory of recordings and
    label tracks to measure, with a factors.csv that has the columns recording and the factors.
    """
    if plot_path:
        check_plot_path(plot_path, replace=replace)
    # These modules need the stats extra.
    from cudlog_trainer.forage.analysis import analyse_study
    from cudlog_trainer.forage.tables import build_rows, print_paper_tables

    study = load_study(source, factors_path, factor_names, emit_warning, threshold, channel)
    analyses = analyse_study(study, emit_warning) if plot_path or row_type != "movements" else []
    if plot_path:
        from cudlog_trainer.forage.plotting import plot_means

        plot_means(analyses, plot_path, replace=replace)
    if output_format == "table" and not row_type:
        print_paper_tables(analyses)
    else:
        rows = build_rows(row_type or "cells", study, analyses)
        write_table(rows, list(rows[0]), output_format)
