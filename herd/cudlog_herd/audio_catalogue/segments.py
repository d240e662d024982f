"""An animal's audio on the time axis. Times are Unix seconds."""

import math
from bisect import bisect
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

import numpy as np
import soxr

from cudlog.arrays import Float32Array
from cudlog.audio import MIN_SAMPLE_RATE_HZ
from cudlog.audio.device_tags import read_device_tags
from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from cudlog.store.recording_paths import decode_path
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.audio_catalogue.paths import get_herd_directory, read_stamp
from cudlog_herd.intervals import Intervals, merge_intervals
from cudlog_herd.store.allocations import UNASSIGNED_PREFIX
from cudlog_herd.store.database import HerdConnection

_MIN_SEGMENT_S = 0.002  # adjacent files overlap by the rounding of their times
_RESAMPLER_MARGIN_S = 0.02  # makes consecutive reads join without a click

_FILES = f"""
    FROM shares a JOIN blocks b ON b.id = a.block JOIN streams s ON s.key = b.stream
    JOIN clocks c ON c.uid = s.clock JOIN audio_files f ON f.clock = s.clock
    WHERE coalesce(f.stream_channel, s.channel) = s.channel
    AND f.offset_s < a.end_s - c.origin_utc
    AND f.offset_s + f.duration_s > a.start_s - c.origin_utc
    AND a.animal NOT GLOB '{UNASSIGNED_PREFIX}*'"""


@dataclass(frozen=True)
class AudioSegment:
    """The part of one file that is one animal's."""

    start_s: float
    end_s: float
    path: Path
    channel: int
    file_start_s: float
    file_duration_s: float
    clock: str
    device: str
    model: str
    is_recording: bool
    """False for a file that a device wrote."""


def list_animals_with_audio(herd: HerdConnection) -> list[str]:
    return [name for (name,) in herd.execute(f"SELECT DISTINCT a.animal {_FILES} ORDER BY 1")]


def find_audio_intervals(herd: HerdConnection, animal: str) -> Intervals:
    """Return all time that had audio at the last search. No file is examined."""
    rows = herd.execute(
        "SELECT max(a.start_s, c.origin_utc + f.offset_s),"
        f" min(a.end_s, c.origin_utc + f.offset_s + f.duration_s) {_FILES} AND a.animal = ?",
        (animal,),
    )
    return merge_intervals(rows.fetchall())


def list_audio_segments(
    herd: HerdConnection, animal: str, start_s: float = -math.inf, end_s: float = math.inf
) -> list[AudioSegment]:
    """Return disjoint segments in time order, of the files that are unchanged since their match.

    They include excluded and unobserved time. Of overlapping sources, the first in the timeline's
    order of precedence is used.
    """
    rows = herd.execute(
        "SELECT max(a.start_s, :start, c.origin_utc + f.offset_s),"
        " min(a.end_s, :end, c.origin_utc + f.offset_s + f.duration_s), f.path, f.stamp,"
        " f.file_channel, c.origin_utc + f.offset_s, f.duration_s, c.uid, c.device, s.model,"
        f" f.stream_channel IS NULL {_FILES} AND a.animal = :animal AND a.end_s > :start"
        " AND a.start_s > :min_start AND a.start_s < :end"
        " AND c.origin_utc + f.offset_s < :end"
        " AND c.origin_utc + f.offset_s + f.duration_s > :start"
        " ORDER BY a.excluded IS NOT NULL, a.assigned DESC, c.origin_utc + s.start_ms / 1000.0,"
        " s.key, f.offset_s",
        {"animal": animal, "start": start_s, "end": end_s, "min_start": start_s - 2 * DAY_S},
    ).fetchall()
    root, segments = get_herd_directory(herd), list[AudioSegment]()
    for first_s, last_s, stored_path, stamp, *fields, is_recording in rows:
        if read_stamp(path := decode_path(stored_path, root)) == stamp:
            fields.append(bool(is_recording))
            segment = AudioSegment(first_s, last_s, path, *fields)
            _insert_uncovered(segments, segment)
    return segments


def read_audio(
    herd: HerdConnection, animal: str, start_s: float, end_s: float, sample_rate: int = 16_000
) -> Float32Array:
    """Return mono samples, with zeros where there is no audio. Raises AudioError or OSError."""
    samples = np.zeros(round((end_s - start_s) * sample_rate), np.float32)
    for segment in list_audio_segments(herd, animal, start_s, end_s):
        first, stop = (round((s - start_s) * sample_rate) for s in (segment.start_s, segment.end_s))
        part = _read_segment(segment, sample_rate)[: len(samples[first:stop])]
        samples[first : first + len(part)] = part
    return samples


def prepare_seeking(herd: HerdConnection, animal: str, start_s: float, end_s: float) -> None:
    """Read the start of each long file in the range, which makes an MP3 file build its index."""
    for segment in list_audio_segments(herd, animal, start_s, end_s):
        if segment.file_duration_s > HOUR_S:  # a shorter one is indexed within 0.1 s
            with suppress(AudioError, OSError):  # the read that needs the audio reports it
                _read_segment(replace(segment, end_s=segment.start_s), MIN_SAMPLE_RATE_HZ)


def _insert_uncovered(segments: list[AudioSegment], new: AudioSegment) -> None:
    """Insert the parts of `new` that the sorted, disjoint `segments` do not cover."""
    index, start_s = bisect(segments, new.start_s, key=attrgetter("end_s")), new.start_s
    while start_s < new.end_s:
        following = segments[index] if index < len(segments) else None
        end_s = min(new.end_s, following.start_s if following else math.inf)
        if end_s - start_s > _MIN_SEGMENT_S:
            segments.insert(index, replace(new, start_s=start_s, end_s=end_s))
            index += 1
        start_s, index = following.end_s if following else math.inf, index + 1


def _read_segment(segment: AudioSegment, sample_rate: int) -> Float32Array:
    if not segment.is_recording:
        # A device can replace a file in the inbox, and give the new one the same stamp.
        tags = read_device_tags(segment.path)
        if not tags or tags.clock_uid != segment.clock:
            raise AudioError(f"{segment.path} has changed. Search for audio again.")
    offset_s = segment.start_s - segment.file_start_s
    margin_s = min(_RESAMPLER_MARGIN_S, max(offset_s, 0))
    duration_s = margin_s + segment.end_s - segment.start_s + _RESAMPLER_MARGIN_S
    with Recording(segment.path, segment.channel) as audio:
        samples = audio.read_range(
            max(round((offset_s - margin_s) * audio.sample_rate), 0),
            round(duration_s * audio.sample_rate),
            segment.file_duration_s,
        )
        resampled: Float32Array = soxr.resample(samples, audio.sample_rate, sample_rate)
    return resampled[round(margin_s * sample_rate) :]
