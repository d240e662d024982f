"""Conversion between a Keras model and a full-int8 TFLite model."""

import contextlib
import io
import warnings
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cudlog.arrays import Float32Array
from cudlog.features.normalisation import FEATURE_MAX
from cudlog.recognition.network import standardise_features
from cudlog.system.stderr import suppress_native_stderr
from cudlog_trainer.training.tensorflow_setup import keras, tf


def convert_to_tflite(model: Any, calibration_features: Float32Array) -> bytes:
    """Quantise `model` for inputs as long as `calibration_features`: (examples, frames, bands)."""
    features = calibration_features.copy()
    features[0, 0, :2] = 0, FEATURE_MAX  # the input range must cover every possible feature
    # With a variable length, each dilated convolution is exported as about 25 operators.
    example = keras.Input((features.shape[1], 1, features.shape[2]), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(example, model(example)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [standardise_features(row[None])] for row in features
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    # Keras prints a summary of its export, and the converter emits deprecation warnings.
    with (
        contextlib.redirect_stdout(io.StringIO()),
        suppress_native_stderr(),
        warnings.catch_warnings(action="ignore"),
    ):
        return bytes(converter.convert())


def extract_weights(tflite_model: bytes) -> list[Float32Array]:
    """Return the dequantised kernels and biases, in the order of Keras's `set_weights`."""
    model = schema.ModelT.InitFromPackedBuf(tflite_model)
    (graph,) = model.subgraphs

    def dequantise_tensor(index: int, is_depthwise: bool = False) -> Float32Array:
        tensor = graph.tensors[index]
        dtype = np.int8 if tensor.type == schema.TensorType.INT8 else np.int32
        integers = model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)
        # Each output channel has a scale, and that axis is moved to the end, as in Keras.
        integers = np.moveaxis(integers, tensor.quantization.quantizedDimension, -1)
        values = (integers - tensor.quantization.zeroPoint) * tensor.quantization.scale
        return np.asarray(np.moveaxis(values, 0, -1) if is_depthwise else values, np.float32)

    weights: list[Float32Array] = []
    previous_code = None
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex].builtinCode
        if code == schema.BuiltinOperator.CONV_2D:
            weights += map(dequantise_tensor, operator.inputs[1:])
        elif code == schema.BuiltinOperator.DEPTHWISE_CONV_2D:
            _, kernel, bias = operator.inputs
            weights += dequantise_tensor(kernel, is_depthwise=True), dequantise_tensor(bias)
        elif previous_code == schema.BuiltinOperator.BATCH_TO_SPACE_ND:
            # In format 1, a separate operator adds the bias of a dilated convolution.
            weights[-1] += dequantise_tensor(operator.inputs[1]).ravel()
        previous_code = code
    return weights
