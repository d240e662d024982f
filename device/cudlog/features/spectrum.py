"""Samples to mel-band power: resampling, DC removal, the FFT and the band-stop.

Power is in full-scale units: the bands of a frame sum to its mean square.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from cudlog.arrays import Float32Array, SampleArray
from cudlog.audio.samples import convert_to_float32
from cudlog.features.config import BLOCK_FRAMES, FeatureConfig
from cudlog.features.decimation import Decimator, can_decimate

# Both sizes fit the CPU cache, and are large enough to amortise the cost of a NumPy call.
BUFFER_BLOCKS = 12
RESAMPLER_CHUNK_SAMPLES = 2**17
MAX_BUFFER_SAMPLES = 2**21  # bounds memory at ultrasonic sample rates
# soxr converts a rate that the decimator does not support to this one. It is high enough to
# preserve clipping.
INTERMEDIATE_RATE = 22050
MEL_GROUP_BANDS = 16  # per matrix product; separate products skip most of the zero weights
MEL_BREAK_HZ = 700  # the mel scale is linear in log(1 + frequency / MEL_BREAK_HZ)
INT16_SCALE = np.float32(1 / 32768)


@dataclass(frozen=True)
class SpectrumBlocks:
    """The mel spectra of consecutive blocks."""

    power: Float32Array
    """(blocks, frames, bands)"""
    first_samples: Float32Array
    """(blocks, frames) one input sample from each frame, to estimate the clipped fraction."""
    samples: Float32Array | None = None
    """The resampled audio, if `keep_samples` was set."""


class MelSpectrogram:
    """Streaming stage from mono samples at any sample rate to whole blocks of mel-band power."""

    def __init__(self, sample_rate: int, config: FeatureConfig, keep_samples: bool = False) -> None:
        self._config = config
        self._keep_samples = keep_samples
        buffer_rate = _select_buffer_rate(sample_rate, config)
        self._resampler: Any = None
        if sample_rate != buffer_rate:
            self._resampler = create_resampler(sample_rate, buffer_rate)
        window, hop = config.window_samples, config.hop_samples
        self._rate_ratio = buffer_rate / config.sample_rate
        # The buffer is in int16 units. Blocks start every `_block_samples`, and overlap.
        self._block_samples = config.block_samples * buffer_rate // config.sample_rate
        capacity = min(BUFFER_BLOCKS, max(1, MAX_BUFFER_SAMPLES // self._block_samples))
        self._decimator = None
        if config.filter_samples and buffer_rate != config.sample_rate:
            self._decimator = Decimator(buffer_rate, config, config.filter_samples, capacity)
            self._buffer, self._samples = self._decimator.inputs, self._decimator.outputs
        else:
            sample_count = capacity * self._block_samples + window - hop
            self._buffer = self._samples = np.zeros(sample_count, np.float32)
        self._overlap_samples = len(self._buffer) - capacity * self._block_samples
        self._buffered_count = 0
        # Clipping is measured before the decimator, which removes it.
        blocks = self._buffer[: capacity * self._block_samples].reshape(capacity, -1)
        self._first_samples = blocks[:, :: self._block_samples // BLOCK_FRAMES][:, :BLOCK_FRAMES]
        frames = sliding_window_view(self._samples, window)[::hop][: capacity * BLOCK_FRAMES]
        self._frames = frames.reshape(capacity, BLOCK_FRAMES, window)
        self._windowed_frames = np.empty(self._frames.shape, np.float32)
        self._spectrum = np.empty((capacity, BLOCK_FRAMES, window // 2 + 1), np.complex64)
        hann_window = np.hanning(window + 1)[:-1].astype(np.float32) * INT16_SCALE
        self._hann_windows = np.tile(hann_window, (BLOCK_FRAMES, 1))
        self._mel_weights = _build_mel_weights(config)

    def feed(
        self, samples: SampleArray, final: bool = False, min_blocks: int = 1
    ) -> list[SpectrumBlocks]:
        """Return the blocks that `samples` completes. A `final` block is padded with zero power.

        Fewer than `min_blocks` blocks remain in the buffer, unless they fill it.
        """
        spectra = []
        for chunk in self._resample_chunks(samples, final) if self._resampler else [samples]:
            while len(chunk):
                target = self._buffer[self._buffered_count :][: len(chunk)]
                if chunk.dtype == np.int16:
                    target[:] = chunk[: len(target)]
                else:
                    np.multiply(chunk[: len(target)], 1 / INT16_SCALE, out=target, dtype=np.float32)
                chunk = chunk[len(target) :]
                self._buffered_count += len(target)
                if self._buffered_count == len(self._buffer):
                    spectra.append(self._consume_blocks())
        min_samples = (1 if final else min_blocks) * self._block_samples + self._overlap_samples
        if self._buffered_count >= min_samples:
            spectra.append(self._consume_blocks())
        if final:
            spectra += self._pad_remainder()
        return spectra

    def _resample_chunks(self, samples: SampleArray, final: bool) -> Iterator[Float32Array]:
        for start in range(0, len(samples), RESAMPLER_CHUNK_SAMPLES):
            chunk = samples[start : start + RESAMPLER_CHUNK_SAMPLES]
            yield self._resampler.resample_chunk(np.asarray(convert_to_float32(chunk), np.float32))
        if final:
            yield self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def _consume_blocks(self) -> SpectrumBlocks:
        block_count = (self._buffered_count - self._overlap_samples) // self._block_samples
        spectra = self._transform_blocks(block_count)
        remainder = self._buffer[block_count * self._block_samples : self._buffered_count]
        self._buffer[: len(remainder)] = remainder
        self._buffered_count = len(remainder)
        return spectra

    def _pad_remainder(self) -> list[SpectrumBlocks]:
        """Return the complete frames of the last block, if it has any, followed by zero power."""
        filter_samples = self._config.filter_samples if self._decimator else 0
        sample_count = int(self._buffered_count / self._rate_ratio) - (filter_samples or 0)
        if not (frame_count := count_frames(sample_count, self._config)):
            return []
        # Padding with zero samples instead would turn a DC offset into a click.
        self._buffer[self._buffered_count :] = 0
        padded = self._transform_blocks(1)
        padded.power[0, frame_count:] = padded.first_samples[0, frame_count:] = 0
        if padded.samples is None:
            return [padded]
        return [replace(padded, samples=padded.samples[:sample_count])]

    def _transform_blocks(self, block_count: int) -> SpectrumBlocks:
        if self._decimator:
            self._decimator.decimate_blocks(block_count)
        frames = self._frames[:block_count]
        windowed = np.multiply(frames, self._hann_windows, out=self._windowed_frames[:block_count])
        # The default norm computes in float64.
        spectrum = np.fft.rfft(windowed, norm="forward", out=self._spectrum[:block_count])
        # Under a Hann window, DC appears only in bins 0 and 1, in the ratio 2 : -1. This
        # therefore subtracts each frame's mean without a pass over the samples.
        components = spectrum.view(np.float32)
        components[..., 2] += 0.5 * components[..., 0]
        np.square(components, out=components)
        power = np.empty((block_count, BLOCK_FRAMES, self._config.band_count), np.float32)
        # One product of fixed shape per block, because BLAS rounding depends on the shape.
        for rows, bands, weights in self._mel_weights:
            np.matmul(components[..., rows], weights, out=power[..., bands])
        samples = None
        if self._keep_samples:
            samples = self._samples[: block_count * self._config.block_samples] * INT16_SCALE
        return SpectrumBlocks(power, self._first_samples[:block_count] * INT16_SCALE, samples)


def compute_mel_power(
    samples: SampleArray, sample_rate: int, config: FeatureConfig
) -> Float32Array:
    """Return the (frames, bands) power of a complete recording."""
    spectra = MelSpectrogram(sample_rate, config).feed(samples, final=True)
    power, _ = concatenate_spectra(spectra, config)
    resampled_count = len(samples) * config.sample_rate // sample_rate
    return power.reshape(-1, config.band_count)[: count_frames(resampled_count, config)]


def count_frames(sample_count: int, config: FeatureConfig) -> int:
    """Return the number of complete frames in `sample_count` samples at `config.sample_rate`."""
    return max(0, (sample_count - config.window_samples) // config.hop_samples + 1)


def concatenate_spectra(
    spectra: Sequence[SpectrumBlocks], config: FeatureConfig
) -> tuple[Float32Array, Float32Array]:
    """Return the concatenated `power` and `first_samples` of `spectra`, which may be empty."""
    if len(spectra) == 1:
        return spectra[0].power, spectra[0].first_samples
    empty = np.empty((0, BLOCK_FRAMES, config.band_count), np.float32)
    return (
        np.concatenate([empty, *(blocks.power for blocks in spectra)]),
        np.concatenate([empty[..., 0], *(blocks.first_samples for blocks in spectra)]),
    )


def compute_band_edges_hz(config: FeatureConfig) -> Float32Array:
    """Return the (bands + 2,) triangle corners: mel-spaced, and at least one FFT bin apart."""
    bin_hz = config.sample_rate / config.window_samples
    stop_low_hz, stop_high_hz = config.stop_band_hz
    # The stop band is removed from the frequency axis, so that no mel band is spent on it.
    stop_width_hz = stop_high_hz - stop_low_hz
    max_hz = config.max_frequency_hz - stop_width_hz
    edges = [0.0]
    for remaining_count in range(config.band_count + 1, 0, -1):
        shifted_hz = MEL_BREAK_HZ + edges[-1]
        ratio = ((MEL_BREAK_HZ + max_hz) / shifted_hz) ** (1 / remaining_count)
        edges.append(max(shifted_hz * ratio - MEL_BREAK_HZ, edges[-1] + bin_hz))
    return np.array([hz + stop_width_hz * (hz > stop_low_hz) for hz in edges], np.float32)


def create_resampler(input_rate: int, output_rate: int) -> Any:
    """Return a streaming soxr resampler for mono float32 samples."""
    # LQ is cheaper, and flat to 0.68 of the lower Nyquist frequency. When downsampling, that
    # reaches the highest mel band.
    quality = "LQ" if input_rate > output_rate else "HQ"
    return soxr.ResampleStream(input_rate, output_rate, 1, "float32", quality)


def _select_buffer_rate(sample_rate: int, config: FeatureConfig) -> int:
    """Return the rate after soxr and before the decimator. Either stage may be unnecessary."""
    if config.filter_samples and sample_rate > config.sample_rate:
        for rate in (sample_rate, INTERMEDIATE_RATE):
            if can_decimate(rate, config):
                return rate
    return config.sample_rate


@cache
def _build_mel_weights(config: FeatureConfig) -> list[tuple[slice, slice, Float32Array]]:
    """Return (rows, bands, weights) per band group. Each bin has a real and an imaginary row."""
    bins_hz = np.fft.rfftfreq(config.window_samples, 1 / config.sample_rate)
    bins_hz = bins_hz[bins_hz < config.max_frequency_hz]
    triangles = sliding_window_view(compute_band_edges_hz(config), 3)
    filters = np.stack([np.interp(bins_hz, corners, [0, 1, 0]) for corners in triangles], axis=1)
    filters[(bins_hz >= config.stop_band_hz[0]) & (bins_hz <= config.stop_band_hz[1])] = 0
    # Parseval: 2 for the negative frequencies, 8/3 for the power that a Hann window removes.
    weights = np.repeat(filters * 2 * 8 / 3, 2, axis=0).astype(np.float32)
    groups = []
    for first_band in range(0, config.band_count, MEL_GROUP_BANDS):
        bands = slice(first_band, first_band + MEL_GROUP_BANDS)
        nonzero_rows = np.flatnonzero(weights[:, bands].any(axis=1))
        rows = slice(nonzero_rows[0], nonzero_rows[-1] + 1)
        groups.append((rows, bands, weights[rows, bands].copy()))
    return groups
