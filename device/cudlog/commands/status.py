"""cudlog status"""

import json
import sys
from pathlib import Path

import click
import msgspec

from cudlog.commands import options
from cudlog.commands.common_options import json_option
from cudlog.commands.console import emit_message
from cudlog.config import load_config
from cudlog.diagnostics.status import STOPPED, DeviceStatus, describe_state, read_status
from cudlog.movements import LISTENING
from cudlog.units import HOUR_S, MINUTE_S

_EXIT_CODES = {LISTENING: 0, STOPPED: 3}  # systemctl also returns 3 for a stopped service
_NOT_LISTENING_EXIT_CODE = 4


@click.command("status")
@options.config_option
@options.db_option
@json_option
def command(config_path: Path | None, db: Path | None, as_json: bool) -> None:
    """Show whether a device is logging, according to the rows that it has committed.

    Exits 0 when listening on every channel, 3 when stopped, and 4 when running but not listening.
    """
    status = read_status(load_config(config_path, db=db))
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(status), indent=2))
    else:
        for heading, text in _format_status(status):
            if text:
                emit_message(f"{heading:<12}{text}")
    sys.exit(_EXIT_CODES.get(status.state, _NOT_LISTENING_EXIT_CODE))


def _format_status(status: DeviceStatus) -> list[tuple[str, str | None]]:
    lines = [
        ("State", describe_state(status)),
        ("Last audio", _format_age(status.last_audio_age_s)),
        ("Device", status.device),
        ("Model", status.model),
        ("Clock", status.clock),
        ("Storage", f"{status.database}, {status.free_mb} MB free"),
        ("Power", {True: "undervoltage", False: "good", None: None}[status.undervoltage]),
        ("Battery", None if status.battery is None else str(status.battery)),
        ("Temperature", None if status.temperature_c is None else f"{status.temperature_c:.0f} C"),
    ]
    for channel in status.channels:
        animal = channel.animal or "not set"
        level = "" if channel.level_db is None else f" at {channel.level_db:.0f} dBFS"
        kinds = ", ".join(f"{count} {kind}" for kind, count in channel.movements.items())
        gaps = ", ".join(f"{minutes} min {state}" for state, minutes in channel.gaps_min.items())
        lines += [
            (f"Channel {channel.channel}", f"animal {animal}, last {channel.condition}{level}"),
            ("  chewing", _format_age(channel.last_chewing_age_s, "none found")),
            ("  today", f"{channel.listened_min} min listened: {kinds or 'no jaw movements'}"),
            ("  gaps", gaps or "none"),
        ]
    return lines + [("Warning", warning) for warning in status.warnings]


def _format_age(age_s: float | None, default: str = "none yet") -> str:
    if age_s is None:
        return default
    if age_s < 2 * MINUTE_S:
        return f"{age_s:.0f} s ago"
    return (
        f"{age_s / MINUTE_S:.0f} min ago" if age_s < 2 * HOUR_S else f"{age_s / HOUR_S:.1f} h ago"
    )
