"""Random corrections of two boots around midnight, which have a gap between them."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from cudlog.errors import ConfigError, DataError
from cudlog_herd.corrections import edits
from cudlog_herd.corrections.editing import undo_correction
from cudlog_herd.corrections.edits import BoutSpan
from cudlog_herd.export import events
from cudlog_herd.export.selection import create_selection
from cudlog_herd.farm import read_farm
from support.corrections import NOW_S, correct, list_bouts, list_movements
from support.herd import MAY_1, DeviceSimulator, read_summary_rows, sync_sources

pytestmark = pytest.mark.slow

KINDS, ACTIVITIES = ("bite", "chew", "chew-bite"), ("eating", "rumination")
TABLES = events.MOVEMENTS, events.BOUTS, events.MEALS, events.BOLUSES


def draw_edit(herd, rng):
    def choose(items):
        return items[rng.integers(len(items))]

    start_s = MAY_1 + rng.uniform(-900, 1200)
    span = BoutSpan(start_s, start_s + rng.uniform(1, 400), choose(ACTIVITIES))
    bouts, (movement_s, _) = list_bouts(herd) or [span], choose(list_movements(herd))
    bout = choose(bouts)
    return choose(
        (
            edits.AddBout(span),
            edits.ChangeBout(bout, span),
            edits.DeleteBout(bout),
            edits.SplitBout(bout, rng.uniform(bout.start_s, bout.end_s)),
            edits.JoinBouts(bout, choose(bouts)),
            edits.ExcludeSpan(start_s, start_s + rng.uniform(1, 60), "vet"),
            edits.AddMovement(start_s, choose(KINDS)),
            edits.ChangeMovement(movement_s, choose(KINDS)),
            edits.DeleteMovement(movement_s),
        )
    )


def read_outputs(herd):
    selection = create_selection(herd, read_farm(herd, tz="UTC"), [], None, None)
    outputs = {"days": read_summary_rows(herd, min_coverage=0)}
    for table in TABLES:
        batches = list(table.iter_herd_batches(selection))
        outputs[table.name] = {
            name: np.concatenate([batch[name] for batch in batches]) for name in table.columns
        }
    return outputs


def assert_consistent(outputs):
    def sum_days(column):
        return sum(row.get(column) or 0 for row in outputs["days"])

    bouts, movements = outputs["bouts"], outputs["movements"]
    starts_s, ends_s = bouts["start_utc"], bouts["start_utc"] + bouts["duration_s"]
    assert (starts_s[1:] > ends_s[:-1] - 0.0015).all()
    assert sum_days("jaw_movements") == len(movements["kind"])
    assert sum_days("boluses") == len(outputs["boluses"]["chews"])
    assert sum_days("meals") == len(outputs["meals"]["kind"])
    counts = Counter()
    for activity, start_s, end_s in zip(bouts["kind"], starts_s, ends_s, strict=True):
        first, stop = movements["start_utc"].searchsorted((start_s - 5e-4, end_s - 5e-4))
        counts.update((activity, kind) for kind in movements["kind"][first:stop])
    assert counts.total() == bouts["movements"].sum()
    assert sum_days("eating_bites") == counts["eating", "bite"] + counts["eating", "chew-bite"]
    assert sum_days("rumination_chews") == sum(counts["rumination", kind] for kind in KINDS)
    for activity in ACTIVITIES:
        is_activity = bouts["kind"] == activity
        minutes = bouts["duration_s"][is_activity].sum() / 60
        assert sum_days(f"heard_{activity}_min") == pytest.approx(minutes, abs=0.02)
        assert sum_days(f"{activity}_bouts") == (is_activity & (bouts["resumed"] == 0)).sum()


@pytest.mark.parametrize("seed", range(2))
def test_undoing_in_any_order_restores_every_output(herd, tmp_path, seed):
    first = DeviceSimulator(tmp_path / "first.db", origin_utc=MAY_1 - 900)
    first.log_activity(400, "grazing").log_activity(200).log_activity(500, "rumination")
    second = DeviceSimulator(tmp_path / "second.db", origin_utc=MAY_1 + 300)
    second.log_activity(400, "rumination").log_activity(200).log_activity(400, "grazing")
    sync_sources(herd, first.path, second.path)
    rng, original, correction_ids = np.random.default_rng(seed), read_outputs(herd), []
    while len(correction_ids) < 10:
        with suppress(ConfigError, DataError):
            correction_ids.append(correct(herd, draw_edit(herd, rng)).id)
            assert_consistent(read_outputs(herd))
    cached = read_outputs(herd)
    herd.execute("UPDATE days SET method = NULL")
    np.testing.assert_equal(read_outputs(herd), cached)
    for correction_id in rng.permutation(correction_ids).tolist():
        undo_correction(herd, correction_id, "technician", NOW_S)
        assert_consistent(read_outputs(herd))
    np.testing.assert_equal(read_outputs(herd), original)
