"""Access to neighbouring blocks of a stream, in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class ContextBuffer:
    """Extends parallel arrays of new blocks with the blocks retained from earlier calls."""

    def __init__(self, past_blocks: int, future_blocks: int) -> None:
        self._past_blocks = past_blocks
        self._future_blocks = future_blocks
        self._retained: list[NDArray[Any]] = []

    def add_context(self, *arrays: NDArray[Any], final: bool) -> list[NDArray[Any]]:
        """Return each array with its context, which is zero beyond the ends of the stream.

        The first `past_blocks` and last `future_blocks` rows of a result are context only. The
        rows between them, if any, have complete context for the first time.
        """
        retained = self._retained or [_create_padding(self._past_blocks, new) for new in arrays]
        extended = [np.concatenate(pair) for pair in zip(retained, arrays, strict=True)]
        if final:
            extended = [
                np.concatenate([array, _create_padding(self._future_blocks, array)])
                for array in extended
            ]
        context_blocks = self._past_blocks + self._future_blocks
        self._retained = [array[-context_blocks:] for array in extended]
        return extended


def create_sliding_windows(array: NDArray[Any], width: int) -> NDArray[Any]:
    """Return shifted views, shape (width, len - width + 1, ...), to be reduced over axis 0."""
    array = np.ascontiguousarray(array)
    shape, strides = (width, len(array) - width + 1, *array.shape[1:]), array.strides
    # The argument checks of NumPy's sliding_window_view cost more than the reductions.
    return np.ndarray(shape, array.dtype, array, 0, strides[:1] + strides)


def _create_padding(block_count: int, template: NDArray[Any]) -> NDArray[Any]:
    return np.zeros((block_count, *template.shape[1:]), template.dtype)
