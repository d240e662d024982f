"""Inputs and helpers for the tests of feature extraction, recognition and classifiers."""

from functools import cache
from importlib.util import find_spec

import numpy as np

from cudlog import Heard, Recogniser
from cudlog.features.config import FeatureConfig
from cudlog.formats.labels import Label
from cudlog.recognition.clip import MovementClip
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from cudlog_trainer.simulation.audio import simulate_cow
from support.environment import require
from support.trainer import add_sorting_labels

SAMPLE_RATE = FeatureConfig().sample_rate
KINDS_WITH_SORTING = ("bite", "chew", "chew-bite", "sorting")


def require_modules(*names):
    """Skip the test or module unless the optional modules are installed. None is imported."""
    require(all(map(find_spec, names)), f"needs {', '.join(names)}")


@cache
def simulate_grazing_audio(duration_s):
    """Return cached (int16 samples, labels)."""
    return simulate_cow(duration_s)


@cache
def simulate_sorting_recordings():
    """Return six cached 30 s recordings with the kinds in KINDS_WITH_SORTING."""
    recordings = []
    for seed in range(6):
        samples, labels = add_sorting_labels(*simulate_cow(30, seed=seed))
        recordings.append(AudioClip(f"cow_{seed}", samples, SAMPLE_RATE, labels))
    return recordings


def generate_noise(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def create_movement_clip(features=(), samples=()):
    samples, features = np.array(samples, np.float32), np.array(features, np.float32)
    return MovementClip(0, 1, FeatureConfig(), samples, features, np.zeros(40, np.float32))


def create_quadrant_features():
    """Return (features, kind indices, groups). Of 12 features, only 2 and 7 determine the kind."""
    features = np.random.default_rng(0).standard_normal((200, 12))
    return features, (features[:, 2] > 0) * 2 + (features[:, 7] > 0), np.arange(200) % 5


def recognise_in_chunks(samples, sample_rate, bundle, split_fractions):
    """Feed `samples` in chunks that end at the given fractions of its length."""
    recogniser, results = Recogniser(sample_rate, bundle), Heard()
    indices = sorted(round(fraction * len(samples)) for fraction in split_fractions)
    for chunk in np.split(samples, indices):
        results.extend(recogniser.feed(chunk))
    results.extend(recogniser.finish())
    return results


def score_agreement(reference, estimated):
    """Return the event scores of one recognition result against another."""
    labels = [Label(item.start_s, item.end_s, item.kind) for item in reference.movements]
    return compute_scores([pair_events(labels, estimated.movements)])
