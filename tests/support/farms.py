"""Recognition results with realistic energies and spectral ratios, and their summaries."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cudlog.movements import BITING_KINDS, CHEW, LISTENING, Heard, JawMovement, Span
from cudlog.units import DAY_S
from cudlog_herd.bouts import load_bout_model
from cudlog_herd.timeline.reader import read_movements, read_timeline
from cudlog_trainer.simulation.timeline import simulate_activity
from support.herd import MAY_1, read_summary_rows, store_recording, sync_sources

START_S = MAY_1 + 8 * 3600
CHEW_DB, BITE_DB, FLOOR_DB = -32, -24, -75


class Part(NamedTuple):
    activity: str
    duration_s: int
    gain_db: float = 0
    """Of the movements, and not of the background."""


def simulate_parts(*parts, seed=0, missed_fraction=0, gain_db=0):
    """Return the result of a recogniser that calls `missed_fraction` of the bites chews."""
    rng, result, start_s = np.random.default_rng(seed), Heard(), 0
    for activity, duration_s, part_db in (Part(*part) for part in parts):
        timeline = simulate_activity(activity, duration_s, rng)
        noise = rng.standard_normal((2, len(timeline.kind)))
        energies_db = np.where(timeline.biting, BITE_DB, CHEW_DB) + 2 * noise[0] + part_db + gain_db
        ratios_db = 20 + 6 * timeline.biting + 1.5 * noise[1]
        kinds = np.where(rng.random(len(timeline.kind)) < missed_fraction, CHEW, timeline.kind)
        columns = timeline.start_s + start_s, timeline.duration_s, kinds, energies_db, ratios_db
        for time_s, length_s, kind, energy_db, ratio_db in zip(
            *map(np.ndarray.tolist, columns), strict=True
        ):
            result.movements.append(JawMovement(time_s, length_s, kind, 0.9, energy_db, ratio_db))
        level_db = gain_db + (FLOOR_DB if activity == "idle" else CHEW_DB + part_db)
        result.spans.extend(
            Span(time_s, min(time_s + 60, start_s + duration_s), LISTENING, level_db)
            for time_s in range(start_s, start_s + duration_s, 60)
        )
        start_s += duration_s
    return result


def change_movements(result, **changes):
    return Heard([replace(movement, **changes) for movement in result.movements], result.spans)


def count_bites(result):
    return sum(movement.kind in BITING_KINDS for movement in result.movements)


def summarise_recordings(herd, directory, *results, gap_s=0, start_s=START_S):
    """Store consecutive recordings of one cow, and return the summary row of their first day."""
    path = directory / "recordings.db"
    for index, result in enumerate(results):
        store_recording(path, f"recording-{index}", start_s, result)
        start_s += result.spans[-1].end_s + gap_s
    sync_sources(herd, path)
    return read_summary_rows(herd)[0]


def export_movements(herd, animal="0042"):
    """Return the movements of MAY_1 as an export gives them, timed from START_S."""
    timeline = read_timeline(herd, load_bout_model(), animal, MAY_1, MAY_1 + DAY_S)
    observations = read_movements(herd, timeline, MAY_1, MAY_1 + DAY_S)
    rows = observations.movements[["start_s", "duration_s", "kind", "confidence", "energy_db"]]
    return [
        JawMovement(start_s - START_S, duration_s, observations.kinds[kind], *values)
        for start_s, duration_s, kind, *values in rows.tolist()
    ]
