"""Fitting the bout model to observed tracks. Only movement times are used, not kinds."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cudlog.arrays import FloatArray, IndexArray
from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.bouts import EATING, RUMINATION, BoutModel
from cudlog_herd.bouts.features import CELL_S, Rhythm, measure_rhythm
from cudlog_herd.bouts.model import (
    DenseLayers,
    apply_softmax,
    compute_context_features,
    run_networks,
)
from cudlog_herd.bouts.window_sums import compute_window_sum
from cudlog_trainer.bouts.augmentation import (
    TrainingTrack,
    augment_track,
    sample_duty_cycle,
    simulate_tracks,
)
from cudlog_trainer.bouts.observations import UNSCORED, sample_states

MIN_OBSERVED_MIN = 30  # of each activity
SIMULATED_TRACK_COUNT = 400  # each of cows, machine ticks and scattered events
SAMPLING_RATIO_RANGES = ((2.0, 5.0), (4.0, 6.0))  # of each track's duty-cycled copies
TRAINING_CELL_COUNT = 600_000  # sampled for each network, so that long tracks take no more time

FOLD_COUNT = 3  # the rhythm stage has one network per fold
CONTEXT_NETWORK_COUNT = 3
RHYTHM_LAYER_SIZES, CONTEXT_LAYER_SIZES = (48, 24), (32, 16)
# Cells that are further from every movement are trivially idle, and are not sampled.
RHYTHM_SAMPLING_RADIUS_CELLS, CONTEXT_SAMPLING_RADIUS_CELLS = 1, 24
BATCH_SIZE = 512
WEIGHT_DECAY = 0.05
# (learning rate, epochs). The second phase reduces the variation of the weights between seeds.
TRAINING_PHASES = ((0.002, 8), (0.0002, 2))
SD_OFFSET = 0.02  # limits the gain of nearly constant features


@dataclass(frozen=True)
class ObservedTrack:
    """One recording's movement times, and an observer's bouts."""

    animal: str
    day: str
    start_s: FloatArray
    duration_s: FloatArray
    bouts: list[Label]


@dataclass(frozen=True)
class _BoutExample:
    rhythm: Rhythm
    states: IndexArray
    fold: int
    sampling_ratio: float


def fit_bout_model(
    tracks: Sequence[ObservedTrack],
    name: str,
    seed: int = 0,
    simulated_track_count: int = SIMULATED_TRACK_COUNT,
) -> BoutModel:
    """Fit a model, deterministically for a seed. Raises DataError if an activity is too short."""
    animals = sorted({track.animal for track in tracks})
    hours = {f"{kind}_h": _sum_observed_hours(tracks, kind) for kind in (RUMINATION, EATING)}
    # Random pauses in the training data make a fit reject more noise, but also more degraded
    # rumination. The model averages one fit without them and one with them.
    first, second = (
        _fit_stages(tracks, seed, simulated_track_count, has_random_pauses)
        for has_random_pauses in (False, True)
    )
    training = {"animals": len(animals), **hours, "seed": seed}
    return BoutModel(name, first[0] + second[0], first[1] + second[1], training)


def _fit_stages(
    tracks: Sequence[ObservedTrack], seed: int, simulated_track_count: int, has_random_pauses: bool
) -> tuple[tuple[DenseLayers, ...], tuple[DenseLayers, ...]]:
    """Return the networks of the rhythm stage and of the context stage."""
    animals = sorted({track.animal for track in tracks})
    rng = np.random.default_rng(seed)
    examples = []
    for index, track in enumerate(tracks):
        # Folds hold out whole animals if there are enough, and otherwise tracks.
        fold = (animals.index(track.animal) if len(animals) >= FOLD_COUNT else index) % FOLD_COUNT
        times_s = np.sort(track.start_s + track.duration_s / 2)
        examples += _build_examples(rng, augment_track(rng, times_s, track.bouts), fold)
    for index in range(simulated_track_count):
        examples += _build_examples(
            rng, simulate_tracks(rng, has_random_pauses), index % FOLD_COUNT
        )

    rhythm_networks = tuple(
        _fit_network(
            rng,
            [example for example in examples if example.fold != fold],
            lambda example: example.rhythm.features,
            RHYTHM_LAYER_SIZES,
            RHYTHM_SAMPLING_RADIUS_CELLS,
        )
        for fold in range(FOLD_COUNT)
    )

    def compute_context(example: _BoutExample) -> FloatArray:
        # Out-of-fold output, so that the context stage learns the error rate on unseen animals.
        logits = run_networks([rhythm_networks[example.fold]], example.rhythm.features)
        return compute_context_features(
            example.rhythm, apply_softmax(logits), example.sampling_ratio
        )

    context_networks = tuple(
        _fit_network(
            rng, examples, compute_context, CONTEXT_LAYER_SIZES, CONTEXT_SAMPLING_RADIUS_CELLS
        )
        for _ in range(CONTEXT_NETWORK_COUNT)
    )
    return rhythm_networks, context_networks


def _sum_observed_hours(tracks: Sequence[ObservedTrack], kind: str) -> float:
    bouts = (bout for track in tracks for bout in track.bouts if bout.kind == kind)
    total_s = sum(bout.end_s - bout.start_s for bout in bouts)
    if total_s < MIN_OBSERVED_MIN * MINUTE_S:
        raise DataError(
            f"The training tracks contain {total_s / MINUTE_S:.0f} min of {kind}. "
            f"Give at least {MIN_OBSERVED_MIN} min, and preferably several days."
        )
    return round(total_s / HOUR_S, 1)


def _build_examples(
    rng: Generator, tracks: Iterable[TrainingTrack], fold: int
) -> list[_BoutExample]:
    """Return an example for each track, and for duty-cycled copies of it."""
    examples = []
    for track in tracks:
        for ratio in (1.0, *(rng.uniform(*bounds) for bounds in SAMPLING_RATIO_RANGES)):
            times_s, bouts = track if ratio == 1 else sample_duty_cycle(rng, track, ratio)
            if len(times_s):
                rhythm = measure_rhythm(np.sort(times_s))
                cells = rhythm.first_cell + np.arange(rhythm.counts.shape[1])
                states = sample_states(bouts, (cells + 0.5) * CELL_S)
                examples.append(_BoutExample(rhythm, states, fold, ratio))
    return examples


def _fit_network(
    rng: Generator,
    examples: Sequence[_BoutExample],
    get_features: Callable[[_BoutExample], FloatArray],
    layer_sizes: tuple[int, ...],
    sampling_radius: int,
) -> DenseLayers:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    fraction = TRAINING_CELL_COUNT / sum(len(example.states) for example in examples)
    input_parts, target_parts = [], []
    for example in examples:
        mask = compute_window_sum(example.rhythm.counts[0], sampling_radius) > 0
        mask &= (example.states != UNSCORED) & (rng.random(len(mask)) < fraction)
        input_parts.append(get_features(example)[:, mask].T)
        target_parts.append(example.states[mask])
    inputs, targets = np.concatenate(input_parts), np.concatenate(target_parts)
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + np.float32(SD_OFFSET)
    inputs -= mean
    inputs /= scale
    seed = int(rng.integers(2**31))
    classifier = MLPClassifier(
        layer_sizes, alpha=WEIGHT_DECAY, batch_size=BATCH_SIZE, random_state=seed, warm_start=True
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for learning_rate, epoch_count in TRAINING_PHASES:
            classifier.set_params(learning_rate_init=learning_rate, max_iter=epoch_count)
            classifier.fit(inputs, targets)
    # The standardisation is folded into the first layer.
    weights, biases = [matrix.T for matrix in classifier.coefs_], list(classifier.intercepts_)
    weights[0] = weights[0] / scale
    biases[0] = biases[0] - weights[0] @ mean
    return tuple(
        (matrix.astype(np.float32), vector.astype(np.float32))
        for matrix, vector in zip(weights, biases, strict=True)
    )
