"""Synthetic audio without chewing, for categories that real noise data sets under-represent."""

import numpy as np
from numpy.random import Generator

from cudlog.arrays import Float32Array
from cudlog_trainer.simulation.signals import (
    SAMPLE_RATE,
    apply_gain_curve,
    compute_rms,
    draw_log_uniform,
    mix_at,
    normalise_rms,
)

HISS_LOOP_S = 2.9  # longer hiss repeats, which keeps its FFT at 65,536 points


def generate_hiss(duration_s: float, rng: Generator) -> Float32Array:
    """Return stationary noise with a random spectrum and an RMS of 1."""
    white = rng.standard_normal(round(min(duration_s, HISS_LOOP_S) * SAMPLE_RATE))
    audio = apply_gain_curve(white, np.geomspace(50, 11000, 7), np.cumsum(rng.normal(-4, 5, 7)))
    return np.resize(normalise_rms(audio), round(duration_s * SAMPLE_RATE))


def generate_hum(
    duration_s: float, mains_hz: float, rng: Generator, sample_rate: int = SAMPLE_RATE
) -> Float32Array:
    """Return mains hum with 20 harmonics and an RMS of 1."""
    phase = 2 * np.pi * mains_hz * np.arange(sample_rate) / sample_rate
    one_second = sum(np.sin(k * phase + rng.uniform(0, 2 * np.pi)) / k for k in range(1, 21))
    return normalise_rms(np.resize(one_second, round(duration_s * sample_rate)).astype(np.float32))


def generate_cow_calls(duration_s: float, rng: Generator) -> Float32Array:
    """Return cow calls at random levels."""
    audio = _generate_noise_floor(duration_s, rng)
    time_s = rng.uniform(0, 1)
    while time_s < duration_s:
        call_s, pitch_hz = draw_log_uniform(rng, 0.4, 2.8), draw_log_uniform(rng, 70, 280)
        call = _generate_vowel(call_s, pitch_hz, rng.uniform(400, 600), rng)
        mix_at(audio, call * np.float32(rng.uniform(0.1, 1) / compute_rms(call)), time_s)
        time_s += len(call) / SAMPLE_RATE + rng.exponential(1.5)
    return audio * np.float32(0.05)


def generate_babble(duration_s: float, rng: Generator) -> Float32Array:
    """Return speech-like audio: sequences of vowels, half of them followed by a fricative."""
    audio = _generate_noise_floor(duration_s, rng)
    pitch_hz, time_s = draw_log_uniform(rng, 85, 260), 0.0
    while time_s < duration_s:
        vowel_s = draw_log_uniform(rng, 0.08, 0.4)
        vowel = _generate_vowel(vowel_s, pitch_hz, rng.uniform(800, 1150), rng)
        mix_at(audio, vowel * np.float32(rng.uniform(0.2, 1) / compute_rms(vowel)), time_s)
        time_s += len(vowel) / SAMPLE_RATE
        if rng.random() < 0.5:
            fricative = np.diff(generate_hiss(draw_log_uniform(rng, 0.02, 0.16), rng), 2)
            gain = draw_log_uniform(rng, 0.03, 0.4) / compute_rms(fricative)
            windowed = fricative * np.hanning(len(fricative)) * gain
            mix_at(audio, windowed.astype(np.float32), time_s)
            time_s += len(fricative) / SAMPLE_RATE
        time_s += rng.exponential(0.5 if rng.random() < 0.25 else 0.02)
    return audio * np.float32(0.05)


def generate_knocking(duration_s: float, rng: Generator) -> Float32Array:
    """Return one impact repeated at about a jaw's rate, as from a loose buckle or a pulsator."""
    audio = _generate_noise_floor(duration_s, rng, min_rms=0.002)
    impact = _generate_impact(rng)
    period_s, jitter = draw_log_uniform(rng, 0.35, 1.6), rng.uniform(0, 0.2)
    for time_s in np.cumsum(period_s * rng.lognormal(0, jitter, int(duration_s / period_s))):
        mix_at(audio, impact * np.float32(rng.lognormal(0, 2 * jitter)), time_s)
    return audio * np.float32(0.05)


def generate_panting(duration_s: float, rng: Generator) -> Float32Array:
    """Return breaths at about a jaw's rate, as in heat stress. Some are modulated like a snort."""
    breath_s = draw_log_uniform(rng, 0.35, 0.9)
    position = np.linspace(0, 1, round(breath_s * SAMPLE_RATE))
    envelope = np.sin(np.pi * position ** rng.uniform(0.5, 1.2)).clip(0) ** rng.uniform(1, 5)
    modulation = np.sin(2 * np.pi * draw_log_uniform(rng, 20, 70) * breath_s * position)
    envelope *= 1 + max(0, rng.uniform(-0.6, 0.8)) * modulation
    breath = generate_hiss(breath_s, rng) * envelope
    # The opening of the lips or nostrils adds a high-frequency onset.
    onset = np.exp(-position * breath_s / draw_log_uniform(rng, 0.01, 0.15))
    onset *= draw_log_uniform(rng, 0.003, 0.3)
    breath += np.diff(generate_hiss(breath_s, rng), prepend=0) * onset * 3
    return _repeat_segment(breath.astype(np.float32), duration_s, rng)


