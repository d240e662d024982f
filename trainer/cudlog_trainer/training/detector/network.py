"""The detector network in Keras, and its loss.

Two strided convolutions reduce frames to steps. Dilated residual blocks then extend the receptive
field to the neighbouring movements, and one block averages the last seconds. Time is the height of
an image one pixel wide, because that converts to int8 with only convolutions, ADD and PAD.
"""

import math
from typing import Any

import numpy as np
from msgspec import UNSET

from cudlog.arrays import Float32Array
from cudlog.features.config import BLOCK_STEPS
from cudlog.recognition.bundle import DecodingConfig
from cudlog.recognition.detector import SMOOTHING_RADIUS_STEPS
from cudlog.recognition.network import CENTRE_COLUMN, DURATION_COLUMN, KIND_COLUMNS
from cudlog_trainer.training.recipe import DetectorRecipe
from cudlog_trainer.training.tensorflow_setup import keras, tf

MIN_SPACING_S = 0.33  # labelled movements are very rarely closer
STEM_RADIUS_STEPS = 2  # the receptive field of the strided convolutions
POOLING_TAPS = 8  # two such filters span 4.5 s, or six jaw cycles
RELU_VARIANCE_SCALE = 2.0  # preserves the variance of the activations
# A low initial variance makes each residual block nearly an identity, so none needs normalisation.
RESIDUAL_VARIANCE_SCALE = 0.3
NEW_KIND_BIAS = -2  # a kind that the parent model lacks starts with a low probability
LABEL_SMOOTHING = 0.08  # about the fraction of labels whose kind is uncertain
# These two keep the logits in a range that int8 resolves well.
MIN_CENTRE_TARGET, RANGE_LOSS_WEIGHT = 0.002, 1e-3
CENTRE_LOSS_WEIGHT, DURATION_LOSS_WEIGHT = 2, 0.3  # relative to the kind loss


def build_network(recipe: DetectorRecipe, kind_count: int) -> Any:
    """Return a Keras model from (batch, frames, 1, bands) to (batch, steps, 1, outputs)."""
    features = hidden = keras.Input((None, 1, recipe.feature_config.band_count))
    for channels in (recipe.stem_channels or recipe.channels, recipe.channels):
        hidden = _create_convolution(channels, 4, RELU_VARIANCE_SCALE, strides=(2, 1))(hidden)
    for index, dilation in enumerate(recipe.dilations, 1):
        if recipe.pooled_channels and index == len(recipe.dilations):
            hidden += _build_pooling_branch(hidden, recipe)
        hidden += _build_dilated_branch(hidden, recipe, dilation, "same")
    for dilation in recipe.past_dilations:
        hidden += _build_dilated_branch(_pad_past(hidden, 2 * dilation), recipe, dilation, "valid")
    head = _create_convolution(
        KIND_COLUMNS.start + kind_count, 1, 0.01, activation=None, name="head"
    )
    return keras.Model(features, head(hidden))


def _build_dilated_branch(hidden: Any, recipe: DetectorRecipe, dilation: int, padding: str) -> Any:
    options = {"dilation_rate": (dilation, 1), "padding": padding}
    if not (channels := recipe.bottleneck_channels):
        return _create_convolution(recipe.channels, 3, RESIDUAL_VARIANCE_SCALE, **options)(hidden)
    hidden = _create_convolution(channels, 3, RELU_VARIANCE_SCALE, **options)(hidden)
    return _create_projection(recipe)(hidden)


def _build_pooling_branch(hidden: Any, recipe: DetectorRecipe) -> Any:
    """Before training, its two depthwise filters are a mean of POOLING_TAPS ** 2 steps."""
    hidden = _create_convolution(recipe.pooled_channels, 1, 1.0)(hidden)
    for dilation in (1, POOLING_TAPS):
        hidden = keras.layers.DepthwiseConv2D(
            (POOLING_TAPS, 1),
            dilation_rate=(dilation, 1),
            depthwise_initializer=keras.initializers.Constant(1 / POOLING_TAPS),
        )(_pad_past(hidden, (POOLING_TAPS - 1) * dilation))
    return _create_projection(recipe)(hidden)


