"""Features to detections: the activity gate, the network, and peak picking on its output."""

import math
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, Float32Array, Float64Array, IndexArray
from cudlog.features.config import BLOCK_STEPS
from cudlog.features.context_buffer import ContextBuffer, create_sliding_windows
from cudlog.features.gate import GATE_RADIUS_BLOCKS, find_active_blocks
from cudlog.features.normalisation import POWER_EPSILON, STATES, STEP_POWER_COLUMNS, FeatureBlocks
from cudlog.movements import LISTENING, SILENT, Span
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.network import CENTRE_COLUMN, DURATION_COLUMN, KIND_COLUMNS, DetectorNetwork
from cudlog.recognition.peak_filter import PeakFilter

SMOOTHING_RADIUS_STEPS = 2  # of the moving average of the network's output
_SMOOTHING_OFFSETS = np.arange(-SMOOTHING_RADIUS_STEPS, SMOOTHING_RADIUS_STEPS + 1)[:, None]
MIN_DURATION_S, MAX_DURATION_S = 0.2, 1.5  # labelled jaw cycles last 0.22 to 1.26 s


@dataclass(frozen=True)
class Detections:
    """Movements whose kinds are not yet assigned. Each array has one row per movement."""

    start_s: Float64Array
    end_s: Float64Array
    probability: Float64Array
    """That the detection is a movement of any kind."""
    energy_db: Float64Array
    spectral_ratio_db: Float64Array
    kind_logits: Float64Array
    """(movements, kinds) from the detector's own network."""


@dataclass(frozen=True)
class DetectorOutput:
    """The results that one call of `MovementDetector.feed` finalised."""

    detections: Detections | None
    spans: list[Span]
    pending_from_s: float
    """No later call returns a detection that starts before this time."""


