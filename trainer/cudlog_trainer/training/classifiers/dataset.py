"""Training examples for a classifier: the detector's clips from augmented recordings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import soxr
from numpy.random import Generator

from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog.movements import UNKNOWN, JawMovement
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.clip import MovementClip
from cudlog.recognition.clip_extraction import extract_clips
from cudlog_trainer.augmentation.waveform import (
    MAX_LABELLED_SPEED,
    draw_speed,
    sample_background_noise,
    simulate_recorder,
)
from cudlog_trainer.data.datasets import MIN_LABELS_PER_KIND, AudioClip
from cudlog_trainer.evaluation.metrics import match_predictions
from cudlog_trainer.simulation.signals import apply_gain_curve, compute_rms, draw_log_uniform

CHUNK_S = 30  # each chunk of a recording is augmented independently
NOISE_PROBABILITY = 0.4
SNR_RANGE_DB = (3, 25)
GAIN_RANGE = (0.03, 1.5)
# A random, smooth microphone response has an independent gain at each of these frequencies.
RESPONSE_FREQUENCIES_HZ = np.geomspace(60, 8000, 6)
RESPONSE_STD_DB = 4


@dataclass(frozen=True)
class ClassifierExample:
    """A detected movement, with the kind of its label."""

    clip: MovementClip
    kind_index: int
    recording_index: int
    variant: int
    """0 is the original recording; later variants are augmented."""


@dataclass(frozen=True)
class ClassifierDataset:
    """Labelled recordings, and the detector and noise from which examples are generated."""

    detector: Bundle
    labelled_clips: Sequence[AudioClip]
    noise_clips: Sequence[AudioClip]
    kinds: Sequence[str]
    seed: int = 0

    def generate_examples(self, variant_count: int) -> Iterator[ClassifierExample]:
        """Yield each detected and labelled movement of `variant_count` variants, in order.

        Raises DataError after variant 0 if it has too few examples of a kind.
        """
        counts: Counter[int] = Counter()
        for index, recording in enumerate(self.labelled_clips):
            for example in self.extract_examples(recording, index):
                counts[example.kind_index] += 1
                yield example
        self._check_counts(counts)
        rng = np.random.default_rng(self.seed)
        for variant in range(1, variant_count):
            for index, recording in enumerate(self.labelled_clips):
                for chunk in self._augment_recording(recording, rng):
                    yield from self.extract_examples(chunk, index, variant)

    def extract_examples(
        self, audio: AudioClip, recording_index: int = 0, variant: int = 0
    ) -> list[ClassifierExample]:
        """Run the detector on `audio`, and return the clips that match a label of `kinds`."""
        clips = list(extract_clips(audio.samples, audio.sample_rate, self.detector))
        movements = [
            JawMovement(clip.start_s, clip.end_s - clip.start_s, UNKNOWN, 0, 0) for clip in clips
        ]
        matches = match_predictions(audio.labels, movements)
        return [
            ClassifierExample(clips[index], self.kinds.index(label.kind), recording_index, variant)
            for label, index in zip(audio.labels, matches, strict=True)
            if index is not None and label.kind in self.kinds
        ]

    def _check_counts(self, counts: Counter[int]) -> None:
        for index, kind in enumerate(self.kinds):
            if counts[index] < MIN_LABELS_PER_KIND:
                raise DataError(
                    f"The model {self.detector.name} detects only {counts[index]} of the movements "
                    f"labelled {kind!r}, and a classifier needs {MIN_LABELS_PER_KIND}. Label more, "
                    "or first adapt the detector with --from default and give the result as --from."
                )

    def _augment_recording(self, recording: AudioClip, rng: Generator) -> Iterator[AudioClip]:
        """Yield chunks with random speed, noise, microphone response, room, recorder and gain."""
        sample_rate = self.detector.feature_config.sample_rate
        chunk_count = max(1, round(recording.duration_s / CHUNK_S))
        offset_s = 0.0
        for chunk in np.array_split(recording.samples, chunk_count):
            speed = draw_speed(MAX_LABELLED_SPEED, rng)
            samples = soxr.resample(chunk, round(recording.sample_rate * speed), sample_rate, "MQ")
            if self.noise_clips and rng.random() < NOISE_PROBABILITY:
                noise_rms = compute_rms(samples) * 10 ** (-rng.uniform(*SNR_RANGE_DB) / 20)
                noise = sample_background_noise(self.noise_clips, len(samples), sample_rate, rng)
                samples += noise * np.float32(noise_rms)
            gains_db = rng.normal(0, RESPONSE_STD_DB, len(RESPONSE_FREQUENCIES_HZ))
            samples = apply_gain_curve(samples, RESPONSE_FREQUENCIES_HZ, gains_db, sample_rate)
            samples, _ = simulate_recorder(samples, sample_rate, rng)
            target_rms = compute_rms(chunk) * draw_log_uniform(rng, *GAIN_RANGE)
            samples *= np.float32(target_rms / compute_rms(samples))
            duration_s = len(chunk) / recording.sample_rate
            labels = [
                Label((start_s - offset_s) / speed, (end_s - offset_s) / speed, kind)
                for start_s, end_s, kind in recording.labels
                if 0 <= (start_s + end_s) / 2 - offset_s < duration_s
            ]
            yield replace(recording, samples=samples, sample_rate=sample_rate, labels=labels)
            offset_s += duration_s
