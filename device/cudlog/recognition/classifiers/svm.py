"""Inference with a Gaussian-kernel support vector machine that is stored as plain arrays."""

import io
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float32Array, Float64Array
from cudlog.recognition.classifiers.band_features import compute_band_features
from cudlog.recognition.classifiers.stft_image import create_grey_image
from cudlog.recognition.classifiers.texture import TEXTURE_FAMILIES, compute_texture_features
from cudlog.recognition.classifiers.tile_texture import compute_tile_features
from cudlog.recognition.clip import ClipClassifier, MovementClip

type FeatureExtractor = Callable[[MovementClip], dict[str, float]]

MAX_SCALED_VALUE = 127  # a support vector fits in int8, and no outlier dominates the kernel


@dataclass(frozen=True)
class SvmParameters:
    """The arrays in classifier.npz. The field names are its keys."""

    names: NDArray[np.str_]
    """(features,) keys of the results of the feature extractors."""
    centre: Float32Array
    step: Float32Array
    """(features,) a scaled feature is (value - centre) / step."""
    vectors: NDArray[np.int8]
    """(vectors, features) the scaled support vectors."""
    gamma: Float64Array
    """The kernel is exp(-gamma * squared distance)."""
    weights: Float64Array
    """(vectors, kinds) large values that nearly cancel, so they need float64."""
    bias: Float64Array
    """(kinds,) the resulting scores are log probabilities, up to a constant."""

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, **asdict(self))
        return file.getvalue()


def extract_band_features(clip: MovementClip) -> dict[str, float]:
    """Return the candidate features of the method `svm`."""
    return compute_band_features(clip.features)


def extract_tile_features(clip: MovementClip) -> dict[str, float]:
    """Return the candidate features of the method `texture`."""
    return compute_tile_features(clip.features)


def extract_stft_features(clip: MovementClip) -> dict[str, float]:
    """Return the texture of the paper's image, which an SVM trained by release 0.1.0 may use."""
    return compute_texture_features(create_grey_image(clip.samples))


def select_extractor(feature_name: str) -> FeatureExtractor:
    """Return the function whose result contains `feature_name`."""
    family, _, *tile = feature_name.split(".")
    if family not in TEXTURE_FAMILIES:
        return extract_band_features
    return extract_tile_features if tile else extract_stft_features


def scale_features(values: Float64Array, centre: Float32Array, step: Float32Array) -> Float64Array:
    """Return (..., features) values on the scale of the support vectors, clipped to int8."""
    return np.asarray(((values - centre) / step).clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE))


def load_svm_classifier(weights: bytes) -> ClipClassifier:
    """Return the classifier in the NPZ file `weights`."""
    with np.load(io.BytesIO(weights), allow_pickle=False) as arrays:
        svm = SvmParameters(**arrays)
    names = svm.names.tolist()
    extractors = set(map(select_extractor, names))
    vectors = svm.vectors.astype(np.float64)
    squared_norms = (vectors**2).sum(axis=1)

    def classify_clips(clips: Sequence[MovementClip]) -> Float32Array:
        likelihoods = np.empty((len(clips), len(svm.bias)), np.float32)
        # One clip per product, because BLAS rounding depends on the matrix shape.
        for index, clip in enumerate(clips):
            features: dict[str, float] = {}
            for extract_features in extractors:
                features |= extract_features(clip)
            values = np.array([features[name] for name in names])
            point = scale_features(values, svm.centre, svm.step)
            squared_distances = squared_norms - 2 * (vectors @ point) + point @ point
            scores = np.exp(-svm.gamma * squared_distances) @ svm.weights + svm.bias
            likelihoods[index] = np.exp(scores - scores.max())
        return np.asarray(likelihoods / likelihoods.sum(axis=1, keepdims=True))

    return classify_clips