def _create_convolution(channels: int, size: int, variance_scale: float, **options: Any) -> Any:
    initialiser = keras.initializers.VarianceScaling(variance_scale)
    options = {"activation": "relu", "padding": "same", **options}
    return keras.layers.Conv2D(channels, (size, 1), kernel_initializer=initialiser, **options)


def _create_projection(recipe: DetectorRecipe) -> Any:
    return _create_convolution(recipe.channels, 1, RESIDUAL_VARIANCE_SCALE, activation=None)


def _pad_past(hidden: Any, step_count: int) -> Any:
    return keras.layers.ZeroPadding2D(((step_count, 0), (0, 0)))(hidden)


def load_parent_weights(model: Any, weights: list[Float32Array]) -> None:
    """Set the weights of `model` from a parent model, which may have fewer kinds."""
    *body, kernel, bias = weights
    padding = (0, model.output_shape[-1] - len(bias))
    kernel = np.pad(kernel, ((0, 0), (0, 0), (0, 0), padding))
    model.set_weights([*body, kernel, np.pad(bias, padding, constant_values=NEW_KIND_BIAS)])


def add_kind_bias(model: Any, kind_index: int, logit: float) -> None:
    """Add `logit` to the output of one kind."""
    *weights, bias = model.get_weights()
    bias[KIND_COLUMNS.start + kind_index] += logit
    model.set_weights([*weights, bias])


def build_decoding(recipe: DetectorRecipe, delay_steps: int) -> DecodingConfig:
    """Return decoding settings whose context covers the network's receptive field."""
    spacing = round(MIN_SPACING_S / recipe.feature_config.step_s)
    steps_after = STEM_RADIUS_STEPS + sum(recipe.dilations) + SMOOTHING_RADIUS_STEPS + spacing
    steps_before = steps_after + 2 * sum(recipe.past_dilations)
    steps_before += POOLING_TAPS**2 - 1 if recipe.pooled_channels else 0
    blocks = math.ceil(steps_before / BLOCK_STEPS), math.ceil(steps_after / BLOCK_STEPS)
    return DecodingConfig(
        blocks,
        recipe.threshold,
        recipe.isolated_threshold,
        spacing,
        recipe.temperature,
        delay_steps,
        recipe.chewing_activity,
        recipe.ramp or UNSET,
    )


def compute_loss(
    output: Any, centre: Any, log_duration: Any, duration_weights: Any, kind_weights: Any
) -> Any:
    """Return the scalar loss of the network's `output` for the targets of a TrainingBatch."""
    output = output[:, :, 0]
    centre_loss = tf.nn.sigmoid_cross_entropy_with_logits(
        tf.maximum(centre, MIN_CENTRE_TARGET), output[..., CENTRE_COLUMN]
    )
    duration_loss = duration_weights * tf.abs(output[..., DURATION_COLUMN] - log_duration)
    # Smoothing the prediction bounds the gradient from a label of the wrong kind.
    probabilities = (1 - LABEL_SMOOTHING) * tf.nn.softmax(output[..., KIND_COLUMNS])
    probabilities += LABEL_SMOOTHING / kind_weights.shape[-1]
    kind_loss = -tf.reduce_sum(kind_weights * tf.math.log(probabilities), axis=-1)
    range_loss = tf.reduce_mean(tf.square(output[..., DURATION_COLUMN:]), axis=-1)
    return tf.reduce_mean(
        CENTRE_LOSS_WEIGHT * centre_loss
        + DURATION_LOSS_WEIGHT * duration_loss
        + kind_loss
        + RANGE_LOSS_WEIGHT * range_loss
    )
