"""Rate limiting of the log, so that a repeating fault cannot fill the SD card."""

import logging
import time
from collections.abc import Callable

_BURST_LINE_COUNT = 30
_LINE_INTERVAL_S = 300


class RateLimitFilter(logging.Filter):
    """A token bucket: passes _BURST_LINE_COUNT records, then one per _LINE_INTERVAL_S."""

    def __init__(self, get_time_s: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._get_time_s = get_time_s
        self._tokens = float(_BURST_LINE_COUNT)
        self._last_time_s = get_time_s()
        self._dropped_count = 0

    def filter(self, record: logging.LogRecord) -> bool:
        previous_time_s, self._last_time_s = self._last_time_s, self._get_time_s()
        new_tokens = (self._last_time_s - previous_time_s) / _LINE_INTERVAL_S
        self._tokens = min(self._tokens + new_tokens, _BURST_LINE_COUNT)
        if self._tokens < 1:
            self._dropped_count += 1
            return False
        self._tokens -= 1
        if self._dropped_count:
            record.msg = f"{record.msg} ({self._dropped_count} lines before this were dropped.)"
            self._dropped_count = 0
        return True
