"""cudlog simulate-trial"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH
from cudlog.commands.console import emit_message
from cudlog_trainer.simulation.trial import DESIGN_NAME, INBOX_NAME, write_simulated_trial


@click.command("simulate-trial")
@click.argument("directory", type=PATH)
@click.option("--cows", "cow_count", type=click.IntRange(3, 96), default=6, show_default=True)
@click.option("--period-days", type=click.IntRange(1, 28), default=4, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def command(directory: Path, cow_count: int, period_days: int, seed: int) -> None:
    """Write the device data and the design of a simulated Latin square, for the tutorial.

    Grazing cows receive three treatments in three periods. Each cow-day takes about 0.2 MB.
    """
    write_simulated_trial(directory, cow_count, period_days, seed)
    emit_message(f"The data of {cow_count} SIMULATED devices: {directory / INBOX_NAME}")
    emit_message(f"The design: {directory / DESIGN_NAME}")
