"""Running bundles on test audio, and accumulating the results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from cudlog.arrays import Float32Array
from cudlog.movements import JawMovement
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.recogniser import Recogniser, recognise
from cudlog.units import MINUTE_S
from cudlog_herd.bouts import build_movement_arrays, find_bouts
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.evaluation.metrics import EventPair, pair_events
from cudlog_trainer.evaluation.streaming import RecognisedRecording
from cudlog_trainer.simulation import noises
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from cudlog_trainer.simulation.splicing import stream_random_clips

if TYPE_CHECKING:  # conditions need SciPy, which the plain install lacks
    from cudlog_trainer.evaluation.conditions import Conditions

NOISE_STREAM_MINUTES = 10  # for each category and bundle: long enough for a false bout to form
SYNTHETIC_NOISES = {
    "synthetic cow calls": noises.generate_cow_calls,
    "synthetic knocking": noises.generate_knocking,
}
SYNTHETIC_CLIP_COUNT, SYNTHETIC_CLIP_S = 12, 15


@dataclass
class FalseEventCounts:
    """Detections in audio without chewing. The field names are JSON keys."""

    minutes: float = 0.0
    events: int = 0
    bouts: int = 0

    def add_counts(self, duration_s: float, event_count: int, bout_count: int = 0) -> None:
        self.minutes += duration_s / MINUTE_S
        self.events += event_count
        self.bouts += bout_count


class Evaluator:
    """Accumulates the results of one bundle, or of all the bundles of a cross-validation."""

    def __init__(self) -> None:
        # Each list of pairs is from one recording. Conditions are keyed by (group, name).
        self.clean_pairs: list[list[EventPair]] = []
        self.condition_pairs: dict[tuple[str, str], list[list[EventPair]]] = defaultdict(list)
        # Both are keyed by noise category.
        self.noise_clip_counts: dict[str, FalseEventCounts] = defaultdict(FalseEventCounts)
        self.noise_stream_counts: dict[str, FalseEventCounts] = defaultdict(FalseEventCounts)

    def add_clips(
        self,
        bundle: Bundle,
        labelled_clips: Iterable[AudioClip],
        noise_clips: Iterable[AudioClip] = (),
    ) -> None:
        """Evaluate each clip unmodified, as a separate stream."""
        self.clean_pairs += [_evaluate_clip(bundle, clip) for clip in labelled_clips]
        for clip in noise_clips:
            movements = recognise(clip.samples, clip.sample_rate, bundle).movements
            self.noise_clip_counts[clip.category].add_counts(clip.duration_s, len(movements))

    def add_recordings(
        self, labelled: Iterable[RecognisedRecording], noise: Iterable[RecognisedRecording]
    ) -> None:
        """Like `add_clips`, for files that have already been recognised."""
        self.clean_pairs += [pair_events(item.labels, item.movements) for item in labelled]
        for item in noise:
            counts = self.noise_clip_counts[item.path.parent.name]
            counts.add_counts(item.duration_s, len(item.movements))

    def add_conditions(
        self, bundle: Bundle, labelled_clips: Iterable[AudioClip], conditions: Conditions
    ) -> None:
        """Evaluate each clip under each condition. The clip's name seeds the transform."""
        for clip in tqdm(labelled_clips, "Conditions", unit=" recordings", leave=False):
            for key, transform in conditions.items():
                rng = np.random.default_rng(list(clip.name.encode()))
                transformed = transform(clip, rng) if clip.duration_s else clip
                self.condition_pairs[key].append(_evaluate_clip(bundle, transformed))

    def add_noise_streams(
        self, bundle: Bundle, noise_clips: Sequence[AudioClip], seed: int
    ) -> None:
        """Evaluate a long stream of each noise category, with varying speed and level."""
        rng = np.random.default_rng([seed, NOISE_STREAM_MINUTES])
        duration_s = NOISE_STREAM_MINUTES * MINUTE_S
        all_clips = [*noise_clips] + [
            AudioClip(category, generate(SYNTHETIC_CLIP_S, rng), SAMPLE_RATE, category=category)
            for category, generate in SYNTHETIC_NOISES.items()
            for _ in range(SYNTHETIC_CLIP_COUNT)
        ]
        for category in dict.fromkeys(clip.category for clip in all_clips):
            clips = [clip for clip in all_clips if clip.category == category]
            movements = _recognise_stream(bundle, stream_random_clips(clips, duration_s, rng))
            bouts = find_bouts(*build_movement_arrays(movements))
            self.noise_stream_counts[category].add_counts(duration_s, len(movements), len(bouts))


def _evaluate_clip(bundle: Bundle, clip: AudioClip) -> list[EventPair]:
    return pair_events(clip.labels, recognise(clip.samples, clip.sample_rate, bundle).movements)


def _recognise_stream(bundle: Bundle, chunks: Iterable[Float32Array]) -> list[JawMovement]:
    recogniser = Recogniser(SAMPLE_RATE, bundle, patient=True)
    movements = [movement for chunk in chunks for movement in recogniser.feed(chunk).movements]
    return movements + recogniser.finish().movements
