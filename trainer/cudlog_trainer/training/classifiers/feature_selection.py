"""Genetic feature selection, with the settings of Abdanan Mehdizadeh et al. 2023, Table 1.

A genome has one bit per candidate feature. The search must receive training examples only.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale
from tqdm import trange

from cudlog.arrays import BoolArray, Float64Array, IndexArray

type GenomeLoss = Callable[[BoolArray], float]

POPULATION_SIZE = 100
GENERATION_COUNT = 300
CROSSOVER_FRACTION = 0.8  # of the children; the others are mutants
MUTATION_PROBABILITY = 0.1  # per bit of a mutant
TOURNAMENT_SIZE = 2
ELITE_COUNT = 2
FOLD_COUNT = 5
MAX_SEARCH_EXAMPLES = 2000  # search time is quadratic in the number of examples


@dataclass(frozen=True)
class FeatureSelection:
    """The result of a genetic search."""

    selected: BoolArray
    """(features,) the genome with the lowest loss."""
    best_losses: Float64Array
    mean_losses: Float64Array
    """(generations + 1,) over the population, starting with the random initial one."""
    feature_frequencies: Float64Array
    """(features,) the fraction of the last generation that has each feature."""


def build_knn_loss(
    features: Float64Array, kind_indices: IndexArray, groups: IndexArray, rng: Generator
) -> GenomeLoss:
    """Return the error rate of the paper's KNN, cross-validated by `groups`, for a genome.

    The KNN has two neighbours by cosine distance. The nearer wins a tie, so it equals 1-NN.
    """
    sample = rng.permutation(len(kind_indices))[:MAX_SEARCH_EXAMPLES]
    splitter = GroupKFold(min(FOLD_COUNT, len(set(groups[sample]))))
    folds = [sample[test] for _, test in splitter.split(sample, groups=groups[sample])]
    order, example_count = np.concatenate(folds), len(sample)
    fold_bounds = list(pairwise(np.cumsum([0, *map(len, folds)]).tolist()))
    # The examples are repeated, so that each fold is followed by one slice of all other folds.
    columns = np.tile(scale(features[order]).T, 2).astype(np.float32, order="C")
    reference = np.tile(kind_indices[order], 2)

    def compute_error_rate(genome: BoolArray) -> float:
        points = columns[genome]
        points /= np.maximum(np.sqrt(np.einsum("ij,ij->j", points, points)), 1e-12)
        error_count = 0
        for start, stop in fold_bounds:
            similarities = points[:, start:stop].T @ points[:, stop : start + example_count]
            estimated = reference[stop + similarities.argmax(axis=1)]
            error_count += int(np.count_nonzero(estimated != reference[start:stop]))
        return error_count / example_count

    return compute_error_rate


def run_genetic_search(
    compute_loss: GenomeLoss,
    feature_count: int,
    rng: Generator,
    generation_count: int = GENERATION_COUNT,
) -> FeatureSelection:
    """Minimise `compute_loss` over genomes of `feature_count` bits."""
    cached_losses: dict[bytes, float] = {}  # a converged population mostly repeats its genomes

    def evaluate_population(genomes: BoolArray) -> Float64Array:
        for genome in genomes:
            if (key := genome.tobytes()) not in cached_losses:
                cached_losses[key] = compute_loss(genome)
        return np.array([cached_losses[genome.tobytes()] for genome in genomes])

    population = rng.random((POPULATION_SIZE, feature_count)) < 0.5
    population = _fill_empty_genomes(population, rng)
    losses = [evaluate_population(population)]
    for _ in trange(generation_count, desc="Selecting features", unit="generation", mininterval=1):
        population = _fill_empty_genomes(_breed_generation(population, losses[-1], rng), rng)
        losses.append(evaluate_population(population))
    return FeatureSelection(
        population[losses[-1].argmin()],
        np.min(losses, axis=1),
        np.mean(losses, axis=1),
        population.mean(axis=0),
    )


def _breed_generation(population: BoolArray, losses: Float64Array, rng: Generator) -> BoolArray:
    def select_parents(count: int) -> BoolArray:
        entrants = rng.integers(POPULATION_SIZE, size=(count, TOURNAMENT_SIZE))
        return np.asarray(population[entrants[np.arange(count), losses[entrants].argmin(axis=1)]])

    child_count = POPULATION_SIZE - ELITE_COUNT
    cross_count = round(CROSSOVER_FRACTION * child_count)
    # Arithmetic crossover, rounded to a bit. One weight for all bits would only copy a parent.
    weights = rng.random((cross_count, population.shape[1]))
    blends = weights * select_parents(cross_count) + (1 - weights) * select_parents(cross_count)
    mutants = select_parents(child_count - cross_count)
    mutants ^= rng.random(mutants.shape) < MUTATION_PROBABILITY
    elite = population[np.argsort(losses, kind="stable")[:ELITE_COUNT]]
    return np.concatenate([elite, blends > 0.5, mutants])


def _fill_empty_genomes(population: BoolArray, rng: Generator) -> BoolArray:
    """Return a copy in which each genome without features has one random bit set."""
    filled = population.copy()
    empty_rows = np.flatnonzero(~population.any(axis=1))
    filled[empty_rows, rng.integers(population.shape[1], size=len(empty_rows))] = True
    return filled
