"""Random sampling of validation excerpts. Times are Unix seconds.

The animals take turns. An animal's observed audio is divided into slots, which are stratified by
activity, and a slot is drawn without replacement. `estimation` weights the strata back to their
shares of the audio.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudlog.movements import JawMovement
from cudlog.store.audio_files import LEAST_CONFIDENT
from cudlog.store.connection import begin_transaction
from cudlog.units import DAY_S
from cudlog_herd.audio_catalogue.segments import (
    AudioSegment,
    list_animals_with_audio,
    list_audio_segments,
)
from cudlog_herd.bouts.behaviour import EATING, IDLE, RUMINATION
from cudlog_herd.farm import Farm
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    intersect_intervals,
    is_in_intervals,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.store.anchors import Anchor, find_anchors
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.excerpts import insert_excerpt, read_current_model
from cudlog_herd.timeline.behaviour import DayBehaviour, read_behaviour
from cudlog_herd.timeline.reader import read_timeline
from cudlog_trainer.farm_check.excerpts import Excerpt, build_excerpt, read_excerpt
from cudlog_trainer.farm_check.records import (
    EDGE_MARGIN_S,
    ExcerptRecord,
    Sample,
    is_inside,
    list_records,
    list_sparse_strata,
)

EXCERPT_S = 10.0  # about 13 movements, and the length of a device's clip
MIN_EXCERPT_S = 5.0
UNCLASSIFIED = "unclassified"
STRATUM_RATES = {EATING: 2.0, RUMINATION: 1.0, IDLE: 1.0, UNCLASSIFIED: 2.0}
"""Relative sampling rates. Bites occur only in eating, so its sample is larger."""
_DOUBTFUL_SUFFIX = f"-{LEAST_CONFIDENT}"  # a device does not select these clips at random
_FILL_FROM_EXCERPTS = 12  # from then on, a sparse stratum has priority over the animals' turns
_TOLERANCE_S = 0.01


class _Slots(NamedTuple):
    bounds_s: Intervals
    strata: NDArray[np.str_]
    segments: list[AudioSegment]


def draw_excerpt(
    herd: HerdConnection, farm: Farm, rng: np.random.Generator | None = None
) -> Excerpt | None:
    """Return the excerpt that awaits an answer, or else a new one. None if no audio is left."""
    rng = rng or np.random.default_rng()
    while True:
        records = list_records(herd)
        for record in records:
            if _is_pending(herd, record):
                return build_excerpt(record)
        animals = order_animals(rng.permutation(list_animals_with_audio(herd)).tolist(), records)
        draws = (_draw_for_animal(herd, farm, animal, records, rng) for animal in animals)
        if not (draw := next(filter(None, draws), None)):
            return None
        # The draw holds no lock, so it is repeated if another connection has stored one meanwhile.
        with begin_transaction(herd):
            if len(list_records(herd)) == len(records):
                return read_excerpt(herd, insert_excerpt(herd, draw[0], draw[1].to_json()))


def order_animals(animals: list[str], records: list[ExcerptRecord]) -> list[str]:
    """Sort by the number of excerpts, but put first the animals that can fill a sparse stratum."""
    counts = Counter(record.row.animal for record in records)
    sparse = list_sparse_strata(records) if len(records) >= _FILL_FROM_EXCERPTS else []
    preferred = {
        record.row.animal
        for record in records
        if any(record.sample.stratum_shares[stratum] for stratum in sparse)
    }
    return sorted(animals, key=lambda animal: (animal not in preferred, counts[animal]))


def select_slot(strata: NDArray[np.str_], counts: Counter[str], rng: np.random.Generator) -> int:
    """Return an index into `strata`. `counts` has the number drawn from each stratum so far.

    A stratum that is behind its rate is more probable, but the user cannot predict the next one.
    """
    names = np.unique(strata).tolist()
    rates = np.array([STRATUM_RATES[name] for name in names])
    drawn = np.array([counts[name] for name in names])
    deficits = rates / rates.sum() * drawn.sum() - drawn
    odds = rates * 2 ** (deficits - deficits.max())
    stratum = names[rng.choice(len(names), p=odds / odds.sum())]
    return int(rng.choice(np.flatnonzero(strata == stratum)))


def _is_pending(herd: HerdConnection, record: ExcerptRecord) -> bool:
    row = record.row
    return not row.answers and bool(list_audio_segments(herd, row.animal, row.start_s, row.end_s))


def _draw_for_animal(
    herd: HerdConnection,
    farm: Farm,
    animal: str,
    records: list[ExcerptRecord],
    rng: np.random.Generator,
) -> tuple[Anchor, Sample] | None:
    if not (slots := _list_slots(herd, farm, animal)):
        return None
    drawn = merge_intervals(
        [(item.row.start_s, item.row.end_s) for item in records if item.row.animal == animal]
    )
    free = np.flatnonzero(compute_bin_durations(drawn, slots.bounds_s.ravel())[::2] < _TOLERANCE_S)
    if not len(free):
        return None
    counts = Counter(record.sample.stratum for record in records)
    index = free[select_slot(slots.strata[free], counts, rng)]
    (start_s, end_s), durations_s = slots.bounds_s[index].tolist(), np.diff(slots.bounds_s)[:, 0]
    middle_s = (start_s + end_s) / 2
    segment = next(item for item in slots.segments if item.start_s <= middle_s < item.end_s)
    behaviour = read_behaviour(herd, farm.bout_model, animal, int(middle_s // DAY_S))
    shares = {
        name: float(durations_s[slots.strata == name].sum() / durations_s.sum())
        for name in STRATUM_RATES
    }
    sample = Sample(
        str(slots.strata[index]),
        shares,
        segment.model,
        behaviour.observations.kinds,
        _find_activity(behaviour, start_s, end_s),
        _list_movements(behaviour, start_s, end_s),
    )
    parts = find_anchors(herd, animal, middle_s, end_s)
    anchors = (p.create_anchor(start_s, end_s) for p in parts if p.anchor.clock == segment.clock)
    return next(((anchor, sample) for anchor in anchors), None)


def _list_slots(herd: HerdConnection, farm: Farm, animal: str) -> _Slots | None:
    """Divide the audio that the animal's current model recognised, and that the timeline counts."""
    model = read_current_model(herd, animal)
    segments = [
        segment
        for segment in list_audio_segments(herd, animal)
        if segment.model == model and not segment.path.stem.endswith(_DOUBTFUL_SUFFIX)
    ]
    if not segments:
        return None
    timeline = read_timeline(herd, farm.bout_model, animal, segments[0].start_s, segments[-1].end_s)
    audio = np.array([(segment.start_s, segment.end_s) for segment in segments])
    audio[1:, 0] = np.maximum(audio[1:, 0], audio[:-1, 1])
    others = merge_intervals([row[:2] for row in timeline.sources if row.model != model])
    counted = subtract_intervals(merge_intervals(timeline.listening, timeline.fragments), others)
    parts = intersect_intervals(audio, counted)
    edges_s = [
        np.linspace(start_s, end_s, max(round((end_s - start_s) / EXCERPT_S), 1) + 1).round(3)
        for start_s, end_s in parts.tolist()
        if end_s - start_s >= MIN_EXCERPT_S
    ]
    if not edges_s:
        return None
    bounds_s = np.concatenate([np.column_stack((row[:-1], row[1:])) for row in edges_s])
    layers = timeline.eating, timeline.rumination, timeline.listening
    masks = [is_in_intervals(layer, bounds_s.mean(axis=1)) for layer in layers]
    return _Slots(bounds_s, np.select(masks, [EATING, RUMINATION, IDLE], UNCLASSIFIED), segments)


