"""The 32 texture features of Abdanan Mehdizadeh et al. 2023, in their four families.

An image has grey levels from 0 to GREY_LEVELS - 1, and is at least 2 by 2. As in the paper, the
formulas count grey levels from 1, except in the SGLDM. Neighbours are one pixel apart. A
directional feature is the mean over 0, 45, 90 and 135 degrees. Bundles store the feature names.
docs/texture.md lists the misprints in the paper that are corrected here.
"""

import math
from collections.abc import Collection

import numpy as np

from cudlog.arrays import Float64Array, IndexArray
from cudlog.recognition.classifiers.stft_image import GREY_LEVELS, GreyImage

type FeatureArrays = dict[str, Float64Array]
"""By feature name: (images, directions), or (images,) for a feature without a direction."""

TEXTURE_FAMILIES = ("glcm", "sgldm", "glrlm", "gldm")
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))  # (row offset, column offset)
MAX_DEPENDENCE = 9  # a pixel and its eight neighbours
BORDER_LEVEL = GREY_LEVELS  # surrounds each image in a stack; no pixel has this value
_LEVELS = np.arange(1.0, GREY_LEVELS + 1)
_I, _J = np.repeat(_LEVELS, GREY_LEVELS), np.tile(_LEVELS, GREY_LEVELS)  # of a flattened matrix


def compute_texture_table(images: Collection[GreyImage]) -> tuple[tuple[str, ...], Float64Array]:
    """Return the 32 names, `family.feature` in the paper's order, and (features, images) values.

    Small images cost far less in one call than in one call each.
    """
    stack = _stack_images(images)
    directional = _compute_cooccurrence_features(stack) | _compute_run_length_features(stack)
    dependence = _compute_dependence_features(stack)
    means = np.mean(list(directional.values()), axis=-1)
    return (*directional, *dependence), np.vstack([means, *dependence.values()])


def compute_texture_features(image: GreyImage) -> dict[str, float]:
    """Return the 32 features of one image by name."""
    names, values = compute_texture_table([image])
    return dict(zip(names, values.ravel().tolist(), strict=True))


def _stack_images(images: Collection[GreyImage]) -> GreyImage:
    """Return (images, rows, columns), with at least one pixel of BORDER_LEVEL on every side."""
    row_counts, column_counts = zip(*(image.shape for image in images), strict=True)
    shape = len(images), max(row_counts) + 2, max(column_counts) + 2
    stack = np.full(shape, BORDER_LEVEL, np.uint8)
    for target, image in zip(stack, images, strict=True):
        target[1 : 1 + image.shape[0], 1 : 1 + image.shape[1]] = image
    return stack


def _compute_cooccurrence_features(stack: GreyImage) -> FeatureArrays:
    """The GLCM, equations 2 to 12, and the SGLDM, equations 13 to 19. They use one matrix."""
    pixels = stack.ravel()
    cells = _index_levels(stack) * (GREY_LEVELS + 1)
    shape = len(stack), GREY_LEVELS + 1, GREY_LEVELS + 1
    directions = [
        _count_cells(cells[:-stride] + pixels[stride:], shape) for stride in _list_strides(stack)
    ]
    counts = np.stack(directions, axis=1)[..., :-1, :-1]
    counts = (counts + counts.mT).reshape(len(stack), len(DIRECTIONS), -1)
    matrices = counts / counts.sum(axis=-1, keepdims=True)
    mean, contrast = matrices @ _I, matrices @ (_I - _J) ** 2
    deviation = _I + _J - 2 * mean[..., None]
    tendency_terms = matrices * deviation**2
    tendency = tendency_terms.sum(axis=-1)
    variance = (tendency + contrast) / 4
    # As in scikit-image, an image of one grey level has a correlation of 1.
    correlation = 1 - contrast / np.maximum(2 * variance, 1e-15)
    energy, entropy = np.vecdot(matrices, matrices), _compute_entropy(matrices)
    return {
        "glcm.contrast": contrast,
        "glcm.correlation": correlation,
        "glcm.autocorrelation": matrices @ (_I * _J),
        "glcm.joint_average": mean,
        "glcm.cluster_prominence": np.vecdot(tendency_terms, deviation**2),
        "glcm.cluster_shade": np.vecdot(tendency_terms, deviation),
        "glcm.cluster_tendency": tendency,
        "glcm.joint_energy": energy,
        "glcm.joint_entropy": entropy / np.log(2),
        "glcm.inverse_difference_moment_normalised": (
            matrices @ (1 / (1 + ((_I - _J) / GREY_LEVELS) ** 2))
        ),
        "glcm.inverse_difference": matrices @ (1 / (1 + np.abs(_I - _J))),
        "sgldm.energy": energy,
        "sgldm.entropy": entropy,
        "sgldm.correlation": correlation,
        "sgldm.local_homogeneity": matrices @ (1 / (1 + (_I - _J) ** 2)),
        "sgldm.inertia": contrast,
        "sgldm.mean": mean - 1,
        "sgldm.variance": variance,
    }