class MovementDetector:
    """Streaming stage from feature blocks to detections and spans."""

    def __init__(self, bundle: Bundle) -> None:
        self._config = bundle.feature_config
        self._decoding = bundle.decoding
        self._network = DetectorNetwork(bundle)
        self._context = ContextBuffer(*bundle.decoding.context_blocks)
        self._finalised_blocks = 0
        self._last_centre_s = 0.0
        self._peak_filter = PeakFilter(bundle.decoding)

    def feed(self, blocks: FeatureBlocks, stream_end_s: float | None = None) -> DetectorOutput:
        """Return the results that `blocks` finalises. Only the final call gives `stream_end_s`."""
        features, step_power, states = self._context.add_context(
            blocks.features, blocks.step_power, blocks.states, final=stream_end_s is not None
        )
        past, future = self._decoding.context_blocks
        states = states[past : max(0, len(states) - future)]
        detections = None
        if len(states) and (peaks := self._run_gated_network(features, states)):
            detections = self._decode_peaks(
                *peaks, step_power.reshape(-1, STEP_POWER_COLUMNS), stream_end_s
            )
        spans = self._create_spans(states, step_power[past:, :, 0], stream_end_s)
        self._finalised_blocks += len(states)
        pending_from_s = self._finalised_blocks * self._config.block_s - MAX_DURATION_S
        return DetectorOutput(detections, spans, pending_from_s)

    def _run_gated_network(
        self, features: Float32Array, states: NDArray[np.uint8]
    ) -> tuple[IndexArray, Float64Array] | None:
        """Return the peaks' step indices in `features` and their outputs, unless all is gated."""
        past, future = self._decoding.context_blocks
        gate_window = slice(past - GATE_RADIUS_BLOCKS, len(features) - future + GATE_RADIUS_BLOCKS)
        active = find_active_blocks(features[gate_window], self._config)
        active &= states == STATES.index(LISTENING)
        steps, outputs = [], []
        for start, stop in _find_runs(active, max_gap=past + future):
            window = features[start : stop + past + future]
            output = self._network.run_inference(window, self._finalised_blocks - past + start)
            run_steps, run_outputs = self._find_peaks(output, active[start:stop])
            steps.append(run_steps + start * BLOCK_STEPS)
            outputs.append(run_outputs)
        return (np.concatenate(steps), np.concatenate(outputs)) if steps else None

    def _find_peaks(
        self, output: Float32Array, active_blocks: BoolArray
    ) -> tuple[IndexArray, Float64Array]:
        """Return the rows of `output` where the centre column peaks, and their smoothed values."""
        threshold, spacing = self._decoding.threshold, self._decoding.spacing_steps
        width = 2 * SMOOTHING_RADIUS_STEPS + 1
        active = active_blocks.repeat(BLOCK_STEPS)
        start = self._decoding.context_blocks[0] * BLOCK_STEPS
        margin = spacing + SMOOTHING_RADIUS_STEPS
        logits = output[start - margin : start + len(active) + margin, CENTRE_COLUMN]
        logit_sums = np.add.reduce(create_sliding_windows(logits, width), dtype=np.float64)
        windows = create_sliding_windows(logit_sums, 2 * spacing + 1)
        earlier, current, later = windows[:spacing], windows[spacing], windows[spacing + 1 :]
        # Of equal neighbours, the first is the peak.
        is_peak = (current > np.maximum.reduce(earlier)) & (current >= np.maximum.reduce(later))
        min_sum = width * math.log(threshold / (1 - threshold))
        steps = (is_peak & (current > min_sum) & active).nonzero()[0] + start
        peak_windows = output.take(steps + _SMOOTHING_OFFSETS, axis=0)
        return steps, np.add.reduce(peak_windows, dtype=np.float64) / width

    def _decode_peaks(
        self,
        steps: IndexArray,
        outputs: Float64Array,
        step_power: Float32Array,
        stream_end_s: float | None,
    ) -> Detections | None:
        step_s = self._config.step_s
        first_step = (self._finalised_blocks - self._decoding.context_blocks[0]) * BLOCK_STEPS
        centres_s = (first_step + steps + 0.5) * step_s
        heights = 1 / (1 + np.exp(-outputs[:, CENTRE_COLUMN]))
        accept_peak = self._peak_filter.accept_peak
        accepted = list(map(accept_peak, centres_s.tolist(), heights.tolist(), strict=True))
        if not any(accepted):
            return None
        if not all(accepted):
            centres_s, heights, outputs = centres_s[accepted], heights[accepted], outputs[accepted]
        durations_s = np.maximum(np.exp(outputs[:, DURATION_COLUMN]), MIN_DURATION_S)
        radii_s = np.minimum(durations_s, MAX_DURATION_S) / 2
        starts_s, ends_s = (bounds_s := np.empty((len(radii_s), 2))).T
        # A movement starts after the midpoint of the previous one, so start times are ordered.
        starts_s[0], starts_s[1:] = self._last_centre_s, centres_s[:-1]
        np.maximum(centres_s - radii_s, starts_s, out=starts_s)
        self._last_centre_s = centres_s[-1]
        np.minimum(centres_s + radii_s, stream_end_s or np.inf, out=ends_s)
        bounds = np.rint(bounds_s.ravel() / step_s).astype(int)
        energies = np.add.reduceat(step_power, bounds - first_step, dtype=np.float64)[::2] * step_s
        energies_db = 10 * np.log10(energies + POWER_EPSILON)
        return Detections(
            starts_s,
            ends_s,
            # The height is the likelihood of the exact midpoint; a movement is twice as likely.
            probability=np.minimum(2 * heights, 1),
            energy_db=energies_db[:, 0],
            spectral_ratio_db=energies_db[:, 1] - energies_db[:, 2],
            kind_logits=outputs[:, KIND_COLUMNS],
        )

    def _create_spans(
        self, states: NDArray[np.uint8], step_power: Float32Array, stream_end_s: float | None
    ) -> list[Span]:
        if not len(states):  # in the final call: the stream is shorter than one frame
            return [Span(0.0, stream_end_s, SILENT)] if stream_end_s else []
        bounds = [0, *accumulate(len(list(run)) for _, run in groupby(states.tolist()))]
        times_s = [(self._finalised_blocks + bound) * self._config.block_s for bound in bounds]
        times_s[-1] = stream_end_s or times_s[-1]
        spans = []
        for index, (start, stop) in enumerate(pairwise(bounds)):
            powers = step_power[start:stop].ravel()
            power = float(np.add.reduce(powers) / len(powers))
            level_db = float(10 * np.log10(power)) if power > POWER_EPSILON else None
            spans.append(Span(times_s[index], times_s[index + 1], STATES[states[start]], level_db))
        return spans


def _find_runs(mask: BoolArray, max_gap: int) -> list[tuple[int, int]]:
    """Return (start, stop) of each run of true values, merged across gaps of up to `max_gap`."""
    runs: list[tuple[int, int]] = []
    for index in mask.nonzero()[0].tolist():
        start = runs.pop()[0] if runs and index - runs[-1][1] <= max_gap else index
        runs.append((start, index + 1))
    return runs
