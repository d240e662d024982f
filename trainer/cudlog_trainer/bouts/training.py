"""The bout-model training workflow: read tracks, cross-validate by animal, fit and save."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cudlog.errors import DataError
from cudlog.formats.labels import read_track
from cudlog.system.output_files import check_output_file, open_output_file
from cudlog_herd.bouts import BoutModel, find_bouts, format_bout_model
from cudlog_herd.bouts.label_files import build_bout_labels, select_movements
from cudlog_herd.intervals import merge_intervals
from cudlog_trainer.bouts.activity_labels import LabelMapper, parse_label_options
from cudlog_trainer.bouts.agreement import (
    SUMMARY_COLUMNS,
    BoutComparison,
    ScoreRow,
    merge_comparisons,
    tabulate_scores,
)
from cudlog_trainer.bouts.estimates import EstimatedBouts
from cudlog_trainer.bouts.fitting import SIMULATED_TRACK_COUNT, ObservedTrack, fit_bout_model
from cudlog_trainer.bouts.observations import (
    EmitNote,
    pair_tracks,
    parse_track_name,
    read_observer_file,
    select_track_record,
)
from cudlog_trainer.bouts.observer_comparison import (
    ReferenceStates,
    build_reference,
    compare_with_observer,
)
from cudlog_trainer.bouts.periods import create_track_periods

MAX_FOLD_COUNT = 5  # each fold costs one complete fit


def train_bout_model(
    movements: Path,
    observer: Path,
    output_path: Path,
    emit_progress: Callable[[str], None],
    *,
    labels: Sequence[str] = (),
    seed: int = 0,
    cross_validate: bool = True,
    replace: bool = False,
    simulated_track_count: int = SIMULATED_TRACK_COUNT,
) -> list[ScoreRow]:
    """Write a model to `output_path`, and return its cross-validated scores, if requested.

    `movements` and `observer` are two tracks or two directories. Raises OutputError before any
    fitting, and DataError if the tracks are insufficient.
    """
    path_pairs = pair_tracks(movements, observer, emit_progress)
    input_paths = [path for pair in path_pairs for path in pair]
    check_output_file(output_path, replace=replace, input_paths=input_paths)
    tracks = read_observed_tracks(path_pairs, parse_label_options(labels), emit_progress)
    fit_model = partial(fit_bout_model, seed=seed, simulated_track_count=simulated_track_count)
    scores = _cross_validate_animals(tracks, fit_model, emit_progress) if cross_validate else []
    emit_progress("Fitting on every animal.")
    model = fit_model(tracks, output_path.stem)
    model = copy.replace(model, training=model.training | {"cross_validated": scores})
    with open_output_file(output_path, replace=replace) as temporary_path:
        temporary_path.write_text(format_bout_model(model), encoding="utf-8")
    return scores


def read_observed_tracks(
    path_pairs: Sequence[tuple[Path, Path]], mapper: LabelMapper, emit_note: EmitNote
) -> list[ObservedTrack]:
    """Read the result of `pair_tracks`. Raises DataError for scan samples or clock times."""
    tracks = []
    for source_path, path in path_pairs:
        records, bouts = read_observer_file(path), []
        animal, day = parse_track_name(path)
        # A file without labels marks a recording of noise alone.
        if records and (record := select_track_record(path, records, None, source_path, emit_note)):
            reference = build_reference(record, mapper, emit_note)
            if record.is_dated or reference.scan_times_s is not None:
                raise DataError(
                    f"{path} has scan samples or clock times. Training requires intervals, in "
                    "seconds from the start of the recording."
                )
            animal, bouts = record.animal or animal, reference.labels
        start_s, duration_s, _ = select_movements(read_track(source_path), source_path)
        tracks.append(ObservedTrack(animal, day, start_s, duration_s, bouts))
    for note in mapper.format_notes():
        emit_note(note)
    return tracks


def score_track(track: ObservedTrack, model: BoutModel) -> BoutComparison:
    """Compare the model's bouts with the observer's, from the first label to the last."""
    bouts = build_bout_labels(find_bouts(track.start_s, track.duration_s, None, model))
    watched = merge_intervals((track.bouts[0].start_s, max(bout.end_s for bout in track.bouts)))
    return compare_with_observer(
        track.animal,
        ReferenceStates(track.bouts, watched),
        EstimatedBouts(bouts, watched),
        create_track_periods(track.day, by_hour=False),
    )


def _cross_validate_animals(
    tracks: Sequence[ObservedTrack],
    fit_model: Callable[[Sequence[ObservedTrack], str], BoutModel],
    emit_progress: Callable[[str], None],
) -> list[ScoreRow]:
    """Score each animal's days with a model that was fitted without that animal."""
    animals = sorted({track.animal for track in tracks})
    if len(animals) < 2:
        raise DataError(
            f"Cross-validation requires two animals or more, but the tracks name {len(animals)}. "
            "Start each file name with its animal, as in 0042_monday.txt, or give "
            "--no-cross-validate."
        )
    comparisons = []
    for fold in range(min(MAX_FOLD_COUNT, len(animals))):
        held_out = animals[fold::MAX_FOLD_COUNT]
        emit_progress(f"Fitting without {', '.join(held_out)}.")
        training_tracks = [track for track in tracks if track.animal not in held_out]
        model = fit_model(training_tracks, "fold")
        scored = (track for track in tracks if track.animal in held_out and track.bouts)
        comparisons += [score_track(track, model) for track in scored]
    scores = tabulate_scores(merge_comparisons(comparisons))
    return [{column: row[column] for column in SUMMARY_COLUMNS} for row in scores]
