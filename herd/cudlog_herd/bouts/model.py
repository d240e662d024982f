"""The bout model and its JSON format. It has two stages, each an ensemble of small networks.

The rhythm stage classifies each cell from the rhythm features. The context stage revises that
result from the rhythm stage's output on both sides, so it learns bout durations and which gaps
to bridge.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cudlog.arrays import FloatArray
from cudlog.errors import ModelError
from cudlog.formats.text import read_text
from cudlog_herd.bouts.behaviour import STATES
from cudlog_herd.bouts.features import CELL_S, Rhythm, measure_rhythm
from cudlog_herd.bouts.window_sums import PrefixSums, compute_window_sum

FORMAT = "cudlog bout model"
FORMAT_VERSION = 1  # increase it when the definition of any feature changes
SHIPPED_MODEL_PATH = Path(__file__).with_name("pasture.json")
WEIGHT_DECIMALS = 4

# The context stage receives the means between these distances, on each side of a cell.
CONTEXT_EDGES_CELLS = (0, 1, 3, 7, 14, 26, 48, 90)

type DenseLayers = tuple[tuple[FloatArray, FloatArray], ...]
"""One network: each layer's weights (outputs, inputs) and biases, with ReLU between layers."""


@dataclass(frozen=True)
class BoutModel:
    """The networks of both stages."""

    name: str
    rhythm: tuple[DenseLayers, ...]
    context: tuple[DenseLayers, ...]
    training: dict[str, Any]
    """A description of the training data, and the cross-validated scores."""

    @cached_property
    def identity(self) -> str:
        """NAME@CHECKSUM, where the checksum covers the weights."""
        layers = (layer for network in self.rhythm + self.context for layer in network)
        data = b"".join(array.astype("<f4").tobytes() for layer in layers for array in layer)
        return f"{self.name}@{hashlib.sha256(data).hexdigest()[:8]}"


def run_networks(networks: Sequence[DenseLayers], features: FloatArray) -> FloatArray:
    """Return the mean logits, shape (STATES, cells), for features of shape (inputs, cells)."""
    total = np.zeros((len(STATES), features.shape[1]), np.float32)
    for network in networks:
        values = features
        for index, (weights, biases) in enumerate(network):
            values = weights @ (np.maximum(values, 0) if index else values) + biases[:, None]
        total += values
    return total / len(networks)


def apply_softmax(logits: FloatArray) -> FloatArray:
    """Convert logits to probabilities along the first axis."""
    exponentials = np.exp(logits - logits.max(axis=0))
    probabilities: FloatArray = exponentials / exponentials.sum(axis=0)
    return probabilities


def compute_context_features(
    rhythm: Rhythm, probabilities: FloatArray, sampling_ratios: FloatArray | float = 1.0
) -> FloatArray:
    """Return the context stage's input, given the rhythm stage's (STATES, cells) output.

    Bouts and rests have their usual durations only in real time, so each cell of a duty cycle is
    repeated for the time that it represents: its element of `sampling_ratios`.
    """
    ends = np.cumsum(np.broadcast_to(sampling_ratios, probabilities.shape[1])).round()
    repeats = np.diff(ends, prepend=0).astype(np.intp)
    if repeats.max() == 1:
        return _compute_real_time_features(rhythm.counts, probabilities)
    counts, probabilities = (np.repeat(part, repeats, 1) for part in (rhythm.counts, probabilities))
    return _compute_real_time_features(counts, probabilities)[
        :, repeats.cumsum() - 1 - repeats // 2
    ]


def _compute_real_time_features(counts: FloatArray, probabilities: FloatArray) -> FloatArray:
    movement_counts, regular_counts, long_gap_counts = counts
    _, rumination, eating = probabilities
    density = np.minimum(movement_counts / CELL_S, 1)
    near_movement = compute_window_sum(movement_counts, 4) > 0
    log_odds = np.log((rumination + 0.002) / (eating + 0.002)) / 6  # about -1 to 1
    rates_hz = np.minimum(np.array([regular_counts, movement_counts - regular_counts]) / CELL_S, 2)
    weighted = (values * density for values in (rumination, eating, log_odds))
    channels = np.array(
        [*weighted, near_movement * rumination, density, *rates_hz, long_gap_counts]
    )
    prefix_sums = PrefixSums(channels, CONTEXT_EDGES_CELLS[-1])
    means = [
        prefix_sums.sum_window(*offsets) / (far - near)
        for near, far in pairwise(CONTEXT_EDGES_CELLS)
        for offsets in ((-far, -near - 1), (near + 1, far))
    ]
    return np.concatenate([channels, probabilities, *means], dtype=np.float32)


def format_bout_model(model: BoutModel) -> str:
    """Return the JSON text of a model file, with one top-level key on each line."""
    fields = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "name": model.name,
        "training": model.training,
        "rhythm": list(map(_encode_network, model.rhythm)),
        "context": list(map(_encode_network, model.context)),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parse_bout_model(text: str, source: str) -> BoutModel:
    """Parse the JSON text of a model file. Raises ModelError, which names `source`."""
    try:
        fields = json.loads(text)
        if fields["format"] != FORMAT:
            raise ValueError(f"unknown format {fields['format']!r}")
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{source} has format_version {fields['format_version']}, which is newer than "
                f"{FORMAT_VERSION}. Upgrade cudlog to use it."
            )
        rhythm, context = (
            tuple(map(_decode_network, fields[key])) for key in ("rhythm", "context")
        )
        if not (rhythm and context):
            raise ValueError("a stage has no networks")
        # One inference verifies the shape of every layer.
        probe = measure_rhythm(np.zeros(1))
        probabilities = apply_softmax(run_networks(rhythm, probe.features))
        logits = run_networks(context, compute_context_features(probe, probabilities))
        if not np.isfinite(logits).all():
            raise ValueError("the output is not finite")
        return BoutModel(str(fields["name"]), rhythm, context, fields["training"])
    except (ValueError, LookupError, TypeError) as error:
        raise ModelError(
            f"{source} is not a bout model, or is corrupt. Create one with cudlog train bouts."
        ) from error


def load_bout_model(path: Path | None = None) -> BoutModel:
    """Read a model file, or the shipped model if `path` is None. Raises ModelError."""
    return _load_shipped_model() if path is None else parse_bout_model(read_text(path), str(path))


@cache
def _load_shipped_model() -> BoutModel:
    return load_bout_model(SHIPPED_MODEL_PATH)


def _encode_network(network: DenseLayers) -> list[dict[str, Any]]:
    return [
        {
            "weights": weights.astype(float).round(WEIGHT_DECIMALS).tolist(),
            "biases": biases.astype(float).round(WEIGHT_DECIMALS).tolist(),
        }
        for weights, biases in network
    ]


def _decode_network(layers: list[dict[str, Any]]) -> DenseLayers:
    return tuple(
        (np.array(layer["weights"], np.float32), np.array(layer["biases"], np.float32))
        for layer in layers
    )
