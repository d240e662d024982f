"""cudlog analyze"""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from cudlog.batch.execution import run_batch
from cudlog.batch.options import BatchOptions
from cudlog.batch.planning import BatchPlan, plan_batch
from cudlog.batch.table import COLUMNS, build_row
from cudlog.commands.common_options import (
    PATH,
    format_option,
    model_option,
    replace_option,
    tz_option,
)
from cudlog.commands.console import emit_warning
from cudlog.formats.datetimes import parse_time, parse_zone
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import escape_control_characters, format_name_list
from cudlog.recognition.bundle import load_bundle

_MAX_JOB_COUNT = 60  # Windows cannot wait on more pipes


@click.command("analyze")
@click.argument("audio", nargs=-1, required=True, type=PATH)
@click.option(
    "--db", "database_path", type=PATH, metavar="FILE", help="Store the movements in this database."
)
@click.option(
    "--labels",
    "label_directory",
    type=PATH,
    metavar="DIR",
    help="Write Audacity tracks, DIR/<stem>.txt.",
)
@click.option("--animal", type=str.strip, metavar="ID", help="The animal that was recorded.")
@click.option("--start", metavar="ISO8601", help="The recording's start: 2026-05-31T14:30+02:00")
@tz_option("The zone of times that have no offset: Europe/Dublin, UTC, +02:00.")
@click.option("--consecutive", is_flag=True, help="Each file starts as the previous one ends.")
@click.option(
    "--device", type=str.strip, metavar="NAME", help="The recorder's name, for use with `assign`."
)
@click.option(
    "--channel",
    type=click.IntRange(min=1),
    metavar="N",
    help="Analyse this channel, from 1.  [default: the one with the most jaw movements]",
)
@model_option()
@replace_option(
    "Change the given settings of stored recordings, and replace label tracks that were not edited."
)
@click.option(
    "--jobs",
    "job_count",
    type=click.IntRange(1, _MAX_JOB_COUNT),
    default=1,
    show_default=True,
    metavar="N",
    help="The number of recordings to analyse in parallel.",
)
@click.option(
    "--cluster",
    "cluster_address",
    metavar="ADDRESS",
    help="Use the Dask cluster that has this scheduler: tcp://HOST:8786",
)
@format_option()
def command(
    audio: tuple[Path, ...],
    start: str | None,
    tz: str | None,
    model: str,
    output_format: str,
    **other_options: Any,
) -> None:
    """Recognise the jaw movements in recordings, and print the counts for each.

    AUDIO is audio or video files, or directories of them. A recording's start comes from
    --start, its recorder's metadata or a timestamp in its name. One with no known start is stored
    undated, and is excluded from daily totals.

    A recording that is already in the database is skipped, so an interrupted batch resumes when it
    is run again.
    """
    zone = None if tz is None else parse_zone(tz)
    start_time = None if start is None else parse_time(start, zone)
    model_source = click.get_current_context().get_parameter_source("model")
    options = BatchOptions(
        load_bundle(model),
        start=start_time,
        zone=zone,
        is_model_given=model_source is not click.ParameterSource.DEFAULT,
        **other_options,
    )
    plan = plan_batch(audio, options)
    for warning in plan.warnings:
        emit_warning(warning)
    for error in plan.errors:
        emit_warning(f"Error: {error}")
    rows, failure_count = _run_with_progress(plan)
    if rows or output_format != "table":
        write_table(rows, [*COLUMNS, *options.bundle.kinds], output_format)
    if plan.errors or failure_count:
        sys.exit(1)


def _run_with_progress(plan: BatchPlan) -> tuple[list[dict[str, object]], int]:
    """Run the batch and print its messages. Return the table rows and the number of failures."""
    options, row_by_path = plan.options, {}
    failure_count, skipped_count, completed_s = 0, 0, 0.0
    withdrawn_names = []
    # Progress is in seconds of audio. A file whose header has no duration counts as 1 s.
    progress_bar = tqdm(
        total=sum(info.header_duration_s or 1 for info in plan.recordings),
        bar_format="{percentage:3.0f}% |{bar}| {elapsed} elapsed, {remaining} left",
        disable=None,
        leave=False,
        smoothing=0,
    )

    def update_progress(current_s: float) -> None:
        progress_bar.update(min(completed_s + current_s, progress_bar.total) - progress_bar.n)

    with progress_bar, closing(run_batch(plan, update_progress)) as outcomes:
        for outcome in outcomes:
            info, messages = outcome.info, list(outcome.warnings)
            if outcome.is_withdrawn:
                withdrawn_names.append(info.path.name)
            if outcome.analysis:
                row_by_path[info.path] = build_row(info, outcome.analysis)
                completed_s += info.header_duration_s or 1
                messages += outcome.analysis.warnings
                if info.start_warning and options.database_path:
                    messages.append(info.start_warning)
            else:
                progress_bar.total = max(progress_bar.total - (info.header_duration_s or 1), 1)
                if outcome.error:
                    failure_count += 1
                    messages.append(f"Error: {outcome.error}")
                skipped_count += outcome.is_skipped and not outcome.is_withdrawn
            for message in messages:
                progress_bar.write(escape_control_characters(message), sys.stderr)
            update_progress(0)
    if skipped_count:
        subject = "1 recording was" if skipped_count == 1 else f"{skipped_count} recordings were"
        suffix = " Existing label tracks were not changed." if options.label_directory else ""
        emit_warning(
            f"{subject} already in {options.database_path}, with the same settings.{suffix}"
        )
    if withdrawn_names:
        emit_warning(
            f"Still withdrawn: {format_name_list(withdrawn_names)}. To count one again, run "
            f"`cudlog recordings {options.database_path} --restore NAME`."
        )
    paths = (info.path for info in plan.recordings)
    return [row_by_path[path] for path in paths if path in row_by_path], failure_count
