"""cudlog calibrate"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.errors import DataError
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import format_name_list
from cudlog_herd.calibration.fitting import PREDICTORS
from cudlog_herd.calibration.weighings import Weighing, read_weighings
from cudlog_herd.calibration.workflow import calibrate_farm, format_calibration_row
from cudlog_herd.commands.options import herd_option
from cudlog_herd.farm import read_farm
from cudlog_herd.store.database import open_herd


@click.command("calibrate")
@click.argument("csv_path", metavar="CSV", type=PATH)
@herd_option
@tz_option()
@click.option("--feed", metavar="NAME", help="The feed of rows that have none.")
@click.option(
    "--predictor",
    "predictors",
    type=click.Choice(PREDICTORS),
    multiple=True,
    help="Fit this measure of eating; repeatable.  [default: the best subset]",
)
@click.option(
    "--min-coverage",
    metavar="F",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.95,
    show_default=True,
    help="Skip a weighing if less than this fraction of its time was observed.",
)
@click.option("--dry-run", is_flag=True, help="Report the fit without storing it.")
@format_option()
def command(
    csv_path: Path,
    herd_path: Path,
    tz: str | None,
    feed: str | None,
    predictors: tuple[str, ...],
    min_coverage: float,
    dry_run: bool,
    output_format: str,
) -> None:
    """Fit each feed's intake coefficients to weighed intakes, and store them for summaries.

    CSV has the columns animal, feed, dry_matter_kg, and either date or start and end. An end
    without a time includes that day. The reported errors are cross-validated by animal. A fit that
    is worse than predicting the mean is not stored.
    """

    def emit_skipped(weighings: list[Weighing]) -> None:
        names = [f"line {weighing.line} (animal {weighing.animal})" for weighing in weighings]
        emit_warning(f"Skipped, with coverage below {min_coverage:g}: {format_name_list(names)}.")

    with open_herd(herd_path) as herd:
        farm = read_farm(herd, tz=tz)
        calibrations = calibrate_farm(
            herd,
            farm,
            read_weighings(csv_path, farm, feed, emit_warning),
            min_coverage=min_coverage,
            predictors=predictors,
            dry_run=dry_run,
            on_skipped=emit_skipped,
        )
    rows = list(map(format_calibration_row, calibrations))
    write_table(rows, list(rows[0]), output_format)
    stored = [fit.coefficients.feed for fit in calibrations if not fit.is_worse_than_mean]
    if dry_run:
        emit_warning("Nothing was stored.")
    elif stored:
        emit_warning(
            f"Stored {format_name_list(stored)}. Summaries now use this, for past days too."
        )
    if unused := [feed for feed in stored if feed not in farm.scheduled_feeds]:
        emit_warning(
            f"No timetable has {format_name_list(unused)}. Name it in a trial's design, or with "
            "--feeding in `cudlog farm` or `cudlog roster`."
        )
    if rejected := [
        f"{fit.coefficients.feed} (error {fit.rmse_kg:.2f} kg, against {fit.mean_rmse_kg:.2f} kg)"
        for fit in calibrations
        if fit.is_worse_than_mean
    ]:
        message = (
            "Not stored, because the fit is worse than predicting the mean: "
            f"{format_name_list(rejected)}. "
            "Check the weights and times, or add weighings with a wider range of intakes."
        )
        if not dry_run:
            raise DataError(message)
        emit_warning(message)
