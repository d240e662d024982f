"""The status LED. The daemon itself toggles it, so a constant LED means that it has stopped."""

import logging
import threading
from enum import Enum
from itertools import cycle
from pathlib import Path

from cudlog.system.hardware import SYSFS

logger = logging.getLogger(__name__)


class LedPattern(Enum):
    """Alternating seconds on and off. Of several channels, the first pattern here is shown."""

    FAULT = (0.25, 0.25)
    NO_COW = (0.1, 0.3, 0.1, 0.3, 0.1, 2.1)
    # These three are shown only during the fit check.
    AWAITING_CHEWING = (1.0, 1.0)
    BAD_LEVEL = (0.1, 0.3, 0.1, 2.5)
    GOOD_FIT = (2.8, 0.2)
    HEALTHY = (0.1, 2.9)


def get_led_directory(name: str) -> Path:
    """`name` is an entry of /sys/class/leds, or an absolute path."""
    return SYSFS / "class/leds" / name


class StatusLed:
    """Repeats `pattern`. A `name` of None selects no LED."""

    def __init__(self, name: str | None) -> None:
        self.pattern = LedPattern.FAULT
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._blink_until_closed, args=(name,), daemon=True)
        if name:
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _blink_until_closed(self, name: str) -> None:
        directory = get_led_directory(name)
        try:
            max_brightness = (directory / "max_brightness").read_text()
            (directory / "trigger").write_text("none")
            while not self._closed.is_set():
                for duration_s, brightness in zip(self.pattern.value, cycle((max_brightness, "0"))):
                    (directory / "brightness").write_text(brightness)
                    self._closed.wait(duration_s)
        except OSError as error:
            logger.warning("Cannot drive the LED %r (%s). Logging continues.", name, error.strerror)
