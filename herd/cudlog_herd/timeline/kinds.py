"""Correction of movement kinds, with the cow's own rumination as the reference for a chew.

On an unfamiliar microphone, a recogniser calls many bites chews, but what it calls a bite usually
is one. Each few minutes of eating is therefore fitted with two Gaussian classes, in spectral ratio
and energy: one that contains the recognised bites, and one that is tied to the rumination chews.
Rumination gives only the ratio, because its energy relative to eating varies by 15 dB.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cudlog.arrays import BoolArray, FloatArray, IndexArray
from cudlog.movements import BITE, CHEW, CHEW_BITE
from cudlog_herd.timeline.activities import (
    EATING_INDEX,
    RUMINATION_INDEX,
    MovementTrack,
)
from cudlog_herd.timeline.chew_reference import (
    MIN_REFERENCE_CHEWS,
    ChewReference,
    estimate_reference,
    select_rhythmic_chews,
)
from cudlog_herd.timeline.source_merge import AnimalObservations, StreamSource

# These were chosen on shifted recordings of the first farm: see tests/benchmarks/other_farms.py.
CHUNK_MOVEMENTS = 256  # about three minutes, in which the forage and the noise change little
ITERATION_COUNT = 10
INITIAL_THRESHOLD_SD = 1.5  # above the reference
REFERENCE_WEIGHT = 0.3  # in the chews' mean and variance; a cud differs from fresh forage
MIN_ENERGY_VARIANCE_DB2 = 0.5  # keeps a class from collapsing
MIN_BITE_VARIANCE_FRACTION = 0.7  # of the chews' variance
# A fit is applied only if it shows that the recogniser is wrong. The movements that it adds must be
# numerous, and nearer to the recognised bites than to the remaining chews, which must resemble the
# reference. Otherwise the recogniser's own kinds are more accurate.
MIN_CLASS_COUNT, MIN_ADDED_FRACTION = 3, 0.1
MIN_ADDED_POSITION = 0.5  # from the chews (0) to the bites (1)
MAX_REFERENCE_OFFSET_DB = 3.0

_KINDS = {BITE, CHEW, CHEW_BITE}
_MAX_LOGIT = 30

type ReferenceReader = Callable[[StreamSource], ChewReference | None]


class _Chunks:
    """Consecutive groups of rows."""

    def __init__(self, sizes: IndexArray) -> None:
        self.sizes, self._starts = sizes, np.cumsum(sizes) - sizes

    def sum_rows(self, values: FloatArray | BoolArray) -> FloatArray:
        return np.add.reduceat(values, self._starts, axis=-1, dtype=np.float32)

    def average_rows(self, values: FloatArray, weights: FloatArray | BoolArray) -> FloatArray:
        return self.sum_rows(values * weights) / (self.sum_rows(weights) + np.float32(1e-6))

    def repeat_values(self, values: FloatArray) -> FloatArray:
        return np.repeat(values, self.sizes, axis=-1)


def select_correctable(observations: AnimalObservations) -> BoolArray:
    """Return a mask of the movements with a spectral ratio, from a model with the usual kinds."""
    has_usual_kinds = np.array(
        [set(stream.kinds) == _KINDS for stream in observations.streams], bool
    )
    movements = observations.movements
    return np.asarray(has_usual_kinds[movements["stream"]] & np.isfinite(movements["ratio_db"]))


def correct_kinds(
    observations: AnimalObservations,
    track: MovementTrack,
    activities: IndexArray,
    mask: BoolArray,
    read_reference: ReferenceReader,
) -> AnimalObservations:
    """Correct the movements in `mask`. Return `observations` itself if no kind changes.

    `read_reference` is called for a device and model that has eating here, but no rumination.
    """
    if not mask.any():
        return observations
    is_cud = mask & track.is_steady & (activities == RUMINATION_INDEX)
    probabilities = np.zeros(len(mask), np.float32)
    # The ratio depends on the microphone and on the model's front end, but not on the gain.
    for source in {stream._replace(key="") for stream in observations.streams}:
        is_source = np.array([stream[1:] == source[1:] for stream in observations.streams])
        is_source = mask & is_source[track.streams]
        is_reference = is_source & is_cud
        if is_reference.sum() < MIN_REFERENCE_CHEWS:  # a minute of rumination is not yet a bout
            is_reference = is_source & select_rhythmic_chews(track)
        rows = np.flatnonzero(is_source & (activities == EATING_INDEX) & ~is_reference)
        if not len(rows):
            continue
        if reference := estimate_reference(track.ratio_db[is_reference]) or read_reference(source):
            probabilities[rows] = find_missed_bites(
                track.ratio_db[rows],
                track.energy_db[rows],
                track.is_biting[rows],
                reference,
                _split_chunks(track.streams[rows]),
            )
    bites, chews = np.flatnonzero(probabilities), np.flatnonzero(is_cud & track.is_biting)
    if not len(bites) and not len(chews):
        return observations
    movements = observations.movements.take(np.arange(len(mask)))  # faster than `copy`
    # The recogniser heard a chew in it, and most missed bites are chew-bites.
    movements["kind"][bites] = observations.kinds.index(CHEW_BITE)
    movements["confidence"][bites] = probabilities[bites].astype(np.float64).round(2)
    movements["kind"][chews] = observations.kinds.index(CHEW)
    return replace(observations, movements=movements)


def find_missed_bites(
    ratios_db: FloatArray,
    energies_db: FloatArray,
    is_biting: BoolArray,
    reference: ChewReference,
    chunk_sizes: IndexArray,
) -> FloatArray:
    """Return the probability of biting for each chew that should be a bite, and 0 for the rest.

    The arrays have one value for each movement of eating. Each chunk is fitted separately.
    """
    chunks = _Chunks(chunk_sizes)
    offsets_db = (ratios_db - reference.mean_db).astype(np.float32)
    energies_db = energies_db.astype(np.float32)
    energies_db -= chunks.repeat_values(chunks.average_rows(energies_db, np.ones_like(energies_db)))
    probabilities = _fit_mixture(chunks, offsets_db, energies_db, is_biting, reference.sd_db)
    is_chew = probabilities <= 0.5
    classes = np.array([is_chew, ~is_chew & ~is_biting, is_biting])
    counts = chunks.sum_rows(classes)
    chew_db, added_db, bite_db = chunks.average_rows(offsets_db + energies_db, classes)
    is_valid = (counts.min(axis=0) >= MIN_CLASS_COUNT) & (
        counts[1] >= MIN_ADDED_FRACTION * counts[2]
    )
    is_valid &= added_db - chew_db >= MIN_ADDED_POSITION * np.abs(bite_db - chew_db)
    is_valid &= np.abs(chunks.average_rows(offsets_db, is_chew)) <= MAX_REFERENCE_OFFSET_DB
    return np.asarray(probabilities * (classes[1] & np.repeat(is_valid, chunk_sizes)))


def _fit_mixture(
    chunks: _Chunks, ratios: FloatArray, energies: FloatArray, is_biting: BoolArray, sd: float
) -> FloatArray:
    """Return each movement's probability of biting, by expectation maximisation.

    Values are in dB. `ratios` is relative to the reference, and `energies` to its chunk's mean.
    """
    values = np.array([np.ones_like(ratios), ratios, ratios**2, energies])
    totals, recognised = chunks.sum_rows(values), chunks.sum_rows(is_biting)
    energy_variance = chunks.sum_rows(energies**2) / totals[0]
    logits = 2 * (ratios / sd - INITIAL_THRESHOLD_SD)
    for _ in range(ITERATION_COUNT):
        bites = chunks.sum_rows(values * _compute_probabilities(logits, is_biting))
        chews = totals - bites
        bite_count, chew_count = np.maximum((bites[0], chews[0]), 1e-3)
        bite_mean, bite_square, bite_energy = bites[1:] / bite_count
        chew_mean, chew_square = (1 - REFERENCE_WEIGHT) * chews[1:3] / (chew_count + 0.5)
        chew_variance = np.maximum(
            chew_square - chew_mean**2 + REFERENCE_WEIGHT * sd**2, REFERENCE_WEIGHT * sd**2
        )
        bite_variance = np.maximum(
            bite_square - bite_mean**2, MIN_BITE_VARIANCE_FRACTION * chew_variance
        )
        chew_energy = -bites[3] / chew_count
        within = (
            np.maximum(energy_variance + bite_energy * chew_energy, 0) + MIN_ENERGY_VARIANCE_DB2
        )
        energy_slope = np.maximum(bite_energy - chew_energy, 0) / within
        prior_odds = (np.maximum(bite_count - recognised, 0) + 0.5) / (chew_count + 0.5)
        bias = np.log(prior_odds * np.sqrt(chew_variance / bite_variance))
        bias += (chew_mean**2 / chew_variance - bite_mean**2 / bite_variance) / 2
        bias -= energy_slope * (bite_energy + chew_energy) / 2
        linear = bite_mean / bite_variance - chew_mean / chew_variance
        quadratic = (1 / chew_variance - 1 / bite_variance) / 2
        # Outside these limits, the wider class would win on both sides of the narrower one.
        limits = chew_mean, np.maximum(bite_mean, chew_mean) + 2 * np.sqrt(bite_variance)
        low, high, bias, linear, quadratic, energy_slope = chunks.repeat_values(
            np.array([*limits, bias, linear, quadratic, energy_slope], np.float32)
        )
        clipped = np.minimum(np.maximum(ratios, low), high)
        logits = bias + clipped * (linear + quadratic * clipped) + energy_slope * energies
    return _compute_probabilities(logits, is_biting)


def _compute_probabilities(logits: FloatArray, is_biting: BoolArray) -> FloatArray:
    return np.asarray(np.maximum(1 / (1 + np.exp(-np.maximum(logits, -_MAX_LOGIT))), is_biting))


def _split_chunks(streams: IndexArray) -> IndexArray:
    """Return the sizes of nearly equal chunks, each within one stream and so at one gain."""
    lengths = np.diff(np.flatnonzero(np.diff(streams, prepend=-1, append=-1)))
    counts = np.maximum(np.rint(lengths / CHUNK_MOVEMENTS), 1).astype(np.intp)
    sizes: IndexArray = np.repeat(lengths // counts, counts)
    sizes[np.cumsum(counts) - 1] += lengths % counts
    return sizes
