"""The gradient step that the paper's protocol and bundle training share."""

from collections.abc import Callable
from typing import Any

from cudlog.arrays import Float32Array
from cudlog_trainer.training.tensorflow_setup import tf


def build_train_step(model: Any, optimiser: Any) -> Callable[[Float32Array, Float32Array], float]:
    """Return a function that updates `model` from one batch, and returns the loss.

    Its arguments are spectrograms and (clips, kinds) target probabilities. Use one batch size:
    each new size takes seconds to compile.
    """
    weights = model.trainable_weights
    optimiser.build(weights)

    def apply_gradients(spectrograms: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = model(spectrograms, training=True)
            loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(targets, logits))
        optimiser.apply(tape.gradient(loss, weights), weights)
        return loss

    compiled_step = tf.function(apply_gradients, autograph=False)
    return lambda spectrograms, targets: float(compiled_step(spectrograms, targets))
