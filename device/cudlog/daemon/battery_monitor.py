"""The decision to shut down before the battery fails, and the request to systemd.

The daemon has no privileges. It creates a file that cudlog-shutdown.path watches. The file is in
the service's runtime directory, which is in memory, so it cannot shut down a later boot.
"""

import logging
import math
import os
from collections import Counter
from pathlib import Path

from cudlog.config import Config
from cudlog.system.power_supply import CRITICAL, DISCHARGING, UNKNOWN_STATUS, read_battery

logger = logging.getLogger(__name__)

REQUEST_FILE_NAME = "shutdown-request"
_READING_INTERVAL_S = 9  # just under the time between commits; a reading may use the I2C bus
_CRITICAL_DURATION_S = 60  # the voltage dips for less than this while Wi-Fi transmits
# A gauge that is stuck at 0 would shut down every boot, so it must first have read higher.
_MIN_HIGHER_READING_COUNT = 3


class BatteryMonitor:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._reading_counts: Counter[int] = Counter()
        self._last_reading_s = -math.inf
        self._critical_since_s = math.inf
        self._has_requested = False

    def poll_gauge(self, uptime_s: float) -> None:
        """Read the gauge, and request a shutdown once if the charge has stayed critical."""
        is_enabled = self._config.shutdown_pct and not self._has_requested
        if not is_enabled or uptime_s - self._last_reading_s < _READING_INTERVAL_S:
            return
        self._last_reading_s = uptime_s
        is_critical = self._read_is_critical()
        self._critical_since_s = min(self._critical_since_s, uptime_s) if is_critical else math.inf
        if uptime_s - self._critical_since_s >= _CRITICAL_DURATION_S:
            self._has_requested = True
            _request_shutdown()

    def _read_is_critical(self) -> bool:
        battery = read_battery(self._config.sysfs)
        if battery is None or (battery.percent is None and battery.level is None):
            return False
        percent = battery.percent
        if percent is None:
            percent = 0 if battery.level == CRITICAL else 100
        self._reading_counts[percent] += 1
        higher_count = sum(n for reading, n in self._reading_counts.items() if reading > percent)
        return (
            percent <= self._config.shutdown_pct
            and higher_count >= _MIN_HIGHER_READING_COUNT
            # A gauge with no link to its charger has no status, but its reading has fallen.
            and battery.status in (DISCHARGING, UNKNOWN_STATUS)
        )


def _request_shutdown() -> None:
    directory = os.environ.get("RUNTIME_DIRECTORY")
    if not directory:
        logger.warning("The battery is critical. Change it now: only the service can shut down.")
        return
    try:
        Path(directory, REQUEST_FILE_NAME).touch()
    except OSError as error:
        logger.error("The battery is critical, and the shutdown request failed: %s", error)
    else:
        logger.warning("The battery is critical. Requested a push and a shutdown.")