def generate_bleating(duration_s: float, rng: Generator) -> Float32Array:
    """Return the continuous calls of a calf, goat or sheep, with tremolo."""
    call_s, pitch_hz = draw_log_uniform(rng, 0.25, 0.9), draw_log_uniform(rng, 130, 450)
    call = _generate_vowel(call_s, pitch_hz, rng.uniform(600, 1200), rng)
    tremolo = np.sin(2 * np.pi * rng.uniform(6, 20) * np.arange(len(call)) / SAMPLE_RATE)
    call = (call * (1 + rng.random() * tremolo)).astype(np.float32)
    return _repeat_segment(call, duration_s, rng)


def _generate_noise_floor(
    duration_s: float, rng: Generator, min_rms: float = 0.003
) -> Float32Array:
    return generate_hiss(duration_s, rng) * np.float32(draw_log_uniform(rng, min_rms, 0.1))


def _generate_vowel(
    duration_s: float, mean_pitch_hz: float, formant_spacing_hz: float, rng: Generator
) -> Float32Array:
    """Filter a sawtooth of varying pitch with the formants of a mouth that opens."""
    sample_count = round(duration_s * SAMPLE_RATE)
    position = np.linspace(0, 1, sample_count)

    def draw_contour(knot_count: int, log_sd: float) -> Float32Array:
        knots = np.exp(rng.normal(0, log_sd, knot_count))
        return np.interp(position, np.linspace(0, 1, knot_count), knots).astype(np.float32)

    pitch_hz = mean_pitch_hz * draw_contour(4, 0.2) * draw_contour(60, rng.uniform(0, 0.04))
    source = np.cumsum(pitch_hz / SAMPLE_RATE, dtype=np.float64) % 1 - 0.5
    source += rng.normal(0, draw_log_uniform(rng, 0.003, 0.1), sample_count)
    grid_hz = np.linspace(0, 8000, 200)

    def filter_source(tilt_db_per_khz: float) -> Float32Array:
        formants_hz = (np.arange(1, 9) - 0.4 + rng.normal(0, 0.15, 8)) * formant_spacing_hz
        peaks = np.exp(-(((grid_hz[:, None] - formants_hz) / rng.uniform(60, 160)) ** 2)).sum(1)
        return apply_gain_curve(source, grid_hz, 15 * peaks + tilt_db_per_khz * grid_hz / 1000)

    closed_mouth, open_mouth = map(filter_source, (rng.uniform(-14, -5), rng.uniform(-5, 2)))
    opening = np.clip((position - rng.uniform(0, 0.7)) * rng.uniform(3, 20), 0, 1)
    envelope = np.sin(np.pi * position).clip(0) ** rng.uniform(0.2, 1.5) * draw_contour(8, 0.3)
    return np.asarray((closed_mouth + opening * open_mouth) * envelope, np.float32)


def _generate_impact(rng: Generator) -> Float32Array:
    """Sum five damped modes and a noise transient."""
    time_s = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    decay_s = draw_log_uniform(rng, 0.002, 0.08)
    modes_hz = draw_log_uniform(rng, 100, 2500) * np.cumprod(rng.uniform(1.1, 1.7, 5))
    modes = rng.random(5) @ np.sin(2 * np.pi * modes_hz[:, None] * time_s)
    transient = generate_hiss(0.5, rng) * np.exp(-time_s / draw_log_uniform(rng, 0.001, 0.01))
    return np.asarray(modes * np.exp(-time_s / decay_s) + transient * rng.uniform(0, 2), np.float32)


def _repeat_segment(segment: Float32Array, duration_s: float, rng: Generator) -> Float32Array:
    audio = _generate_noise_floor(duration_s, rng)
    period_s = len(segment) / SAMPLE_RATE + draw_log_uniform(rng, 0.01, 0.5)
    log_gain_sd, rms = rng.uniform(0.1, 0.7), compute_rms(segment)
    for end_s in np.cumsum(period_s * rng.lognormal(0, 0.07, int(duration_s / period_s) + 2)):
        mix_at(audio, segment * np.float32(rng.lognormal(0, log_gain_sd) / rms), end_s - period_s)
    return audio * np.float32(0.02)
