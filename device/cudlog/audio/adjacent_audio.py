"""The audio before and after one of the daemon's files, read from the files beside it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from cudlog.audio.device_tags import DeviceTags, read_device_tags

_READ_ERRORS = (OSError, soundfile.LibsndfileError)


def read_preceding_samples(path: Path, tags: DeviceTags, frame_count: int) -> NDArray[np.int16]:
    """Return the `frame_count` samples before the file. Those that are not found are 0."""
    samples = np.zeros(frame_count, np.int16)
    first_frame, end_frame = tags.first_frame - frame_count, tags.first_frame
    with suppress(*_READ_ERRORS):
        for audio, start_frame in _open_adjacent_files(path, tags, -1):
            if end_frame <= first_frame or start_frame + audio.frames != end_frame:
                break
            start_frame += audio.seek(max(first_frame - start_frame, 0))
            audio.read(out=samples[start_frame - first_frame : end_frame - first_frame])
            end_frame = start_frame
    return samples


def read_following_samples(
    path: Path, tags: DeviceTags, file_frame_count: int, frame_count: int
) -> NDArray[np.int16]:
    """Return up to `frame_count` samples after the file, which has `file_frame_count`."""
    samples = np.zeros(0, np.int16)
    with suppress(*_READ_ERRORS):
        for audio, start_frame in _open_adjacent_files(path, tags, 1):
            is_next = start_frame == tags.first_frame + file_frame_count + len(samples)
            if not is_next or len(samples) == frame_count:
                break
            samples = np.append(samples, audio.read(frame_count - len(samples), "int16"))
    return samples


def _open_adjacent_files(
    path: Path, tags: DeviceTags, step: int
) -> Iterator[tuple[soundfile.SoundFile, int]]:
    """Yield each file of the same clock and channel, by number, with its `first_frame`."""
    number = path.name.partition("-")[0]
    while number.isdecimal():
        number = f"{int(number) + step:06}"
        for other_path in path.parent.glob(f"{number}-*.flac"):
            other = read_device_tags(other_path)
            if other and (other.clock_uid, other.channel) == (tags.clock_uid, tags.channel):
                with other_path.open("rb") as file, soundfile.SoundFile(file) as audio:
                    yield audio, other.first_frame
                break
        else:
            return
