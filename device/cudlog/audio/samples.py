"""Conversion between sample formats."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float32Array, SampleArray


def convert_stored_samples(samples: NDArray[Any], bit_mask: int = -1) -> SampleArray:
    """Return 8-bit and 16-bit PCM as int16, and other formats as float32 with full scale at 1.

    `bit_mask` selects the valid bits of int32 samples.
    """
    if samples.dtype == np.int16:
        return samples
    if samples.dtype == np.uint8:
        return (samples.astype(np.int16) - 128) << 8
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return samples.astype(np.float32, copy=False)
    scaled = np.empty(samples.shape, np.float32)
    np.bitwise_and(samples, bit_mask, out=scaled)
    scaled *= 2.0**-31
    return scaled


def convert_to_float32(samples: NDArray[Any]) -> Float32Array:
    """Scale int16 samples so that full scale is 1. Float32 samples are returned unchanged."""
    return samples * np.float32(2**-15) if samples.dtype == np.int16 else samples


def enumerate_frames(
    blocks: Iterable[NDArray[Any]], first_frame: int = 0
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield each of the consecutive `blocks` with the index of its first frame."""
    for block in blocks:
        yield first_frame, block
        first_frame += len(block)
