"""Detection of a neighbour's chewing: a run far below the wearer's level for that activity.

Levels are compared only at one gain. The gain may change between recordings or boots, so two of
them are compared only if the audio level is continuous from one to the next.
"""

from collections.abc import Iterator
from itertools import pairwise, starmap

import numpy as np

from cudlog.arrays import BoolArray, Float64Array, IndexArray, StructuredArray
from cudlog_herd.bouts.detection import MIN_BOUT_MOVEMENTS
from cudlog_herd.bouts.observed_time import MAX_CUT_INTERVAL_S, TYPICAL_INTERVAL_S
from cudlog_herd.timeline.activities import (
    EATING_INDEX,
    IDLE_INDEX,
    MAX_JOINED_GAP_S,
    MAX_SHORT_MOVEMENTS,
    STEADY_MOVEMENTS,
    MovementTrack,
)
from cudlog_herd.timeline.array_statistics import compute_quantile, find_dense_runs
from cudlog_herd.timeline.source_merge import AnimalObservations

# The wearer's level is what its loudest blocks of movements reach. There must be a few, so that a
# burst of noise does not set it.
OWN_BLOCK_FRACTION, MIN_OWN_BLOCKS = 0.1, 3
# Rain or an engine also makes movements loud. The recogniser then finds fewer of them, with less
# confidence, and steady noise makes their energies equal. A block must reach these fractions of
# the usual confidence per second, and of the usual spread of energies.
MIN_CLARITY_FRACTION, MIN_SPREAD_FRACTION = 0.65, 0.45
# Barking or birdsong passes those tests. But it changes the spectral ratio more than cows differ,
# and a neighbour is seldom recognised with more confidence than the wearer.
NOISE_RATIO_DISTANCE_DB, NOISE_CONFIDENCE_LOSS = 5.0, 0.05
LOUD_EXCESS_DB = 6.0  # above the limit for faint movements: those that set the wearer's level
BITE_QUANTILE, CHEW_QUANTILE = 0.9, 0.25  # of eating, and of its chews, which may hide bites
# A run is a neighbour's if FAINT_FRACTION of its movements are this far below the wearer's level.
# The limits are well under 20 dB, because background noise adds to the energy of a faint movement.
FAINT_FRACTION = 0.85
EATING_DROP_DB = 16.0  # below its bites; a soft ration may be much quieter than pasture
RUMINATION_DROP_DB = 11.0  # below its median rumination chew
MIN_EATING_DROP_DB, MIN_RUMINATION_DROP_DB = 10.0, 6.0  # however loud the background is
# Each activity is also compared with the other, which may be all that the wearer did.
EATING_BELOW_RUMINATION_DB = 9.0  # eating is the louder of the two
RUMINATION_BELOW_EATING_DB = 21.0  # below its chews; its own rumination is up to 18 dB below
MAX_CONTINUOUS_GAP_S, MAX_CONTINUOUS_STEP_DB = 60.0, 6.0  # between two streams at one gain
MAX_FALSE_BITING_FRACTION = 0.25  # of rumination chews, on an unfamiliar microphone
MIN_ISOLATION_S = 60.0  # of pause on both sides of a run that is too short to judge otherwise
MIN_FLOOR_SPAN_S, MAX_IDLE_FRACTION = 10.0, 0.5  # a span that measures the background

_USUAL_QUANTILE = 0.75
_LOUD_SAMPLE_COUNT = 2000
_TINY_ENERGY = 1e-30  # avoids the logarithm of 0


def detect_neighbours(
    observations: AnimalObservations, track: MovementTrack, activities: IndexArray
) -> BoolArray:
    """Return a mask of the movements in bouts that are a neighbour's."""
    is_neighbour = np.zeros(len(activities), bool)
    stream_groups, spans = _group_streams(observations), observations.levels
    groups, span_groups = stream_groups[track.streams], stream_groups[spans[:, 3].astype(np.intp)]
    active = np.flatnonzero(activities != IDLE_INDEX)
    groups = groups[active]
    for group in np.flatnonzero(np.bincount(groups) > MIN_OWN_BLOCKS * STEADY_MOVEMENTS):
        rows = active[groups == group]
        floor_db = _estimate_floor(track, spans[span_groups == group])
        is_eating = activities[rows] == EATING_INDEX
        is_faint = _detect_faint_runs(observations.movements, track, rows, is_eating, floor_db)
        if is_faint.any():
            is_neighbour[rows] = is_faint
            _keep_possible_gain_changes(track, rows, is_neighbour)
    return is_neighbour


