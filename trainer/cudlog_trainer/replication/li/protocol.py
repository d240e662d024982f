"""The definition of an experiment, and its split into training, validation and test subsets.

A segment's *class* is its kind. For Table 4 it is its kind and a factor level: "bite, alfalfa".
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePath

import numpy as np
from numpy.random import Generator

from cudlog.arrays import IndexArray
from cudlog.audio.discovery import AUDIO_SUFFIXES
from cudlog.errors import DataError
from cudlog.formats.text import format_name_list
from cudlog.recognition.bundle import ClassifierMethod
from cudlog_trainer.data.datasets import MIN_LABELS_PER_KIND, AudioClip
from cudlog_trainer.data.factors import WarningCallback, read_recording_factors
from cudlog_trainer.data.segments import LabelledSegment

UNUSED, TRAINING, VALIDATION, TEST = range(-1, 3)
VALIDATION_FRACTION, TEST_FRACTION = 0.1, 0.2  # as published
MIN_RECORDINGS = 3  # for a split by recording: one per subset


@dataclass(frozen=True)
class LiExperiment:
    """One network, trained on one form of the data."""

    method: ClassifierMethod
    data_variant: str
    """One of `published.DATA_VARIANTS`."""
    factor: str
    """Empty for Table 3."""
    split: str
    """The unit of the split: "clip", as in the paper, or "recording"."""
    epoch_count: int

    @property
    def filtered(self) -> bool:
        return self.data_variant.startswith("filtered")

    @property
    def balanced(self) -> bool:
        return self.data_variant.endswith("-balanced")

    @property
    def title(self) -> str:
        return f"{self.method}, {self.factor or self.data_variant}"

    def list_classes(self, segments: Sequence[LabelledSegment]) -> list[str]:
        """Return the class of each segment."""
        if not self.factor:
            return [segment.kind for segment in segments]
        return [f"{segment.kind}, {segment.factor_levels[self.factor]}" for segment in segments]


@dataclass(frozen=True)
class LiRunResult:
    """The classes of the test segments in one run of an experiment."""

    reference: list[str]
    estimated: list[str]
    ms_per_s: float
    """CPU time per second of test audio."""


def read_factor_levels(
    recordings: Sequence[AudioClip],
    path: Path,
    factors: Sequence[str],
    emit_warning: WarningCallback,
) -> list[dict[str, str]]:
    """Return each recording's level of each factor, from the CSV file at `path`.

    Raises DataError if a recording is not listed, or shares its name with another.
    """
    factors, cells = read_recording_factors(path, factors, emit_warning)
    cell_by_name = {_remove_audio_suffix(name).casefold(): cell for name, cell in cells.items()}
    if unlisted := [clip.name for clip in recordings if clip.name.casefold() not in cell_by_name]:
        raise DataError(f"{path} does not list {format_name_list(unlisted)}. Add a row for each.")
    names = [recording.name.casefold() for recording in recordings]
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"The name {name!r} in {path} matches {count} recordings. Rename them.")
    return [dict(zip(factors, cell_by_name[name], strict=True)) for name in names]


def check_factor_counts(segments: Sequence[LabelledSegment], factor: str) -> None:
    """Raise DataError unless `factor` has several levels, each with enough labels of each kind."""
    counts = Counter((segment.kind, segment.factor_levels[factor]) for segment in segments)
    kinds, levels = (sorted(set(column)) for column in zip(*counts, strict=True))
    if len(levels) < 2:
        raise DataError(
            f"The {factor} of every recording is {levels[0]}. "
            "Add recordings with another level, or select another --factor."
        )
    for kind, level in product(kinds, levels):
        if counts[kind, level] < MIN_LABELS_PER_KIND:
            raise DataError(
                f"The kind {kind!r} has {counts[kind, level]} labels where {factor} is {level}. "
                f"Label at least {MIN_LABELS_PER_KIND}, or remove those recordings."
            )


def split_segments(
    segments: Sequence[LabelledSegment], experiment: LiExperiment, seed: int
) -> IndexArray:
    """Return each segment's subset: TRAINING, VALIDATION, TEST, or UNUSED after balancing.

    Raises DataError if a class is missing from the training or the test subset.
    """
    rng = np.random.default_rng(seed)
    classes = np.array(experiment.list_classes(segments))
    members = [rng.permutation(np.flatnonzero(classes == name)) for name in np.unique(classes)]
    if experiment.balanced:
        members = [indices[: min(map(len, members))] for indices in members]
    subsets = np.full(len(segments), UNUSED)
    by_recording = None
    if experiment.split == "recording":
        by_recording = _split_by_recording(segments, experiment.factor, rng)
    for indices in members:
        subsets[indices] = (
            _allocate_subsets(len(indices)) if by_recording is None else by_recording[indices]
        )
        if not {TRAINING, TEST} <= set(subsets[indices]):
            raise DataError(
                f"With --seed {seed}, '{classes[indices[0]]}' is not in both the training and the "
                "test recordings. Try another --seed, or label it in more recordings."
            )
    if VALIDATION not in subsets:
        raise DataError(f"With --seed {seed}, no clip is left for validation. Try another --seed.")
    return subsets


def _split_by_recording(
    segments: Sequence[LabelledSegment], factor: str, rng: Generator
) -> IndexArray:
    recordings = np.array([segment.recording_index for segment in segments])
    levels = np.array([segment.factor_levels[factor] if factor else "" for segment in segments])
    subsets = np.full(recordings.max() + 1, UNUSED)
    for level in np.unique(levels):
        shuffled = rng.permutation(np.unique(recordings[levels == level]))
        if len(shuffled) < MIN_RECORDINGS:
            condition = f" where {factor} is {level}" if factor else ""
            raise DataError(
                f"A split by recording needs {MIN_RECORDINGS} recordings{condition}, "
                f"not {len(shuffled)}. Add more."
            )
        subsets[shuffled] = _allocate_subsets(len(shuffled))
    return np.asarray(subsets[recordings])


def _allocate_subsets(item_count: int) -> IndexArray:
    validation_count = max(1, round(item_count * VALIDATION_FRACTION))
    test_count = max(1, round(item_count * TEST_FRACTION))
    counts = [item_count - validation_count - test_count, validation_count, test_count]
    return np.repeat([TRAINING, VALIDATION, TEST], counts)


def _remove_audio_suffix(name: str) -> str:
    return PurePath(name).stem if PurePath(name).suffix.lower() in AUDIO_SUFFIXES else name
