"""Reverberation and automatic gain control, for training and for the test conditions."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from cudlog.arrays import Float32Array
from cudlog_trainer.simulation.signals import compute_rms

ENVELOPE_RATE_HZ = 400  # resolves an attack of a few milliseconds
ENVELOPE_FLOOR = 1e-3  # of the mean power: limits the gain that silence receives


def add_reverberation(
    samples: Float32Array, sample_rate: int, rng: Generator, *, rt60_s: float, direct_db: float
) -> Float32Array:
    """Convolve `samples` with an impulse followed by exponentially decaying noise.

    The noise decays by 60 dB in `rt60_s`. `direct_db` is the direct-to-reverberant energy ratio.
    """
    count = round(rt60_s * sample_rate)
    response = rng.standard_normal(count) * np.logspace(0, -3, count)
    response /= np.linalg.norm(response)
    response[0] = 10 ** (direct_db / 20)
    return np.asarray(signal.oaconvolve(samples, response.astype(np.float32))[: len(samples)])


def apply_automatic_gain(
    samples: Float32Array, sample_rate: int, *, ratio: float, attack_s: float, release_s: float
) -> Float32Array:
    """Compress the level of `samples` by `ratio`, in dB. The output level is arbitrary."""
    window = sample_rate // ENVELOPE_RATE_HZ
    powers = np.square(samples[: len(samples) // window * window]).reshape(-1, window).mean(axis=1)
    attack, release = attack_s * ENVELOPE_RATE_HZ, release_s * ENVELOPE_RATE_HZ
    envelope = [level := compute_rms(samples) ** 2]
    for power in powers.tolist():
        level += (power - level) / (attack if power > level else release)
        envelope.append(level)
    gains = (np.array(envelope) / envelope[0] + ENVELOPE_FLOOR) ** ((1 / ratio - 1) / 2)
    positions = np.arange(len(samples)) / window + 1
    return np.asarray(samples * np.interp(positions, np.arange(len(gains)), gains), np.float32)
