"""cudlog bench"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from cudlog.arrays import SampleArray
from cudlog.audio import MAX_SAMPLE_RATE_HZ, MIN_SAMPLE_RATE_HZ
from cudlog.audio.recording import Recording
from cudlog.commands.common_options import PATH, json_option, model_option
from cudlog.commands.console import emit_message
from cudlog.diagnostics.benchmark import generate_benchmark_audio, measure_logging_cost
from cudlog.formats.table_writer import write_table
from cudlog.recognition.bundle import load_bundle
from cudlog.units import DAY_S

_COLUMNS = ("stage", "CPU ms per second of audio")


@click.command("bench")
@click.argument("recording", required=False, type=PATH)
@click.option(
    "--seconds",
    "duration_s",
    type=click.IntRange(10, DAY_S),
    default=300,
    show_default=True,
    help="Duration of the synthetic audio.",
)
@click.option(
    "--rate",
    "sample_rate",
    type=click.IntRange(MIN_SAMPLE_RATE_HZ, MAX_SAMPLE_RATE_HZ),
    default=48_000,
    show_default=True,
    metavar="HZ",
    help="Sample rate of the synthetic audio.",
)
@click.option(
    "--buffer",
    "buffer_s",
    type=click.FloatRange(0.01, 60),
    default=10.0,
    show_default=True,
    metavar="SECONDS",
    help="Audio processed per call; `run` uses 10.",
)
@model_option()
@click.option(
    "--folder",
    "directory",
    type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
    help="Write the temporary database on this disk.  [default: the temporary directory]",
)
@json_option
def command(
    recording: Path | None,
    duration_s: int,
    sample_rate: int,
    buffer_s: float,
    model: str,
    directory: Path | None,
    as_json: bool,
) -> None:
    """Time the recogniser and the store on this machine, as `run` uses them.

    It processes RECORDING at full speed, or else synthetic audio that gives every stage work.
    Capture from a microphone is not included.
    """
    bundle = load_bundle(model)
    audio: Iterator[SampleArray] = generate_benchmark_audio(duration_s, sample_rate)
    if recording:
        file = click.get_current_context().with_resource(Recording(recording))
        audio, sample_rate = file.read_blocks(), file.sample_rate
    result = measure_logging_cost(audio, sample_rate, bundle, buffer_s, directory)
    if as_json:
        fields = {"model": bundle.identity, "rate": sample_rate, **asdict(result)}
        click.echo(json.dumps(fields, indent=2))
        return
    source = "recorded" if recording else "synthetic"
    emit_message(f"{bundle.identity} on {result.audio_s:g} s of {source} audio at {sample_rate} Hz")
    click.echo()
    rows = (dict(zip(_COLUMNS, item, strict=True)) for item in result.cpu_ms_per_s.items())
    write_table(rows, _COLUMNS)
    click.echo(f"\nLive load:    {result.cpu_ms_per_s['total'] / 1000:.3%} of one core")
    click.echo(f"Worst buffer: {result.worst_buffer_ms} ms, for {buffer_s * 1000:g} ms of audio")
    if result.peak_memory_mb:
        click.echo(f"Peak memory:  {result.peak_memory_mb} MB")
