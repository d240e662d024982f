"""The published texture features of six tiles of a movement's mel spectrogram.

The paper scales each image from its own minimum to its own maximum, which discards the movement's
level. Here the grey scale is fixed relative to each band's recent level, so it keeps the level and
is independent of gain. A row is one frame, so the image also keeps the duration. Texture is
invariant to position; the tiles restore the order of a chew and a bite within a movement.

A feature's name is `family.feature.tile`. Bundles store these names.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from cudlog.arrays import Float32Array
from cudlog.recognition.classifiers.stft_image import GREY_LEVELS, GreyImage
from cudlog.recognition.classifiers.texture import compute_texture_table

# In the detector's feature units: 22 dB on each side of the recent level, 2.7 dB per grey level.
BLACK_LEVEL, WHITE_LEVEL = 2.0, 12.0
TIME_PARTS, BAND_PARTS = ("start", "middle", "end"), ("low", "high")
MIN_FRAMES = 2 * len(TIME_PARTS)  # a tile needs two rows


def create_tiles(features: Float32Array) -> list[GreyImage]:
    """Return the tiles of (frames, bands) features, by time part and then by band part."""
    if len(features) < MIN_FRAMES:
        features = features.repeat(MIN_FRAMES, axis=0)
    levels = (features - BLACK_LEVEL) * (GREY_LEVELS / (WHITE_LEVEL - BLACK_LEVEL))
    image = levels.clip(0, GREY_LEVELS - 1).astype(np.uint8)
    return [
        image[frames, bands]
        for frames in _split_range(image.shape[0], len(TIME_PARTS))
        for bands in _split_range(image.shape[1], len(BAND_PARTS))
    ]


def compute_tile_features(features: Float32Array) -> dict[str, float]:
    """Return the 32 texture features of each tile of (frames, bands) features."""
    names, values = compute_texture_table(create_tiles(features))
    return dict(zip(_list_names(names), values.ravel().tolist(), strict=True))


def _split_range(count: int, part_count: int) -> list[slice]:
    bounds = (count * index // part_count for index in range(part_count + 1))
    return [slice(start, stop) for start, stop in pairwise(bounds)]


@cache
def _list_names(names: tuple[str, ...]) -> list[str]:
    return [f"{name}.{time}_{band}" for name in names for time in TIME_PARTS for band in BAND_PARTS]
