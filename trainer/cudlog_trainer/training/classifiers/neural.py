"""Training of Li et al.'s networks for a bundle: on the detector's clips, with augmentation."""

import math
from itertools import batched, islice
from typing import Any

import numpy as np
from numpy.random import Generator
from tqdm import tqdm, trange

from cudlog.arrays import Float32Array, IndexArray
from cudlog.features.normalisation import FEATURE_MAX
from cudlog.recognition.bundle import ClassifierMethod
from cudlog.recognition.classifiers.neural import INPUT_FRAMES, compute_spectrograms
from cudlog_trainer.training.classifiers.dataset import ClassifierDataset
from cudlog_trainer.training.classifiers.networks import BAND_COUNT, build_network
from cudlog_trainer.training.classifiers.train_step import build_train_step
from cudlog_trainer.training.tensorflow_setup import keras

DEFAULT_STEPS = 1250  # Conv2D scores no better with twice as many
VARIANT_COUNT = 8  # of each recording, for DEFAULT_STEPS; fewer steps use proportionally fewer
MAX_EXAMPLES = 60_000  # as many as a run draws; their spectrograms take 370 MB
CONVERSION_BATCH_SIZE = 256  # small, because each clip is a view of minutes of audio
BATCH_SIZE = 48
LEARNING_RATE = 2e-3
WARMUP_DIVISOR = 20  # the learning rate rises during the first twentieth of the steps
WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.06  # lowers confidence to match accuracy
MAX_SHIFT_FRAMES = 6  # the detector locates a midpoint only to one step, which is 7 frames here
MAX_LOG_STRETCH = 0.15  # chewing speed differs between cows
RIPPLE_STD = 0.4  # in log power, for each smooth curve across the bands in RIPPLE_BASIS
RIPPLE_BASIS = np.cos(np.outer(range(4), np.linspace(0, np.pi, BAND_COUNT)))


def train_network(
    method: ClassifierMethod, dataset: ClassifierDataset, step_count: int | None = None
) -> Any:
    """Return the trained floating-point Keras model."""
    step_count = step_count or DEFAULT_STEPS
    variant_count = math.ceil(VARIANT_COUNT * min(1, step_count / DEFAULT_STEPS))
    spectrograms, kind_indices = _collect_spectrograms(dataset, variant_count)
    kind_count = len(dataset.kinds)
    one_hot = np.eye(kind_count, dtype=np.float32)[kind_indices]
    targets = one_hot * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / kind_count
    model = build_network(method, kind_count, dataset.seed)
    warmup_steps = step_count // WARMUP_DIVISOR
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, step_count - warmup_steps, warmup_target=LEARNING_RATE, warmup_steps=warmup_steps
    )
    train_batch = build_train_step(
        model, keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY, global_clipnorm=1.0)
    )
    rng = np.random.default_rng(dataset.seed)
    progress = trange(step_count, desc=f"Training {method}", unit="step", mininterval=2)
    for _ in progress:
        batch = rng.integers(len(spectrograms), size=BATCH_SIZE)
        loss = train_batch(_augment_spectrograms(spectrograms[batch], rng), targets[batch])
        progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
    return model


def _collect_spectrograms(
    dataset: ClassifierDataset, variant_count: int
) -> tuple[Float32Array, IndexArray]:
    examples = islice(dataset.generate_examples(variant_count), MAX_EXAMPLES)
    spectrograms, kind_indices = [], []
    with tqdm(examples, "Extracting clips", unit="clip", mininterval=2) as progress:
        for batch in batched(progress, CONVERSION_BATCH_SIZE, strict=False):
            spectrograms.append(compute_spectrograms([example.clip for example in batch]))
            kind_indices += [example.kind_index for example in batch]
    return np.concatenate(spectrograms), np.array(kind_indices)


def _augment_spectrograms(spectrograms: Float32Array, rng: Generator) -> Float32Array:
    """Apply a random time stretch, time shift and frequency response to each spectrogram."""
    count = len(spectrograms)
    stretches = np.exp(rng.uniform(-MAX_LOG_STRETCH, MAX_LOG_STRETCH, (count, 1)))
    centres = INPUT_FRAMES / 2 + rng.uniform(-MAX_SHIFT_FRAMES, MAX_SHIFT_FRAMES, (count, 1))
    frames = np.rint((np.arange(INPUT_FRAMES) - INPUT_FRAMES / 2) * stretches + centres)
    warped = spectrograms[np.arange(count)[:, None], frames.clip(0, INPUT_FRAMES - 1).astype(int)]
    responses = rng.normal(0, RIPPLE_STD, (count, 1, len(RIPPLE_BASIS))) @ RIPPLE_BASIS
    return np.asarray((warped + responses * (warped > 0)).clip(0, FEATURE_MAX), np.float32)
