"""Synthetic audio of jaw movements.

A chew is quiet noise with a smooth envelope. A bite is a shorter, louder burst with more high
frequencies, plus a low-frequency impact from the head movement. A chew-bite is both, in order.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cudlog.arrays import Float32Array
from cudlog.formats.labels import Label
from cudlog.movements import BITE, CHEW
from cudlog_trainer.simulation.signals import SAMPLE_RATE, apply_gain_curve, mix_at, normalise_rms
from cudlog_trainer.simulation.timeline import simulate_activity

# Spectra estimated from plots of grazing recordings: the gain at each of SPECTRUM_HZ.
SPECTRUM_HZ = (0, 100, 250, 500, 1000, 2000, 4000, 6000, 8000, 11025)
FLOOR_DB = (0, 0, -3, -14, -27, -34, -37, -38, -39, -39)
CHEW_DB = (-5, 0, 0, -5, -15, -22, -27, -35, -45, -50)
BITE_DB = (-8, -2, 0, -2, -9, -17, -22, -29, -38, -45)
FLOOR_RMS, CHEW_RMS, BITE_RMS = 0.005, 0.025, 0.2
FLOOR_LOOP_S = 5.9  # the noise floor repeats, which keeps its FFT at 131,072 points
VARIANT_COUNT = 24  # distinct waveforms of a chew, and of a bite
# The spectrum changes as the mouth closes. Noise with a constant spectrum resembles breathing.
MOUTH_SHAPE_COUNT, MOUTH_GAIN_SD_DB = 3, 4
CRACKLE_SAMPLES = 110  # the gain changes every 5 ms, as individual fibres break


def simulate_cow(
    duration_s: float, activity: str = "grazing", seed: int = 0
) -> tuple[NDArray[np.int16], list[Label]]:
    """Return audio at SAMPLE_RATE and its true movements, for one of `timeline.ACTIVITIES`."""
    labels = simulate_activity(activity, duration_s, seed).to_labels()
    return synthesise_audio(labels, duration_s, seed), labels


def synthesise_audio(labels: list[Label], duration_s: float, seed: int = 0) -> NDArray[np.int16]:
    """Return audio at SAMPLE_RATE with one movement for each label."""
    rng = np.random.default_rng(seed)
    floor = _generate_noise(rng, FLOOR_LOOP_S, FLOOR_DB) * np.float32(FLOOR_RMS)
    audio = np.resize(floor, round(duration_s * SAMPLE_RATE))
    chews = [_generate_chew(rng) for _ in range(VARIANT_COUNT)]
    bites = [_generate_bite(rng) for _ in range(VARIANT_COUNT)]
    for start_s, end_s, kind in labels:
        midpoint_s = (start_s + end_s) / 2
        if kind != BITE:
            offset_s = -0.1 if kind == CHEW else -0.17
            mix_at(audio, chews[rng.integers(VARIANT_COUNT)], midpoint_s + offset_s)
        if kind != CHEW:
            offset_s = -0.02 if kind == BITE else 0.08
            mix_at(audio, bites[rng.integers(VARIANT_COUNT)], midpoint_s + offset_s)
    audio *= 32767  # in place: a copy of a long recording costs more than the arithmetic
    return audio.clip(-32767, 32767, out=audio).astype(np.int16)


def _generate_noise(rng: Generator, duration_s: float, gains_db: tuple[int, ...]) -> Float32Array:
    white = rng.standard_normal(round(duration_s * SAMPLE_RATE))
    return normalise_rms(apply_gain_curve(white, SPECTRUM_HZ, gains_db))


def _vary_spectrum(rng: Generator, noise: Float32Array) -> Float32Array:
    """Cross-fade between randomly filtered copies of `noise`."""
    position = np.linspace(0, MOUTH_SHAPE_COUNT - 1, len(noise), dtype=np.float32)
    grid_hz = np.geomspace(100, 8000, 12)
    faded_copies = [
        apply_gain_curve(noise, grid_hz, rng.normal(0, MOUTH_GAIN_SD_DB, len(grid_hz)))
        * (1 - abs(position - index)).clip(0)
        for index in range(MOUTH_SHAPE_COUNT)
    ]
    return normalise_rms(np.sum(faded_copies, axis=0))


def _draw_crackle_gain(rng: Generator, sample_count: int, log_sd: float) -> Float32Array:
    knots = rng.lognormal(-(log_sd**2), log_sd, sample_count // CRACKLE_SAMPLES + 2)
    position = np.arange(sample_count) / CRACKLE_SAMPLES
    return np.interp(position, np.arange(len(knots)), knots).astype(np.float32)


def _generate_chew(rng: Generator) -> Float32Array:
    noise = _vary_spectrum(rng, _generate_noise(rng, rng.uniform(0.28, 0.36), CHEW_DB))
    envelope = np.nan_to_num(np.sin(np.pi * np.linspace(0, 1, len(noise)) ** 1.3) ** 1.5)
    gain = CHEW_RMS * rng.lognormal(0, 0.2)
    crackle = _draw_crackle_gain(rng, len(noise), 0.4)
    return np.asarray(noise * envelope * crackle * gain, np.float32)


def _generate_bite(rng: Generator) -> Float32Array:
    noise = _vary_spectrum(rng, _generate_noise(rng, 0.22, BITE_DB))
    time_s = np.arange(len(noise)) / SAMPLE_RATE - rng.uniform(0.06, 0.1)
    envelope = np.exp(np.minimum(time_s / 0.018, -time_s / 0.022))
    gain = BITE_RMS * rng.lognormal(0, 0.25)
    impact = 0.4 * np.sin(2 * np.pi * rng.uniform(35, 70) * time_s.clip(0)) * np.exp(-time_s / 0.06)
    crackle = _draw_crackle_gain(rng, len(noise), 0.7)
    return np.asarray((noise * envelope * crackle + impact) * gain, np.float32)
