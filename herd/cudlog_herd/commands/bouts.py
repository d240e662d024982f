"""cudlog bouts"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option, replace_option
from cudlog.commands.console import emit_warning
from cudlog.formats.table_writer import write_table
from cudlog.units import MINUTE_S
from cudlog_herd.bouts import MEAL_CRITERION_S, load_bout_model
from cudlog_herd.bouts.label_files import write_bout_tracks


@click.command("bouts")
@click.argument("tracks", metavar="TRACK...", nargs=-1, required=True, type=PATH)
@click.option(
    "--labels", required=True, metavar="DIR", type=PATH, help="Write the bouts to DIR/<stem>.txt."
)
@click.option("--details", is_flag=True, help="Also write tracks in DIR/boluses and DIR/meals.")
@click.option(
    "--meal-criterion",
    metavar="MINUTES",
    type=click.FloatRange(0, min_open=True),
    default=round(MEAL_CRITERION_S / MINUTE_S),
    show_default=True,
    help="The gap in eating that ends a meal.",
)
@click.option("--bout-model", metavar="FILE", type=PATH, help="A model from `cudlog train bouts`.")
@replace_option()
@format_option()
def command(
    tracks: tuple[Path, ...],
    labels: Path,
    details: bool,
    meal_criterion: float,
    bout_model: Path | None,
    replace: bool,
    output_format: str,
) -> None:
    """Find rumination and eating bouts in label tracks of jaw movements, and print their totals.

    TRACK is an Audacity or Raven track with one label per movement, or a directory of them. Kinds
    may be unknown. Each track is analysed separately. Nothing is written unless all are readable.
    """
    model = load_bout_model(bout_model)
    rows = write_bout_tracks(
        tracks,
        labels,
        model,
        MINUTE_S * meal_criterion,
        details=details,
        replace=replace,
        on_warning=emit_warning,
    )
    write_table(rows, list(rows[0]), output_format)
