"""Whether a channel that is listening has a cow on it.

An input with no capsule gives steady noise. A resting cow gives no chewing either, but breathes,
swallows and moves, and chews again within hours. The thresholds are not tuned on real halters.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cudlog.daemon import signal_criteria as criteria
from cudlog.daemon.faults import NO_CHEWING, NOISE_ONLY
from cudlog.movements import JawMovement, Span
from cudlog.units import HOUR_S, MINUTE_S

# A cow that has just been handled is not motionless for this long.
INITIAL_STEADY_TIMEOUT_S = 10 * MINUTE_S
STEADY_TIMEOUT_S = 2 * HOUR_S  # later, fans may mask a sleeping cow
NO_CHEWING_TIMEOUT_S = 4 * HOUR_S  # healthy cows seldom go this long without chewing
# Audio that varies cancels this much steady time, so only rarer clicks are ignored.
_VARIATION_CREDIT_S = 5 * MINUTE_S
_ANALYSIS_RATE_HZ = 4000  # a cow's own audio is below 2 kHz, and a converter's hiss is broadband
_FRAME_SAMPLES = 1000  # 0.25 s, over which the level of stationary noise varies by about 1 dB
_MAX_STEADY_RATIO = 2.0  # 3 dB between the loudest and the quietest frame


class SignalMonitor:
    """`is_boot` is False when the daemon restarts, because the cow may then be asleep."""

    def __init__(self, *, is_boot: bool) -> None:
        self.is_chewing = False
        """Whether the last chunk had chewing."""
        self._steady_timeout_s = INITIAL_STEADY_TIMEOUT_S if is_boot else STEADY_TIMEOUT_S
        self._steady_s = self._idle_s = 0.0
        self._recent_starts_s: list[float] = []

    @property
    def fault(self) -> str | None:
        """NOISE_ONLY, NO_CHEWING or None."""
        if self._steady_s >= self._steady_timeout_s:
            return NOISE_ONLY
        return NO_CHEWING if self._idle_s >= NO_CHEWING_TIMEOUT_S else None

    def add_audio(
        self, samples: NDArray[np.int16], sample_rate: int, movements: Sequence[JawMovement]
    ) -> None:
        """Add a chunk in the listening state, and its movements on the daemon's clock."""
        starts_s = [movement.start_s for movement in reversed(movements)] + self._recent_starts_s
        self.is_chewing = criteria.find_last_chewing_s(starts_s) is not None
        self._recent_starts_s = starts_s[: criteria.CHEWING_MOVEMENT_COUNT - 1]
        if self.is_chewing:
            self._steady_s = self._idle_s = 0.0
            self._steady_timeout_s = STEADY_TIMEOUT_S
            return
        duration_s = len(samples) / sample_rate
        self._idle_s += duration_s
        change_s = duration_s if is_steady(samples, sample_rate) else -_VARIATION_CREDIT_S
        # The upper bound lets one click pass without clearing the fault, but not two.
        max_steady_s = self._steady_timeout_s + _VARIATION_CREDIT_S
        self._steady_s = min(max(self._steady_s + change_s, 0), max_steady_s)


def is_steady(samples: NDArray[np.int16], sample_rate: int) -> bool:
    """Return whether the level is constant, as that of hiss or hum is."""
    factor = max(1, round(sample_rate / _ANALYSIS_RATE_HZ))
    frame_count = len(samples) // (factor * _FRAME_SAMPLES)
    if not frame_count:
        return True
    frames = samples[: frame_count * _FRAME_SAMPLES * factor].reshape(frame_count, -1, factor)
    weights = np.ones(factor, np.float32)
    decimated = np.array([frame.astype(np.float32) @ weights for frame in frames])  # saves memory
    # The difference removes the offset and the slow drift of an open input.
    powers = np.square(np.diff(decimated)).sum(axis=1)
    return bool(powers.max() <= _MAX_STEADY_RATIO * powers.min())


def has_good_level(samples: NDArray[np.int16], spans: Sequence[Span]) -> bool:
    """Return whether a chunk with chewing is neither faint nor clipped."""
    powers = [10 ** (span.level_db / 10) for span in spans if span.level_db is not None]
    limit = round(criteria.CLIPPED_AMPLITUDE * 2**15)
    clipped_count = 0
    if samples.max() > limit or samples.min() < -limit:  # several times faster than counting
        clipped_count = int(np.count_nonzero(samples > limit) + np.count_nonzero(samples < -limit))
    return bool(
        powers
        and criteria.MIN_LEVEL_DB <= 10 * np.log10(np.mean(powers)) <= criteria.MAX_LEVEL_DB
        and clipped_count <= criteria.MAX_CLIPPED_FRACTION * len(samples)
    )
