"""Units of time. The suffix is the unit of the value: `DAY_S` is one day in seconds."""

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 86_400
DAY_MS = 1000 * DAY_S
DAY_MIN = DAY_S // MINUTE_S
DAY_H = 24
