"""Short FLAC clips with label tracks, for review and retraining. A lost clip is only a warning."""

import logging
import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cudlog.audio.device_tags import DeviceTags
from cudlog.audio.flac_writer import FlacWriter
from cudlog.config import Config
from cudlog.daemon import retention
from cudlog.daemon.channel_processor import extract_channel
from cudlog.daemon.timestamping import AudioChunk
from cudlog.errors import OutputError
from cudlog.formats.track_writer import Label, write_track
from cudlog.movements import JawMovement
from cudlog.store import audio_files
from cudlog.store.audio_files import CLIPS, LEAST_CONFIDENT, RANDOM
from cudlog.store.rows import ClockRow
from cudlog.units import MINUTE_S

logger = logging.getLogger(__name__)

type MovementsByChannel = Mapping[int, Sequence[JawMovement]]

_MIN_MOVEMENT_COUNT = 3  # for the least confident clip; fewer are usually not chewing
_LABEL_BYTES = 100  # an upper bound for one line of a label track


class _SelectedClip(NamedTuple):
    writer: FlacWriter
    """Holds the audio, compressed to save memory."""
    start_s: float
    end_s: float
    """Both count from the start of the segment."""
    confidence: float
    labels: list[Label]

    def add_labels(self, movements: Sequence[JawMovement]) -> None:
        start_s, end_s = self.start_s, self.end_s
        self.labels.extend(
            Label(max(item.start_s - start_s, 0), min(item.end_s, end_s) - start_s, item.kind)
            for item in movements
            if item.end_s > start_s and item.start_s < end_s
        )


class ClipRecorder:
    """Saves two chunks per period, from all channels: a random one and the least confident one.

    The random one does not depend on the model, so it also shows the chewing that was missed.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._selected: dict[str, _SelectedClip] = {}
        self._incomplete_clips: list[_SelectedClip] = []
        self._segment_s = self._period_s = self._candidates_s = 0.0

    def add_chunk(
        self, chunk: AudioChunk | None, movements: MovementsByChannel, clock: ClockRow
    ) -> None:
        """Add a chunk, or None at the end of a segment, and the movements that it finalised."""
        # Results lag the audio, so only now are all movements of the previous chunk known.
        for clip in self._incomplete_clips:
            clip.add_labels(movements[clip.writer.tags.channel])
        self._incomplete_clips.clear()
        if self._period_s >= MINUTE_S * self._config.clip_every_min:
            self.save_clips(clock)
        if chunk:
            for channel, channel_movements in movements.items():
                self._add_candidate(chunk, channel, channel_movements, clock)
            self._period_s += chunk.duration_s
        self._segment_s = self._segment_s + chunk.duration_s if chunk else 0.0

    def save_clips(self, clock: ClockRow) -> None:
        """Save the selected clips, and start a new period."""
        selected, self._selected, self._candidates_s, self._period_s = self._selected, {}, 0.0, 0.0
        if selected.get(RANDOM) is selected.get(LEAST_CONFIDENT):
            selected.pop(LEAST_CONFIDENT, None)
        try:
            for criterion, clip in selected.items():
                _write_clip(self._config, criterion, clip, clock)
        except (OSError, OutputError) as error:
            logger.warning("A clip was not saved: %s", error)

    def _add_candidate(
        self, chunk: AudioChunk, channel: int, movements: Sequence[JawMovement], clock: ClockRow
    ) -> None:
        start_s = self._segment_s
        movements = [movement for movement in movements if movement.end_s > start_s]
        confidence = sum(movement.confidence for movement in movements) / max(len(movements), 1)
        least_confident = self._selected.get(LEAST_CONFIDENT)
        criteria = []
        if len(movements) >= _MIN_MOVEMENT_COUNT and (
            not least_confident or confidence < least_confident.confidence
        ):
            criteria.append(LEAST_CONFIDENT)
        self._candidates_s += chunk.duration_s
        if random.random() * self._candidates_s < chunk.duration_s:  # weighted reservoir sampling
            criteria.append(RANDOM)
        if not criteria:
            return
        animal, offset_s = self._config.animals[channel], chunk.offset_s + start_s
        tags = DeviceTags(clock.device, animal, channel, clock.uid, offset_s, first_frame=0)
        try:
            writer = FlacWriter(chunk.sample_rate, tags)
            writer.encode_samples(extract_channel(chunk.samples, chunk.channel_count, channel))
            writer.finish_encoding()
        except OutputError as error:
            logger.warning("A clip was not saved: %s", error)
            return
        clip = _SelectedClip(writer, start_s, start_s + chunk.duration_s, confidence, [])
        clip.add_labels(movements)
        self._incomplete_clips.append(clip)
        self._selected |= dict.fromkeys(criteria, clip)


def _write_clip(config: Config, criterion: str, clip: _SelectedClip, clock: ClockRow) -> None:
    directory, writer = config.get_directory(CLIPS), clip.writer
    retention.create_private_directory(directory)
    writer.tags = audio_files.apply_clock(writer.tags, clock)
    number = audio_files.find_next_number(directory)
    path = directory / audio_files.format_file_name(number, writer.tags, criterion)
    byte_count = writer.pending_bytes + _LABEL_BYTES * len(clip.labels)
    is_within_limit = retention.enforce_size_limit(directory, config.clips_mb, byte_count) >= 0
    if is_within_limit and retention.restore_free_space(config, byte_count):
        write_track(path.with_suffix(".txt"), clip.labels)
        writer.write_pending(path)
