"""Inference with LiteRT: the TFLite interpreter, and the detector's int8 network."""

from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cudlog.arrays import Float32Array
from cudlog.errors import ModelError
from cudlog.features.config import BLOCK_STEPS
from cudlog.features.normalisation import FEATURE_REFERENCE
from cudlog.recognition.bundle import Bundle
from cudlog.system.stderr import suppress_native_stderr

# The columns of the network's output, which has one row per step.
CENTRE_COLUMN = 0  # logit of a bell curve of height 1 around the midpoint of each movement
DURATION_COLUMN = 1  # natural log of the movement's duration in seconds
KIND_COLUMNS = slice(2, None)  # one logit per kind

FEATURE_STD = 2.0  # the approximate standard deviation of the features


def standardise_features(
    features: Float32Array, scale: float = 1.0, zero_point: float = 0.0
) -> Float32Array:
    """Convert (examples, frames, bands) features to the (examples, frames, 1, bands) input.

    `scale` and `zero_point` are those of a quantised input tensor. Values are not rounded.
    """
    gain = 1 / (FEATURE_STD * scale)
    scaled = features[:, :, None] * np.float32(gain)
    scaled += np.float32(zero_point - FEATURE_REFERENCE * gain)
    return scaled


def open_interpreter(content: bytes, description: str) -> Any:
    """Return a single-threaded interpreter for the TFLite file `content`.

    Raises ModelError, whose message starts with `description`, if LiteRT rejects the file.
    """
    try:
        interpreter = Interpreter(model_content=content, num_threads=1)
        with suppress_native_stderr():  # LiteRT logs the delegate that it selects
            interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise ModelError(
            f"{description} does not run on this machine ({error}). Train or copy it again."
        ) from error
    return interpreter


class DetectorNetwork:
    """A bundle's network. Integer arithmetic makes a step's output independent of its window.

    A format-2 network has a state for each layer, and processes each block of a stream once. A
    format-1 network has none, and processes the complete window in each call.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._interpreter = open_interpreter(bundle.network, f"The model {bundle.name}")
        self._input, *state_inputs = self._interpreter.get_input_details()
        self._output, *state_outputs = self._interpreter.get_output_details()
        self._input_shape: tuple[int, ...] = ()
        self._state_indices = [
            (source["index"], target["index"])
            for source, target in zip(state_outputs, state_inputs, strict=True)
        ]
        self._states = [np.zeros(tensor["shape"], np.int8) for tensor in state_inputs]
        self._next_block: int | None = None  # the stream position of `_states`
        self._outputs = np.zeros((0, self._output["shape"][-1]), np.float32)
        self._delay_steps = bundle.decoding.delay_steps or 0

    def run_inference(self, features: Float32Array, first_block: int) -> Float32Array:
        """Return (steps, 2 + kinds) outputs for a window of (blocks, frames, bands) features.

        `first_block` is the window's position in the stream, and must not decrease. Row 0 is the
        window's first step. A row is valid only if the window contains its receptive field, and
        some of the last rows may be absent.
        """
        # After a gap, the states are stale. That affects only rows that are not valid.
        known_count = 0 if self._next_block is None else max(0, self._next_block - first_block)
        outputs = self._invoke_interpreter(features[known_count:])
        if not self._states:
            return outputs
        if known_count:
            outputs = np.concatenate([self._outputs[-known_count * BLOCK_STEPS :], outputs])
        self._next_block, self._outputs = first_block + len(features), outputs
        return outputs[self._delay_steps :]

    def _invoke_interpreter(self, features: Float32Array) -> Float32Array:
        interpreter, frames = self._interpreter, features.reshape(1, -1, features.shape[-1])
        scaled = standardise_features(frames, *self._input["quantization"])
        # No clipping is needed: the trainer sets the input range to the bounds of the features.
        quantised = np.rint(scaled, out=scaled).astype(np.int8)
        if quantised.shape != self._input_shape:
            self._input_shape = quantised.shape
            interpreter.resize_tensor_input(self._input["index"], self._input_shape)
            interpreter.allocate_tensors()
        interpreter.set_tensor(self._input["index"], quantised)
        for (_, index), state in zip(self._state_indices, self._states, strict=True):
            interpreter.set_tensor(index, state)
        interpreter.invoke()
        self._states = [
            interpreter.get_tensor(index)[:, -state.shape[1] :]
            for (index, _), state in zip(self._state_indices, self._states, strict=True)
        ]
        output = interpreter.get_tensor(self._output["index"])[0, :, 0].astype(np.float32)
        scale, zero_point = self._output["quantization"]
        output -= zero_point
        output *= scale
        return np.asarray(output)
