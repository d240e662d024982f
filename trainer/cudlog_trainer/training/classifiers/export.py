"""Conversion of a Keras classifier to TFLite."""

from typing import Any

from cudlog.system.stderr import suppress_native_stderr
from cudlog_trainer.training.tensorflow_setup import tf


def export_tflite(model: Any, quantised: bool = True) -> bytes:
    """Return a TFLite file that maps one spectrogram to kind probabilities.

    If `quantised`, the weights are int8 and each layer's input is scaled to int8 at run time.
    Static scales, as in the detector, are no faster here and are too coarse for an LSTM.
    """
    # TensorFlow must first be imported by `tensorflow_setup`.
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    function = tf.function(lambda clip: tf.nn.softmax(model(clip)), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec((1, *model.input_shape[1:])))
    with suppress_native_stderr():
        # Several times faster than `from_keras_model`, which writes a SavedModel.
        frozen_graph = convert_variables_to_constants_v2(graph)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen_graph])
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantised else []
        return bytes(converter.convert())
