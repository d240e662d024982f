"""Envelope, shape and texture features of a movement, in a few wide frequency bands.

They are computed from the detector's log-mel features, so they need no second FFT and do not
depend on gain or the microphone's response. A feature's name is `family.statistic.band`, with
band 1 the lowest. Bundles store these names.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cudlog.arrays import Float32Array

WIDE_BAND_COUNT = 5  # of equal width on the mel scale
SEGMENT_COUNT = 6  # per movement; a segment is about as long as the burst of a bite
# Offsets from the loudest frame, in frames of 17 ms; each row is averaged. In a chew-bite, the
# chew precedes the peak by 0.1 to 0.3 s.
_PEAK_OFFSETS = np.arange(-19, 14).reshape(-1, 3)
_SHAPE_STATISTICS = (
    *(f"part{index + 1}" for index in range(SEGMENT_COUNT)),
    *(f"peak{offset:+}" for offset in _PEAK_OFFSETS[:, 1]),
)


@dataclass(frozen=True)
class BandImage:
    """Normalised log power of a movement at two resolutions. It has at least two frames."""

    mel: Float32Array
    """(frames, mel bands)"""
    wide: Float32Array
    """(frames, WIDE_BAND_COUNT)"""


def create_band_image(features: Float32Array) -> BandImage:
    """Return the image of (frames, mel bands) features. A single frame is repeated."""
    mel = np.repeat(features, 2, axis=0) if len(features) == 1 else features
    return BandImage(mel, mel @ _build_averaging_weights(mel.shape[1], WIDE_BAND_COUNT))


def compute_envelope_features(image: BandImage) -> dict[str, float]:
    """Return the level quantiles of each band, and the distribution of its amplitude in time."""
    frame_count = len(image.wide)
    times = np.arange(0.5, frame_count) / frame_count
    ranks = [frame_count // 5, frame_count // 2, frame_count * 4 // 5, -1]
    weights = np.exp(image.wide / 2)  # amplitude
    weights /= weights.sum(axis=0)
    centroids = times @ weights
    return {
        "envelope.log_duration": float(np.log(frame_count)),
        **_name_band_values(
            "envelope",
            ("low", "median", "high", "peak", "centre", "spread", "evenness"),
            [
                *np.sort(image.wide, axis=0)[ranks],
                centroids,
                np.sqrt(((times[:, None] - centroids) ** 2 * weights).sum(axis=0)),
                -(weights * np.log(weights)).sum(axis=0),
            ],
        ),
    }


def compute_shape_features(image: BandImage) -> dict[str, float]:
    """Return the level of each band in equal segments, and around the loudest frame."""
    frame_count = len(image.wide)
    peak_frame = image.wide.sum(axis=1).argmax()
    peak_levels = image.wide.take(peak_frame + _PEAK_OFFSETS, axis=0, mode="clip").mean(axis=1)
    segment_levels = _build_averaging_weights(frame_count, SEGMENT_COUNT).T @ image.wide
    return {
        "shape.peak_time": (int(peak_frame) + 0.5) / frame_count,
        **_name_band_values("shape", _SHAPE_STATISTICS, [*segment_levels, *peak_levels]),
    }


def compute_band_texture_features(image: BandImage) -> dict[str, float]:
    """Return grey-level differences in each band: large for crackling, small for grinding."""
    weights = _build_averaging_weights(image.mel.shape[1], WIDE_BAND_COUNT)
    differences = image.wide[1:] - image.wide[:-1]
    return _name_band_values(
        "band_texture",
        ("time_difference", "frequency_difference", "contrast", "rise", "fall"),
        [
            np.abs(image.mel[1:] - image.mel[:-1]).mean(axis=0) @ weights,
            np.abs(image.mel[:, 1:] - image.mel[:, :-1]).mean(axis=0) @ weights[1:],
            (differences**2).mean(axis=0),
            differences.max(axis=0),
            -differences.min(axis=0),
        ],
    )


def compute_band_features(features: Float32Array) -> dict[str, float]:
    """Return all three families for (frames, mel bands) features."""
    image = create_band_image(features)
    return (
        compute_envelope_features(image)
        | compute_shape_features(image)
        | compute_band_texture_features(image)
    )


@cache
def _build_averaging_weights(item_count: int, group_count: int) -> Float32Array:
    """Return (item_count, group_count) means of equal groups. An item on an edge is divided."""
    edges = np.linspace(0, item_count, group_count + 1)
    fractions_before_edge = np.clip(edges - np.arange(item_count)[:, None], 0, 1)
    return np.asarray(np.diff(fractions_before_edge) * group_count / item_count, np.float32)


def _name_band_values(
    family: str, statistics: tuple[str, ...], rows: Sequence[Float32Array]
) -> dict[str, float]:
    return dict(zip(_list_names(family, statistics), np.concatenate(rows).tolist(), strict=True))


@cache
def _list_names(family: str, statistics: tuple[str, ...]) -> list[str]:
    bands = range(1, WIDE_BAND_COUNT + 1)
    return [f"{family}.{statistic}.{band}" for statistic in statistics for band in bands]
