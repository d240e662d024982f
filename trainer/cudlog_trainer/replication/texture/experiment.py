"""Replication of the paper's Table 2 on labelled recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.metrics import precision_recall_fscore_support
from tqdm import tqdm

from cudlog.arrays import BoolArray, Float64Array, IndexArray
from cudlog.errors import DataError
from cudlog.recognition.classifiers.stft_image import create_grey_image
from cudlog.recognition.classifiers.texture import compute_texture_features
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.data.segments import extract_segments
from cudlog_trainer.replication.texture.baselines import predict_with_baselines
from cudlog_trainer.replication.texture.published import (
    SELECTED_FEATURES,
    TOTAL,
    get_published_scores,
)
from cudlog_trainer.training.classifiers.feature_selection import (
    FeatureSelection,
    build_knn_loss,
    run_genetic_search,
)

TEST_FRACTION = 1 / 3  # as published
MIN_RECORDINGS = 3  # one to test, and two so that the search can cross-validate by recording
METRICS = ("precision", "recall", "f1")


@dataclass(frozen=True)
class TextureDataset:
    """The texture features of each labelled segment, and the split."""

    feature_names: list[str]
    features: Float64Array
    """(segments, features)"""
    kinds: list[str]
    kind_indices: IndexArray
    groups: IndexArray
    """Segments of one group are on the same side of every split."""
    is_test: BoolArray


@dataclass(frozen=True)
class TextureResult:
    """The rows of the table, and the features that the classifiers used."""

    rows: list[dict[str, object]]
    feature_names: list[str]
    selected_names: list[str]
    selection: FeatureSelection | None
    """None if no search was run."""


def run_texture_experiment(
    recordings: Sequence[AudioClip], split: str, feature_set: str, generation_count: int, seed: int
) -> TextureResult:
    """Score the six classifiers. `feature_set` is "search", "published" or "all"."""
    rng = np.random.default_rng(seed)
    dataset = build_texture_dataset(recordings, split, rng)
    names = dataset.feature_names
    if feature_set == "search":
        selection = search_features(dataset, rng, generation_count)
        mask = selection.selected
    else:
        selection = None
        mask = np.isin(names, SELECTED_FEATURES if feature_set == "published" else names)
    rows = list(_score_baselines(dataset, mask, seed))
    return TextureResult(rows, names, np.array(names)[mask].tolist(), selection)


def build_texture_dataset(
    recordings: Sequence[AudioClip], split: str, rng: Generator
) -> TextureDataset:
    """Split the labelled segments by "clip" or by "recording", and compute their features.

    Raises DataError if a kind is missing from the training or the test subset.
    """
    segments = extract_segments(recordings)
    kinds, kind_indices = np.unique([segment.kind for segment in segments], return_inverse=True)
    if split == "recording":
        groups = np.array([segment.recording_index for segment in segments])
        strata = [np.unique(groups)]
        if len(strata[0]) < MIN_RECORDINGS:
            raise DataError(
                f"A split by recording needs {MIN_RECORDINGS} labelled recordings, "
                f"not {len(strata[0])}. Add more, or use --split clip."
            )
    else:
        groups = np.arange(len(segments))
        strata = [groups[kind_indices == index] for index in range(len(kinds))]
    test_groups = [
        rng.permutation(stratum)[: round(len(stratum) * TEST_FRACTION)] for stratum in strata
    ]
    is_test = np.isin(groups, np.concatenate(test_groups))
    for index, kind in enumerate(kinds.tolist()):
        if len(sides := set(is_test[kind_indices == index])) < 2:
            raise DataError(
                f"This split leaves no {kind!r} to {'train' if True in sides else 'test'} on. "
                "Try another --seed, or label it in more recordings."
            )
    rows = [
        compute_texture_features(create_grey_image(segment.samples))
        for segment in tqdm(segments, "Computing features", unit="clip", mininterval=1)
    ]
    features = np.array([list(row.values()) for row in rows])
    return TextureDataset(list(rows[0]), features, kinds.tolist(), kind_indices, groups, is_test)


def search_features(
    dataset: TextureDataset, rng: Generator, generation_count: int
) -> FeatureSelection:
    """Run the paper's genetic search on the training subset."""
    training = ~dataset.is_test
    compute_loss = build_knn_loss(
        dataset.features[training], dataset.kind_indices[training], dataset.groups[training], rng
    )
    return run_genetic_search(compute_loss, len(dataset.feature_names), rng, generation_count)


def _score_baselines(
    dataset: TextureDataset, feature_mask: BoolArray, seed: int
) -> Iterator[dict[str, object]]:
    """For each classifier, yield a row per kind, then their unweighted mean as in the paper."""
    features, is_test = dataset.features[:, feature_mask], dataset.is_test
    for classifier, estimated in predict_with_baselines(
        features[~is_test], dataset.kind_indices[~is_test], features[is_test], seed
    ):
        *metrics, counts = precision_recall_fscore_support(
            dataset.kind_indices[is_test], estimated, average=None, zero_division=0
        )
        scores = np.transpose(metrics)
        for kind, count, kind_scores in zip(dataset.kinds, counts, scores, strict=True):
            yield _build_row(classifier, kind, int(count), kind_scores)
        yield _build_row(classifier, TOTAL, int(counts.sum()), scores.mean(axis=0))


def _build_row(
    classifier: str, kind: str, clip_count: int, scores: Float64Array
) -> dict[str, object]:
    published = get_published_scores(classifier, kind)
    return {
        "classifier": classifier,
        "kind": kind,
        "clips": clip_count,
        **dict(zip(METRICS, scores.round(3).tolist(), strict=True)),
        **{f"paper_{metric}": value for metric, value in zip(METRICS, published, strict=True)},
    }
