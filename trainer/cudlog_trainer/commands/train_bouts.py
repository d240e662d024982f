"""cudlog train bouts"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option, replace_option
from cudlog.commands.console import emit_warning
from cudlog.formats.table_writer import write_table
from cudlog_trainer.bouts.training import train_bout_model
from cudlog_trainer.commands.evaluate_bouts import label_option

_EXISTING_PATH = click.Path(exists=True, path_type=Path)


@click.command("bouts")
@click.argument("movements", type=_EXISTING_PATH)
@click.option(
    "--observer",
    required=True,
    metavar="TRACKS",
    type=_EXISTING_PATH,
    help="An observer's bout tracks, with the same file names as MOVEMENTS.",
)
@label_option
@click.option("--out", required=True, metavar="FILE", type=PATH, help="The model file to write.")
@click.option(
    "--cross-validate/--no-cross-validate",
    default=True,
    show_default=True,
    help="First score the fit on held-out animals.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@replace_option()
@format_option()
def command(
    movements: Path,
    observer: Path,
    labels: tuple[str, ...],
    out: Path,
    cross_validate: bool,
    seed: int,
    replace: bool,
    output_format: str,
) -> None:
    """Fit a bout model to a directory of jaw-movement tracks and an observer's bouts.

    Only the movements' times are used. A file name gives the animal and day: 0042_monday_1.txt.
    Use the model with --bout-model.
    """
    scores = train_bout_model(
        movements,
        observer,
        out,
        emit_warning,
        labels=labels,
        seed=seed,
        cross_validate=cross_validate,
        replace=replace,
    )
    if scores:
        write_table(scores, list(scores[0]), output_format)
    emit_warning(f"Wrote {out}. Use it with --bout-model.")
