"""cudlog demo"""

from pathlib import Path
from statistics import fmean

import click

from cudlog.commands.common_options import PATH, replace_option
from cudlog.commands.console import emit_message
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import escape_control_characters
from cudlog.units import MINUTE_S
from cudlog_herd.bouts import Bout
from cudlog_trainer.simulation import demo as scenario
from cudlog_trainer.workflows import demo


@click.command("demo")
@click.argument("recording", required=False, type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=PATH,
    default="cudlog-demo",
    show_default=True,
    help="The output directory. Unedited files from an earlier demo are replaced.",
)
@replace_option("Also replace other files with the same names. Each is kept as NAME.bak.")
def command(recording: Path | None, output: Path, replace: bool) -> None:
    """Recognise a recording, or simulated audio, and then report on a simulated herd.

    The audio goes through the real recogniser. The herd's jaw movements go through the real sync,
    bouts, alerts and report. Simulated results do not show how accurate cudlog is on cows.
    """
    demo.check_demo_outputs(output, recording, replace=replace)
    heading = f"1. One cow: {recording or 'SIMULATED audio, through the real recogniser'}"
    click.secho(escape_control_characters(heading), bold=True)
    if recording is None:
        click.echo("The cow grazes for 5 minutes, rests for 2 and ruminates for 8.")
        click.echo("To analyse a real cow, give a recording: cudlog demo cow.wav\n")
    recognition = demo.run_recognition_demo(output, recording, replace=replace)
    _print_recognition(recognition)
    emit_message(f"Every movement, as an Audacity track: {output / demo.TRACK_NAME}")

    heading = (
        f"2. A herd: {len(scenario.ANIMALS)} SIMULATED cows in {len(scenario.GROUPS)} groups, "
        f"for {scenario.DAY_COUNT} days"
    )
    click.secho(f"\n{heading}", bold=True)
    click.echo(
        f"Cow {scenario.SICK_ANIMAL} becomes ill, the microphone of "
        f"{scenario.FAILED_MICROPHONE_ANIMAL} fails, and the halter of "
        f"{scenario.LOST_HALTER_ANIMAL} falls off.\nThe alerts come from the logged data alone.\n"
    )
    assessment = demo.run_herd_demo(output, recognition, replace=replace)
    for alert in assessment.alerts:
        click.echo(click.wrap_text(str(alert), 96, subsequent_indent="    "))
    click.echo(assessment.format_totals())
    click.echo(f"\nOpen the report: {(output / demo.REPORT_NAME).resolve().as_uri()}")
    emit_message(f"See, hear and correct cow {scenario.RECORDED_ANIMAL}, which has the audio:")
    emit_message(f"          cudlog review {output / demo.HERD_NAME}")
    emit_message(f"Then try: cudlog summary {output / demo.HERD_NAME}")
    emit_message(f"      or: cudlog episodes --herd {output / demo.HERD_NAME}")


def _print_recognition(result: demo.DemoRecognition) -> None:
    counts, simulated = +result.analysis.count_kinds(), result.simulated_counts
    click.echo(
        f"{counts.total():,} jaw movements in {result.analysis.duration_s / MINUTE_S:.1f} min, "
        f"found in {result.elapsed_s:.1f} s.\n"
    )
    rows = [
        {"kind": kind, "found": counts[kind], "simulated": simulated[kind]}
        for kind in sorted(counts | simulated)
    ]
    if rows:
        write_table(rows, ["kind", "found", "simulated"] if simulated else ["kind", "found"])
        lines = "\n".join(map(_format_bout, result.bouts))
        click.echo(f"\n{lines or 'The movements form no bout of eating or rumination.'}")


def _format_bout(bout: Bout) -> str:
    line = (
        f"{bout.kind.capitalize()} from {bout.start_s / MINUTE_S:.1f} to "
        f"{bout.end_s / MINUTE_S:.1f} min: {bout.movements:,} movements"
    )
    if bout.boluses:
        mean_chews = fmean(bolus.chews for bolus in bout.boluses)
        line += f", {len(bout.boluses)} boluses of {mean_chews:.0f} chews"
    return f"{line}."
