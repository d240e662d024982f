"""The monotonic clock that all processes share until the next boot."""

import time


def get_uptime_s() -> float:
    # Linux's CLOCK_MONOTONIC stops during suspend, which would look like a wall-clock step.
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()
