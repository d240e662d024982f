"""Identifies an audio file by its content. A name or a duration only selects candidates."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from cudlog.arrays import StructuredArray
from cudlog.audio import MIN_SAMPLE_RATE_HZ
from cudlog.audio.device_tags import read_device_tags
from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from cudlog.store.recordings import get_stream_name
from cudlog.store.rows import RECORDING
from cudlog_herd.formats.blocks import Block
from cudlog_herd.formats.inbox import find_owners
from cudlog_herd.store.database import HerdConnection, translate_corrupt_blob
from cudlog_herd.store.schema import CURRENT_STREAMS

# The header of a compressed file gives only an estimate of its duration.
_DURATION_TOLERANCE_S, _DURATION_TOLERANCE_FRACTION = 1.0, 0.02
_MIN_MOVEMENT_COUNT, _MAX_MOVEMENT_COUNT = 12, 60  # for the comparison of energies
_MAX_COMPARED_MS = 120_000
# On 35 public recordings, the right file gave at least 0.98 and any other at most 0.55.
_MIN_ENERGY_CORRELATION = 0.9


class FileMatch(NamedTuple):
    """The columns of `audio_files` that depend on a file's content."""

    clock: str
    stream_channel: int | None
    file_channel: int
    offset_s: float
    duration_s: float


@dataclass(frozen=True)
class KnownRecording:
    clock: str
    stream_key: str
    name: str
    duration_s: float
    fingerprint: str | None
    """HASH/CHANNEL. None if release 0.1.0 merged or sent the recording."""

    def has_file_of(self, other: KnownRecording) -> bool:
        """Whether both may be channels of one file."""
        hashes = {(item.fingerprint or "").partition("/")[0] for item in (self, other)}
        return self.name == other.name if "" in hashes else len(hashes) == 1


def list_known_recordings(herd: HerdConnection) -> list[KnownRecording]:
    rows = herd.execute(
        "SELECT s.clock, s.key, s.name, s.end_ms / 1000.0, r.fingerprint"
        f" FROM ({CURRENT_STREAMS}) s JOIN recordings r ON r.clock = s.clock"
    )
    return [KnownRecording(*row) for row in rows]


def match_device_file(herd: HerdConnection, path: Path) -> list[FileMatch]:
    """Match a clip or a continuous file by its tags. Raises OSError or AudioError."""
    tags = read_device_tags(path)
    query = "SELECT device FROM clocks WHERE uid = ? AND source != ?"
    if not tags or not (row := herd.execute(query, (tags.clock_uid, RECORDING)).fetchone()):
        return []
    if find_owners(path.parent) - set(row):
        raise AudioError(f"{path} claims to be from another device than its directory. Delete it.")
    with Recording(path) as audio:
        duration_s = audio.header_duration_s or audio.measure_duration_s()
    return [FileMatch(tags.clock_uid, tags.channel, 1, tags.offset_s, duration_s)]


def match_recording(
    herd: HerdConnection, path: Path, recordings: list[KnownRecording], *, is_trusted: bool
) -> list[FileMatch]:
    """Return those of `recordings` that `path` is the audio of. Raises OSError or AudioError.

    A recording without a fingerprint is matched only if `is_trusted`, because a forged stream
    could pass the weaker test.
    """
    if not recordings:
        return []
    matches, name = [], get_stream_name(path)
    with Recording(path) as audio:
        for known in recordings:
            tolerance_s = _DURATION_TOLERANCE_S + _DURATION_TOLERANCE_FRACTION * known.duration_s
            has_duration = abs(audio.header_duration_s - known.duration_s) <= tolerance_s
            channel = None
            if known.fingerprint and (has_duration or name == known.name):
                content_hash, _, number = known.fingerprint.partition("/")
                channels = {str(index): index for index in range(1, audio.channel_count + 1)}
                if content_hash == audio.compute_fingerprint():
                    channel = channels.get(number)
            elif not known.fingerprint and is_trusted and has_duration and name == known.name:
                channel = _find_channel_by_energy(audio, _read_movements(herd, known))
            if channel:
                matches.append(FileMatch(known.clock, None, channel, 0, known.duration_s))
    return matches


def _read_movements(herd: HerdConnection, recording: KnownRecording) -> StructuredArray | None:
    """Return the densest run of movements in the first day, or None if it is too short."""
    query = "SELECT packed FROM blocks WHERE stream = ? AND day = 0"
    for (data,) in herd.execute(query, (recording.stream_key,)).fetchall():
        with translate_corrupt_blob():
            movements = Block.from_bytes(data).movements
        starts_ms = movements["start_ms"]
        counts = starts_ms.searchsorted(starts_ms + _MAX_COMPARED_MS) - np.arange(len(starts_ms))
        if counts.max(initial=0) >= _MIN_MOVEMENT_COUNT:
            return movements[counts.argmax() :][: min(counts.max(), _MAX_MOVEMENT_COUNT)]
    return None


def _find_channel_by_energy(audio: Recording, movements: StructuredArray | None) -> int | None:
    """Return the channel in which the energy at the times of `movements` follows theirs."""
    if movements is None:
        return None
    first_s = movements["start_ms"][0] / 1000
    starts_s = movements["start_ms"] / 1000 - first_s
    ends_s = starts_s + movements["duration_ms"] / 1000
    correlations = []
    for channel in range(1, audio.channel_count + 1):
        audio.channel = channel
        frames = round(first_s * audio.sample_rate), round(ends_s.max() * audio.sample_rate)
        samples = soxr.resample(audio.read_range(*frames), audio.sample_rate, MIN_SAMPLE_RATE_HZ)
        bounds = (np.column_stack((starts_s, ends_s)) * MIN_SAMPLE_RATE_HZ).astype(int)
        with np.errstate(all="ignore"):
            energies = [np.var(samples[start:end]) * (end - start) for start, end in bounds]
            correlations.append(np.corrcoef(np.log(energies), movements["energy_cb"])[0, 1])
    best = int(np.nan_to_num(correlations).argmax())
    return best + 1 if correlations[best] >= _MIN_ENERGY_CORRELATION else None
