from collections import Counter
from itertools import groupby
from math import log, log2

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cudlog.recognition.classifiers.stft_image import GREY_LEVELS
from cudlog.recognition.classifiers.texture import compute_texture_features, compute_texture_table
from support.recognition import require_modules

# The standard textbook image, and its co-occurrence counts in the four directions.
IMAGE = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]], np.uint8)
COOCCURRENCES = (
    [[4, 2, 1, 0], [2, 4, 0, 0], [1, 0, 6, 1], [0, 0, 1, 2]],
    [[4, 1, 0, 0], [1, 2, 2, 0], [0, 2, 4, 1], [0, 0, 1, 0]],
    [[6, 0, 2, 0], [0, 4, 2, 0], [2, 2, 2, 2], [0, 0, 2, 0]],
    [[2, 1, 3, 0], [1, 2, 1, 0], [3, 1, 0, 2], [0, 0, 2, 0]],
)
# The runs of IMAGE in each direction, and the dependence of each pixel.
RUNS = (
    "00 11 00 11 0 222 22 33",
    "0 00 1 00 11 22 1 22 2 3 3",
    "000 2 00 22 11 2 3 11 2 3",
    "00 2 3 0 1 2 11 1 0 2 3 0 2 2",
)
DEPENDENCE = [[4, 4, 4, 4], [5, 5, 4, 4], [3, 4, 4, 2], [3, 4, 2, 2]]


def compute_expected_cooccurrence_features(counts):
    """Equations 2 to 19, term by term."""
    cells = [
        (i + 1, j + 1, count / np.sum(counts)) for (i, j), count in np.ndenumerate(counts) if count
    ]

    def compute_expectation(term):
        return sum(term(i, j) * fraction for i, j, fraction in cells)

    mean = compute_expectation(lambda i, j: i)
    variance = compute_expectation(lambda i, j: (i - mean) ** 2)
    correlation = compute_expectation(lambda i, j: (i - mean) * (j - mean)) / variance
    return {
        "glcm.contrast": compute_expectation(lambda i, j: (i - j) ** 2),
        "glcm.correlation": correlation,
        "glcm.autocorrelation": compute_expectation(lambda i, j: i * j),
        "glcm.joint_average": mean,
        "glcm.cluster_prominence": compute_expectation(lambda i, j: (i + j - 2 * mean) ** 4),
        "glcm.cluster_shade": compute_expectation(lambda i, j: (i + j - 2 * mean) ** 3),
        "glcm.cluster_tendency": compute_expectation(lambda i, j: (i + j - 2 * mean) ** 2),
        "glcm.joint_energy": sum(fraction**2 for *_, fraction in cells),
        "glcm.joint_entropy": -sum(fraction * log2(fraction) for *_, fraction in cells),
        "glcm.inverse_difference_moment_normalised": compute_expectation(
            lambda i, j: 1 / (1 + (i - j) ** 2 / GREY_LEVELS**2)
        ),
        "glcm.inverse_difference": compute_expectation(lambda i, j: 1 / (1 + abs(i - j))),
        "sgldm.energy": sum(fraction**2 for *_, fraction in cells),
        "sgldm.entropy": -sum(fraction * log(fraction) for *_, fraction in cells),
        "sgldm.correlation": correlation,
        "sgldm.local_homogeneity": compute_expectation(lambda i, j: 1 / (1 + (i - j) ** 2)),
        "sgldm.inertia": compute_expectation(lambda i, j: (i - j) ** 2),
        "sgldm.mean": mean - 1,
        "sgldm.variance": variance,
    }


def compute_expected_run_features(runs):
    """Equations 21 to 29, from a list of (level, length)."""
    levels, lengths = np.array(runs, float).T
    levels += 1
    return {
        "glrlm.short_run_emphasis": np.mean(1 / lengths**2),
        "glrlm.long_run_emphasis": np.mean(lengths**2),
        "glrlm.grey_level_non_uniformity": sum(count**2 for count in Counter(levels).values())
        / len(runs),
        "glrlm.run_length_non_uniformity": sum(count**2 for count in Counter(lengths).values())
        / len(runs),
        "glrlm.run_percentage": len(runs) / lengths.sum(),
        "glrlm.low_grey_level_run_emphasis": np.mean(1 / levels**2),
        "glrlm.high_grey_level_run_emphasis": np.mean(levels**2),
        "glrlm.grey_level_variance": levels.var(),
        "glrlm.run_variance": lengths.var(),
    }


