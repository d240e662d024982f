"""Recognition of the jaw movements in one audio file."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cudlog.arrays import StructuredArray
from cudlog.audio.recording import Recording
from cudlog.formats.labels import Label
from cudlog.movements import SATURATED, SILENT, Heard, JawMovement, Span
from cudlog.recognition.bundle import Bundle, load_bundle
from cudlog.recognition.channel_selection import ChannelComparison
from cudlog.recognition.recogniser import Recogniser

type ProgressCallback = Callable[[float], object]
"""Receives the seconds of audio that have been analysed."""

# For the float32 fields, label tracks and the database keep fewer digits.
_MOVEMENT_DTYPE = np.dtype(
    [
        ("start_s", "f8"),
        ("duration_s", "f4"),
        ("kind_index", "u2"),
        ("confidence", "f4"),
        ("energy_db", "f4"),
        ("spectral_ratio_db", "f4"),  # NaN for None
    ]
)
_FIX_BY_STATE = {SILENT: "Check the microphone and the channel.", SATURATED: "Lower the gain."}
_MAX_UNOBSERVED_FRACTION = 0.1  # a greater loss blanks the totals of a day


@dataclass(frozen=True)
class RecordingAnalysis:
    """The results for a whole recording, at 26 bytes per movement: 3 MB for a busy day."""

    kinds: tuple[str, ...]
    movement_chunks: list[StructuredArray]
    spans: list[Span]
    warnings: list[str]

    @property
    def duration_s(self) -> float:
        return self.spans[-1].end_s

    def sum_duration_s(self, state: str) -> float:
        """Return the total duration of the spans in `state`."""
        return sum(span.end_s - span.start_s for span in self.spans if span.state == state)

    def count_kinds(self) -> Counter[str]:
        """Return the number of movements of each of `kinds`, including those with none."""
        indices = np.concatenate([chunk["kind_index"] for chunk in self.movement_chunks])
        counts = np.bincount(indices, minlength=len(self.kinds)).tolist()
        return Counter(dict(zip(self.kinds, counts, strict=True)))

    def iter_results(self) -> Iterator[Heard]:
        """Yield the spans, and then the movements in chunks of bounded size."""
        yield Heard([], self.spans)
        for chunk in self.movement_chunks:
            yield Heard(
                [
                    JawMovement(
                        start_s,
                        duration_s,
                        self.kinds[index],
                        confidence,
                        energy_db,
                        None if math.isnan(ratio) else round(ratio, 1),
                    )
                    for start_s, duration_s, index, confidence, energy_db, ratio in chunk.tolist()
                ]
            )

    def iter_labels(self) -> Iterator[Label]:
        """Yield one label for each movement."""
        for chunk in self.movement_chunks:
            for start_s, duration_s, kind_index, *_ in chunk.tolist():
                yield Label(start_s, start_s + duration_s, self.kinds[kind_index])


def recognise_recording(
    path: Path | str, model: str | Path | Bundle = "default", channel: int | None = None
) -> Heard:
    """Return the jaw movements and spans of an audio file.

    `channel` counts from 1; None selects it automatically. Raises AudioError or ModelError.
    """
    with Recording(path, channel) as recording:
        return _recognise_channel(recording, model, _combine_results)


def select_channel(recording: Recording, model: str | Path | Bundle = "default") -> int:
    """Set and return the channel that analysis uses. Unless it is set, this reads the file."""
    if recording.channel is None:
        for _ in ChannelComparison(recording, _resolve_bundle(model)).recognise_leader():
            pass
    assert recording.channel
    return recording.channel


def analyse_recording(
    recording: Recording,
    bundle: Bundle,
    on_progress: ProgressCallback | None = None,
    *,
    hash_content: bool = False,
) -> RecordingAnalysis:
    """Recognise an open recording, and set its channel if that is None.

    `hash_content` is passed to `Recording.read_blocks`.
    """
    pack_results = partial(_pack_results, bundle.kinds, on_progress)
    chunks, spans = _recognise_channel(recording, bundle, pack_results, hash_content)
    analysis = RecordingAnalysis(bundle.kinds, chunks, spans, recording.warnings)
    for state, fix in _FIX_BY_STATE.items():
        explained_s = recording.skipped_s if state == SILENT else 0
        fraction = (analysis.sum_duration_s(state) - explained_s) / analysis.duration_s
        if fraction > _MAX_UNOBSERVED_FRACTION:
            analysis.warnings.append(
                f"{recording.path} is {fraction:.0%} {state}, which counts as not listened. {fix}"
            )
    return analysis


def _pack_results(
    kinds: tuple[str, ...], on_progress: ProgressCallback | None, results: Iterator[Heard]
) -> tuple[list[StructuredArray], list[Span]]:
    get_kind_index = kinds.index
    chunks, spans = [], list[Span]()
    for result in results:
        if not (result.movements or result.spans):  # most calls only buffer audio
            continue
        rows = [
            (
                movement.start_s,
                movement.duration_s,
                get_kind_index(movement.kind),
                movement.confidence,
                movement.energy_db,
                math.nan if movement.spectral_ratio_db is None else movement.spectral_ratio_db,
            )
            for movement in result.movements
        ]
        chunks.append(np.array(rows, _MOVEMENT_DTYPE))
        spans += result.spans
        if on_progress and spans:
            on_progress(spans[-1].end_s)
    return chunks, spans


def _combine_results(results: Iterator[Heard]) -> Heard:
    combined = Heard()
    for result in results:
        combined.extend(result)
    return combined


def _recognise_channel[Result](
    recording: Recording,
    model: str | Path | Bundle,
    collect_results: Callable[[Iterator[Heard]], Result],
    hash_content: bool = False,
) -> Result:
    """Read the file once, or twice if the best channel at its start is not the best overall."""
    if recording.channel is None:
        comparison = ChannelComparison(recording, _resolve_bundle(model))
        result = collect_results(comparison.recognise_leader(hash_content))
        if recording.channel == comparison.leader:
            return result
    return collect_results(_recognise_blocks(recording, model, hash_content))


def _recognise_blocks(
    recording: Recording, model: str | Path | Bundle, hash_content: bool
) -> Iterator[Heard]:
    recogniser = Recogniser(recording.sample_rate, model, patient=True)
    blocks = recording.read_blocks(hash_content=hash_content)
    if tags := recording.device_tags:
        # Imported on use: WAV files do not need the codec libraries.
        from cudlog.recognition.continuation import recognise_continuation

        yield from recognise_continuation(recording.path, tags, blocks, recogniser)
        return
    yield from map(recogniser.feed, blocks)
    yield recogniser.finish()


def _resolve_bundle(model: str | Path | Bundle) -> Bundle:
    return model if isinstance(model, Bundle) else load_bundle(model)
