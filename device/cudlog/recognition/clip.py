"""The input of a classifier: the audio and features of one detected movement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cudlog.arrays import Float32Array
from cudlog.features.config import FeatureConfig


@dataclass(frozen=True)
class MovementClip:
    """One movement, from its start to its end. The arrays are views and must not be modified."""

    start_s: float
    end_s: float
    feature_config: FeatureConfig
    """The detector's, which gives the sample rate, frames and bands of the arrays."""
    samples: Float32Array
    """Unfiltered, with full scale at 1. At either end of a stream there may be very few."""
    features: Float32Array
    """(frames, bands) the detector's normalised input."""
    reference: Float32Array
    """(bands,) natural log of the power to which `features` is normalised."""


type ClipClassifier = Callable[[Sequence[MovementClip]], Float32Array]
"""Returns (clips, kinds) probabilities. A row must not depend on the other clips in the call."""
