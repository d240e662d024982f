"""Messages about data that is missing from the results."""

from collections.abc import Callable, Mapping

from cudlog.commands.console import emit_warning
from cudlog_herd.store import inventory
from cudlog_herd.store.database import HerdConnection


def emit_omitted_data(herd: HerdConnection, emit: Callable[[str], None] = emit_warning) -> None:
    """Print one line each for any undated, unassigned and undelivered time."""
    emit_durations(
        "Left out as undated, because the time was never confirmed",
        inventory.sum_undated_minutes(herd),
        "Date a device's boots with `cudlog clock`, or a recording with "
        "`cudlog analyze FILE --db DATABASE --start TIME --replace`.",
        emit,
    )
    emit_durations(
        "Unassigned time",
        inventory.sum_unassigned_minutes(herd),
        "Set the animal with `cudlog assign`, or with --animal when logging.",
        emit,
    )
    emit_durations(
        "Logged but not yet received",
        inventory.sum_undelivered_minutes(herd),
        "Wait for the device's next push, or sync its SD card.",
        emit,
    )


def emit_durations(
    heading: str,
    minutes_by_name: Mapping[str, float],
    advice: str,
    emit: Callable[[str], None] = emit_warning,
) -> None:
    """Print "heading: name duration, ... advice", unless `minutes_by_name` is empty."""
    if minutes_by_name:
        items = (f"{name} {format_duration(minutes)}" for name, minutes in minutes_by_name.items())
        emit(f"{heading}: {', '.join(items)}. {advice}")


def format_duration(minutes: float) -> str:
    return f"{minutes:.1f} min" if minutes < 60 else f"{minutes / 60:.1f} h"
