"""Training tracks for the bout model.

Observed tracks cover a few cows, one detector and almost no idle time. Augmented copies add other
speeds, detector faults and false events. Simulated tracks add other cows and pure noise.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from cudlog.arrays import FloatArray
from cudlog.formats.labels import Label
from cudlog.movements import CHEW
from cudlog_herd.bouts.behaviour import EATING, IDLE, RUMINATION, STATES
from cudlog_herd.bouts.features import CELL_S
from cudlog_herd.bouts.observed_time import MIN_FRAGMENT_S, remove_gaps
from cudlog_trainer.bouts.observations import sample_states
from cudlog_trainer.simulation.false_events import (
    draw_scale,
    draw_scattered_events,
    draw_ticks,
    generate_scattered_events,
    select_bursts,
)
from cudlog_trainer.simulation.timeline import (
    MovementTimeline,
    add_recognition_errors,
    simulate_schedule,
)

AUGMENTED_COPY_COUNT = 3
# Of each bout in an augmented copy. Rumination is quieter, so detectors fail on it more often.
FAULT_PROBABILITY = {RUMINATION: 0.5, EATING: 0.1}
TIME_SCALE_RANGE = (0.85, 1.35)  # published tracks have periods from 0.72 s to about 1 s
SIMULATED_TRACK_S = 3600.0
# Half of the simulated cows have boluses from these ranges, which span sick and healthy cows.
BOLUS_CHEW_RANGE, BOLUS_PAUSE_RANGE_S = (10, 100), (3.5, 9.0)
EATING_PAUSE_PROBABILITY_RANGE, MAX_EATING_PAUSE_MOVEMENTS = (0.01, 0.06), 6
FRAGMENT_RANGE_S = (MIN_FRAGMENT_S, 90.0)  # of a duty cycle

type TrainingTrack = tuple[FloatArray, list[Label]]
"""Movement midpoints in seconds, in any order, and the true bouts."""


def augment_track(
    rng: Generator, times_s: FloatArray, bouts: list[Label]
) -> Iterator[TrainingTrack]:
    """Yield the sorted track twice, so that real faults keep their weight, and augmented copies."""
    yield times_s, bouts
    yield times_s + rng.uniform(0, CELL_S / 4), bouts
    for _ in range(AUGMENTED_COPY_COUNT if len(times_s) else 0):
        copy_s = times_s
        for bout in bouts:
            if bout.kind in FAULT_PROBABILITY and rng.random() < FAULT_PROBABILITY[bout.kind]:
                copy_s = _add_detector_fault(rng, copy_s, bout)
        scale = rng.uniform(*TIME_SCALE_RANGE) if rng.random() < 0.5 else rng.uniform(0.95, 1.05)
        # Half of the copies lose up to 10% of their movements, and half get jitter.
        copy_s = scale * copy_s[rng.random(len(copy_s)) > rng.uniform(-0.1, 0.1)]
        copy_s += rng.normal(0, max(0, rng.uniform(-0.05, 0.05)), len(copy_s))
        yield _add_false_events(rng, copy_s, _scale_bouts(bouts, scale))


def simulate_tracks(rng: Generator, has_random_pauses: bool) -> Iterator[TrainingTrack]:
    """Yield one track each of machine ticks, scattered events and a cow.

    `has_random_pauses` adds pauses to ticks and to eating, which then resemble short boluses.
    """
    ticks_s = draw_ticks(rng, SIMULATED_TRACK_S)
    if has_random_pauses and rng.random() < 0.3:
        ticks_s = select_bursts(rng, ticks_s, draw_scale(rng, 12, 60), draw_scale(rng, 3, 10))
    yield ticks_s, []
    yield draw_scattered_events(rng, SIMULATED_TRACK_S, 50 if rng.random() < 0.75 else 110), []
    schedule, time_s = [], 0.0
    while time_s < SIMULATED_TRACK_S:
        activity = str(rng.choice(["rumination", "grazing"]))
        duration_s = draw_scale(rng, 240 if activity == "rumination" else 20, 1800)
        schedule.append(Label(time_s, time_s + duration_s, activity))
        time_s += duration_s + (rng.uniform(120, 1200) if rng.random() < 0.8 else 3)
    timeline = simulate_schedule(schedule, rng, irregularity=max(0, rng.uniform(-0.3, 1.7)))
    if rng.random() < 0.5:
        timeline = _resize_boluses(rng, timeline)
    if has_random_pauses:
        timeline = _add_eating_pauses(rng, timeline)
    if rng.random() < 0.6:
        jitter_s, missed_fraction, extra_fraction = rng.uniform(0, (0.08, 0.12, 0.08))
        timeline = add_recognition_errors(timeline, rng, jitter_s, missed_fraction, extra_fraction)
    scale = rng.uniform(*TIME_SCALE_RANGE)
    times_s = scale * (timeline.start_s + timeline.duration_s / 2)
    yield _add_false_events(rng, times_s, _scale_bouts(timeline.bouts, scale))


def sample_duty_cycle(rng: Generator, track: TrainingTrack, sampling_ratio: float) -> TrainingTrack:
    """Return the track as a duty-cycled recorder observes it, with the gaps removed."""
    times_s, bouts = track
    fragment_s = rng.uniform(*FRAGMENT_RANGE_S)
    cycle_s = fragment_s * sampling_ratio
    times_s = np.sort(times_s[times_s % cycle_s < fragment_s])
    if not len(times_s):
        return times_s, []
    cycles = (times_s // cycle_s).astype(np.intp)
    observed = cycle_s * np.arange(cycles[0], cycles[-1] + 1)[:, None] + (0, fragment_s)
    joined_s = remove_gaps(times_s, cycles - cycles[0], observed).times_s
    edges_s = np.interp(np.reshape([bout[:2] for bout in bouts], (-1, 2)), times_s, joined_s)
    return joined_s, list(map(Label, *edges_s.T, [bout.kind for bout in bouts], strict=True))


def _resize_boluses(rng: Generator, timeline: MovementTimeline) -> MovementTimeline:
    """Redraw the pauses of each rumination bout, and keep its rhythm. The result is unsorted."""
    parts, is_retained = [], np.ones(len(timeline.start_s), bool)
    for start_s, end_s, kind in timeline.bouts:
        window = slice(*np.searchsorted(timeline.start_s, (start_s, end_s)))
        if kind == RUMINATION:
            is_retained[window] = False
            intervals_s = np.diff(timeline.start_s[window])
            intervals_s = np.tile(intervals_s[intervals_s < 2], 2)
            chews = draw_scale(rng, *BOLUS_CHEW_RANGE) * rng.lognormal(0, rng.uniform(0, 0.25), 300)
            pauses = np.cumsum(chews).astype(np.intp)
            pauses = pauses[pauses < len(intervals_s)]
            pause_s = rng.uniform(*BOLUS_PAUSE_RANGE_S)
            intervals_s[pauses] = pause_s * rng.lognormal(0, rng.uniform(0, 0.2), len(pauses))
            chews_s = start_s + np.cumsum(intervals_s)
            parts.append(chews_s[chews_s < end_s])
    starts_s = np.concatenate([timeline.start_s[is_retained], *parts])
    durations_s = np.full(len(starts_s), 0.7)
    durations_s[: is_retained.sum()] = timeline.duration_s[is_retained]
    return MovementTimeline(starts_s, durations_s, np.full(len(starts_s), CHEW), timeline.bouts)


def _add_eating_pauses(rng: Generator, timeline: MovementTimeline) -> MovementTimeline:
    """Sort the movements and, in half of the calls, omit random runs of those in eating bouts."""
    order, count = np.argsort(timeline.start_s), len(timeline.start_s)
    if rng.random() < 0.5:
        indices = np.arange(count)
        is_first = rng.random(count) < rng.uniform(*EATING_PAUSE_PROBABILITY_RANGE)
        stops = is_first * (indices + rng.integers(1, MAX_EATING_PAUSE_MOVEMENTS + 1, count))
        is_eating = sample_states(timeline.bouts, timeline.start_s[order]) == STATES.index(EATING)
        order = order[~is_eating | (np.maximum.accumulate(stops) <= indices)]
    return MovementTimeline(
        timeline.start_s[order], timeline.duration_s[order], timeline.kind[order], timeline.bouts
    )


def _scale_bouts(bouts: list[Label], scale: float) -> list[Label]:
    return [Label(start * scale, end * scale, kind) for start, end, kind in bouts]


def _add_detector_fault(rng: Generator, times_s: FloatArray, bout: Label) -> FloatArray:
    """Degrade random intervals of `bout`, as a detector does in wind or on quiet chews."""
    first, stop = np.searchsorted(times_s, bout[:2])
    clean_s = times_s[first:stop] - bout.start_s
    fault = rng.choice(["dropout", "sparse", "doubled", "noisy"])
    mean_fault_s = rng.uniform(20, 250) if fault == "dropout" else rng.uniform(30, 900)
    edges_s = np.cumsum(rng.exponential((rng.uniform(60, 600), mean_fault_s), (200, 2)))
    edges_s -= rng.uniform(0, 1000)
    draws = rng.random(len(clean_s))
    if fault == "dropout":
        faulty_s = clean_s[:0]
    elif fault == "sparse":
        stride = rng.integers(1, 4)
        on_stride = np.arange(len(clean_s)) % stride == 0
        faulty_s = clean_s[draws < np.where(on_stride, 0.55 if stride == 1 else 0.95, 0.12)]
    elif fault == "doubled":
        midpoints_s = clean_s + np.minimum(np.diff(clean_s, append=np.inf), 1) / 2
        faulty_s = np.union1d(clean_s, midpoints_s[draws < rng.uniform(0.2, 0.9)])
    else:
        noise_s = generate_scattered_events(rng, bout.end_s - bout.start_s, rng.uniform(10, 60))
        faulty_s = np.union1d(clean_s[draws < rng.uniform(0.4, 1)], noise_s)
        faulty_s = faulty_s[np.diff(faulty_s, prepend=-1) > 0.35]  # a detector's dead time
    clean_s = clean_s[np.searchsorted(edges_s, clean_s) % 2 == 0]
    faulty_s = faulty_s[np.searchsorted(edges_s, faulty_s) % 2 == 1]
    combined_s = bout.start_s + np.union1d(clean_s, faulty_s)
    return np.sort(np.concatenate([times_s[:first], combined_s, times_s[stop:]]))


def _add_false_events(rng: Generator, times_s: FloatArray, bouts: list[Label]) -> TrainingTrack:
    """Randomly add sparse false events throughout the track, and dense ones between the bouts."""
    first_s, end_s = (times_s.min(), times_s.max()) if len(times_s) else (0, 0)
    start_s = max(first_s - SIMULATED_TRACK_S, 0)
    duration_s = float(end_s - start_s)
    parts = [times_s]
    if rng.random() < 0.4:
        parts.append(start_s + generate_scattered_events(rng, duration_s, rng.uniform(0.2, 4)))
    if rng.random() < 0.5:
        draw_events = draw_ticks if rng.random() < 0.4 else draw_scattered_events
        false_s = start_s + draw_events(rng, duration_s)
        parts.append(false_s[sample_states(bouts, false_s) == STATES.index(IDLE)])
    return np.concatenate(parts), bouts
