"""Detection of time in which a halter was off its cow.

Such time has none of the cow's own chewing, and its audio is unlike that of the cow at rest:
quieter, steadier, or with the faint chewing of a neighbour. Time without chewing whose audio is
like the cow at rest stays observed, because the cow has stopped chewing.

The result for a UTC day depends only on the REFERENCE_DAYS + MARGIN_DAYS before it and the
MARGIN_DAYS after it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cudlog.arrays import BoolArray, FloatArray, IndexArray, StructuredArray
from cudlog.units import DAY_H, HOUR_S, MINUTE_S
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.timeline.array_statistics import compute_quantile, find_runs
from cudlog_herd.timeline.cached_day import HOUR_DTYPE, CachedDay
from cudlog_herd.timeline.gain_changes import identify_setups

HALTER_OFF = "halter off"
REFERENCE_DAYS = 28
MARGIN_DAYS = 1

# None of these thresholds is tuned on real halters.
MIN_OFF_H = 4  # healthy cows seldom go this long without chewing
MAX_BRIDGED_H = 5  # of noise or missing data, between two hours of one loss
MIN_LEVEL_DROP_DB = 3.0  # half the power
MAX_STEADY_SPREAD_FRACTION = 0.2  # of the spread at rest: a broken microphone hums steadily
FAINT_CHEWING_DB = 9.0  # below the cow's rumination, which is its quietest chewing
MIN_LISTENED_MIN = 5  # an hour with less audio is not judged
MIN_RUMINATION_HOURS = 3  # in a reference day; fewer could all be misclassified grazing
# The cow's own rumination is louder than a neighbour's, so these quantiles select it even if the
# halter was off for most of a day, or for most of the reference days.
_HOUR_QUANTILE, _DAY_QUANTILE = 0.75, 0.85
_DATA_EDGE_SCORE = 30.0  # dB minutes: a few louder minutes at the end of the data do not end a loss

_EMPTY_DAY = np.full(DAY_H, np.array((0, *[np.nan] * 7, 0, 0), HOUR_DTYPE)).tobytes()


@dataclass(frozen=True)
class HalterLoss:
    """Times are Unix seconds, in whole minutes."""

    start_s: float
    end_s: float
    has_faint_chewing: bool
    level_drop_db: float
    """Below the audio level of the cow at rest. NaN if that is unknown."""


@dataclass(frozen=True)
class HalterStates:
    losses: list[HalterLoss]
    suspected_losses: Intervals
    """Hours that match a halter that is off, in a run that is shorter than MIN_OFF_H."""
    chewing_stops: Intervals
    """Runs of at least MIN_OFF_H hours without chewing, in which the halter seems to be worn."""


@dataclass(frozen=True)
class _Hours:
    """Consecutive hours, and the levels of the worn halter that apply to each."""

    cached: Mapping[int, CachedDay]
    first_hour: int
    """Hours since 1970."""
    rows: StructuredArray
    faint_db: FloatArray
    rest_level_db: FloatArray
    rest_spread_db: FloatArray

    def convert_runs(self, mask: BoolArray, min_length: int = 1) -> Intervals:
        runs = [run for run in find_runs(mask) if run[1] - run[0] >= min_length]
        return HOUR_S * (self.first_hour + np.array(runs, np.float64).reshape(-1, 2))

    def find_edge_s(self, index: int, step: int, off_level_db: float) -> int:
        """Return the start (`step` is -1) or the end (1) of a loss whose outer hour is `index`."""
        level_db, movement_db = np.hstack(
            [self._read_minutes(hour)[:, ::step] for hour in (index, index + step)]
        )
        # A positive score means that the minute resembles the loss more than the cow at rest.
        scores = np.abs(level_db - self.rest_level_db[index]) - np.abs(level_db - off_level_db)
        scores = np.nan_to_num(scores, nan=1) * np.isfinite(level_db)
        scores[np.isfinite(movement_db)] = -np.inf
        scores[movement_db < self.faint_db[index]] = FAINT_CHEWING_DB
        scores[np.flatnonzero(np.isfinite(level_db))[-1:]] += _DATA_EDGE_SCORE
        minute_count = int(np.append(0, np.cumsum(scores)).argmax())
        return HOUR_S * (self.first_hour + index + (step < 0)) + step * MINUTE_S * minute_count

    def _read_minutes(self, index: int) -> FloatArray:
        """Return the audio level and the movement energy of each minute of hour `index`."""
        day, hour = divmod(self.first_hour + index, DAY_H)
        if day not in self.cached:
            return np.full((2, HOUR_S // MINUTE_S), np.nan)
        minutes = self.cached[day].decode_detail().minutes.reshape(DAY_H, -1)[hour]
        return np.array((minutes["level_db"], minutes["movement_db"]), np.float64)


def detect_halter_states(
    cached: Mapping[int, CachedDay], days: range, worn: Intervals
) -> HalterStates:
    """`cached` has those of the UTC `days` that have data.

    `worn` is the whole minutes in which a user says that the halter was on.
    """
    rows = join_hours(cached, days)
    hours = _Hours(cached, days.start * DAY_H, rows, *_compute_references(rows.reshape(-1, DAY_H)))
    is_faint = rows["chewing_db"] < hours.faint_db
    is_chewing = np.isfinite(rows["chewing_db"]) & ~is_faint
    is_idle = (rows["listened_min"] >= MIN_LISTENED_MIN) & ~is_chewing
    # A neighbour's chewing raises the level a little, so it needs no drop.
    min_drop_db = np.where(is_faint, -MIN_LEVEL_DROP_DB, MIN_LEVEL_DROP_DB)
    # True for NaN: a device that has recorded no chewing has never been seen on the cow.
    is_quiet = ~(hours.rest_level_db - rows["level_db"] < min_drop_db)
    is_steady = rows["spread_db"] < MAX_STEADY_SPREAD_FRACTION * hours.rest_spread_db
    is_suspected = is_idle & (is_quiet | is_steady)
    losses = [
        replace(loss, start_s=start_s, end_s=end_s)
        for loss in _find_losses(hours, np.flatnonzero(is_suspected), is_chewing)
        for start_s, end_s in subtract_intervals(convert_losses([loss]), worn).tolist()
    ]
    edges_s = HOUR_S * (hours.first_hour + np.arange(len(rows) + 1))
    is_worn = compute_bin_durations(convert_losses(losses), edges_s) == 0
    return HalterStates(
        losses,
        hours.convert_runs(is_suspected & is_worn & (compute_bin_durations(worn, edges_s) == 0)),
        hours.convert_runs(is_idle & is_worn, MIN_OFF_H),
    )


def join_hours(cached: Mapping[int, CachedDay], days: range) -> StructuredArray:
    """Return a row of HOUR_DTYPE for every hour of the UTC `days`."""
    buffers = (cached[day].hours if day in cached else _EMPTY_DAY for day in days)
    return np.frombuffer(b"".join(buffers), HOUR_DTYPE)


def convert_losses(losses: list[HalterLoss]) -> Intervals:
    return merge_intervals([(loss.start_s, loss.end_s) for loss in losses])


def _compute_references(rows: StructuredArray) -> FloatArray:
    """Return the three levels of _Hours for each hour. `rows` has the shape (days, DAY_H)."""
    references = np.full((3, *rows.shape), np.nan, np.float32)
    has_audio, day_count = rows["listened_min"] > 0, len(rows)
    # Row `day_count` is NaN, and stands for the days before the first.
    windows = np.arange(day_count)[:, None] - np.arange(REFERENCE_DAYS + 1)
    windows[windows < 0] = day_count
    # Levels differ between microphones and gains, so each setup is its own reference.
    setups = identify_setups(rows.ravel()).reshape(rows.shape)
    for setup in set(setups[has_audio].tolist()):
        is_device = has_audio & (setups == setup)
        daily = np.full((3, day_count + 1), np.nan, np.float32)
        daily[:, :-1] = _compute_daily_levels(rows, is_device)
        history = daily[:, windows]
        faint_db = compute_quantile(history[0], _DAY_QUANTILE, interpolate=False) - FAINT_CHEWING_DB
        rest_db = compute_quantile(np.where(history[0] < faint_db[:, None], np.nan, history[1:]))
        references = np.where(is_device, np.vstack((faint_db, rest_db))[..., None], references)
    return references.reshape(3, -1)


def _compute_daily_levels(rows: StructuredArray, is_device: BoolArray) -> FloatArray:
    """Return each day's rumination energy, and its level and spread at rest between bouts."""
    hourly_db = np.where(is_device, rows["rumination_db"], np.nan)
    rumination_db = compute_quantile(hourly_db, _HOUR_QUANTILE, interpolate=False)
    rumination_db[np.isfinite(hourly_db).sum(axis=1) < MIN_RUMINATION_HOURS] = np.nan
    is_chewing = is_device & np.isfinite(rows["chewing_db"])
    is_chewing &= ~(rows["chewing_db"] < rumination_db[:, None] - FAINT_CHEWING_DB)
    is_worn = is_chewing.copy()
    is_worn[:, 1:] |= is_chewing[:, :-1]
    is_worn[:, :-1] |= is_chewing[:, 1:]
    rest_db = np.where(is_worn & is_device, (rows["rest_level_db"], rows["rest_spread_db"]), np.nan)
    return np.vstack((rumination_db, compute_quantile(rest_db)))


def _find_losses(hours: _Hours, indices: IndexArray, is_chewing: BoolArray) -> Iterator[HalterLoss]:
    """Join the suspected hours at `indices` into losses."""
    is_break = np.diff(indices) > MAX_BRIDGED_H + 1
    is_break |= np.diff(np.cumsum(is_chewing)[indices]) > 0
    for run in np.split(indices, np.flatnonzero(is_break) + 1):
        if len(run) < MIN_OFF_H - 1:  # the hours on each side may add one
            continue
        rows = hours.rows[run]
        # The outer hours may be only partly off, so their levels do not represent the loss.
        start_s = hours.find_edge_s(int(run[0]), -1, rows["level_db"][1])
        end_s = hours.find_edge_s(int(run[-1]), 1, rows["level_db"][-2])
        if end_s - start_s >= MIN_OFF_H * HOUR_S:
            drop_db = float(compute_quantile(hours.rest_level_db[run] - rows["level_db"]))
            yield HalterLoss(start_s, end_s, bool(np.isfinite(rows["chewing_db"]).any()), drop_db)
