"""cudlog run"""

import logging
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cudlog.commands import options
from cudlog.commands.common_options import tz_option
from cudlog.commands.console import emit_warning
from cudlog.config import MAX_CHANNELS, Config, load_config
from cudlog.daemon.log_filter import RateLimitFilter
from cudlog.errors import ConfigError


@click.command("run")
@options.config_option
@options.db_option
@click.option("--animal", metavar="ID", help="The animal that wears the microphone.")
@options.device_option
@click.option("--wait", is_flag=True, help="Wait for --device even if other inputs are present.")
@click.option("--stdin", is_flag=True, help="Read signed 16-bit little-endian samples from a pipe.")
@click.option("--rate", type=int, metavar="HZ", help="The sample rate. --stdin needs it.")
@click.option(
    "--channels",
    "channel_count",
    type=click.IntRange(1, MAX_CHANNELS),
    metavar="N",
    help="The number of interleaved channels on --stdin.  [default: 1]",
)
@click.option(
    "--start", metavar="ISO8601", help="The time of --stdin's first sample.  [default: now]"
)
@tz_option("The time zone of a --start that has no offset.")
@options.active_model_option
def command(
    config_path: Path | None,
    wait: bool,
    stdin: bool,
    channel_count: int | None,
    start: str | None,
    tz: str | None,
    **overrides: Any,
) -> None:
    """Listen to a microphone or a pipe, and log jaw movements until stopped.

    Commits after every 10 s of audio, and on SIGTERM or Ctrl-C. Options override the config.
    """
    if sys.platform == "win32":
        raise ConfigError("cudlog run needs Linux or macOS. For recordings, use cudlog analyze.")
    should_stop = _catch_stop_signals()
    if stdin and overrides["device"]:
        raise ConfigError("--device and --stdin are both audio sources. Give one.")
    if not stdin and (start or channel_count):
        raise ConfigError("--start and --channels describe a pipe. Add --stdin, or leave them out.")
    start_utc = None if start is None and tz is None else _parse_start(start, tz)
    config = load_config(config_path, **overrides)
    handler = logging.StreamHandler()
    handler.addFilter(RateLimitFilter())
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
    # Imported here: NumPy loads slowly, and a signal during start-up must already be caught.
    from cudlog.daemon.startup import log_microphone, log_pipe

    if stdin:
        pipe = _check_stdin(config, channel_count or 1)
        movement_count = log_pipe(config, *pipe, start_utc, should_stop)
    else:
        movement_count = log_microphone(config, should_stop, wait=wait)
    emit_warning(f"Stopped after {movement_count} jaw movements, in {config.db}.")


def _parse_start(start: str | None, tz: str | None) -> float | None:
    # Imported on use: the service needs no time zones, and their modules take memory.
    from cudlog.formats.datetimes import parse_time, parse_zone

    zone = None if tz is None else parse_zone(tz)
    return None if start is None else parse_time(start, zone).timestamp()


def _catch_stop_signals() -> Callable[[], bool]:
    """Install signal handlers, and return a function that tells whether one has run."""
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def _check_stdin(config: Config, channel_count: int) -> tuple[int, int, int]:
    """Return the descriptor, sample rate and channel count of standard input."""
    if config.sample_rate is None:
        raise ConfigError("--stdin needs the sample rate. Add it, such as --rate 48000.")
    if max(config.animals) > channel_count:
        raise ConfigError(
            f"The config names channel {max(config.animals)}, but --stdin has {channel_count}. "
            "Give --channels, or --animal for mono audio."
        )
    if sys.stdin is None or sys.stdin.isatty():
        raise ConfigError(
            "--stdin needs a pipe: arecord -t raw -f S16_LE -r 48000 | cudlog run ..."
        )
    return sys.stdin.fileno(), config.sample_rate, channel_count
