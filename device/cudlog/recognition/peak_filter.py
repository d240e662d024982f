"""Acceptance of the network's peaks: a low one is a movement only during chewing."""

import math

from cudlog.recognition.bundle import DecodingConfig

# Activity is the sum of recent peaks, with exponential decay. It stays above `chewing_activity`
# during the pause between two boluses.
ACTIVITY_TIME_CONSTANT_S = 10.0
FORMAT_1_CHEWING_ACTIVITY = 2.0


class PeakFilter:
    """Receives the peaks of one stream that exceed `decoding.threshold`, in time order."""

    def __init__(self, decoding: DecodingConfig) -> None:
        self._decoding, ramp = decoding, decoding.ramp
        self._chewing_activity = decoding.chewing_activity or FORMAT_1_CHEWING_ACTIVITY
        self._start_activity = ramp.start_activity if ramp else self._chewing_activity
        self._height_exponent = ramp.height_exponent if ramp else 1
        self._activity: float = ramp.start_activity if ramp else 0
        self._last_peak_s = 0.0

    def accept_peak(self, centre_s: float, height: float) -> bool:
        """Return whether the peak is a movement, and add it to the activity."""
        decay = math.exp((self._last_peak_s - centre_s) / ACTIVITY_TIME_CONSTANT_S)
        activity = self._activity * decay
        self._activity, self._last_peak_s = activity + height**self._height_exponent, centre_s
        if activity > self._chewing_activity:
            return True
        threshold = self._decoding.isolated_threshold
        if (excess := activity - self._start_activity) > 0:
            fraction = excess / (self._chewing_activity - self._start_activity)
            threshold += fraction * (self._decoding.threshold - threshold)
        return height > threshold
