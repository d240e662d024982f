"""Conversion of a quantised detector to a network that keeps its state between calls.

Each padded convolution becomes an unpadded one. It receives the last rows of its previous input
as an extra input, so its output is delayed. The weights and the quantisation are unchanged, and
the results are therefore identical.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_OPERATORS = schema.BuiltinOperator
_TIME_AXIS = 1
_OTHER_AXES_MASK = 0b1101
_INT8_VERSION = 2  # of CONCATENATION and STRIDED_SLICE


def convert_to_stateful(tflite_model: bytes) -> tuple[bytes, int]:
    """Return the stateful model, and the delay of its output in steps.

    Input and output 0 are the original ones. Input i is the end of output i of the previous call.
    """
    model = schema.ModelT.InitFromPackedBuf(tflite_model)
    delay_steps = _GraphRewriter(model).rewrite_operators()
    model.signatureDefs = None  # it describes the original inputs
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output()), delay_steps


def _set_row_count(tensor: Any, row_count: int) -> None:
    """Set the length of the time axis. With -1, it is variable and has its current default."""
    tensor.shapeSignature = [1, row_count, 1, tensor.shape[-1]]
    if row_count > 0:
        tensor.shape = tensor.shapeSignature


class _GraphRewriter:
    """Rewrites the graph of `build_network`, which has convolutions, PAD and ADD."""

    def __init__(self, model: Any) -> None:
        self._model = model
        (self._graph,) = model.subgraphs
        self._graph.inputs = list(self._graph.inputs)
        self._graph.outputs = list(self._graph.outputs)
        self._centre_slices: dict[int, tuple[int, int]] = {}
        """By a non-causal convolution's input: that input with its state, and the margin rows."""

    def rewrite_operators(self) -> int:
        """Return the delay of the output, in rows."""
        operators, self._graph.operators = self._graph.operators, []
        for index in (self._graph.inputs[0], *(operator.outputs[0] for operator in operators)):
            _set_row_count(self._graph.tensors[index], -1)
        delay_rows, unpadded_inputs = 0, {}
        for operator in operators:
            operator.inputs = list(operator.inputs)
            code = self._model.operatorCodes[operator.opcodeIndex].builtinCode
            if code == _OPERATORS.PAD:
                unpadded_inputs[operator.outputs[0]] = operator.inputs[0]
                continue
            if code == _OPERATORS.ADD:  # a residual input is delayed as much as its branch
                operator.inputs = [
                    self._add_centre_slice(*self._centre_slices[index])
                    if index in self._centre_slices
                    else index
                    for index in operator.inputs
                ]
            else:
                assert code in (_OPERATORS.CONV_2D, _OPERATORS.DEPTHWISE_CONV_2D), code
                is_causal = operator.inputs[0] in unpadded_inputs
                operator.inputs[0] = unpadded_inputs.get(operator.inputs[0], operator.inputs[0])
                delay_rows = self._rewrite_convolution(operator, delay_rows, is_causal)
            self._graph.operators.append(operator)
        return delay_rows

    def _rewrite_convolution(self, operator: Any, input_delay_rows: int, is_causal: bool) -> int:
        """Replace the padding of `operator` with state. Return the delay of its output."""
        options, kernel = operator.builtinOptions, self._graph.tensors[operator.inputs[1]]
        stride = options.strideH
        padding_rows = (int(kernel.shape[_TIME_AXIS]) - 1) * options.dilationHFactor + 1 - stride
        if not padding_rows:
            return input_delay_rows
        past_rows = padding_rows if is_causal else padding_rows // 2
        delay_rows = -(-(input_delay_rows + padding_rows - past_rows) // stride)
        state_rows = stride * delay_rows + past_rows - input_delay_rows
        source = operator.inputs[0]
        state, history = self._add_tensor(source, state_rows), self._add_tensor(source, -1)
        concatenation = schema.ConcatenationOptionsT(axis=_TIME_AXIS)
        self._add_operator(_OPERATORS.CONCATENATION, concatenation, [state, source], history)
        self._graph.inputs.append(state)
        self._graph.outputs.append(history)
        operator.inputs[0], options.padding = history, schema.Padding.VALID
        if not is_causal:
            self._centre_slices[source] = history, past_rows
        return int(delay_rows)

    def _add_centre_slice(self, source: int, margin_rows: int) -> int:
        """Return a new tensor: `source` without `margin_rows` at each end."""
        bounds = ([0, margin_rows, 0, 0], [0, -margin_rows, 0, 0], [1, 1, 1, 1])
        options = schema.StridedSliceOptionsT(beginMask=_OTHER_AXES_MASK, endMask=_OTHER_AXES_MASK)
        output, inputs = self._add_tensor(source, -1), [source, *map(self._add_constant, bounds)]
        self._add_operator(_OPERATORS.STRIDED_SLICE, options, inputs, output)
        return output

    def _add_tensor(self, template_index: int, row_count: int) -> int:
        """Add a tensor with the template's quantisation. A `row_count` of -1 is variable."""
        tensor = deepcopy(self._graph.tensors[template_index])
        tensor.name, tensor.buffer = f"stream_{len(self._graph.tensors)}", 0
        _set_row_count(tensor, row_count)
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1

    def _add_constant(self, values: Sequence[int]) -> int:
        buffer_index = len(self._model.buffers)
        self._model.buffers.append(schema.BufferT(data=np.array(values, "<i4").view(np.uint8)))
        self._graph.tensors.append(
            schema.TensorT(shape=[len(values)], type=schema.TensorType.INT32, buffer=buffer_index)
        )
        return len(self._graph.tensors) - 1

    def _add_operator(self, code: int, options: Any, inputs: list[int], output: int) -> None:
        codes = self._model.operatorCodes
        if code not in [item.builtinCode for item in codes]:
            codes.append(schema.OperatorCodeT(code, version=_INT8_VERSION, builtinCode=code))
        options_name = type(options).__name__.removesuffix("T")
        self._graph.operators.append(
            schema.OperatorT(
                opcodeIndex=[item.builtinCode for item in codes].index(code),
                inputs=inputs,
                outputs=[output],
                builtinOptionsType=getattr(schema.BuiltinOptions, options_name),
                builtinOptions=options,
            )
        )
