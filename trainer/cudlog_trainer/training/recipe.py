"""The hyperparameters of detector training."""

from copy import replace

import msgspec

from cudlog.features.config import FeatureConfig
from cudlog.recognition.bundle import Bundle, ThresholdRamp
from cudlog.recognition.peak_filter import FORMAT_1_CHEWING_ACTIVITY

# Both are low, so that the model retains what a few minutes of labels do not cover.
FINE_TUNING_STEPS = 600
FINE_TUNING_LEARNING_RATE = 7e-4
# A bundle that was trained before one of these fields existed does not list it.
OMITTED_VALUES = {
    "stem_channels": 0,
    "bottleneck_channels": 0,
    "pooled_channels": 0,
    "chew_bias": 0,
    "ramp": None,
}
FEATURE_CONFIG = FeatureConfig(
    sample_rate=8000,  # the model scores the same as with 22,050 Hz
    window_samples=192,
    hop_samples=140,
    band_count=32,
    max_frequency_hz=3600.0,  # below a recorder's 4.1 kHz beep, and below its alias at 3.9 kHz
    stop_band_hz=(3600.0, 3600.0),
    filter_samples=10,  # flat to 3 kHz, and 50 dB down from 5.2 kHz
)


class DetectorRecipe(msgspec.Struct, frozen=True):
    """With the data, determines the trained model. The field names are manifest keys."""

    seed: int = 0
    steps: int = 14000
    """Scores on clean audio converge in fewer steps; scores in noise and reverberation do not."""
    batch_size: int = msgspec.field(default=8, name="batch")
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    channels: int = 64
    stem_channels: int = 48
    """Of the first convolution, which runs twice for each step. With 0, it has `channels`."""
    bottleneck_channels: int = 32
    """Between the two convolutions of a residual block. With 0, a block has one convolution."""
    pooled_channels: int = 32
    """Averaged over the last seconds, as evidence of chewing. With 0, there is no such block."""
    dilations: tuple[int, ...] = (1, 2, 4, 8, 8)
    """Of the non-causal blocks. Their sum determines the latency of recognition."""
    past_dilations: tuple[int, ...] = (2,)
    """Of the causal blocks, which add no latency."""
    chew_bias: float = 0.5
    """Added to the logit of a chew after training. Without it, bites are overcounted by 3 to 6%."""
    # The next five are copied to the bundle's decoding settings.
    threshold: float = 0.06
    isolated_threshold: float = msgspec.field(default=0.64, name="lone_threshold")
    chewing_activity: float = 1.6
    ramp: ThresholdRamp | None = ThresholdRamp(start_activity=0.9, height_exponent=3)
    temperature: float = 1.7
    feature_config: FeatureConfig = msgspec.field(default=FEATURE_CONFIG, name="front_end")


def read_recipe(bundle: Bundle) -> DetectorRecipe:
    """Return the recipe that trained the detector of `bundle`."""
    recipe = msgspec.convert(OMITTED_VALUES | bundle.training["recipe"], DetectorRecipe)
    activity = bundle.decoding.chewing_activity or FORMAT_1_CHEWING_ACTIVITY
    return replace(recipe, feature_config=bundle.feature_config, chewing_activity=activity)


def create_fine_tuning_recipe(parent: Bundle) -> DetectorRecipe:
    """Return the recipe that adapts `parent` to new recordings."""
    recipe = replace(read_recipe(parent), chew_bias=0.0)  # the weights already include it
    return replace(recipe, steps=FINE_TUNING_STEPS, learning_rate=FINE_TUNING_LEARNING_RATE)
