"""Classification of each cell as idle, rumination or eating: the bout model, then fixed rules."""

import numpy as np

from cudlog.arrays import BoolArray, FloatArray, IndexArray
from cudlog_herd.bouts.behaviour import EATING, IDLE, RUMINATION, STATES
from cudlog_herd.bouts.features import CELL_S, Rhythm
from cudlog_herd.bouts.model import BoutModel, apply_softmax, compute_context_features, run_networks
from cudlog_herd.bouts.window_sums import PrefixSums, compute_window_sum

# Bites are evidence of eating. Their weight rises from 0, at a fraction that misclassified chews
# do not reach, to 1 at the fraction in grazing. A clear bolus rhythm outweighs BITING_LOGITS,
# because no recogniser has been tested on the audio of rumination.
BITING_FRACTION_RANGE = (0.2, 0.45)
BITING_LOGITS = 5.0
BITING_RADIUS_CELLS = 2
BITING_PSEUDO_COUNT = 5  # movements added to the denominator, so that a few bites have no weight

# A bout must be near a core: regular movements in cells that are confidently not idle. A long
# core has many of them. A short core has far more than are regular by chance.
CORE_PROBABILITY = 0.97
MAX_CORE_DISTANCE_CELLS = 92
LONG_CORE_RADIUS_CELLS, MIN_LONG_CORE_MOVEMENTS = 20, 80
SHORT_CORE_RADIUS_CELLS, MIN_SHORT_CORE_EXCESS = 6, 30
CHANCE_REGULAR_FRACTION = 0.4
# An isolated burst with bites, such as a one-minute recording of grazing, needs a smaller excess.
MAX_ISOLATED_MOVEMENTS, MIN_ISOLATED_EXCESS = 130, 10

# Near a core, a cell is idle only above these probabilities. Training on much simulated noise
# biases the model towards idle, most of all where a detector misses the quiet rumination chews.
IDLE_THRESHOLD_IN_RUMINATION = 0.97
IDLE_THRESHOLD_IN_EATING = 0.75
# Those thresholds may bridge two cells with some evidence of activity. They must not
# extend a bout into noise.
ANCHOR_PROBABILITY, MAX_ANCHOR_DISTANCE_CELLS = 0.3, 40
RUMINATION_WEIGHT = 1.5  # corrects a similar bias: degraded rumination resembles eating
SMOOTHING_RADIUS_CELLS = 3
MAX_GAP_CELLS = 40  # no bout spans a longer gap, whatever the model's output
# A failing detector degrades the chews around a gap too. Two silent minutes between cleanly
# detected chews are therefore a rest.
MIN_REST_CELLS, REST_FLANK_CELLS, MIN_CLEAN_RATE_HZ = 7, 8, 0.6


def classify_cells(
    rhythm: Rhythm,
    biting: BoolArray,
    sampling_ratios: FloatArray,
    is_periodic_noise: BoolArray,
    model: BoutModel,
) -> IndexArray:
    """Return each cell's index in STATES. The noise mask is per cell, other arrays per movement."""
    movement_counts = rhythm.counts[0]
    bite_counts = np.bincount(rhythm.movement_cells, biting, len(movement_counts))
    biting_fraction = compute_window_sum(bite_counts, BITING_RADIUS_CELLS) / (
        compute_window_sum(movement_counts, BITING_RADIUS_CELLS) + BITING_PSEUDO_COUNT
    )
    bite_weights = np.interp(biting_fraction, BITING_FRACTION_RANGE, (0, 1))

    initial = _apply_bite_evidence(run_networks(model.rhythm, rhythm.features), bite_weights)
    idle, rumination, eating = _apply_context(rhythm, initial, sampling_ratios, model)

    is_confident = (idle < 1 - CORE_PROBABILITY) & ~is_periodic_noise
    is_near_core = _find_cells_near_core(rhythm, is_confident, bite_weights > 0)
    margin = RUMINATION_WEIGHT * rumination - eating
    is_rumination = compute_window_sum(margin, SMOOTHING_RADIUS_CELLS) > 0
    threshold = np.where(is_rumination, IDLE_THRESHOLD_IN_RUMINATION, IDLE_THRESHOLD_IN_EATING)
    is_candidate = (idle < threshold) & _find_cells_between_anchors(idle)
    is_active = compute_window_sum(is_candidate, 1) >= 2  # a majority of three cells
    is_active &= ~_find_clean_rests(rhythm)
    activity = np.where(is_rumination, STATES.index(RUMINATION), STATES.index(EATING))
    return np.where(is_active & is_near_core, activity, STATES.index(IDLE))


