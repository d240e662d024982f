"""Measures the figures in docs/adapting.md: python tests/benchmarks/adaptation.py DATA FOLDS

FOLDS is the --folds-in directory of a cross-validation. Each fold's model substitutes for the
default model, because it was not trained on that fold's recordings. These are high-pass filtered.
Four adapt the model, and the other three are scored before and after.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from cudlog import load_bundle
from cudlog.formats.labels import write_track
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.evaluation.evaluator import Evaluator
from cudlog_trainer.evaluation.metrics import compute_scores
from cudlog_trainer.training.provenance import select_unseen_clips
from cudlog_trainer.workflows.model_training import train_model

CUTOFF_HZ = 1500
SIGNAL_RMS, NOISE_RMS = 0.02, 2e-4  # the noise masks the band that the filter attenuates
ADAPTATION_CLIP_COUNT = 4


def simulate_high_pass_microphone(clip):
    sections = signal.butter(8, CUTOFF_HZ, "high", fs=clip.sample_rate, output="sos")
    samples = signal.sosfilt(sections, clip.samples)
    noise = np.random.default_rng(1).normal(0, NOISE_RMS, len(samples))
    samples = samples * SIGNAL_RMS / samples.std() + noise
    return replace(clip, samples=samples.clip(-1, 1).astype(np.float32))


def adapt_model(parent_directory, clips, noise_directory):
    with tempfile.TemporaryDirectory() as temporary_directory:
        dataset = Path(temporary_directory)
        for clip in clips:
            soundfile.write(dataset / f"{clip.name}.wav", clip.samples, clip.sample_rate)
            write_track(dataset / f"{clip.name}.txt", clip.labels)
        options = {"noise_directory": noise_directory, "parent_model": str(parent_directory)}
        bundle, _ = train_model(dataset, dataset / "adapted", **options)
    return bundle


def main(data_directory, folds_directory):
    all_clips = load_dataset(data_directory / "jaw-movements")
    before, after, minutes = Evaluator(), Evaluator(), []
    for fold_directory in sorted(folds_directory.glob("fold-?")):
        parent = load_bundle(fold_directory)
        clips = list(map(simulate_high_pass_microphone, select_unseen_clips(all_clips, parent)))
        training_clips, test_clips = clips[:ADAPTATION_CLIP_COUNT], clips[ADAPTATION_CLIP_COUNT:]
        minutes.append(sum(clip.duration_s for clip in training_clips) / 60)
        adapted = adapt_model(fold_directory, training_clips, data_directory / "noise")
        before.add_clips(parent, test_clips)
        after.add_clips(adapted, test_clips)
    print(f"{np.mean(minutes):.1f} labelled minutes for each of {len(minutes)} adaptations")
    for name, evaluator in (("before", before), ("after", after)):
        scores = compute_scores(evaluator.clean_pairs)
        print(f"{name}: event F1 {scores.event_f1:.3f}, detection F1 {scores.detection_f1:.3f}")
    print(f"on {scores.labels} labels")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