def compute_expected_dependence_features(image, dependence):
    """Equations 31 to 35."""
    i, j = image.ravel() + 1.0, np.ravel(dependence)
    fractions = [count / image.size for count in Counter(zip(i, j, strict=True)).values()]
    return {
        "gldm.dependence_entropy": -sum(fraction * log2(fraction) for fraction in fractions),
        "gldm.small_dependence_low_grey_level_emphasis": np.mean(1 / (i**2 * j**2)),
        "gldm.small_dependence_high_grey_level_emphasis": np.mean(i**2 / j**2),
        "gldm.small_dependence_emphasis": np.mean(1 / j**2),
        "gldm.large_dependence_emphasis": np.mean(j**2),
    }


def average_directions(compute_features, directions):
    results = list(map(compute_features, directions))
    return {name: np.mean([result[name] for result in results]) for name in results[0]}


def test_texture_features_match_worked_example():
    runs = [[(int(run[0]), len(run)) for run in line.split()] for line in RUNS]
    expected = {
        **average_directions(compute_expected_cooccurrence_features, COOCCURRENCES),
        **average_directions(compute_expected_run_features, runs),
        **compute_expected_dependence_features(IMAGE, DEPENDENCE),
    }
    features = compute_texture_features(IMAGE)
    assert len(features) == 32
    assert features == pytest.approx(expected)
    assert features["glcm.contrast"] == pytest.approx((14 / 24 + 8 / 18 + 24 / 24 + 32 / 18) / 4)
    assert features["glrlm.run_percentage"] == (8 + 11 + 10 + 14) / 4 / 16
    assert features["gldm.large_dependence_emphasis"] == (3 * 4 + 2 * 9 + 9 * 16 + 2 * 25) / 16


SHAPES = array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=9)
IMAGES = arrays(np.uint8, SHAPES, elements=st.sampled_from([0, 1, GREY_LEVELS - 1]))


def compute_family(image, family):
    features = compute_texture_features(image)
    return {name: value for name, value in features.items() if name.startswith(family)}


@pytest.mark.slow
@given(IMAGES)
def test_sgldm_features_match_scikit_image(image):
    require_modules("skimage")
    from skimage.feature import graycomatrix, graycoprops

    angles = np.arange(4) * np.pi / 4
    matrices = graycomatrix(image, [1], angles, GREY_LEVELS, symmetric=True, normed=True)
    properties = {"energy": "ASM", "local_homogeneity": "homogeneity", "inertia": "contrast"}
    properties |= {name: name for name in ("entropy", "correlation", "mean", "variance")}
    expected = {
        f"sgldm.{name}": graycoprops(matrices, key).mean() for name, key in properties.items()
    }
    assert compute_family(image, "sgldm") == pytest.approx(expected, abs=1e-9)


@settings(max_examples=25)
@given(st.lists(IMAGES, min_size=2, max_size=4))
def test_texture_table_matches_separate_images(images):
    expected = [list(compute_texture_features(image).values()) for image in images]
    np.testing.assert_allclose(compute_texture_table(images)[1].T, expected, atol=1e-9)


@given(IMAGES)
def test_glrlm_features_match_direct_count(image):
    offsets = range(1 - len(image), image.shape[1])
    diagonals = [[view.diagonal(offset) for offset in offsets] for view in (image, image[::-1])]
    runs = [
        [(level, len(list(run))) for line in lines for level, run in groupby(line)]
        for lines in (image, image.T, *diagonals)
    ]
    assert compute_family(image, "glrlm") == pytest.approx(
        average_directions(compute_expected_run_features, runs), abs=1e-9
    )


@given(IMAGES)
def test_gldm_features_match_direct_count(image):
    dependence = [
        (image[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] == level).sum()
        for (row, column), level in np.ndenumerate(image)
    ]
    assert compute_family(image, "gldm") == pytest.approx(
        compute_expected_dependence_features(image, dependence)
    )
