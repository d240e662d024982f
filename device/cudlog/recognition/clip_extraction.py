"""Extraction of the audio and features of each detected movement."""

from collections.abc import Iterator, Sequence

import numpy as np

from cudlog.arrays import SampleArray
from cudlog.features.config import BLOCK_FRAMES, FeatureConfig
from cudlog.features.normalisation import FeatureBlocks, FeatureNormaliser
from cudlog.features.spectrum import MelSpectrogram, SpectrumBlocks
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.clip import MovementClip
from cudlog.recognition.detector import DetectorOutput, MovementDetector

CHUNK_S = 120  # of `extract_clips`: bounds memory, and amortises the network's context


class ClipExtractor:
    """Streaming stage that buffers audio and features until their detections are final."""

    def __init__(self, config: FeatureConfig) -> None:
        self._config = config
        self._first_block = 0  # the stream position at which the three buffers start
        self._samples = np.zeros(0, np.float32)
        self._features = self._references = np.zeros((0, config.band_count), np.float32)

    def feed(
        self, spectra: Sequence[SpectrumBlocks], blocks: FeatureBlocks, output: DetectorOutput
    ) -> list[MovementClip]:
        """Return one clip per detection, given the latest results of the three earlier stages.

        `spectra` must come from a MelSpectrogram with `keep_samples` set.
        """
        new_samples = [part.samples for part in spectra if part.samples is not None]
        self._samples = np.concatenate([self._samples, *new_samples])
        self._features = np.concatenate([self._features, *blocks.features])
        self._references = np.concatenate([self._references, blocks.reference])
        clips = []
        if detections := output.detections:
            times_s = detections.start_s.tolist(), detections.end_s.tolist()
            clips = list(map(self._extract_clip, *times_s, strict=True))
        self._discard_blocks_before(output.pending_from_s)
        return clips

    def _extract_clip(self, start_s: float, end_s: float) -> MovementClip:
        config = self._config
        # The bounds are whole frames, so that samples and features align. A clip has at least one.
        first_frame = self._first_block * BLOCK_FRAMES
        last = len(self._features) - 1
        start = min(int(start_s / config.frame_s) - first_frame, last)
        stop = max(int(end_s / config.frame_s) - first_frame, start + 1)
        return MovementClip(
            start_s,
            end_s,
            config,
            self._samples[start * config.hop_samples : stop * config.hop_samples],
            self._features[start:stop],
            self._references[min((start + stop) // 2, last) // BLOCK_FRAMES],
        )

    def _discard_blocks_before(self, time_s: float) -> None:
        block_count = max(0, int(time_s / self._config.block_s) - self._first_block)
        self._first_block += block_count
        self._samples = self._samples[block_count * BLOCK_FRAMES * self._config.hop_samples :]
        self._features = self._features[block_count * BLOCK_FRAMES :]
        self._references = self._references[block_count:]


def extract_clips(samples: SampleArray, sample_rate: int, bundle: Bundle) -> Iterator[MovementClip]:
    """Yield the clips that a classifier would receive for a complete mono recording."""
    config = bundle.feature_config
    spectrogram = MelSpectrogram(sample_rate, config, keep_samples=True)
    normaliser = FeatureNormaliser(config)
    detector = MovementDetector(bundle)
    extractor = ClipExtractor(config)
    chunk_samples = CHUNK_S * sample_rate
    for start in range(0, len(samples), chunk_samples):
        final = start + chunk_samples >= len(samples)
        spectra = spectrogram.feed(samples[start : start + chunk_samples], final)
        blocks = normaliser.feed(spectra, final)
        output = detector.feed(blocks, len(samples) / sample_rate if final else None)
        yield from extractor.feed(spectra, blocks, output)
