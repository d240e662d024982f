"""Reading label tracks of jaw movements, and writing label tracks of bouts, boluses and meals."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from cudlog.errors import DataError, FormatError
from cudlog.formats.labels import (
    Label,
    find_track_files,
    format_track_lines,
    get_track_stem,
    iter_track,
    write_track,
)
from cudlog.movements import BITING_KINDS
from cudlog.system.output_files import check_output_file
from cudlog.units import MINUTE_S
from cudlog_herd.bouts.behaviour import EATING, RUMINATION, Bout, Meal, group_meals
from cudlog_herd.bouts.detection import MovementArrays, find_bouts
from cudlog_herd.bouts.model import BoutModel

MAX_MOVEMENT_S = 10.0  # a jaw cycle takes about 1 s; a much longer label is a bout or a comment
MAX_TIME_S = 1e10  # above any Unix time in seconds, and far below one in milliseconds
_LABEL_DTYPE = np.dtype([("start_s", "f8"), ("end_s", "f8"), ("kind", "u4")])


def list_tracks(path: Path, on_warning: Callable[[str], None] = warnings.warn) -> list[Path]:
    """Return the tracks in a directory, or `[path]` for a file. Raises DataError if none.

    `on_warning` receives one line about the other entries of the directory.
    """
    if not path.is_dir():
        return [path]
    scan = find_track_files(path)
    if not scan.paths:
        raise DataError(f"{path} contains no label tracks. {scan.format_skipped()}".strip())
    if scan.skipped:
        on_warning(scan.format_skipped())
    return scan.paths


def select_movements(labels: Iterable[tuple[float, float, str]], path: Path) -> MovementArrays:
    """Return the labels that are short enough to be jaw movements, without duplicates.

    Raises FormatError, which names `path`, if the labels are not a track of movements.
    """
    kind_indices: dict[str, int] = {}
    rows = np.fromiter(  # a track can have millions of labels, too many for a list of tuples
        ((*label[:2], kind_indices.setdefault(label[2], len(kind_indices))) for label in labels),
        _LABEL_DTYPE,
    )
    if not np.all(np.diff(rows["start_s"]) > 0):
        rows = rows[np.lexsort((rows["kind"], rows["end_s"], rows["start_s"]))]
        rows = rows[np.append(True, rows[1:] != rows[:-1])]
    start_s, duration_s = rows["start_s"], rows["end_s"] - rows["start_s"]
    biting = np.array([kind in BITING_KINDS for kind in kind_indices], bool)[rows["kind"]]
    is_movement = duration_s <= MAX_MOVEMENT_S
    if 2 * is_movement.sum() < len(start_s) or start_s.max(initial=0) > MAX_TIME_S:
        raise FormatError(
            f"{path} is not a track of jaw movements: most labels are over {MAX_MOVEMENT_S:g} s "
            f"long, or one starts after {MAX_TIME_S:g} s. Give one label per movement, in "
            "seconds, as cudlog analyze writes."
        )
    return start_s[is_movement], duration_s[is_movement], biting[is_movement]


def build_bout_labels(bouts: Iterable[Bout]) -> list[Label]:
    """Return one label per bout."""
    return [Label(bout.start_s, bout.end_s, bout.kind) for bout in bouts]


def write_bout_tracks(
    sources: Iterable[Path],
    output_directory: Path,
    model: BoutModel,
    meal_criterion_s: float,
    *,
    details: bool = False,
    replace: bool = False,
    on_warning: Callable[[str], None] = warnings.warn,
) -> list[dict[str, str | float | None]]:
    """Write a bout track for each movement track in `sources`, and return a totals row for each.

    `details` adds tracks in the subdirectories `boluses` and `meals`. Nothing is written unless
    every input is readable and the overwrite rule permits every output.
    """
    input_paths = _list_unique_tracks(sources, on_warning)
    subdirectories = ("", "boluses", "meals") if details else ("",)
    output_paths = {
        path: [output_directory / name / f"{get_track_stem(path)}.txt" for name in subdirectories]
        for path in input_paths
    }
    # Indexed, so that the cost of the check is linear in the number of tracks.
    input_by_id = {_get_file_id(path): path for path in input_paths}
    for output_path in chain.from_iterable(output_paths.values()):
        same_file = input_by_id.get(_get_file_id(output_path)) if output_path.exists() else None
        check_output_file(output_path, replace=True, input_paths=[same_file] if same_file else [])

    tracks: dict[Path, list[Label]] = {}
    rows = []
    for path in input_paths:
        start_s, duration_s, biting = select_movements(iter_track(path), path)
        bouts = find_bouts(start_s, duration_s, biting, model)
        meals = group_meals(bouts, meal_criterion_s)
        boluses = (bolus for bout in bouts for bolus in bout.boluses)
        label_lists = (
            build_bout_labels(bouts),
            [Label(bolus.start_s, bolus.end_s, f"{bolus.chews} chews") for bolus in boluses],
            [Label(meal.start_s, meal.end_s, "meal") for meal in meals],
        )
        tracks.update(zip(output_paths[path], label_lists, strict=False))
        totals = _compute_totals(bouts, meals)
        rows.append({"track": get_track_stem(path), "jaw_movements": len(start_s), **totals})
    for path, labels in tracks.items():  # every conflict is raised before the first write
        if path.exists() and path.read_bytes() != "".join(format_track_lines(labels)).encode():
            check_output_file(path, replace=replace)
    for path, labels in tracks.items():
        write_track(path, labels, replace=replace)
    return rows


def _list_unique_tracks(sources: Iterable[Path], on_warning: Callable[[str], None]) -> list[Path]:
    path_by_stem: dict[str, Path] = {}
    for path in (path for source in sources for path in list_tracks(source, on_warning)):
        first_path = path_by_stem.setdefault(get_track_stem(path).casefold(), path)
        if not first_path.samefile(path):
            raise DataError(
                f"{first_path} and {path} would have the same output file. "
                "Rename one, or process them separately."
            )
    return list(path_by_stem.values())


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _compute_totals(bouts: Sequence[Bout], meals: Sequence[Meal]) -> dict[str, float | None]:
    """Return totals under the column names of `cudlog summary`."""
    totals: dict[str, float | None] = {}
    for kind in (RUMINATION, EATING):
        durations_s = [bout.end_s - bout.start_s for bout in bouts if bout.kind == kind]
        totals[f"{kind}_min"] = round(sum(durations_s) / MINUTE_S, 1)
        totals[f"{kind}_bouts"] = len(durations_s)
    chews = [bolus.chews for bout in bouts for bolus in bout.boluses]
    mean_chews = round(sum(chews) / len(chews), 1) if chews else None
    return totals | {"meals": len(meals), "boluses": len(chews), "chews_per_bolus": mean_chews}
