"""Training of the SVM for a bundle: genetic feature selection, then the fit.

A standard SVM would keep thousands of examples as support vectors. This is a reduced SVM: it is
fitted to every example, but its kernel uses a small fixed set of vectors.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC
from tqdm import tqdm

from cudlog.arrays import Float64Array, IndexArray
from cudlog.recognition.bundle import ClassifierMethod
from cudlog.recognition.classifiers.svm import (
    MAX_SCALED_VALUE,
    FeatureExtractor,
    SvmParameters,
    extract_band_features,
    extract_tile_features,
    scale_features,
)
from cudlog_trainer.data.segments import check_multiple_kinds
from cudlog_trainer.training.classifiers.dataset import ClassifierDataset, ClassifierExample
from cudlog_trainer.training.classifiers.feature_selection import (
    FOLD_COUNT,
    GENERATION_COUNT,
    MAX_SEARCH_EXAMPLES,
    build_knn_loss,
    run_genetic_search,
)

# `--steps` has the same scale as for the networks, and sets the generations and the variants.
DEFAULT_STEPS = 3000
STEPS_PER_GENERATION = 100
STEPS_PER_VARIANT = 500
SEARCH_VARIANTS = 2  # of each recording; also the minimum for the fit
MAX_VARIANTS = 6  # more add little accuracy

# Prefixes of the names that are not candidates. The mean grey level of a tile is a band energy, not
# a texture. Each of the others equals a GLCM feature, up to a constant.
EXCLUDED_FEATURES = (
    "glcm.joint_average.",
    "sgldm.mean.",
    "sgldm.energy.",
    "sgldm.entropy.",
    "sgldm.correlation.",
    "sgldm.inertia.",
)

VECTOR_COUNT = 256  # 400 score no better
STEP_STD = 4 / MAX_SCALED_VALUE  # int8 covers 4 standard deviations on each side of the mean
GAMMA = 0.3  # divided by the number of standardised features; a narrower kernel is worse in noise
REGULARISATION_C = 1.0
CALIBRATION_SCALE_RANGE = (0.1, 20.0)  # separable kinds would drive the scale to infinity


@dataclass(frozen=True)
class FeatureTable:
    """Feature values, with one row per example."""

    names: list[str]
    values: Float64Array
    kind_indices: IndexArray
    folds: IndexArray


def train_svm(
    method: ClassifierMethod, dataset: ClassifierDataset, step_count: int | None = None
) -> SvmParameters:
    """Select features and fit the SVM. Raises DataError for one kind, or too few examples."""
    check_multiple_kinds(dataset.kinds)
    extractor = extract_band_features if method is ClassifierMethod.SVM else extract_tile_features
    step_count = step_count or DEFAULT_STEPS
    variant_count = min(max(step_count // STEPS_PER_VARIANT, SEARCH_VARIANTS), MAX_VARIANTS)
    generation_count = min(math.ceil(step_count / STEPS_PER_GENERATION), GENERATION_COUNT)
    rng = np.random.default_rng(dataset.seed)
    # Only the search's variants are held in memory. The others are streamed after the search.
    groups = groupby(dataset.generate_examples(variant_count), lambda example: example.variant)
    variants = (examples for _, examples in groups)
    search_examples = list(chain.from_iterable(islice(variants, SEARCH_VARIANTS)))
    sample = search_examples[:: math.ceil(len(search_examples) / MAX_SEARCH_EXAMPLES)]
    names = select_features(build_feature_table(sample, extractor), generation_count, rng)
    all_examples = chain(search_examples, chain.from_iterable(variants))
    parameters, _ = fit_svm(build_feature_table(all_examples, extractor, names), rng)
    return parameters


def build_feature_table(
    examples: Iterable[ClassifierExample],
    extract_features: FeatureExtractor,
    names: Sequence[str] = (),
) -> FeatureTable:
    """Compute the features in `names`, or every candidate feature if `names` is empty."""
    rows, metadata = [], []
    for example in tqdm(examples, "Computing features", unit="clip", mininterval=1):
        features = extract_features(example.clip)
        names = names or [name for name in features if not name.startswith(EXCLUDED_FEATURES)]
        rows.append([features[name] for name in names])
        metadata.append((example.kind_index, example.recording_index, example.variant))
    kind_indices, recording_indices, variants = np.array(metadata).T
    folds = _assign_folds(kind_indices, recording_indices, variants)
    return FeatureTable(list(names), np.array(rows), kind_indices, folds)


def _assign_folds(
    kind_indices: IndexArray, recording_indices: IndexArray, variants: IndexArray
) -> IndexArray:
    """Assign folds by recording, or by time if one fold would contain all examples of a kind."""
    folds = recording_indices % FOLD_COUNT
    if all(len(set(folds[kind_indices == kind])) > 1 for kind in set(kind_indices)):
        return folds
    for kind, variant in set(zip(kind_indices, variants, strict=True)):
        rows = np.flatnonzero((kind_indices == kind) & (variants == variant))
        folds[rows] = np.arange(len(rows)) * FOLD_COUNT // len(rows)
    return folds


def select_features(table: FeatureTable, generation_count: int, rng: Generator) -> list[str]:
    """Return the features that minimise the paper's KNN error."""
    compute_loss = build_knn_loss(table.values, table.kind_indices, table.folds, rng)
    selection = run_genetic_search(compute_loss, len(table.names), rng, generation_count)
    return [table.names[index] for index in np.flatnonzero(selection.selected)]


