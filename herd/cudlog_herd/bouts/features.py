"""Rhythm features of jaw movements, for each cell of CELL_S seconds.

The movement rate does not separate rumination, grazing and noise. Three properties do:

- Consecutive intervals of a jaw are similar ("regular"). Those of random events are not.
- The phase of a jaw drifts within seconds. The phase of a machine does not.
- Rumination pauses once per bolus, at even spacing. Eating pauses at random.

Cells are counted from time 0 and every window has a fixed radius, so no feature depends on where
a track starts. Time is the last axis of each array. The numbers in this module define the inputs
of every stored model: changing one requires a new `model.FORMAT_VERSION`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, FloatArray, IndexArray
from cudlog_herd.bouts.window_sums import PrefixSums, compute_window_sum

CELL_S = 15.0
# Empty cells at both ends, so that the end of a track has the features of any long gap.
PADDING_CELLS = 24
WINDOW_RADII_CELLS = (1, 4, 12)  # less than one bolus, two or three boluses, and about six
PSEUDO_COUNT = 10  # movements added to each denominator, so that a few events form no pattern
MOVEMENTS_PER_PAUSE = 50  # in a typical bolus; scales counts of pauses to about 1

PERIOD_RADIUS_CELLS = 4
PERIOD_RANGE_S = (0.25, 2.5)  # much wider than a jaw's, so that other sources are measured too
PERIOD_BIN_COUNT = 16
PERIOD_TOLERANCE = 0.4  # the relative error within which an interval matches the period
JAW_PERIOD_RANGE_S = (0.48, 1.4)
MAX_REGULAR_CHANGE = 0.25  # between consecutive intervals, as a fraction of the period
# Histogram edges: of intervals divided by the period, and of long intervals in seconds.
RATIO_EDGES = (0.55, 0.8, 0.93, 1.07, 1.25, 1.7, 2.3)
GAP_EDGES_S = (2.5, 4.0, 10.0, 30.0)
COHERENCE_LAGS = (2, 8, 24)  # movements over which phase coherence is measured
MAX_COHERENCE_LAG_S = 60.0

# Missed chews also leave gaps, so a pause must be the longest gap within PAUSE_RADIUS_S.
MIN_PAUSE_S = 2.0
PAUSE_RADIUS_S = 22.0
PAUSE_CAP_S = 60  # longer gaps count as equally long
BOLUS_CYCLE_RANGE_S = (28.0, 95.0)
BOLUS_PAUSE_RANGE_S = (3.5, 12)
# Dips in the movement rate are measured in slices of a cell. The lags span a bolus cycle.
SLICES_PER_CELL = 6
DIP_LAGS_SLICES = range(12, 33)
DIP_RADII_CELLS = (6, 16)


@dataclass(frozen=True)
class Rhythm:
    """The rhythm of one track."""

    first_cell: int
    movement_cells: IndexArray
    """The cell of each movement, relative to `first_cell`."""
    counts: FloatArray
    """Shape (3, cells): movements, regular movements at a jaw's period, and the longest gaps."""
    features: FloatArray
    """Shape (features, cells). Values are roughly between 0 and 1."""


