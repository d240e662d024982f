"""Events as one Audacity label track for each animal."""

import math
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from cudlog.errors import OutputError
from cudlog.formats.datetimes import format_time
from cudlog.formats.labels import Label, write_track
from cudlog.system.output_files import check_output_file
from cudlog_herd.export.events import ColumnBatch, EventTable
from cudlog_herd.export.selection import ExportSelection
from cudlog_herd.summary.table import Row

TRACK_COLUMNS = ("animal", "track", "zero")


def write_label_tracks(
    selection: ExportSelection,
    table: EventTable,
    directory: Path,
    replace: bool,
) -> list[Row]:
    """Write `TABLE-ANIMAL.txt` for each animal, and return a row of TRACK_COLUMNS for each.

    Times count from the start of the selection, or else from the animal's first data. Raises
    OutputError under the overwrite rule, or if two file names differ only in letter case.
    """
    paths = {
        name: directory / f"{table.name}-{quote(name, safe='')}.txt" for name in selection.animals
    }
    animal_by_file_name: dict[str, str] = {}
    for animal, path in paths.items():
        if (other := animal_by_file_name.setdefault(path.name.lower(), animal)) != animal:
            raise OutputError(
                f"Animals {other!r} and {animal!r} differ only in letter case, so could share "
                f"{path}. Export them to separate directories with --animal."
            )
        check_output_file(path, replace=True)
    tracks = []
    for animal, path in paths.items():
        zero_s = selection.get_range(animal)[0]
        if math.isinf(zero_s):
            query = "SELECT min(start_s) FROM shares WHERE animal = ?"
            [(zero_s,)] = selection.herd.execute(query, (animal,))
        batches = table.iter_batches(selection, animal)
        labels = (label for batch in batches for label in _create_labels(batch, zero_s))
        write_track(path, labels, replace=replace)
        tracks.append({"animal": animal, "track": str(path), "zero": format_time(zero_s)})
    return tracks


def _create_labels(batch: ColumnBatch, zero_s: float) -> Iterator[Label]:
    starts_s = batch["start_utc"] - zero_s
    columns = (starts_s.clip(0), starts_s + batch["duration_s"], batch["kind"])
    return map(Label, *(column.tolist() for column in columns), strict=True)
