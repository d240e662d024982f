"""The networks of Li et al. 2021, as quantised TFLite: mel spectrogram to kind probabilities."""

from collections.abc import Callable, Sequence
from copy import replace
from functools import cache

import numpy as np

from cudlog.arrays import Float32Array
from cudlog.features.config import BLOCK_FRAMES, FeatureConfig
from cudlog.features.normalisation import convert_to_features
from cudlog.features.spectrum import compute_band_edges_hz, compute_mel_power, count_frames
from cudlog.recognition.clip import ClipClassifier, MovementClip
from cudlog.recognition.network import open_interpreter

LI_FEATURE_CONFIG = FeatureConfig(window_samples=512, hop_samples=220, band_count=26)
"""The paper's frames and bands. Its stop band is that of bundle format 1."""
INPUT_FRAMES = 60  # 0.6 s contains a movement's audio; 1 s costs more and is no more accurate
SLOT_FRAMES = 2 * BLOCK_FRAMES  # the fewest whole blocks that contain the samples of INPUT_FRAMES


def compute_centred_power(
    clips: Sequence[Float32Array], config: FeatureConfig = LI_FEATURE_CONFIG
) -> Float32Array:
    """Return (clips, INPUT_FRAMES, bands) power around each clip's midpoint, zero-padded."""
    # One transform of all clips costs half as much as one per clip. Each clip starts on a block
    # boundary, so that its position does not affect rounding.
    window, hop = config.window_samples, config.hop_samples
    slot_samples, input_samples = SLOT_FRAMES * hop, (INPUT_FRAMES - 1) * hop + window
    samples = np.zeros(len(clips) * slot_samples + window - hop, np.float32)
    excerpts = [clip[max(0, len(clip) - input_samples) // 2 :][:input_samples] for clip in clips]
    for index, excerpt in enumerate(excerpts):
        samples[index * slot_samples :][: len(excerpt)] = excerpt
    slots = compute_mel_power(samples, config.sample_rate, config)
    slots = slots.reshape(-1, SLOT_FRAMES, config.band_count)
    power = np.zeros((len(clips), INPUT_FRAMES, config.band_count), np.float32)
    for index, excerpt in enumerate(excerpts):
        frame_count = count_frames(len(excerpt), config)
        power[index, (INPUT_FRAMES - frame_count) // 2 :][:frame_count] = slots[index, :frame_count]
    return power


def compute_spectrograms(clips: Sequence[MovementClip]) -> Float32Array:
    """Return (clips, INPUT_FRAMES, bands) inputs, normalised like the detector's features."""
    if not clips:
        return compute_centred_power([])
    config, centres_hz, detector_centres_hz = _derive_bands(clips[0].feature_config)
    references = [np.interp(centres_hz, detector_centres_hz, clip.reference) for clip in clips]
    power = compute_centred_power([clip.samples for clip in clips], config)
    return convert_to_features(power, np.array(references, np.float32))


def load_neural_classifier(weights: bytes) -> ClipClassifier:
    """Return the classifier in the TFLite file `weights`. Raises ModelError if it cannot run."""
    classify_spectrograms = load_spectrogram_classifier(weights)
    return lambda clips: classify_spectrograms(compute_spectrograms(clips))


def load_spectrogram_classifier(weights: bytes) -> Callable[[Float32Array], Float32Array]:
    """Return a function from spectrograms to (clips, kinds) probabilities."""
    interpreter = open_interpreter(weights, "The classifier")
    (input_details,) = interpreter.get_input_details()
    (output_details,) = interpreter.get_output_details()

    def classify_spectrograms(spectrograms: Float32Array) -> Float32Array:
        probabilities = np.empty((len(spectrograms), output_details["shape"][1]), np.float32)
        # One clip per call, because the kernels derive their quantisation scale from the input.
        for index, spectrogram in enumerate(spectrograms):
            interpreter.set_tensor(input_details["index"], spectrogram[None])
            interpreter.invoke()
            probabilities[index] = interpreter.get_tensor(output_details["index"])[0]
        return probabilities

    return classify_spectrograms


@cache
def _derive_bands(
    detector_config: FeatureConfig,
) -> tuple[FeatureConfig, Float32Array, Float32Array]:
    """Return the paper's config at a detector's sample rate, and both sets of band centres."""
    rate_ratio = detector_config.sample_rate / LI_FEATURE_CONFIG.sample_rate
    # The detector's window is kept: it is the paper's 23 ms, rounded to a fast FFT length.
    config = replace(
        detector_config,
        hop_samples=round(LI_FEATURE_CONFIG.hop_samples * rate_ratio),
        band_count=LI_FEATURE_CONFIG.band_count,
    )
    return config, compute_band_edges_hz(config)[1:-1], compute_band_edges_hz(detector_config)[1:-1]
