"""Expansion of an AudioMoth's triggered recordings.

The firmware replaces each pause with a marker of 256 samples. The first 32 are the bits of the
pause's length in such blocks, lowest first, as +1 or -1. The others are 0. Markers are found in the
decoded samples, so they survive renaming, removal of the tags and lossless conversion.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import SampleArray
from cudlog.audio.decoders.header import RecorderTags
from cudlog.errors import AudioError

_MARKER_FRAMES, _BIT_COUNT = 256, 32
_MAX_SKIPPED_FRAMES = 2**32  # twice what fits in the largest file that the firmware plans
_SILENCE_BLOCK_FRAMES = 2**18
_TRIGGER_COMMENT = re.compile(r"AudioMoth.{0,400}(Amplitude threshold|Frequency trigger)", re.S)


def has_trigger_name(path: Path) -> bool:
    """Whether the name has the T that the firmware appends to the time of a triggered file."""
    return bool(re.search(r"(?<!\d)\d{6}T(?![\dA-Za-z]|[-_]\d{6})", path.stem))


def has_trigger_comment(tags: RecorderTags) -> bool:
    """Whether a trigger was enabled. The comment remains after the file is expanded."""
    return bool(_TRIGGER_COMMENT.search(tags.text))


class PauseExpander:
    """Replaces the markers in the mono audio of `path` with digital silence."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.skipped_frames = 0

    def expand_blocks(self, blocks: Iterable[SampleArray]) -> Iterator[SampleArray]:
        """Yield non-empty blocks. Raises AudioError if the pauses are impossibly long."""
        pending: SampleArray | None = None
        for block in blocks:
            samples: NDArray[Any] = block if pending is None else np.concatenate([pending, block])
            unit = 1 if samples.dtype == np.int16 else 2.0**-15
            position = 0
            for index, frame_count in _find_markers(samples, unit):
                if index > position:
                    yield samples[position:index]
                yield from self._generate_silence(frame_count)
                position = index + _MARKER_FRAMES
            end, pending = len(samples), None
            if -unit <= samples[-1] <= unit:  # a marker may continue in the next block
                end = max(position, end - _MARKER_FRAMES + 1)
                pending = samples[end:]
            if end > position:
                yield samples[position:end]
        if pending is not None and len(pending):
            yield pending

    def _generate_silence(self, frame_count: int) -> Iterator[SampleArray]:
        self.skipped_frames += frame_count
        if self.skipped_frames > _MAX_SKIPPED_FRAMES:
            raise AudioError(
                f"{self._path} has AudioMoth pause markers for over {_MAX_SKIPPED_FRAMES} samples, "
                "so it is damaged. Leave it out."
            )
        for start in range(0, frame_count, _SILENCE_BLOCK_FRAMES):
            yield np.zeros(min(frame_count - start, _SILENCE_BLOCK_FRAMES), np.int16)


def _find_markers(samples: SampleArray, unit: float) -> Iterator[tuple[int, int]]:
    """Yield the index and the pause length in frames of each marker. `unit` is 1 in 16 bits."""
    # Most audio fails this faster test: of every 64th sample, a marker has three that are 0.
    is_zero = samples[:: 2 * _BIT_COUNT] == 0
    if not np.count_nonzero(is_zero[2:] & is_zero[1:-1] & is_zero[:-2]):
        return
    # Of every 32nd sample, a marker has one that is a bit and then seven that are 0.
    subsample = samples[::_BIT_COUNT]
    zero_count = _MARKER_FRAMES // _BIT_COUNT - 1
    candidates = np.flatnonzero(np.abs(subsample[:-zero_count]) == unit)
    for distance in range(1, zero_count + 1):
        candidates = candidates[subsample[candidates + distance] == 0]
    for bit_index in (candidates * _BIT_COUNT).tolist():
        first_zero = bit_index + int(
            np.argmax(samples[bit_index : bit_index + _BIT_COUNT + 1] == 0)
        )
        start = first_zero - _BIT_COUNT
        if start < 0 or start + _MARKER_FRAMES > len(samples):
            continue
        bits = samples[start:first_zero]
        # The highest bit is never set, which excludes a constant offset that ends in silence.
        if bits[-1] < 0 and (np.abs(bits) == unit).all():
            block_count = int.from_bytes(np.packbits(bits > 0, bitorder="little"), "little")
            if block_count and not samples[first_zero : start + _MARKER_FRAMES].any():
                yield start, block_count * _MARKER_FRAMES