def _compute_run_length_features(stack: GreyImage) -> FeatureArrays:
    """The GLRLM, equations 21 to 29. Each needs only one of the matrix's marginals."""
    level_indices = _index_levels(stack)
    marginals = [_count_runs(level_indices, stack.shape, stride) for stride in _list_strides(stack)]
    by_level, by_length = (np.stack(counts, axis=1) for counts in zip(*marginals, strict=True))
    run_count = by_level.sum(axis=-1)
    lengths = np.arange(1.0, by_length.shape[-1] + 1)
    pixel_count = by_length @ lengths
    mean_square_length = by_length @ lengths**2 / run_count
    mean_square_level = by_level @ _LEVELS**2 / run_count
    return {
        "glrlm.short_run_emphasis": by_length @ (1 / lengths**2) / run_count,
        "glrlm.long_run_emphasis": mean_square_length,
        "glrlm.grey_level_non_uniformity": np.vecdot(by_level, by_level) / run_count,
        "glrlm.run_length_non_uniformity": np.vecdot(by_length, by_length) / run_count,
        "glrlm.run_percentage": run_count / pixel_count,
        "glrlm.low_grey_level_run_emphasis": by_level @ (1 / _LEVELS**2) / run_count,
        "glrlm.high_grey_level_run_emphasis": mean_square_level,
        "glrlm.grey_level_variance": mean_square_level - (by_level @ _LEVELS / run_count) ** 2,
        "glrlm.run_variance": mean_square_length - (pixel_count / run_count) ** 2,
    }


def _compute_dependence_features(stack: GreyImage) -> FeatureArrays:
    """The GLDM, equations 31 to 35.

    A pixel's dependence is 1 plus the number of its eight neighbours with the same grey level.
    """
    pixels = stack.ravel()
    neighbour_counts = np.zeros_like(pixels)
    for stride in _list_strides(stack):
        matches = pixels[stride:] == pixels[:-stride]
        neighbour_counts[stride:] += matches
        neighbour_counts[:-stride] += matches
    cells = _index_levels(stack) * MAX_DEPENDENCE + neighbour_counts
    counts = _count_cells(cells, (len(stack), GREY_LEVELS + 1, MAX_DEPENDENCE))[:, :-1]
    fractions = (counts / counts.sum(axis=(1, 2), keepdims=True)).reshape(len(stack), -1)
    i, j = _LEVELS.repeat(MAX_DEPENDENCE), np.tile(np.arange(1.0, MAX_DEPENDENCE + 1), GREY_LEVELS)
    return {
        "gldm.dependence_entropy": _compute_entropy(fractions) / np.log(2),
        "gldm.small_dependence_low_grey_level_emphasis": fractions @ (1 / (i * j) ** 2),
        "gldm.small_dependence_high_grey_level_emphasis": fractions @ (i / j) ** 2,
        "gldm.small_dependence_emphasis": fractions @ (1 / j**2),
        "gldm.large_dependence_emphasis": fractions @ j**2,
    }


def _list_strides(stack: GreyImage) -> list[int]:
    """Return the offset of each direction in the flattened stack."""
    return [rows * stack.shape[2] + columns for rows, columns in DIRECTIONS]


def _index_levels(stack: GreyImage) -> IndexArray:
    """Return each pixel's index in a flattened (images, GREY_LEVELS + 1) table."""
    return np.ravel(stack + np.arange(len(stack))[:, None, None] * (GREY_LEVELS + 1))


def _count_cells(cells: IndexArray, shape: tuple[int, ...]) -> Float64Array:
    """Return the histogram of `cells`, which are indices into a flattened table of `shape`."""
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(np.float64)


def _count_runs(
    level_indices: IndexArray, stack_shape: tuple[int, ...], stride: int
) -> tuple[Float64Array, Float64Array]:
    """Return each image's number of runs in one direction by grey level, and by length from 1."""
    # The border ends a run at each edge. The remainder that `reshape` cannot take is border too.
    lines = level_indices[: len(level_indices) // stride * stride].reshape(-1, stride).T.ravel()
    bounds = np.flatnonzero(lines[1:] != lines[:-1]) + 1
    runs, lengths = lines[bounds], np.diff(bounds, append=len(lines))
    image_indices, levels = np.divmod(runs, GREY_LEVELS + 1)
    image_count, max_length = stack_shape[0], max(stack_shape[1:])
    length_cells = (image_indices * max_length + lengths - 1)[levels != BORDER_LEVEL]
    return (
        _count_cells(runs, (image_count, GREY_LEVELS + 1))[:, :-1],
        _count_cells(length_cells, (image_count, max_length)),
    )


def _compute_entropy(fractions: Float64Array) -> Float64Array:
    """Return the entropy in nats along the last axis."""
    return np.asarray(-np.vecdot(fractions, np.log(np.where(fractions > 0, fractions, 1))))
