"""Starting the daemon on a pipe or on a microphone."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress

from cudlog.audio.inputs import select_input
from cudlog.audio.microphone import MicrophoneError, list_inputs, require_portaudio
from cudlog.config import Config
from cudlog.daemon.loop import Daemon
from cudlog.daemon.sources import read_microphone, read_pipe
from cudlog.recognition.installation import prepare_active_bundle
from cudlog.store.clock_correction import read_wall_clock
from cudlog.store.locking import has_writer
from cudlog.store.rows import MICROPHONE, STDIN, UNCONFIRMED, USER, ClockRow, generate_uid
from cudlog.store.writer import DeviceStore
from cudlog.system.hardware import read_boot_id
from cudlog.system.uptime import get_uptime_s

logger = logging.getLogger(__name__)


def log_pipe(
    config: Config,
    descriptor: int,
    sample_rate: int,
    channel_count: int,
    start_utc: float | None,
    should_stop: Callable[[], bool],
) -> int:
    """Log raw samples whose first is at `start_utc`, or else now. Return the movement count."""
    origin_utc, trust = (
        (time.time(), read_wall_clock().trust) if start_utc is None else (start_utc, USER)
    )
    bundle = prepare_active_bundle(config)
    with DeviceStore(config.db, lazy=True) as store:
        if trust == UNCONFIRMED:
            logger.warning("The time is unconfirmed. Give --start, or use cudlog clock later.")
        clock = ClockRow(generate_uid(), store.device_name, STDIN, None, origin_utc, trust)
        source = read_pipe(descriptor, sample_rate, channel_count, should_stop)
        return Daemon(config, bundle, store, clock).run(source)


def log_microphone(config: Config, should_stop: Callable[[], bool], *, wait: bool) -> int:
    """Log the microphone until `should_stop` returns True. Return the movement count.

    Unless `wait` is set, raises AudioError if there are inputs and `config.device` selects none.
    """
    require_portaudio()
    bundle = prepare_active_bundle(config)
    # With no inputs, the microphone may not be ready yet. A running daemon hides its sound card,
    # and DeviceStore reports that daemon.
    if not wait and not has_writer(config.db):
        with suppress(MicrophoneError):
            if inputs := list_inputs(should_stop):
                select_input(inputs, config.device, config.highest_channel)
    with DeviceStore(config.db, lazy=True) as store:
        wall_clock = read_wall_clock()
        clock = ClockRow(generate_uid(), store.device_name, MICROPHONE, read_boot_id(), *wall_clock)
        daemon = Daemon(config, bundle, store, clock, read_wall_clock, get_uptime_s())
        if wall_clock.trust == daemon.clock.trust == UNCONFIRMED:
            logger.warning("The time is unconfirmed. A network or cudlog clock will correct it.")
        with closing(read_microphone(config, should_stop)) as source:
            return daemon.run(source)
