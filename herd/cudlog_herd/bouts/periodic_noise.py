"""Detection of machine ticks whose jitter hides their period from the rhythm features.

A machine keeps one period for as long as it runs, so the spectrum of its tick times has a single
narrow peak despite the jitter. The period of a jaw drifts, which broadens the peak.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cudlog.arrays import BoolArray, FloatArray
from cudlog_herd.bouts.features import CELL_S, JAW_PERIOD_RANGE_S, Rhythm

# Windows of 24 minutes overlap by half. Real rumination can keep its period for 8 minutes.
HOP_CELLS = 48
SAMPLES_PER_CELL = 120  # times are quantised to 1/8 s
# The peak must exceed every bin outside its radius by this power ratio. A high peak alone is not
# sufficient: a looped recording has many.
MIN_PEAK_RATIO = 4.0
PEAK_RADIUS_BINS = 12
# More regular windows are left to the networks, which also consider the pauses between boluses.
MAX_REGULAR_FRACTION = 0.4
MIN_WINDOW_MOVEMENTS = 200


def detect_periodic_noise(times_s: FloatArray, rhythm: Rhythm) -> BoolArray:
    """Return, for each cell of `rhythm`, whether it is in a window dominated by such ticks."""
    first_hop = rhythm.first_cell // HOP_CELLS - 1
    cell_hops = (rhythm.first_cell + np.arange(rhythm.counts.shape[1])) // HOP_CELLS - first_hop
    hop_count = int(cell_hops[-1]) + 2
    hop_sums = np.array([np.bincount(cell_hops, counts, hop_count) for counts in rhythm.counts[:2]])
    movement_counts, regular_counts = hop_sums[:, :-1] + hop_sums[:, 1:]
    is_candidate = movement_counts >= MIN_WINDOW_MOVEMENTS
    is_candidate &= regular_counts < MAX_REGULAR_FRACTION * movement_counts

    hop_s, hop_samples = HOP_CELLS * CELL_S, HOP_CELLS * SAMPLES_PER_CELL
    sample_indices = ((times_s - first_hop * hop_s) * (SAMPLES_PER_CELL / CELL_S)).astype(np.intp)
    impulse_train = np.bincount(sample_indices, minlength=hop_count * hop_samples)
    windows = sliding_window_view(impulse_train, 2 * hop_samples)[::hop_samples][is_candidate]
    band = slice(*(int(2 * hop_s / period_s) for period_s in JAW_PERIOD_RANGE_S[::-1]))
    power = np.abs(np.fft.rfft(windows.astype(np.float32))[:, band]) ** 2
    power = power[:, :-1] + power[:, 1:]  # a peak may fall between two bins
    off_peak = np.abs(np.arange(power.shape[1]) - power.argmax(axis=1)[:, None]) > PEAK_RADIUS_BINS
    is_periodic = np.zeros_like(is_candidate)
    is_periodic[is_candidate] = power.max(axis=1) > MIN_PEAK_RATIO * (power * off_peak).max(axis=1)
    cell_mask: BoolArray = is_periodic[cell_hops - 1] | is_periodic[cell_hops]
    return cell_mask
