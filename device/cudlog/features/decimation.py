"""Polyphase decimation of blocks of audio, as a few small matrix products for each block."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cudlog.arrays import Float32Array
from cudlog.features.config import FeatureConfig

PERIOD_RATE_HZ = 50  # the filter phases repeat at this rate, which divides the usual sample rates
GROUP_SAMPLES = 16  # outputs per product: fewer underuse the SIMD lanes, and more add zero weights
KAISER_BETA = 4.5  # sidelobes 50 dB down


def can_decimate(input_rate: int, config: FeatureConfig) -> bool:
    """Return whether Decimator converts `input_rate`, in Hz, to whole blocks of `config`."""
    return (
        input_rate > config.sample_rate
        and input_rate % PERIOD_RATE_HZ == 0
        and config.sample_rate % (PERIOD_RATE_HZ * GROUP_SAMPLES) == 0
        and config.block_samples * PERIOD_RATE_HZ % config.sample_rate == 0
    )


class Decimator:
    """Low-pass filters and resamples up to `capacity` blocks at a time, from `inputs` to `outputs`.

    The output is `filter_samples / 2` of its samples early. Each block has its own products of
    fixed shape, because BLAS rounding depends on the shape.
    """

    def __init__(
        self, input_rate: int, config: FeatureConfig, filter_samples: int, capacity: int
    ) -> None:
        self._weights, group_stride = _build_weights(input_rate, config.sample_rate, filter_samples)
        group_count, span, _ = self._weights.shape
        input_period, output_period = input_rate // PERIOD_RATE_HZ, group_count * GROUP_SAMPLES
        # The last frame of a block extends into these periods of the next block.
        overlap_periods = math.ceil((config.window_samples - config.hop_samples) / output_period)
        period_count = overlap_periods + capacity * config.block_samples // output_period
        input_count = (period_count - 1) * input_period + (group_count - 1) * group_stride + span
        self.inputs = np.zeros(input_count, np.float32)
        self.outputs = np.zeros(period_count * output_period, np.float32)
        strides = np.array([input_period, group_stride, 1]) * self.inputs.itemsize
        periods = (
            as_strided(self.inputs, (period_count, group_count, span), strides.tolist()),
            self.outputs.reshape(period_count, group_count, GROUP_SAMPLES),
        )
        self._initial_views = [view[:overlap_periods].swapaxes(0, 1) for view in periods]
        self._block_views = [
            view[overlap_periods:].reshape(capacity, -1, *view.shape[1:], copy=False).swapaxes(1, 2)
            for view in periods
        ]
        self._block_samples = config.block_samples
        self._overlap = self.outputs[: overlap_periods * output_period]
        self._previous_count = 0

    def decimate_blocks(self, block_count: int) -> None:
        """Convert the first blocks of `inputs`, which follow those of the previous call."""
        if self._previous_count:
            start = self._previous_count * self._block_samples
            self._overlap[:] = self.outputs[start : start + len(self._overlap)]
        else:
            np.matmul(self._initial_views[0], self._weights, out=self._initial_views[1])
        inputs, outputs = self._block_views
        np.matmul(inputs[:block_count], self._weights, out=outputs[:block_count])
        self._previous_count = block_count


@cache
def _build_weights(
    input_rate: int, output_rate: int, filter_samples: int
) -> tuple[Float32Array, int]:
    """Return (groups, span, GROUP_SAMPLES) windowed sincs, and the input stride of the groups."""
    ratio, radius = input_rate / output_rate, filter_samples / 2
    outputs = np.arange(output_rate // PERIOD_RATE_HZ).reshape(-1, 1, GROUP_SAMPLES)
    group_stride = int(GROUP_SAMPLES * ratio)
    group_starts = np.arange(len(outputs))[:, None, None] * group_stride
    span = math.ceil((outputs.max() + filter_samples) * ratio) - group_starts.max()
    offsets = (group_starts + np.arange(span)[:, None]) / ratio - (outputs + radius)
    window = np.i0(KAISER_BETA * np.sqrt(np.maximum(1 - (offsets / radius) ** 2, 0)))
    weights = np.sinc(offsets) * window * (np.abs(offsets) < radius)
    # If the phases had different gains, a DC offset would become a tone.
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32), group_stride