def fit_svm(table: FeatureTable, rng: Generator) -> tuple[SvmParameters, Pipeline]:
    """Return the SVM's arrays, and the equivalent scikit-learn model of scaled features."""
    kind_indices = table.kind_indices
    centre = table.values.mean(axis=0).astype(np.float32)
    std = table.values.std(axis=0).astype(np.float32)
    step = np.where(std > 0, std, np.float32(1)) * np.float32(STEP_STD)
    points = scale_features(table.values, centre, step)

    # The vectors are rounded before the fit, so storing them as int8 is lossless.
    weights = 1 / np.bincount(kind_indices)[kind_indices]
    vector_count = min(VECTOR_COUNT, len(points))
    sample = rng.choice(points, vector_count, replace=False, p=weights / weights.sum())
    vectors = np.unique(sample.round(), axis=0)
    gamma = GAMMA / len(table.names) * STEP_STD**2
    kernel = Nystroem(gamma=gamma, n_components=len(vectors), random_state=0).fit(vectors)
    embedded = kernel.transform(points)
    linear_svm = LinearSVC(C=REGULARISATION_C, dual=False, tol=1e-3)
    held_out_scores = cross_val_predict(
        linear_svm,
        embedded,
        kind_indices,
        groups=table.folds,
        cv=LeaveOneGroupOut(),
        method="decision_function",
    ).reshape(len(points), -1)
    scale = _fit_calibration_scale(_expand_binary_scores(held_out_scores), kind_indices)
    linear_svm.fit(embedded, kind_indices)
    parameters = SvmParameters(
        names=np.array(table.names),
        centre=centre,
        step=step,
        vectors=kernel.components_.astype(np.int8),
        gamma=np.array(gamma),
        weights=scale * _expand_binary_scores(kernel.normalization_.T @ linear_svm.coef_.T),
        bias=scale * _expand_binary_scores(linear_svm.intercept_),
    )
    return parameters, make_pipeline(kernel, linear_svm)


def _expand_binary_scores(scores: Float64Array) -> Float64Array:
    """Return one column per kind. For two kinds, scikit-learn scores only the second."""
    return np.concatenate([-scores, scores], axis=-1) if scores.shape[-1] == 1 else scores


def _fit_calibration_scale(scores: Float64Array, kind_indices: IndexArray) -> float:
    """Return the factor on held-out `scores` that minimises the log loss of their softmax."""

    def compute_log_loss(scale: float) -> float:
        log_probabilities = log_softmax(scale * scores, axis=1)
        return -float(log_probabilities[np.arange(len(kind_indices)), kind_indices].mean())

    return float(minimize_scalar(compute_log_loss, bounds=CALIBRATION_SCALE_RANGE).x)
