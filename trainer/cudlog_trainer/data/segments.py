"""The audio under each label: the input of the experiments that use no detector."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import soxr

from cudlog.arrays import Float32Array
from cudlog.errors import DataError
from cudlog.features.config import FeatureConfig
from cudlog_trainer.data.datasets import AudioClip, select_kinds

SEGMENT_SAMPLE_RATE = FeatureConfig().sample_rate


class LabelledSegment(NamedTuple):
    """The audio under one label, at SEGMENT_SAMPLE_RATE."""

    samples: Float32Array
    recording_index: int
    kind: str
    factor_levels: Mapping[str, str]
    """The recording's level of each factor, such as {"species": "alfalfa"}."""


def extract_segments(
    recordings: Sequence[AudioClip], factor_levels: Sequence[Mapping[str, str]] = ()
) -> list[LabelledSegment]:
    """Return a segment for each label of known kind. `factor_levels` has one item per recording.

    Raises DataError if there are fewer than two kinds, or too few labels of a kind.
    """
    kinds = select_kinds(recordings)
    check_multiple_kinds(kinds)
    segments = []
    for index, recording in enumerate(recordings):
        audio = soxr.resample(recording.samples, recording.sample_rate, SEGMENT_SAMPLE_RATE)
        levels = factor_levels[index] if factor_levels else {}
        for start_s, end_s, kind in recording.labels:
            start, stop = round(start_s * SEGMENT_SAMPLE_RATE), round(end_s * SEGMENT_SAMPLE_RATE)
            if kind in kinds and len(samples := audio[start:stop]):
                segments.append(LabelledSegment(samples, index, kind, levels))
    return segments


def check_multiple_kinds(kinds: Sequence[str]) -> None:
    """Raise DataError if there is only one kind to classify."""
    if len(kinds) < 2:
        raise DataError(f"Every label has the kind {kinds[0]!r}. Label at least two kinds.")
