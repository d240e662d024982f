"""The tests that a device should pass before it is fitted to a cow."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudlog.audio.microphone import Microphone
from cudlog.config import Config
from cudlog.daemon.channel_processor import extract_channel
from cudlog.daemon.faults import FAULT_MESSAGES, NO_CHEWING, NOISE_ONLY
from cudlog.daemon.led import get_led_directory
from cudlog.daemon.signal_criteria import (
    CLIPPED_AMPLITUDE,
    MAX_CLIPPED_FRACTION,
    MAX_LEVEL_DB,
    MIN_LEVEL_DB,
)
from cudlog.daemon.timestamping import AudioGap, PacketTimestamper
from cudlog.diagnostics.status import (
    LOW_BATTERY_MESSAGE,
    UNDERVOLTAGE_MESSAGE,
    describe_state,
    read_status,
)
from cudlog.errors import CudlogError
from cudlog.formats.datetimes import format_time
from cudlog.movements import LISTENING, SATURATED, SILENT, Heard
from cudlog.recognition.installation import load_active_bundle, verify_bundle
from cudlog.recognition.recogniser import Recogniser
from cudlog.store.clock_correction import read_wall_clock
from cudlog.store.integrity import verify_database
from cudlog.store.locking import has_writer
from cudlog.store.reader import open_snapshot
from cudlog.store.rows import STARTING, UNCONFIRMED
from cudlog.system import hardware
from cudlog.system.power_supply import read_battery

OK, WARNING, FAILED = "ok", "warning", "FAILED"

_FLOOR_DB = -100.0  # shown for digital silence

type MeterReadings = dict[int, tuple[float, int]]
"""The level in dBFS, and the number of movements so far, by channel."""
type MeterCallback = Callable[[MeterReadings], None]


class CheckResult(NamedTuple):
    subject: str
    outcome: str
    message: str


def run_checks(
    config: Config, duration_s: float, update_meter: MeterCallback
) -> Iterator[CheckResult]:
    """Yield the result of each test. The microphone test takes `duration_s`."""
    animals = (
        f"channel {channel}: {animal or 'no animal'}" for channel, animal in config.animals.items()
    )
    yield CheckResult("config", OK, ", ".join(animals))
    checks = {"model": _check_model, "storage": _check_storage, "clock": _check_clock}
    for subject, check in checks.items():
        try:
            yield CheckResult(subject, *check(config))
        except (CudlogError, OSError) as error:
            yield CheckResult(subject, FAILED, str(error))
    if config.led and not (get_led_directory(config.led) / "brightness").exists():
        yield CheckResult("led", WARNING, f"There is no LED {config.led!r}. See /sys/class/leds.")
    if hardware.read_undervoltage(config.sysfs):
        yield CheckResult("power", FAILED, UNDERVOLTAGE_MESSAGE)
    if battery := read_battery(config.sysfs):
        outcome, advice = (WARNING, LOW_BATTERY_MESSAGE) if battery.is_low else (OK, "")
        yield CheckResult("battery", outcome, f"{battery}. {advice}".strip())
    check_audio = _check_running_daemon if has_writer(config.db) else _check_microphone
    try:
        yield from check_audio(config, duration_s, update_meter)
    except CudlogError as error:
        yield CheckResult("microphone", FAILED, str(error))


def _check_model(config: Config) -> tuple[str, str]:
    bundle = verify_bundle(load_active_bundle(config).directory)
    return OK, f"{bundle.identity} is intact, and runs."


def _check_storage(config: Config) -> tuple[str, str]:
    path = config.db.resolve()
    if path.exists():
        with open_snapshot(path) as connection:
            verify_database(connection)
    directory = hardware.find_existing_parent(path)
    if not has_writer(path) and not os.access(directory, os.W_OK):
        return FAILED, f"Cannot write in {directory}. Correct its permissions, or use sudo."
    free_bytes = hardware.get_free_bytes(path)
    message = f"{path}, {free_bytes // 10**6} MB free."
    is_full = free_bytes < hardware.MIN_FREE_BYTES
    if is_full or free_bytes // 10**6 < config.min_free_mb:
        return (FAILED if is_full else WARNING), f"{message} Free some space."
    return OK, message


def _check_clock(config: Config) -> tuple[str, str]:
    trust = read_wall_clock().trust
    message = f"{format_time(time.time())}, {trust}."
    if trust != UNCONFIRMED:
        return OK, message
    if has_writer(config.db) and (stored := read_status(config).clock) not in (None, UNCONFIRMED):
        return OK, f"This boot has {stored} time."
    return WARNING, f"{message} Join a network, fit a hardware clock, or use cudlog clock --now."


class _ChannelMeter:
    """Accumulates the level and the recognition results of one channel."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._result = Heard()
        self._energy = 0.0
        self._sample_count = self._clipped_count = 0

    def add_samples(self, samples: NDArray[np.int16]) -> tuple[float, int]:
        """Return the level of `samples`, and the number of movements so far."""
        self._result.extend(self._recogniser.feed(samples))
        scaled = samples / 32768
        power = float(scaled.var())
        self._energy += power * len(samples)
        self._sample_count += len(samples)
        self._clipped_count += int(np.count_nonzero(abs(scaled) > CLIPPED_AMPLITUDE))
        return _convert_to_decibels(power), len(self._result.movements)

    def assess_channel(self, channel: int) -> CheckResult:
        self._result.extend(self._recogniser.finish())
        durations_ms: Counter[str] = Counter()
        for span in self._result.spans:
            durations_ms[span.state] += round(1000 * (span.end_s - span.start_s))
        return _assess_signal(
            channel,
            durations_ms.most_common(1)[0][0],
            _convert_to_decibels(self._energy / self._sample_count),
            Counter(movement.kind for movement in self._result.movements),
            is_clipped=self._clipped_count / self._sample_count > MAX_CLIPPED_FRACTION,
        )