def _detect_faint_runs(
    movements: StructuredArray,
    track: MovementTrack,
    rows: IndexArray,
    is_eating: BoolArray,
    floor_db: float,
) -> BoolArray:
    """Return a mask of `rows`, which are the movements in bouts at one gain."""
    energy_db, is_steady, is_biting = (
        track.energy_db[rows],
        track.is_steady[rows],
        track.is_biting[rows],
    )
    is_clear = _select_clear_movements(movements["confidence"][rows], track.start_s[rows])
    eating_limit_db, rumination_limit_db = _compute_limits(
        _estimate_own_level(energy_db[is_clear & is_eating], BITE_QUANTILE),
        _estimate_own_level(energy_db[is_clear & is_eating & ~is_biting], CHEW_QUANTILE),
        # A rumination bout may include eating, which is louder and is not steady.
        _estimate_own_level(energy_db[is_clear & ~is_eating & is_steady], 0.5),
        floor_db,
    )
    excess_db = energy_db - np.where(is_eating, eating_limit_db, rumination_limit_db)
    is_removed = np.zeros(len(rows), bool)
    if not (runs := list(_find_faint_runs(excess_db < 0, track.start_s[rows]))):
        return is_removed
    is_loud = excess_db > LOUD_EXCESS_DB
    loud_rumination, loud_eating = (
        movements.take(indices[:: 1 + len(indices) // _LOUD_SAMPLE_COUNT])
        for indices in (rows[is_loud & ~is_eating], rows[is_loud & is_eating])
    )
    for run in starmap(slice, runs):
        # A short run of steady chews in an eating bout may be the wearer's rumination.
        is_own = is_steady[run] & (energy_db[run] >= rumination_limit_db)
        is_pure = is_biting[run].mean() <= MAX_FALSE_BITING_FRACTION
        if len(is_own) <= MAX_SHORT_MOVEMENTS and is_pure and is_own.mean() > 0.5:
            continue
        same, other = (loud_eating, loud_rumination)[:: 1 if is_eating[run].mean() > 0.5 else -1]
        loud = same if len(same) >= STEADY_MOVEMENTS else other
        is_removed[run] |= not _is_noisier(loud, movements.take(rows[run]))
    return is_removed


def _is_noisier(loud: StructuredArray, faint: StructuredArray) -> bool:
    """Whether the `loud` movements owe their energy to noise, so that `faint` is the wearer's."""
    if not len(loud):
        return False
    median_db = np.median(faint["ratio_db"])
    loud_db, faint_db = (np.abs(rows["ratio_db"] - median_db).mean() for rows in (loud, faint))
    distance_db = loud_db - faint_db
    confidence_loss = faint["confidence"].mean() - loud["confidence"].mean()
    return bool(distance_db > NOISE_RATIO_DISTANCE_DB and confidence_loss > NOISE_CONFIDENCE_LOSS)


def _compute_limits(
    bite_db: float, chew_db: float, cud_db: float, floor_db: float
) -> tuple[float, float]:
    """Return the energies below which eating and rumination are faint."""

    def subtract_drop(level_db: float, drop_db: float, min_drop_db: float) -> float:
        # Background noise adds to the energy of a faint movement.
        limit_db = 10 * np.log10(
            10 ** ((level_db - drop_db) / 10) + 10 ** (floor_db / 10) + _TINY_ENERGY
        )
        return min(float(limit_db), level_db - min_drop_db)

    return (
        max(
            subtract_drop(bite_db, EATING_DROP_DB, MIN_EATING_DROP_DB),
            cud_db - EATING_BELOW_RUMINATION_DB,
        ),
        max(
            subtract_drop(cud_db, RUMINATION_DROP_DB, MIN_RUMINATION_DROP_DB),
            chew_db - RUMINATION_BELOW_EATING_DB,
        ),
    )


def _estimate_floor(track: MovementTrack, spans: Float64Array) -> float:
    """Return the background's energy in a jaw cycle, or -inf if the quietest span has chewing."""
    spans = spans[(spans[:, 1] - spans[:, 0] >= MIN_FLOOR_SPAN_S) & np.isfinite(spans[:, 2])]
    if not len(spans):
        return -np.inf
    start_s, end_s, level_db, _ = spans[spans[:, 2].argmin()]
    first, stop = track.start_s.searchsorted((start_s, end_s))
    if (stop - first) * TYPICAL_INTERVAL_S > MAX_IDLE_FRACTION * (end_s - start_s):
        return -np.inf
    return float(level_db + 10 * np.log10(TYPICAL_INTERVAL_S))


def _estimate_own_level(energy_db: Float64Array, quantile: float) -> float:
    """Return this quantile of a loud block of movements, or -inf if there are too few."""
    block_count = len(energy_db) // STEADY_MOVEMENTS
    if block_count < MIN_OWN_BLOCKS:
        return -np.inf
    blocks = np.sort(energy_db[: block_count * STEADY_MOVEMENTS].reshape(block_count, -1))
    spreads_db = blocks[:, 3 * STEADY_MOVEMENTS // 4] - blocks[:, STEADY_MOVEMENTS // 4]
    is_varied = spreads_db >= MIN_SPREAD_FRACTION * compute_quantile(spreads_db, _USUAL_QUANTILE)
    levels_db = np.sort(blocks[is_varied, int(quantile * STEADY_MOVEMENTS)])
    loud_count = max(MIN_OWN_BLOCKS, round(OWN_BLOCK_FRACTION * len(levels_db)))
    return float(levels_db[-loud_count]) if len(levels_db) >= loud_count else -np.inf


def _select_clear_movements(confidences: Float64Array, start_s: Float64Array) -> BoolArray:
    """Return a mask that omits the blocks in which few movements are detected with confidence."""
    intervals_s = np.minimum(np.diff(start_s, prepend=-np.inf), MAX_CUT_INTERVAL_S)
    starts = np.arange(0, len(start_s), STEADY_MOVEMENTS)
    clarities = np.add.reduceat(confidences, starts) / np.add.reduceat(intervals_s, starts)
    is_clear = clarities >= MIN_CLARITY_FRACTION * compute_quantile(clarities, _USUAL_QUANTILE)
    return np.repeat(is_clear, STEADY_MOVEMENTS)[: len(start_s)]


def _find_faint_runs(is_faint: BoolArray, start_s: Float64Array) -> Iterator[tuple[int, int]]:
    """Yield the long faint runs, and then the short ones between two long pauses."""
    if np.count_nonzero(is_faint) < MIN_BOUT_MOVEMENTS * FAINT_FRACTION:
        return
    gaps_s = np.diff(start_s, prepend=-np.inf, append=np.inf)
    pauses = np.flatnonzero(gaps_s > MAX_JOINED_GAP_S)
    for first, stop in find_dense_runs(is_faint, STEADY_MOVEMENTS, FAINT_FRACTION):
        # A few louder movements between the run and a pause would extend the wearer's bout.
        before, after = pauses[
            [pauses.searchsorted(first, "right") - 1, pauses.searchsorted(stop)]
        ].tolist()
        yield (
            before if first - before < MIN_BOUT_MOVEMENTS else first,
            after if after - stop < MIN_BOUT_MOVEMENTS else stop,
        )
    for first, stop in pairwise(np.flatnonzero(gaps_s > MIN_ISOLATION_S).tolist()):
        if stop - first < STEADY_MOVEMENTS and is_faint[first:stop].mean() >= FAINT_FRACTION:
            yield first, stop


def _keep_possible_gain_changes(
    track: MovementTrack, active: IndexArray, is_neighbour: BoolArray
) -> None:
    """Clear `is_neighbour` unless the stream has the wearer's level, or is between two that do."""
    own = active[~is_neighbour[active]]
    own_counts = np.bincount(track.streams[own], minlength=track.streams.max() + 1)
    has_own = own_counts >= STEADY_MOVEMENTS
    own = own[has_own[track.streams[own]]]
    first, last = (own[0], own[-1]) if len(own) else (0, 0)
    is_neighbour[active] &= has_own[track.streams[active]] | ((active > first) & (active < last))


def _group_streams(observations: AnimalObservations) -> IndexArray:
    """Return a number for each stream, equal for consecutive streams that seem to have one gain."""
    start_s, end_s, level_db, streams = observations.levels.T
    groups = np.arange(len(observations.streams))
    for row in np.flatnonzero(np.diff(streams)).tolist():
        previous, following = int(streams[row]), int(streams[row + 1])
        if (
            observations.streams[previous].device == observations.streams[following].device
            and start_s[row + 1] - end_s[row] <= MAX_CONTINUOUS_GAP_S
            and abs(level_db[row + 1] - level_db[row]) <= MAX_CONTINUOUS_STEP_DB
        ):
            groups[following] = groups[previous]
    return groups
