"""Small labelled data sets of simulated audio."""

from importlib.util import find_spec

import numpy as np
import soundfile

from cudlog.formats.labels import Label, write_track
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.simulation import noises
from cudlog_trainer.simulation.audio import simulate_cow, synthesise_audio
from cudlog_trainer.simulation.signals import SAMPLE_RATE, mix_at
from support.environment import require


def write_dataset(directory, count=5, duration_s=30, transform=None):
    """Write cow_N.wav and cow_N.txt. `transform` maps (samples, labels) to new ones."""
    directory.mkdir()
    for seed in range(count):
        samples, labels = simulate_cow(duration_s, seed=seed)
        if transform:
            samples, labels = transform(samples, labels)
        soundfile.write(directory / f"cow_{seed}.wav", samples, SAMPLE_RATE)
        write_track(directory / f"cow_{seed}.txt", labels)
    return directory


def write_noise(directory):
    """Write five clips of each of two categories. Cross-validation never trains on `water`."""
    rng = np.random.default_rng(0)
    generators = {"calls": noises.generate_cow_calls, "water": noises.generate_knocking}
    for category, generate in generators.items():
        (directory / category).mkdir(parents=True)
        for index in range(5):
            samples = generate(3, rng).clip(-1, 1)
            soundfile.write(directory / category / f"{index}.flac", samples, SAMPLE_RATE)
    return directory


def add_sorting_labels(samples, labels):
    """Turn every fourth movement into `sorting`, a chew with a chirp that no model knows."""
    labels = [
        Label(start_s, end_s, "sorting" if index % 4 == 0 else kind)
        for index, (start_s, end_s, kind) in enumerate(labels)
    ]
    audible = [label._replace(kind=label.kind.replace("sorting", "chew")) for label in labels]
    samples = synthesise_audio(audible, len(samples) / SAMPLE_RATE, len(labels)) / np.float32(32768)
    time_s = np.arange(SAMPLE_RATE // 3) / SAMPLE_RATE
    chirp = 0.05 * np.sin(2 * np.pi * (600 + 1500 * time_s) * time_s) * np.hanning(len(time_s))
    for start_s, end_s, kind in labels:
        if kind == "sorting":
            mix_at(samples, chirp, (start_s + end_s) / 2 - 0.15)
    return samples.clip(-1, 1), labels


def create_clip(duration_s=10, seed=0):
    """Return a simulated labelled clip, without writing files."""
    samples, labels = simulate_cow(duration_s, seed=seed)
    return AudioClip(f"cow_{seed}", samples / np.float32(32768), SAMPLE_RATE, labels)


def require_train_extra():
    """Skip the test if the train extra is absent. TensorFlow is not imported."""
    require(find_spec("tensorflow"), "needs the train extra")