def _apply_context(
    rhythm: Rhythm, initial: FloatArray, sampling_ratios: FloatArray, model: BoutModel
) -> FloatArray:
    cells = np.arange(initial.shape[1])
    ratios = np.interp(cells, rhythm.movement_cells, sampling_ratios)
    features = compute_context_features(rhythm, initial, ratios)
    revised = apply_softmax(run_networks(model.context, features))
    active = np.concatenate([[-np.inf], np.flatnonzero(rhythm.counts[0]), [np.inf]])
    following = np.searchsorted(active, cells)
    distances = np.minimum(cells - active[following - 1], active[following] - cells)
    revised[:, distances * ratios > MAX_GAP_CELLS // 2] = [[1], [0], [0]]
    return revised


def _apply_bite_evidence(logits: FloatArray, bite_weights: FloatArray) -> FloatArray:
    """Return probabilities in which bites shift rumination to eating, and leave idle unchanged."""
    idle = apply_softmax(logits)[:1]
    activities = apply_softmax(logits[1:] + np.outer((0, BITING_LOGITS), bite_weights))
    return np.concatenate([idle, (1 - idle) * activities])


def _find_clean_rests(rhythm: Rhythm) -> BoolArray:
    movement_counts, regular_counts, _ = rhythm.counts
    occupied = np.flatnonzero(movement_counts)
    before, after = occupied[:-1], occupied[1:]
    sums, radius = PrefixSums(regular_counts, REST_FLANK_CELLS), REST_FLANK_CELLS
    flank_counts = np.minimum(
        sums.sum_window(-radius, -1)[before], sums.sum_window(1, radius)[after]
    )
    is_rest = (after - before > MIN_REST_CELLS) & (
        flank_counts >= MIN_CLEAN_RATE_HZ * radius * CELL_S
    )
    mask = np.zeros(len(movement_counts), bool)
    mask[occupied[0] : occupied[-1]] = np.repeat(is_rest, after - before)
    mask[occupied] = False
    return mask


def _find_cells_between_anchors(idle: FloatArray) -> BoolArray:
    radius = MAX_ANCHOR_DISTANCE_CELLS
    anchors = PrefixSums(idle < 1 - ANCHOR_PROBABILITY, radius)
    return (anchors.sum_window(-radius, 1) > 0) & (anchors.sum_window(-1, radius) > 0)


def _find_cells_near_core(
    rhythm: Rhythm, is_confident: BoolArray, has_bites: BoolArray
) -> BoolArray:
    movement_counts, regular_counts, _ = rhythm.counts
    cell_excess = is_confident * (regular_counts - CHANCE_REGULAR_FRACTION * movement_counts)
    excess = is_confident * compute_window_sum(cell_excess, SHORT_CORE_RADIUS_CELLS)
    regular_sums = compute_window_sum(is_confident * regular_counts, LONG_CORE_RADIUS_CELLS)
    is_core = is_confident & (regular_sums >= MIN_LONG_CORE_MOVEMENTS)
    is_core |= excess >= MIN_SHORT_CORE_EXCESS
    movement_sums = compute_window_sum(movement_counts, LONG_CORE_RADIUS_CELLS)
    is_isolated_core = has_bites & (movement_sums < MAX_ISOLATED_MOVEMENTS)
    is_isolated_core &= excess >= MIN_ISOLATED_EXCESS
    return (compute_window_sum(is_core, MAX_CORE_DISTANCE_CELLS) > 0) | (
        compute_window_sum(is_isolated_core, SHORT_CORE_RADIUS_CELLS) > 0
    )
