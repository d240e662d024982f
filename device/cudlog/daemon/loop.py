"""The daemon's main loop. It has no worker thread, so any unexpected error ends the process."""

import logging
from collections.abc import Callable, Iterable
from contextlib import closing

from cudlog.config import Config
from cudlog.daemon.battery_monitor import BatteryMonitor
from cudlog.daemon.buffered_writer import BufferedWriter
from cudlog.daemon.channel_processor import ChannelProcessor
from cudlog.daemon.faults import (
    COMMIT_FAILED,
    FAULT_MESSAGES,
    LOSS_STATES,
    DaemonWarnings,
    write_fault,
    write_warnings,
)
from cudlog.daemon.led import LedPattern, StatusLed
from cudlog.daemon.retention import restore_free_space
from cudlog.daemon.systemd import get_notify_address, notify_systemd
from cudlog.daemon.timestamping import CHUNK_S, FIRST_CHUNK_S, AudioChunk, AudioGap
from cudlog.errors import CudlogError, StoreError
from cudlog.movements import LISTENING
from cudlog.recognition.bundle import Bundle
from cudlog.store.audio_files import AUDIO, CLIPS, redate_files
from cudlog.store.clock_correction import WallClock
from cudlog.store.rows import ClockRow, StreamRow
from cudlog.store.writer import DeviceStore
from cudlog.system.hardware import read_memory_bytes
from cudlog.system.uptime import get_uptime_s

logger = logging.getLogger(__name__)

# Just below MemoryMax=400M (MiB) in cudlog.service. That needs the memory cgroup, which Raspberry
# Pi OS disables.
_SERVICE_MAX_MEMORY_MB = 400
_LOW_MEMORY_PART_COUNT = 3  # saves 2 MB, which offsets the FLAC encoder


class MemoryLimitError(CudlogError):
    """The daemon stopped because it exceeded `max_memory_mb`."""


