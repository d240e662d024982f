"""The streaming recogniser, which the daemon, file analysis and evaluation all use."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cudlog.arrays import SampleArray
from cudlog.errors import AudioError
from cudlog.features.normalisation import FeatureNormaliser
from cudlog.features.spectrum import MelSpectrogram, SpectrumBlocks
from cudlog.movements import Heard
from cudlog.recognition.bundle import Bundle, load_bundle
from cudlog.recognition.classification import MovementClassifier
from cudlog.recognition.detector import MovementDetector
from cudlog.system.allocator import raise_trim_threshold

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 768_000  # Hz
MAX_CHUNK_S = 40  # longer input is processed in chunks, to bound memory
BATCH_BLOCKS = 192  # with `patient`: about two minutes, which amortises the cost of each call
MAX_LATENCY_S = 4


def count_batch_blocks(bundle: Bundle) -> int:
    """Return the most blocks that can be processed together within MAX_LATENCY_S."""
    config = bundle.feature_config
    future_blocks = config.reference_blocks[1] + bundle.decoding.context_blocks[1]
    return max(1, int(MAX_LATENCY_S / config.block_s) - future_blocks)


class Recogniser:
    """Recognises jaw movements in one mono stream, with a latency of less than 4 seconds.

    The results do not depend on how the audio is divided between calls of `feed`.

    Args:
        rate: The sample rate in Hz. AudioError is raised outside 4,000 to 768,000.
        model: A shipped bundle's name, a bundle directory, or a loaded bundle.
        patient: Buffer about two minutes of audio before each run of the network. This uses
            less CPU time, and adds that much latency.
    """

    def __init__(
        self, rate: int, model: str | Path | Bundle = "default", *, patient: bool = False
    ) -> None:
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
            raise AudioError(
                f"A sample rate of {rate} Hz is out of range. "
                f"Give audio at {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz."
            )
        if patient:
            raise_trim_threshold()
        self.rate = int(rate)
        self.bundle = model if isinstance(model, Bundle) else load_bundle(model)
        config = self.bundle.feature_config
        self._spectrogram = MelSpectrogram(self.rate, config, bool(self.bundle.classifier))
        self._normaliser = FeatureNormaliser(config)
        self._detector = MovementDetector(self.bundle)
        self._classifier = MovementClassifier(self.bundle, self.rate)
        self._min_blocks = BATCH_BLOCKS if patient else count_batch_blocks(self.bundle)
        self._pending_spectra: list[SpectrumBlocks] = []
        self._sample_count = 0
        self._finished = False

    def feed(self, samples: ArrayLike) -> Heard:
        """Process the next samples, and return the movements and spans that they finalise.

        `samples` is one-dimensional: int16, or floats with full scale at 1. Raises AudioError
        for any other array, for samples that are not finite, and after `finish`.
        """
        array = np.asarray(samples)
        if array.ndim != 1 or not (array.dtype == np.int16 or array.dtype.kind == "f"):
            raise AudioError(
                f"Cannot use {array.dtype} samples of shape {array.shape}. "
                "Give one channel of int16 or floats."
            )
        results = Heard()
        chunk_samples = MAX_CHUNK_S * self.rate
        for start in range(0, len(array), chunk_samples):
            results.extend(self._process_chunk(array[start : start + chunk_samples], final=False))
        return results

    def finish(self) -> Heard:
        """End the stream, and return the remaining movements and spans."""
        return self._process_chunk(np.zeros(0, np.int16), final=True)

    def _process_chunk(self, samples: SampleArray, final: bool) -> Heard:
        if self._finished:
            raise AudioError("This stream has ended. Create a new Recogniser for more audio.")
        self._finished = final
        self._sample_count += len(samples)
        self._pending_spectra += self._spectrogram.feed(samples, final, self._min_blocks)
        if not final and sum(len(part.power) for part in self._pending_spectra) < self._min_blocks:
            return Heard()
        spectra, self._pending_spectra = self._pending_spectra, []
        blocks = self._normaliser.feed(spectra, final)
        output = self._detector.feed(blocks, self._sample_count / self.rate if final else None)
        return self._classifier.feed(spectra, blocks, output)


def recognise(samples: ArrayLike, rate: int, model: str | Path | Bundle = "default") -> Heard:
    """Return the movements and spans of a complete mono recording. See Recogniser."""
    recogniser = Recogniser(rate, model, patient=True)
    results = recogniser.feed(samples)
    results.extend(recogniser.finish())
    return results
