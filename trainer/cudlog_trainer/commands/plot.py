"""cudlog plot"""

import math
from pathlib import Path

import click

from cudlog.commands.common_options import PATH, model_option, replace_option
from cudlog.commands.console import emit_message, emit_warning
from cudlog.errors import ConfigError
from cudlog.recognition.bundle import load_bundle
from cudlog_trainer.data.plot_files import check_plot_path, save_figure


@click.command("plot")
@click.argument("recording", type=PATH)
@click.option(
    "--labels",
    type=PATH,
    help="A label track.  [default: <recording>.txt, in its directory or ../labels]",
)
@click.option(
    "--from", "start_s", type=click.FloatRange(0, 1e7), default=0, help="The start, in seconds."
)
@click.option("--seconds", type=click.FloatRange(1, 120), default=20, show_default=True)
@model_option()
@click.option("--channel", type=click.IntRange(1), help="From 1.  [default: as for analyze]")
@click.option("--out", type=PATH, help="A PNG, SVG or PDF file.  [default: ./<recording>.png]")
@replace_option()
def command(
    recording: Path,
    labels: Path | None,
    start_s: float,
    seconds: float,
    model: str,
    channel: int | None,
    out: Path | None,
    replace: bool,
) -> None:
    """Plot the waveform, spectrogram, recognised movements and labels of RECORDING."""
    if math.isnan(end_s := start_s + seconds):
        raise ConfigError(f"--from {start_s:g} and --seconds {seconds:g} must both be numbers.")
    out = out or Path(f"{recording.stem}.png")
    check_plot_path(out, replace=replace)

    from cudlog_trainer.evaluation.recording_plot import draw_recording  # needs the train extra

    bundle = load_bundle(model)
    figure = draw_recording(recording, bundle, start_s, end_s, channel, labels, emit_warning)
    save_figure(figure, out, replace=replace)
    emit_message(str(out))