def measure_rhythm(times_s: FloatArray) -> Rhythm:
    """Compute the features of movement times, which must be sorted and not empty."""
    cells = (times_s // CELL_S).astype(np.intp)
    first_cell = int(cells[0]) - PADDING_CELLS
    cells -= first_cell
    cell_count = int(cells[-1]) + 1 + PADDING_CELLS
    intervals_s = np.diff(times_s, prepend=-np.inf).astype(np.float32)

    def sum_by_cell(weights: NDArray[Any] | None = None, indices: IndexArray = cells) -> FloatArray:
        return np.bincount(indices, weights, cell_count).astype(np.float64)

    period_s = _estimate_period(intervals_s, cells, cell_count)
    movement_period_s = period_s[cells]
    ratios = np.minimum(intervals_s, GAP_EDGES_S[-1]) / movement_period_s
    ratio_changes = np.abs(np.diff(ratios, prepend=np.float32(0)))
    on_period = np.abs(ratios - 1) < PERIOD_TOLERANCE
    on_period &= np.roll(on_period, 1)
    has_jaw_period = (period_s > JAW_PERIOD_RANGE_S[0]) & (period_s < JAW_PERIOD_RANGE_S[1])
    movement_counts = sum_by_cell()
    regular_counts = sum_by_cell(on_period & (ratio_changes < MAX_REGULAR_CHANGE)) * has_jaw_period
    gaps = np.flatnonzero(intervals_s >= GAP_EDGES_S[0])
    gap_bins = _compute_bin_indices(intervals_s[gaps], GAP_EDGES_S[1:])
    gap_counts = _count_bins(gap_bins, len(GAP_EDGES_S), cells[gaps], cell_count)
    pauses = _find_pauses(times_s, intervals_s)
    pattern_counts = [
        regular_counts,
        sum_by_cell(on_period & (ratio_changes < MAX_REGULAR_CHANGE / 3)),
        sum_by_cell(np.abs(ratios + np.roll(ratios, 1) - 1) < 0.2),  # split by an extra movement
        *_count_bins(
            _compute_bin_indices(ratios, RATIO_EDGES), len(RATIO_EDGES) + 1, cells, cell_count
        ),
        *(MOVEMENTS_PER_PAUSE // 2 * gap_counts),
        *(
            MOVEMENTS_PER_PAUSE * sum_by_cell(indicator, cells[pauses])
            for indicator in _compute_bolus_indicators(times_s[pauses], intervals_s[pauses])
        ),
    ]
    phasors = []
    for lag in COHERENCE_LAGS:
        lag_s = (times_s[lag:] - times_s[:-lag]).astype(np.float32)
        phase = np.float32(2 * np.pi) * lag_s / movement_period_s[lag:]
        in_range = lag_s < MAX_COHERENCE_LAG_S
        phasors += [sum_by_cell(part(phase) * in_range, cells[lag:]) for part in (np.cos, np.sin)]

    features = [np.array([np.log(period_s), movement_counts / CELL_S, regular_counts / CELL_S])]
    channels = np.array([movement_counts, *pattern_counts, *phasors])
    prefix_sums = PrefixSums(channels, max(WINDOW_RADII_CELLS))
    for radius in WINDOW_RADII_CELLS:
        sums = prefix_sums.sum_window(-radius, radius)
        fractions = np.minimum(sums[1:] / (sums[0] + PSEUDO_COUNT), 2)
        patterns, mean_phasors = np.split(fractions, [len(pattern_counts)])
        coherence = np.sqrt(mean_phasors[::2] ** 2 + mean_phasors[1::2] ** 2)
        rate_hz = sums[:1] / np.float32((2 * radius + 1) * CELL_S)
        features += [np.minimum(rate_hz, 3), patterns, coherence]
    features.append(_autocorrelate_dips(times_s - first_cell * CELL_S, movement_counts))
    counts = np.array([movement_counts, regular_counts, gap_counts[-1]])
    return Rhythm(first_cell, cells, counts, np.concatenate(features, dtype=np.float32))


def _compute_bin_indices(values: FloatArray, edges: tuple[float, ...]) -> NDArray[np.int8]:
    """Equivalent to np.digitize, which is ten times slower for so few edges."""
    bins = np.zeros(len(values), np.int8)
    for edge in edges:
        bins += values >= edge
    return bins


def _count_bins(
    bins: NDArray[Any], bin_count: int, cells: IndexArray, cell_count: int
) -> IndexArray:
    """Return a histogram of shape (bin_count, cell_count)."""
    flat_indices = bins.astype(np.intp) * cell_count + cells
    return np.bincount(flat_indices, minlength=bin_count * cell_count).reshape(-1, cell_count)


def _estimate_period(intervals_s: FloatArray, cells: IndexArray, cell_count: int) -> FloatArray:
    """Return the modal interval around each cell. Missed and extra movements do not bias a mode."""
    min_s, max_s = PERIOD_RANGE_S
    log_step = float(np.log(max_s / min_s)) / PERIOD_BIN_COUNT
    in_range = intervals_s < max_s
    intervals_s, cells = np.maximum(intervals_s[in_range], np.float32(min_s)), cells[in_range]
    bins = np.minimum(np.log(intervals_s / min_s) / log_step, PERIOD_BIN_COUNT - 1)
    histogram = _count_bins(bins, PERIOD_BIN_COUNT, cells, cell_count)
    counts = compute_window_sum(histogram, PERIOD_RADIUS_CELLS)
    centres_s = min_s * np.exp(log_step * (np.arange(1, PERIOD_BIN_COUNT - 1) + 0.5))
    mode_s = centres_s[(counts[:-2] + 1.5 * counts[1:-1] + counts[2:]).argmax(axis=0)]
    near_mode = np.abs(intervals_s / mode_s[cells] - 1) < PERIOD_TOLERANCE
    count, total_s = (
        compute_window_sum(np.bincount(cells, weights, cell_count), PERIOD_RADIUS_CELLS)
        for weights in (near_mode, near_mode * intervals_s)
    )
    period_s: FloatArray = ((total_s + 0.1 * mode_s) / (count + 0.1)).astype(np.float32)
    return period_s


def _autocorrelate_dips(times_s: FloatArray, movement_counts: FloatArray) -> FloatArray:
    """Measure how rate dips recur after one bolus. Unlike gaps, dips tolerate false events."""
    slices = (times_s * (SLICES_PER_CELL / CELL_S)).astype(np.intp)
    slice_count = SLICES_PER_CELL * len(movement_counts)
    counts = np.bincount(slices, minlength=slice_count).astype(np.float32)
    local_mean = compute_window_sum(movement_counts, 1) / (3 * SLICES_PER_CELL)
    local_mean = np.repeat(local_mean, SLICES_PER_CELL)
    dips = np.maximum(0.8 * local_mean - (counts + np.roll(counts, 1)) / 2, 0) / (local_mean + 0.3)
    max_lag = DIP_LAGS_SLICES[-1]
    padded = np.pad(dips, max_lag)
    ones = np.ones(SLICES_PER_CELL, np.float32)
    products = []
    for lag in (0, *DIP_LAGS_SLICES):  # each product is assigned to the midpoint of its lag
        earlier, later = (
            padded[max_lag + shift :][:slice_count] for shift in (-(lag // 2), lag - lag // 2)
        )
        products.append((earlier * later).reshape(-1, SLICES_PER_CELL) @ ones)
    prefix_sums = PrefixSums(np.array(products, np.float64), max(DIP_RADII_CELLS))
    features = []
    for radius in DIP_RADII_CELLS:
        sums = prefix_sums.sum_window(-radius, radius)
        correlations = sums[1:] / (sums[0] + 0.5)
        features += [sums[0] / (2 * radius + 1), correlations.max(0), correlations.mean(0)]
    return np.array(features)


def _find_pauses(times_s: FloatArray, intervals_s: FloatArray) -> IndexArray:
    gaps = np.flatnonzero(intervals_s >= MIN_PAUSE_S)
    radius = int(PAUSE_RADIUS_S / MIN_PAUSE_S)  # the most gaps that fit on one side
    # Rounded, so that equal gaps compare equal at any offset on the time axis.
    length_s, end_s = np.minimum(intervals_s[gaps], PAUSE_CAP_S).round(3), times_s[gaps]
    other_length_s, other_end_s = (
        sliding_window_view(np.pad(values, radius), 2 * radius + 1) for values in (length_s, end_s)
    )
    distance_s = np.maximum(
        other_end_s - other_length_s - end_s[:, None], (end_s - length_s)[:, None] - other_end_s
    )
    is_longest = (other_length_s * (distance_s < PAUSE_RADIUS_S)).argmax(axis=1) == radius
    pauses: IndexArray = gaps[is_longest]
    return pauses


def _compute_bolus_indicators(end_s: FloatArray, length_s: FloatArray) -> list[BoolArray]:
    """Return, for each pause, increasingly strict indicators that it separates two boluses."""
    cycle_s = np.minimum(np.diff(end_s, prepend=-np.inf, append=np.inf), 200)
    length_s = np.minimum(length_s, PAUSE_CAP_S)
    is_cycle = (cycle_s > BOLUS_CYCLE_RANGE_S[0]) & (cycle_s < BOLUS_CYCLE_RANGE_S[1])
    ends_cycle, starts_cycle = is_cycle[:-1], is_cycle[1:]
    cycle_change = np.abs(np.log(cycle_s[1:] / cycle_s[:-1]))
    similar_length = ends_cycle & (np.abs(np.log(length_s / np.roll(length_s, 1))) < 0.3)
    typical_length = (length_s > BOLUS_PAUSE_RANGE_S[0]) & (length_s < BOLUS_PAUSE_RANGE_S[1])
    evenly_spaced = ends_cycle & starts_cycle & (cycle_change < 0.25)
    return [
        ends_cycle,
        ends_cycle & typical_length,
        similar_length,
        evenly_spaced,
        evenly_spaced & (cycle_change < 0.1),
        evenly_spaced & similar_length & typical_length,
    ]
