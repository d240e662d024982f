"""cudlog check"""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from cudlog.commands import options
from cudlog.config import load_config
from cudlog.diagnostics.self_test import FAILED, OK, MeterReadings, run_checks
from cudlog.formats.text import escape_control_characters

_CLEAR_LINE = "\r\x1b[K"
_METER_RANGE_DB = 80
_METER_WIDTH = 40  # characters


@click.command("check")
@options.config_option
@options.db_option
@options.device_option
@options.active_model_option
@click.option(
    "--seconds",
    "duration_s",
    type=click.IntRange(1, 3600),
    default=15,
    show_default=True,
    metavar="N",
    help="How long to listen.",
)
def command(config_path: Path | None, duration_s: int, **overrides: Any) -> None:
    """Test the config, model, storage, clock and microphone, and advise on the gain.

    Run it while the cow chews. It stores nothing, and exits 1 if a test fails. If the daemon is
    running, it reads the daemon's database and does not open the microphone.
    """
    config = load_config(config_path, **overrides)
    has_failed = False
    for subject, outcome, message in run_checks(config, duration_s, _draw_meter):
        _replace_terminal_line("")
        label = click.style(f"{outcome:<8}", {OK: "green", FAILED: "red"}.get(outcome, "yellow"))
        click.echo(f"{label}{subject:<12}{escape_control_characters(message)}")
        has_failed |= outcome == FAILED
    sys.exit(int(has_failed))


def _draw_meter(readings: MeterReadings) -> None:
    parts = []
    for channel, (level_db, count) in readings.items():
        if len(readings) == 1:
            bar = "#" * round(_METER_WIDTH * (1 + level_db / _METER_RANGE_DB))
            parts.append(f"[{bar:<{_METER_WIDTH}}] {level_db:4.0f} dBFS, {count} jaw movements")
        else:
            parts.append(f"{channel}:{level_db:.0f}dB/{count}")
    _replace_terminal_line(" ".join(parts)[: shutil.get_terminal_size().columns - 1])


def _replace_terminal_line(line: str) -> None:
    if sys.stderr.isatty():
        click.echo(_CLEAR_LINE + line, err=True, nl=False)