def _check_microphone(
    config: Config, duration_s: float, update_meter: MeterCallback
) -> Iterator[CheckResult]:
    bundle = load_active_bundle(config)
    microphone = Microphone(config.device, config.sample_rate, config.highest_channel)
    with closing(microphone):
        sample_rate, channel_count = microphone.sample_rate, microphone.channel_count
        yield CheckResult("microphone", OK, f"{microphone.name} at {sample_rate} Hz.")
        meters = {
            channel: _ChannelMeter(Recogniser(sample_rate, bundle)) for channel in config.animals
        }
        # As in the daemon, it also detects loss that the driver does not report.
        timestamper = PacketTimestamper(microphone.name, sample_rate, channel_count)
        frame_count, loss_reasons = 0, set[str]()
        while frame_count < duration_s * sample_rate:
            packet = microphone.read_packet()
            frame_count += len(packet.samples) // (2 * channel_count)
            events = timestamper.add_packet(packet)
            loss_reasons.update(event.reason for event in events if isinstance(event, AudioGap))
            readings = {
                channel: meter.add_samples(extract_channel(packet.samples, channel_count, channel))
                for channel, meter in meters.items()
            }
            update_meter(readings)
    for reason in sorted(loss_reasons):
        message = f"Audio was lost ({reason}). {FAULT_MESSAGES[reason]}"
        yield CheckResult("microphone", WARNING, message)
    for channel, meter in meters.items():
        yield meter.assess_channel(channel)


def _check_running_daemon(
    config: Config, duration_s: float, update_meter: MeterCallback
) -> Iterator[CheckResult]:
    """Poll the daemon's commits, because the daemon has the microphone open."""
    deadline_s = time.monotonic() + duration_s
    status = read_status(config)
    initial_counts = {channel.channel: Counter(channel.movements) for channel in status.channels}
    while True:
        counts, readings = {}, {}
        for channel in status.channels:
            number = channel.channel
            counts[number] = Counter(channel.movements) - initial_counts.get(number, Counter())
            readings[number] = (channel.level_db or _FLOOR_DB, counts[number].total())
        update_meter(readings)
        if time.monotonic() >= deadline_s:
            break
        time.sleep(1)
        status = read_status(config)
    if status.state not in (LISTENING, SILENT, SATURATED, NOISE_ONLY, NO_CHEWING):
        outcome = WARNING if status.state == STARTING else FAILED
        yield CheckResult("microphone", outcome, f"The daemon: {describe_state(status)}")
        return
    message = "The daemon is running, so these results are from its database."
    yield CheckResult("microphone", OK, message)
    for channel in status.channels:
        level_db, _ = readings[channel.channel]
        yield _assess_signal(channel.channel, channel.condition, level_db, counts[channel.channel])


def _assess_signal(
    channel: int, state: str, level_db: float, kind_counts: Counter[str], is_clipped: bool = False
) -> CheckResult:
    subject = f"channel {channel}"
    if state in (NOISE_ONLY, NO_CHEWING):
        return CheckResult(subject, FAILED, FAULT_MESSAGES[state])
    if state != LISTENING:
        return CheckResult(subject, FAILED, f"The signal is {state}. {FAULT_MESSAGES[state]}")
    if is_clipped or level_db > MAX_LEVEL_DB:
        outcome, advice = WARNING, "Too loud: lower the gain in alsamixer."
    elif level_db < MIN_LEVEL_DB:
        outcome, advice = WARNING, "Quiet: if the cow is chewing, raise the gain."
    elif not kind_counts:
        outcome, advice = WARNING, "If the cow is chewing, press the microphone closer."
    else:
        outcome, advice = OK, "The gain is good."
    counts = ", ".join(f"{count} {kind}" for kind, count in kind_counts.items())
    message = f"{level_db:.0f} dBFS; {counts or 'no jaw movements'}. {advice}"
    return CheckResult(subject, outcome, message)


def _convert_to_decibels(power: float) -> float:
    return max(10 * math.log10(power), _FLOOR_DB) if power else _FLOOR_DB
