"""Training and testing of one network as in the paper: floating point, without augmentation."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import trange

from cudlog.arrays import Float32Array, IndexArray
from cudlog_trainer.data.segments import SEGMENT_SAMPLE_RATE, LabelledSegment
from cudlog_trainer.replication.li.cleaning import compute_paper_spectrogram
from cudlog_trainer.replication.li.protocol import (
    TEST,
    TRAINING,
    VALIDATION,
    LiExperiment,
    LiRunResult,
)
from cudlog_trainer.training.classifiers.networks import build_network
from cudlog_trainer.training.classifiers.train_step import build_train_step
from cudlog_trainer.training.tensorflow_setup import keras

BATCH_SIZE = 32  # the Keras default, as is Adam's learning rate: the paper gives neither
TIMED_CLIP_COUNT = 10  # `predict` is slow, and takes about the same time for every clip


def run_training(
    experiment: LiExperiment,
    seed: int,
    segments: Sequence[LabelledSegment],
    spectrograms: Float32Array,
    subsets: IndexArray,
    progress_label: str,
) -> LiRunResult:
    """Train a network, and test the weights of the epoch with the best validation accuracy."""
    class_names, reference = np.unique(experiment.list_classes(segments), return_inverse=True)
    targets = np.eye(len(class_names), dtype=np.float32)[reference]
    training, validation, test = (
        np.flatnonzero(subsets == subset) for subset in (TRAINING, VALIDATION, TEST)
    )
    model = build_network(experiment.method, len(class_names), seed)
    train_batch = build_train_step(model, keras.optimizers.Adam())
    rng = np.random.default_rng(seed)

    def predict_classes(indices: IndexArray) -> IndexArray:
        return np.asarray(np.argmax(model(spectrograms[indices]), axis=1))

    best_accuracy, best_weights = 0.0, None
    batch_count = math.ceil(len(training) / BATCH_SIZE)
    progress = trange(experiment.epoch_count, desc=progress_label, unit="epoch", mininterval=2)
    for _ in progress:
        # `resize` completes the last batch with examples from the first.
        for batch in np.resize(rng.permutation(training), (batch_count, BATCH_SIZE)):
            train_batch(spectrograms[batch], targets[batch])
        accuracy = float(np.mean(predict_classes(validation) == reference[validation]))
        progress.set_postfix(validation=f"{accuracy:.3f}", refresh=False)
        if accuracy >= best_accuracy:
            best_accuracy, best_weights = accuracy, model.get_weights()
    model.set_weights(best_weights)
    timed_clips = [segments[index].samples for index in rng.permutation(test)[:TIMED_CLIP_COUNT]]
    return LiRunResult(
        class_names[reference[test]].tolist(),
        class_names[predict_classes(test)].tolist(),
        _measure_ms_per_s(model, timed_clips, experiment.filtered),
    )


def _measure_ms_per_s(model: Any, clips: Sequence[Float32Array], filtered: bool) -> float:
    """Return the CPU time from samples to a class, with one call of `predict` per clip."""

    def classify_clip(samples: Float32Array) -> None:
        model.predict(compute_paper_spectrogram(samples, filtered)[None], verbose=0)

    classify_clip(clips[0])  # the first call builds the graph
    start_s = time.process_time()
    for samples in clips:
        classify_clip(samples)
    return 1000 * (time.process_time() - start_s) * SEGMENT_SAMPLE_RATE / sum(map(len, clips))
