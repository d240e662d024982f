"""Continuous lossless audio, in a series of files for each channel. A failure is a warning."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from cudlog.audio.device_tags import DeviceTags
from cudlog.audio.flac_writer import FlacWriter
from cudlog.config import Config
from cudlog.daemon import retention
from cudlog.daemon.channel_processor import extract_channel
from cudlog.daemon.timestamping import AudioChunk
from cudlog.errors import OutputError
from cudlog.store.audio_files import AUDIO, apply_clock, find_next_number, format_file_name
from cudlog.store.rows import ClockRow
from cudlog.units import MINUTE_S

logger = logging.getLogger(__name__)

# A file has one start, so a sound card's drift of 100 ppm moves its end by 0.18 s.
MAX_FILE_S = 30 * MINUTE_S
_MAX_FILE_FRACTION = 0.1  # of the capacity: deleting the oldest files frees about this much


class AudioRecorder:
    def __init__(self, config: Config) -> None:
        self.error = ""
        """The reason why the last chunk was not kept."""
        self._config = config
        self._directory = config.get_directory(AUDIO)
        self._writers: dict[int, FlacWriter] = {}
        self._segment_frame_count = self._number = 0
        self._file_s, self._file_bytes = 0.0, 0
        self._max_file_bytes = 0.0
        self._remaining_bytes = 0  # within `audio_mb`; it saves listing the files at each chunk

    def add_chunk(self, chunk: AudioChunk | None, clock: ClockRow) -> None:
        """Write `chunk` durably. None ends the segment."""
        if not chunk or self._file_s >= MAX_FILE_S or self._file_bytes >= self._max_file_bytes:
            self.close_files()
        if not chunk:
            self._segment_frame_count = 0
            return
        with self._record_error():
            self._writers = self._writers or self._create_writers(chunk, clock)
            for channel, writer in self._writers.items():
                writer.encode_samples(extract_channel(chunk.samples, chunk.channel_count, channel))
            self._write_pending()
            self._file_s += chunk.duration_s
            self.error = ""
        self._segment_frame_count += len(chunk.samples) // (2 * chunk.channel_count)

    def close_files(self) -> None:
        """Complete the open files. The next chunk starts new ones."""
        if self._writers:
            with self._record_error():
                for writer in self._writers.values():
                    writer.finish_encoding()
                self._write_pending()
        self._writers, self._file_s, self._file_bytes = {}, 0.0, 0

    @contextmanager
    def _record_error(self) -> Iterator[None]:
        """After an error, abandon the open files. They remain valid."""
        try:
            yield
        except (OSError, OutputError) as error:
            cause = error
            if isinstance(error, OSError):
                cause = OutputError(f"{self._directory}: {error.strerror}.")
            if not self.error:
                logger.warning("Audio is not being kept. %s", cause)
            self.error = f"Audio is not being kept. {cause}"
            for writer in self._writers.values():
                writer.finish_encoding()
            self._writers, self._file_s, self._file_bytes, self._remaining_bytes = {}, 0.0, 0, 0

    def _create_writers(self, chunk: AudioChunk, clock: ClockRow) -> dict[int, FlacWriter]:
        retention.create_private_directory(self._directory)
        self._max_file_bytes = _MAX_FILE_FRACTION * retention.measure_audio_capacity(self._config)
        self._number, first_frame = find_next_number(self._directory), self._segment_frame_count
        offset_s, writers = chunk.offset_s + first_frame / chunk.sample_rate, {}
        for channel, animal in self._config.animals.items():
            tags = DeviceTags(clock.device, animal, channel, clock.uid, offset_s, first_frame)
            writers[channel] = FlacWriter(chunk.sample_rate, apply_clock(tags, clock))
        return writers

    def _write_pending(self) -> None:
        config = self._config
        byte_count = sum(writer.pending_bytes for writer in self._writers.values())
        self._remaining_bytes -= byte_count
        if self._remaining_bytes < 0:
            self._remaining_bytes = retention.enforce_size_limit(
                self._directory, config.audio_mb, byte_count
            )
        if self._remaining_bytes < 0:
            raise OutputError(
                f"audio_mb is {config.audio_mb}, which is under 10 s of audio. Raise it."
            )
        if not retention.restore_free_space(config, byte_count, [AUDIO]):
            raise OutputError(
                f"Less than min_free_mb ({config.min_free_mb}) would be free. Free some space."
            )
        for writer in self._writers.values():
            writer.write_pending(self._directory / format_file_name(self._number, writer.tags))
        self._file_bytes += byte_count
