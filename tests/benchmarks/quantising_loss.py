"""Measure the event F1 of Li et al.'s networks before and after quantisation.

    python tests/benchmarks/quantising_loss.py DATA FOLDS [--fold 1] [--model bilstm]

DATA contains jaw-movements/ and noise/. FOLDS is the directory of detectors written by
`cudlog evaluate --cross-validate --folds-in FOLDS`. Each network is trained for each fold, in about
45 s. Its float and quantised TFLite exports are then scored on the fold's held-out recordings.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from cudlog.recognition.bundle import Classifier, ClassifierMethod, load_bundle
from cudlog.recognition.recogniser import recognise
from cudlog_trainer.data.datasets import load_dataset, load_noise
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from cudlog_trainer.replication.li.published import PARAMETER_COUNTS
from cudlog_trainer.training.classifiers.dataset import ClassifierDataset
from cudlog_trainer.training.classifiers.export import export_tflite
from cudlog_trainer.training.classifiers.neural import train_network
from cudlog_trainer.training.provenance import select_unseen_clips


def score_method(method, detectors, recordings, noise_clips, step_count):
    """Return the pooled scores of the float export and of the quantised export."""
    pairs = {False: [], True: []}
    for detector in detectors:
        held_out = select_unseen_clips([*recordings, *noise_clips], detector)
        training = [clip for clip in recordings if clip not in held_out]
        training_noise = [clip for clip in noise_clips if clip not in held_out]
        dataset = ClassifierDataset(detector, training, training_noise, detector.kinds)
        model = train_network(method, dataset, step_count)
        for quantised in pairs:
            classifier = Classifier(method, export_tflite(model, quantised))
            bundle = replace(detector, classifier=classifier)
            for clip in select_unseen_clips(recordings, detector):
                movements = recognise(clip.samples, clip.sample_rate, bundle).movements
                pairs[quantised].append(pair_events(clip.labels, movements))
    return compute_scores(pairs[False]), compute_scores(pairs[True])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folds", type=Path)
    parser.add_argument("--fold", type=int, action="append", help="repeatable; default: 1 and 2")
    parser.add_argument("--model", type=ClassifierMethod, choices=PARAMETER_COUNTS, action="append")
    parser.add_argument("--steps", type=int, help="default: a full training run")
    options = parser.parse_args()
    detectors = [load_bundle(options.folds / f"fold-{fold}") for fold in options.fold or (1, 2)]
    recordings = load_dataset(options.data / "jaw-movements")
    noise_clips = load_noise(options.data / "noise")
    for method in options.model or PARAMETER_COUNTS:
        exact, quantised = score_method(method, detectors, recordings, noise_clips, options.steps)
        print(
            f"{method}: event F1 {exact.event_f1:.3f} in float, {quantised.event_f1:.3f} quantised,"
            f" on {exact.labels} labels. Calibration error {quantised.calibration_error:.3f}",
            flush=True,
        )
