"""Execution of experiments. Each finished run is cached under a hash of its inputs."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from cudlog.arrays import Float32Array
from cudlog.errors import DataError
from cudlog.system.atomic_write import write_atomically
from cudlog_trainer.data.factors import WarningCallback
from cudlog_trainer.data.segments import LabelledSegment
from cudlog_trainer.replication.li.cleaning import compute_paper_spectrogram
from cudlog_trainer.replication.li.protocol import LiExperiment, LiRunResult, split_segments

TRAINING_VERSION = 1
"""Increment it when a change to the networks or their training invalidates cached runs."""


def run_experiments(
    segments: Sequence[LabelledSegment],
    experiments: Sequence[LiExperiment],
    seeds: Sequence[int],
    cache_directory: Path,
    emit_warning: WarningCallback,
) -> dict[LiExperiment, list[LiRunResult]]:
    """Return one result per seed for each experiment. Any DataError precedes all training."""
    splits = {
        (experiment, seed): split_segments(segments, experiment, seed)
        for experiment, seed in product(experiments, seeds)
    }
    spectrograms_by_filter = {
        filtered: np.stack([compute_paper_spectrogram(item.samples, filtered) for item in segments])
        for filtered in {experiment.filtered for experiment in experiments}
    }
    _check_gated_count(list(spectrograms_by_filter.values()), emit_warning)
    cache_directory.mkdir(parents=True, exist_ok=True)
    results: dict[LiExperiment, list[LiRunResult]] = {experiment: [] for experiment in experiments}
    for number, ((experiment, seed), subsets) in enumerate(splits.items(), 1):
        spectrograms = spectrograms_by_filter[experiment.filtered]
        classes = experiment.list_classes(segments)
        settings = [TRAINING_VERSION, experiment, seed, classes, subsets.tolist()]
        key = xxhash.xxh3_64_hexdigest(msgspec.json.encode(settings) + spectrograms.tobytes())
        path = cache_directory / f"{experiment.method}-{experiment.data_variant}-{key}.json"
        label = f"{number}/{len(splits)} {experiment.title}, seed {seed}"
        if result := _read_cached_result(path):
            emit_warning(f"{label}: reused from an earlier run.")
        else:
            # TensorFlow takes seconds to import, and a cached run does not need it.
            from cudlog_trainer.replication.li.paper_training import run_training

            result = run_training(experiment, seed, segments, spectrograms, subsets, label)
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(msgspec.json.encode(result))
        results[experiment].append(result)
    return results


def _read_cached_result(path: Path) -> LiRunResult | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=LiRunResult)
    except FileNotFoundError, msgspec.DecodeError:
        return None


def _check_gated_count(variants: Sequence[Float32Array], emit_warning: WarningCallback) -> None:
    clip_count = len(variants[0])
    empty_count = max(int((~spectrograms.any(axis=(1, 2))).sum()) for spectrograms in variants)
    message = f"The paper's fixed gate removes all audio from {empty_count} of {clip_count} clips."
    if empty_count > clip_count / 2:
        raise DataError(f"{message} Amplify all recordings by the same gain.")
    if empty_count:
        emit_warning(f"{message} They are included as silence.")