def _find_activity(behaviour: DayBehaviour, start_s: float, end_s: float) -> str | None:
    """Return the activity that fills most of the range."""
    if not is_in_intervals(behaviour.observed, (start_s + end_s) / 2):
        return None
    durations_s = dict.fromkeys((EATING, RUMINATION), 0.0)
    for bout in behaviour.bouts:
        durations_s[bout.kind] += max(min(bout.end_s, end_s) - max(bout.start_s, start_s), 0)
    durations_s[IDLE] = end_s - start_s - sum(durations_s.values())
    return max(durations_s, key=durations_s.__getitem__)


def _list_movements(behaviour: DayBehaviour, start_s: float, end_s: float) -> list[JawMovement]:
    rows, kinds = behaviour.observations.movements, behaviour.observations.kinds
    rows = rows[slice(*rows["start_s"].searchsorted((start_s - EXCERPT_S, end_s + EXCERPT_S)))]
    columns = rows[["start_s", "duration_s", "kind", "confidence", "energy_db"]].tolist()
    movements = (
        JawMovement(round(time_s - start_s, 3), duration_s, kinds[kind], confidence, energy_db)
        for time_s, duration_s, kind, confidence, energy_db in columns
    )
    return [item for item in movements if is_inside(item, end_s - start_s, EDGE_MARGIN_S)]
