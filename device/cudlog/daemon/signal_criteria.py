"""What counts as chewing and as a good level, for the LED, `status` and `check`."""

from collections import deque
from collections.abc import Iterable

# Limits of the mean level. Chewing peaks about 25 dB above its mean, so a louder signal clips. In
# a quieter one, the pauses between chews use only the lowest bits of a 16-bit sample.
MAX_LEVEL_DB, MIN_LEVEL_DB = -15.0, -60.0
CLIPPED_AMPLITUDE = 0.99  # of full scale
MAX_CLIPPED_FRACTION = 0.001
# Chewing has about 26 movements in this time, or 17 with the pause between two boluses.
CHEWING_MOVEMENT_COUNT, CHEWING_WINDOW_S = 12, 20.0


def find_last_chewing_s(descending_starts_s: Iterable[float]) -> float | None:
    """Return the start of the latest movement that ends a series dense enough to be chewing."""
    window: deque[float] = deque(maxlen=CHEWING_MOVEMENT_COUNT)
    for start_s in descending_starts_s:
        window.append(start_s)
        if len(window) == CHEWING_MOVEMENT_COUNT and window[0] - start_s <= CHEWING_WINDOW_S:
            return window[0]
    return None