class Daemon:
    """Logs one audio source on one clock, from `start_s` on that clock."""

    def __init__(
        self,
        config: Config,
        bundle: Bundle,
        store: DeviceStore,
        clock: ClockRow,
        read_wall_clock: Callable[[], WallClock] | None = None,
        start_s: float = 0.0,
    ) -> None:
        self._config, self._store = config, store
        restore_free_space(config)
        self._may_have_audio = bool(config.audio_mb or config.clips_mb) or any(
            config.get_directory(purpose).exists() for purpose in (AUDIO, CLIPS)
        )
        write_fault(config.db, "", "")
        self._warnings = DaemonWarnings()
        write_warnings(config.db, self._warnings)
        self._battery_monitor = BatteryMonitor(config)
        streams = [
            StreamRow(animal, bundle.identity, bundle.kinds, config.device or "", channel)
            for channel, animal in config.animals.items()
        ]
        self._writer = BufferedWriter(store, clock, streams, read_wall_clock)
        part_count = _LOW_MEMORY_PART_COUNT if config.audio_mb or config.clips_mb else 1
        self._processors = [
            ChannelProcessor(channel, bundle, self._writer, start_s, part_count)
            for channel in config.animals
        ]
        # These are imported on use: they need memory, and most devices keep no audio.
        self._audio_recorder = self._clip_recorder = None
        if config.audio_mb:
            from cudlog.daemon.audio_recorder import AudioRecorder

            self._audio_recorder = AudioRecorder(config)
        if config.clips_mb:
            from cudlog.daemon.clips import ClipRecorder

            self._clip_recorder = ClipRecorder(config)
        self._redate_audio_files()
        self._max_memory_mb = config.max_memory_mb
        if self._max_memory_mb is None and get_notify_address():  # only systemd restarts it
            self._max_memory_mb = _SERVICE_MAX_MEMORY_MB
        self._last_commit_s = start_s
        self._status_line = ""
        self._fault = ("", "")
        self._movement_count = 0

    @property
    def clock(self) -> ClockRow:
        """After a restart in the same boot, this is the stored clock."""
        return self._writer.clock

    def run(self, source: Iterable[AudioChunk | AudioGap]) -> int:
        """Log until `source` ends, and return the number of movements.

        Raises StoreError if the last commit fails, or MemoryLimitError after that commit.
        """
        notify_systemd("READY=1")
        memory_error = None
        with closing(StatusLed(self._config.led)) as led:
            for event in source:
                is_commit_due = self._is_commit_due(event)
                self._process_event(event)
                if is_commit_due:
                    self._commit_rows()
                    self._battery_monitor.poll_gauge(get_uptime_s())
                led.pattern = self._select_led_pattern()
                self._report_warnings()
                self._report_fault(event)
                self._report_status(event)
                if is_commit_due and (memory_error := self._find_memory_error()):
                    break
                del event  # frees its audio while the next chunk is captured
        notify_systemd("STOPPING=1")
        self._recognise_chunk(None)
        self._commit_rows()
        write_fault(self._config.db, "", "")
        if self._writer.error:
            lost_count = sum(len(batch.movements) for batch in self._writer.batches.values())
            raise StoreError(f"At least {lost_count} jaw movements were lost. {self._writer.error}")
        if self._clip_recorder:
            self._clip_recorder.save_clips(self._writer.clock)
        if memory_error:
            raise memory_error
        return self._movement_count

    def _is_commit_due(self, event: AudioChunk | AudioGap) -> bool:
        """Return whether to commit after `event`. Frequent gaps must not wear out the SD card."""
        if isinstance(event, AudioChunk):
            return event.duration_s >= FIRST_CHUNK_S  # a gap follows a shorter chunk
        has_state_changed = event.reason != self._processors[0].state
        return has_state_changed or event.end_s - self._last_commit_s >= CHUNK_S

    def _process_event(self, event: AudioChunk | AudioGap) -> None:
        if isinstance(event, AudioChunk):
            self._writer.set_input_name(event.input_name)
            self._recognise_chunk(event)
        else:
            self._recognise_chunk(None)
            for processor in self._processors:
                processor.process_gap(event)

    def _recognise_chunk(self, chunk: AudioChunk | None) -> None:
        """Recognise `chunk` on every channel. None ends the segment."""
        movements = {
            processor.channel: processor.process_chunk(chunk) if chunk else processor.end_segment()
            for processor in self._processors
        }
        self._movement_count += sum(map(len, movements.values()))
        if self._clip_recorder:
            self._clip_recorder.add_chunk(chunk, movements, self._writer.clock)
        if self._audio_recorder:
            self._audio_recorder.add_chunk(chunk, self._writer.clock)

    def _commit_rows(self) -> None:
        self._last_commit_s = self._processors[0].end_s
        if self._may_have_audio:
            restore_free_space(self._config)
        self._writer.commit()
        if self._writer.has_clock_changed and not self._writer.error:
            self._redate_audio_files()
        # Also after a failed commit: a restart would not fix it, and would lose the buffered rows.
        notify_systemd("WATCHDOG=1")

    def _redate_audio_files(self) -> None:
        self._writer.has_clock_changed = False
        if self._audio_recorder:
            self._audio_recorder.close_files()
        try:
            redate_files(self._store, self._config.db)
        except (StoreError, OSError) as error:
            logger.warning("The dates of the audio files were not updated: %s", error)

    def _find_memory_error(self) -> MemoryLimitError | None:
        if self._max_memory_mb and (used_mb := read_memory_bytes() / 1e6) > self._max_memory_mb:
            return MemoryLimitError(
                f"The daemon used {used_mb:.0f} MB, and max_memory_mb is {self._max_memory_mb}. "
                "It committed its rows and stopped. If this repeats, raise max_memory_mb."
            )
        return None

    def _select_led_pattern(self) -> LedPattern:
        if self._writer.error:
            return LedPattern.FAULT
        patterns = [processor.select_led_pattern() for processor in self._processors]
        return next(pattern for pattern in LedPattern if pattern in patterns)

    def _report_warnings(self) -> None:
        warnings = DaemonWarnings(
            {item.channel: fault for item in self._processors if (fault := item.monitor.fault)},
            self._audio_recorder.error if self._audio_recorder else "",
        )
        if warnings != self._warnings:
            for channel, fault in warnings.signal_faults.items():
                logger.warning("Channel %d: %s", channel, FAULT_MESSAGES[fault])
            self._warnings = warnings
            write_warnings(self._config.db, warnings)

    def _report_fault(self, event: AudioChunk | AudioGap) -> None:
        """Record for `status` the details that the database cannot show."""
        fault = ("", "")
        if self._writer.error:
            fault = (COMMIT_FAILED, str(self._writer.error))
        elif isinstance(event, AudioGap) and event.reason not in LOSS_STATES:
            fault = (event.reason, event.message)
        if fault != self._fault:
            self._fault = fault
            write_fault(self._config.db, *fault)

    def _report_status(self, event: AudioChunk | AudioGap) -> None:
        if isinstance(event, AudioGap):
            heading = "Audio was lost" if event.reason in LOSS_STATES else "Waiting for microphone"
            line = f"{heading} ({event.reason}). {event.message}"
        else:
            faults = "".join(
                f"; channel {processor.channel} is {processor.state}"
                for processor in self._processors
                if processor.state != LISTENING
            )
            line = f"Listening to {event.input_name} at {event.sample_rate} Hz{faults}."
        if line != self._status_line:
            self._status_line = line
            logger.info("%s", line)
            notify_systemd(f"STATUS={line}")
