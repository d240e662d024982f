"""Detection of bouts and boluses in movement times.

The result at any time depends only on the movements within CONTEXT_RADIUS_S, so one day can be
computed from its own movements and that margin. Where there are gaps, the radius is observed time.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cudlog.arrays import BoolArray, FloatArray, IndexArray
from cudlog.formats.labels import Label
from cudlog.movements import BITING_KINDS, JawMovement
from cudlog_herd.bouts.behaviour import IDLE, RUMINATION, STATES, Bolus, Bout
from cudlog_herd.bouts.boluses import find_boluses
from cudlog_herd.bouts.classification import classify_cells
from cudlog_herd.bouts.features import CELL_S, measure_rhythm
from cudlog_herd.bouts.model import BoutModel, load_bout_model
from cudlog_herd.bouts.observed_time import (
    JoinedMovements,
    close_negligible_gaps,
    remove_gaps,
    select_bolus_intervals,
)
from cudlog_herd.bouts.periodic_noise import detect_periodic_noise
from cudlog_herd.intervals import is_in_intervals, merge_intervals

# 240 cells. The radii sum to 235: features 27, context 90, cores 20 and 92, boundaries 6.
CONTEXT_RADIUS_S = 3600.0
CHUNK_CELLS = 11_520  # two days; longer tracks are classified in chunks to limit memory
MIN_BOUT_MOVEMENTS = 15

type MovementArrays = tuple[FloatArray, FloatArray, BoolArray]
"""The `start_s`, `duration_s` and `biting` arguments of `find_bouts`."""


def build_movement_arrays(movements: Sequence[JawMovement | Label]) -> MovementArrays:
    """Convert recognised or labelled movements to the arguments of `find_bouts`."""
    start_s = np.array([movement.start_s for movement in movements])
    end_s = np.array([movement.end_s for movement in movements])
    biting = np.array([movement.kind in BITING_KINDS for movement in movements], bool)
    return start_s, end_s - start_s, biting


def find_bouts(
    start_s: ArrayLike,
    duration_s: ArrayLike,
    biting: ArrayLike | None = None,
    model: BoutModel | None = None,
    observed: ArrayLike | None = None,
) -> list[Bout]:
    """Return the bouts in one animal's movements, in time order and without overlaps.

    The arrays have one element per movement, in any order. `biting` is true for bites and
    chew-bites, or None if the kinds are unknown. `model` defaults to the shipped model.

    `observed` has a (start, end) row for each interval of observation; None means no gaps.
    Movements that start outside it are ignored. A bout spans a gap of up to MAX_BRIDGED_GAP_S,
    so intersect it with `observed` for the observed duration. It has only whole boluses.
    """
    starts, durations = np.asarray(start_s, np.float64), np.asarray(duration_s, np.float64)
    is_bite = np.zeros(len(starts), bool) if biting is None else np.asarray(biting, bool)
    intervals = merge_intervals((-np.inf, np.inf) if observed is None else observed)
    # Midpoints are more regular than starts, whose phase in the jaw cycle depends on the kind.
    midpoints = starts + durations / 2
    rows = np.searchsorted(intervals[:, 0], starts, side="right") - 1
    order = np.lexsort((midpoints, rows))
    order = order[is_in_intervals(intervals, starts[order])]
    if not len(order):
        return []
    starts, ends, rows = starts[order], (starts + durations)[order], rows[order]
    joined = remove_gaps(midpoints[order], rows, intervals)
    cells, states = _classify_chunks(joined, is_bite[order], model or load_bout_model())
    breaks = np.flatnonzero(np.diff(joined.long_gap_counts)) + 1
    fragments, reported = close_negligible_gaps(intervals), select_bolus_intervals(intervals)

    bouts: list[Bout] = []
    for kind, first, stop in _iter_runs(joined.times_s, cells, states, breaks):
        # Movements may overlap, but bouts must not.
        from_s = float(max(starts[first], bouts[-1].end_s if bouts else -np.inf))
        to_s = float(min(ends[stop - 1], starts[stop] if stop < len(starts) else np.inf))
        if to_s > from_s:
            boluses: tuple[Bolus, ...] = ()
            if kind == RUMINATION:
                chew_times_s = np.clip([starts[first:stop], ends[first:stop]], from_s, to_s)
                boluses = find_boluses(chew_times_s[0], chew_times_s[1], fragments, reported)
            bouts.append(Bout(kind, from_s, to_s, stop - first, boluses))
    return bouts


def _iter_runs(
    times_s: FloatArray, cells: IndexArray, states: IndexArray, breaks: IndexArray
) -> Iterator[tuple[str, int, int]]:
    """Yield each run's kind and range of movement indices. No run spans an index in `breaks`."""
    previous_stop = 0
    run_starts = np.flatnonzero((np.diff(cells) > 1) | (np.diff(states) != 0)) + 1
    for run_start, run_stop in pairwise([0, *run_starts, len(cells)] if len(cells) else []):
        first = max(_find_boundary(times_s, cells[run_start] * CELL_S), previous_stop)
        stop = _find_boundary(times_s, (cells[run_stop - 1] + 1) * CELL_S)
        inner_breaks = breaks[slice(*np.searchsorted(breaks, (first + 1, stop)))].tolist()
        for part_first, part_stop in pairwise([first, *inner_breaks, stop]):
            if part_stop - part_first >= MIN_BOUT_MOVEMENTS:
                previous_stop = part_stop
                yield STATES[states[run_start]], part_first, part_stop


def _classify_chunks(
    joined: JoinedMovements, biting: BoolArray, model: BoutModel
) -> tuple[IndexArray, IndexArray]:
    """Return the cells that are not idle, and their states."""
    chunks, times_s = [], joined.times_s
    from_s = times_s[0] // CELL_S * CELL_S - CELL_S
    while True:
        to_s = from_s + CHUNK_CELLS * CELL_S
        first, stop = np.searchsorted(times_s, (from_s - CONTEXT_RADIUS_S, to_s + CONTEXT_RADIUS_S))
        rhythm = measure_rhythm(times_s[first:stop])
        is_periodic_noise = detect_periodic_noise(times_s[first:stop], rhythm)
        ratios = joined.sampling_ratios[first:stop]
        states = classify_cells(rhythm, biting[first:stop], ratios, is_periodic_noise, model)
        cells = rhythm.first_cell + np.arange(len(states))
        cell_mask = (cells * CELL_S >= from_s) & (cells * CELL_S < to_s)
        cell_mask &= states != STATES.index(IDLE)
        chunks.append((cells[cell_mask], states[cell_mask]))
        next_index = np.searchsorted(times_s, to_s)
        if next_index == len(times_s):
            cells, states = map(np.concatenate, zip(*chunks, strict=True))
            return cells, states
        from_s = max(to_s, times_s[next_index] // CELL_S * CELL_S - CONTEXT_RADIUS_S)


def _find_boundary(times_s: FloatArray, estimate_s: float) -> int:
    """Return the index of the movement after the longest gap within one cell of `estimate_s`."""
    first, stop = np.searchsorted(times_s, (estimate_s - CELL_S, estimate_s + CELL_S))
    before_s = times_s[first - 1] if first else -np.inf
    after_s = times_s[stop] if stop < len(times_s) else np.inf
    gaps_s = np.diff(np.concatenate([[before_s], times_s[first:stop], [after_s]]))
    return int(first + np.minimum(gaps_s, 4 * CELL_S).argmax())
