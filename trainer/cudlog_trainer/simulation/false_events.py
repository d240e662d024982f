"""Simulated false detections. Each function returns sorted times in seconds.

The public day-long tracks contain no idle time, so training and tests use these instead.
"""

import numpy as np
from numpy.random import Generator

from cudlog.arrays import Float64Array
from cudlog.units import MINUTE_S


def generate_scattered_events(
    rng: Generator, duration_s: float, rate_per_min: float, min_interval_s: float = 0.0
) -> Float64Array:
    """Return a Poisson process with a dead time of `min_interval_s`."""
    count = int(duration_s * rate_per_min / MINUTE_S * 1.5) + 10
    mean_delay_s = max(MINUTE_S / rate_per_min - min_interval_s, 0.3)
    times_s = np.cumsum(min_interval_s + rng.exponential(mean_delay_s, count))
    return times_s[times_s < duration_s]


def generate_ticks(
    rng: Generator,
    duration_s: float,
    period_s: float,
    jitter_s: float = 0.0,
    missed_fraction: float = 0.0,
    period_cv: float = 0.0,
) -> Float64Array:
    """Return a machine's ticks.

    `period_cv` is the coefficient of variation of the period. Unlike jitter, its errors accumulate.
    """
    count = int(duration_s / period_s) + 1
    times_s = np.cumsum(period_s * (1 + rng.normal(0, period_cv, count)))
    times_s += rng.normal(0, jitter_s, count)
    is_detected = rng.random(count) >= missed_fraction
    return np.sort(times_s[is_detected & (times_s >= 0) & (times_s < duration_s)])


def select_bursts(
    rng: Generator, times_s: Float64Array, mean_on_s: float, mean_off_s: float
) -> Float64Array:
    """Return the events in alternate intervals, whose durations are exponentially distributed."""
    count = int(times_s.max(initial=0) / (mean_on_s + mean_off_s) * 2) + 10
    edges_s = np.cumsum(rng.exponential((mean_on_s, mean_off_s), (count, 2)))
    selected_s: Float64Array = times_s[np.searchsorted(edges_s, times_s) % 2 == 0]
    return selected_s


def draw_scattered_events(
    rng: Generator, duration_s: float, max_rate_per_min: float = 35
) -> Float64Array:
    """Return scattered events with random parameters, at a constant rate or in bursts."""
    rate_per_min, min_interval_s = rng.uniform(1, max_rate_per_min), rng.uniform(0, 0.45)
    if rng.random() < 0.6:
        return generate_scattered_events(rng, duration_s, rate_per_min, min_interval_s)
    burst_rate_per_min, on_s = rate_per_min + draw_scale(rng, 30, 130), draw_scale(rng, 2, 25)
    times_s = generate_scattered_events(rng, duration_s, burst_rate_per_min, min_interval_s)
    return select_bursts(rng, times_s, on_s, on_s * (burst_rate_per_min / rate_per_min - 1))


def draw_ticks(rng: Generator, duration_s: float) -> Float64Array:
    """Return the ticks of a machine with random parameters. Most periods are close to a jaw's."""

    def draw_optional(maximum: float) -> float:
        return rng.uniform(0, maximum) if rng.random() < 0.6 else 0.0

    period_s = rng.uniform(0.5, 1.3) if rng.random() < 0.8 else draw_scale(rng, 0.15, 4)
    period_cv = draw_optional(0.07) if rng.random() < 0.4 else 0.0
    jitter_s = draw_optional((0.05 if period_cv else 0.22) * period_s)
    times_s = generate_ticks(rng, duration_s, period_s, jitter_s, draw_optional(0.4), period_cv)
    if rng.random() < 0.4:
        times_s = select_bursts(rng, times_s, draw_scale(rng, 5, 300), draw_scale(rng, 2, 200))
    if rng.random() < 0.3:
        extra_s = generate_scattered_events(rng, duration_s, draw_scale(rng, 1, 20))
        times_s = np.union1d(times_s, extra_s)
    return times_s


def draw_scale(rng: Generator, low: float, high: float) -> float:
    """Draw log-uniformly. `draw_log_uniform` rounds differently, which would change seeded fits."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
