"""Detections to jaw movements: assignment of a kind and a confidence."""

from collections.abc import Sequence

import numpy as np

from cudlog.features.normalisation import FeatureBlocks
from cudlog.features.spectral_ratio import MIN_RATIO_SAMPLE_RATE
from cudlog.features.spectrum import SpectrumBlocks
from cudlog.movements import Heard, JawMovement
from cudlog.recognition.bundle import Bundle, Classifier
from cudlog.recognition.classifiers.neural import load_neural_classifier
from cudlog.recognition.classifiers.svm import load_svm_classifier
from cudlog.recognition.clip import ClipClassifier
from cudlog.recognition.clip_extraction import ClipExtractor
from cudlog.recognition.detector import DetectorOutput

# Times are rounded to 1 ms, confidence to 1%, and the energy and the spectral ratio to 0.1 dB.
_ROUNDING_SCALES = np.array([[1000.0], [1000], [100], [10], [10]])


def load_classifier(classifier: Classifier) -> ClipClassifier:
    """Return the function that runs `classifier`."""
    load = load_neural_classifier if classifier.method.is_neural else load_svm_classifier
    return load(classifier.weights)


class MovementClassifier:
    """The last streaming stage. It uses the bundle's classifier, or else the detector's logits."""

    def __init__(self, bundle: Bundle, sample_rate: int) -> None:
        self._bundle = bundle
        self._has_ratio = sample_rate >= MIN_RATIO_SAMPLE_RATE
        self._classify_clips = load_classifier(bundle.classifier) if bundle.classifier else None
        self._extractor = ClipExtractor(bundle.feature_config)

    def feed(
        self, spectra: Sequence[SpectrumBlocks], blocks: FeatureBlocks, output: DetectorOutput
    ) -> Heard:
        """Return the movements and spans of `output`. The arguments are as for ClipExtractor."""
        clips = self._extractor.feed(spectra, blocks, output) if self._classify_clips else []
        if not (detections := output.detections):
            return Heard([], output.spans)
        if self._classify_clips:
            scores = self._classify_clips(clips).astype(np.float64)
        else:
            scores = np.exp(detections.kind_logits / self._bundle.decoding.temperature)
        columns = np.array(
            [
                detections.start_s,
                detections.end_s - detections.start_s,
                detections.probability * np.maximum.reduce(scores, 1) / np.add.reduce(scores, 1),
                detections.energy_db,
                detections.spectral_ratio_db,
            ]
        )
        rounded = np.rint(columns * _ROUNDING_SCALES) / _ROUNDING_SCALES
        starts_s, durations_s, confidences, energies_db, ratios_db = rounded.tolist()
        movements = map(
            JawMovement,
            starts_s,
            durations_s,
            [self._bundle.kinds[index] for index in scores.argmax(axis=1).tolist()],
            confidences,
            energies_db,
            ratios_db if self._has_ratio else [None] * len(ratios_db),
            strict=True,
        )
        return Heard([movement for movement in movements if movement.duration_s > 0], output.spans)
