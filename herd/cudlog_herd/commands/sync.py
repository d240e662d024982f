"""cudlog sync"""

import time
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path

import click
from tqdm import tqdm

from cudlog.commands.common_options import PATH
from cudlog.commands.console import emit_message, emit_warning
from cudlog.errors import DataError
from cudlog.formats.datetimes import format_time
from cudlog.formats.text import escape_control_characters
from cudlog.units import HOUR_S
from cudlog_herd.commands.messages import emit_omitted_data
from cudlog_herd.commands.options import herd_option
from cudlog_herd.farm import read_farm
from cudlog_herd.store.animal_ids import find_similar_animals
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.inventory import DeviceChannel, list_missing_devices
from cudlog_herd.sync.sources import sync_herd

_PROGRESS_OPTIONS = {"delay": 2, "leave": False, "disable": None}  # after 2 s, on a terminal only


@click.command("sync")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=PATH)
@herd_option
@click.option(
    "--missing-after",
    "missing_after_h",
    metavar="HOURS",
    type=click.FloatRange(0),
    default=24,
    show_default=True,
    help="List a device as missing when its latest data is this old.",
)
def command(sources: tuple[Path, ...], herd_path: Path, missing_after_h: float) -> None:
    """Merge device data into the herd database, which is created if it does not exist.

    A SOURCE is a directory that devices push to, a device database (even one in use), an SD card,
    or a directory that contains these. Sources are only read. It is safe to repeat or interrupt a
    sync. A damaged source is named and skipped, the others are merged, and the exit status is 1.
    """
    with open_herd(herd_path, create=True) as herd:
        farm = read_farm(herd)
        result = sync_herd(
            herd,
            farm,
            sources,
            partial(tqdm, desc="Merging", unit=" device-days", **_PROGRESS_OPTIONS),
            partial(tqdm, desc="Finding bouts", **_PROGRESS_OPTIONS),
        )
        emit_message(
            f"New jaw movements: {result.new_movement_count:,}. Files found: {result.file_count:,}."
        )
        for device in list_missing_devices(herd, time.time(), HOUR_S * missing_after_h):
            emit_message(_format_missing_device(device, farm.zone or UTC))
        emit_omitted_data(herd, emit_message)
        for animals in find_similar_animals(herd):
            emit_warning(
                f"These animal IDs differ only in spelling: {', '.join(animals)}. "
                "If they are one animal, correct the ID with `cudlog assign`."
            )
        for warning in result.warnings:
            emit_warning(warning)
        if result.model_error:
            emit_warning(f"Bouts were not updated. {result.model_error}")
        for error in result.errors[:-1]:
            emit_warning(f"Skipped: {error}")
        if result.errors:
            raise DataError(escape_control_characters(f"Skipped: {result.errors[-1]}"))


def _format_missing_device(device: DeviceChannel, zone: tzinfo) -> str:
    animal = f" (animal {device.animal})" if device.animal else ""
    last_s = device.last_data_s
    status = f"no data since {format_time(last_s, zone)}" if last_s else "no dated data"
    return f"Missing device: {device.label}{animal}, {status}."
