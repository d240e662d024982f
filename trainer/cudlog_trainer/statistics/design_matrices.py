"""Design matrices: indicator columns, rank and estimability."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from cudlog.arrays import Float64Array, IndexArray

RELATIVE_TOLERANCE = 1e-9  # smaller relative differences are rounding errors


def encode_levels(levels: Iterable[Hashable]) -> IndexArray:
    """Return an index for each element, from 0 in order of first appearance."""
    indices: dict[Hashable, int] = {}
    return np.array([indices.setdefault(level, len(indices)) for level in levels], np.intp)


def build_indicators(indices: IndexArray, level_count: int | None = None) -> Float64Array:
    """Return a matrix with a column for each level, which is 1 in the rows of that level."""
    return np.asarray(indices[:, None] == np.arange(level_count or indices.max() + 1), np.float64)


def compute_group_means(values: Float64Array, group_indices: IndexArray) -> Float64Array:
    """Return each group's mean of a vector, or of a matrix's rows. No group may be empty."""
    counts = np.bincount(group_indices)
    sums = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(sums, group_indices, values)
    return np.asarray((sums.T / counts).T)


def subtract_group_means(values: Float64Array, group_indices: IndexArray) -> Float64Array:
    return values - compute_group_means(values, group_indices)[group_indices]


def varies_within_groups(values: Float64Array, group_indices: IndexArray) -> bool:
    deviations = subtract_group_means(values, group_indices)
    return bool(np.abs(deviations).max() > RELATIVE_TOLERANCE * np.abs(values).max())


def select_independent_columns(matrix: Float64Array) -> list[int]:
    """Return the indices of the columns that are not combinations of earlier columns."""
    basis = np.empty((min(matrix.shape), len(matrix)))
    selected: list[int] = []
    for index, column in enumerate(matrix.T):
        previous = basis[: len(selected)]
        remainder = column - (previous @ column) @ previous
        remainder -= (previous @ remainder) @ previous  # the second pass removes rounding errors
        if (norm := np.linalg.norm(remainder)) > RELATIVE_TOLERANCE * np.linalg.norm(column):
            basis[len(selected)] = remainder / norm
            selected.append(index)
    return selected


def compute_rank(design: Float64Array, groupings: Sequence[IndexArray] = ()) -> int:
    """Return the rank of `design` together with the indicator columns of each grouping."""
    if not groupings:
        return len(compute_row_basis(design))
    *others, largest = sorted(groupings, key=np.max)
    matrix = np.column_stack([design, *map(build_indicators, others)])
    return int(largest.max()) + 1 + compute_rank(subtract_group_means(matrix, largest))


def is_estimable(basis: Float64Array, contrasts: Float64Array) -> bool:
    """Whether every row of `contrasts` can be estimated from a design with this row basis."""
    return bool(np.allclose(contrasts @ basis.T @ basis, contrasts, atol=1e-6))


def compute_row_basis(matrix: Float64Array) -> Float64Array:
    """Return orthonormal rows that span `matrix`, whose columns are indicators or standardised."""
    _, singular_values, rows = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(rows[singular_values > 1e-7])
