"""The demo's data: one simulated recording, and a small herd with three problems to report."""

import math
from dataclasses import replace
from itertools import chain
from pathlib import Path

import soundfile

from cudlog.formats.labels import Label
from cudlog.units import DAY_S, HOUR_S, MINUTE_S
from cudlog_herd.farm import save_farm_settings
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.roster import RosterRow, write_roster_row
from cudlog_trainer.simulation.audio import synthesise_audio
from cudlog_trainer.simulation.herd import SimulatedCow, log_cow, simulate_cow_days
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from cudlog_trainer.simulation.timeline import MovementTimeline, simulate_schedule

SCHEDULE = (Label(0, 300, "grazing"), Label(300, 420, "idle"), Label(420, 900, "rumination"))
GROUPS = {"Milkers": ("0107", "0142", "0218", "0263", "0305"), "Heifers": ("0412", "0459", "0530")}
ANIMALS = tuple(chain(*GROUPS.values()))
SICK_ANIMAL, FAILED_MICROPHONE_ANIMAL, LOST_HALTER_ANIMAL = "0218", "0412", "0530"
# Enough for a baseline before the illness. Each cow-day costs about 50 ms in the real pipeline.
DAY_COUNT = 5
ILLNESS_S = 32 * HOUR_S
# The recording replaces a part of one cow's day, so that the review page has audio.
RECORDED_ANIMAL, RECORDING_HOUR_UTC = "0107", 9
MAX_INSERTED_S = 30 * MINUTE_S  # a longer one could cause an alert, and precedes the simulated days


def write_demo_recording(path: Path) -> MovementTimeline:
    """Write the audio of SCHEDULE as a WAV file, and return its true movements."""
    timeline = simulate_schedule(SCHEDULE)
    samples = synthesise_audio(timeline.to_labels(), SCHEDULE[-1].end_s)
    with path.open("wb") as file:
        soundfile.write(file, samples, SAMPLE_RATE, format="WAV")
    return timeline


def plan_recording_span(now_s: float, duration_s: float) -> tuple[int, int]:
    """Return the whole seconds that RECORDED_ANIMAL's simulated data leaves for a recording."""
    length_s = math.ceil(duration_s)
    if length_s > MAX_INSERTED_S:
        return _get_start_s(now_s) - length_s, _get_start_s(now_s)
    start_s = (int(now_s) // DAY_S - 2) * DAY_S + RECORDING_HOUR_UTC * HOUR_S
    return start_s, start_s + length_s


def write_demo_herd(path: Path, now_s: float, recording_span: tuple[int, int] = (0, 0)) -> None:
    """Create a herd database whose data ends a few minutes before `now_s`."""
    start_s = _get_start_s(now_s)
    with open_herd(path, create=True) as herd:
        save_farm_settings(herd, tz="UTC", feeding="pasture")
        for group, animals in GROUPS.items():
            for animal in animals:
                write_roster_row(herd, RosterRow(animal, group))
        for seed, animal in enumerate(ANIMALS):
            last_push_s = int(now_s) - MINUTE_S * (2 + 7 * seed % 13)
            cow = simulate_cow_days(animal, start_s, last_push_s, seed)
            if animal == SICK_ANIMAL:
                cow = cow.shorten_bouts(now_s - ILLNESS_S, rumination=0.45, grazing=0.4)
            elif animal == FAILED_MICROPHONE_ANIMAL:
                cow = replace(cow, microphone_failure_s=now_s - 15 * HOUR_S)
            elif animal == LOST_HALTER_ANIMAL:
                cow = replace(cow, halter_off_s=now_s - 9 * HOUR_S)
            elif animal == RECORDED_ANIMAL and recording_span[0] > start_s:
                log_cow(herd, _select_span(cow, start_s, recording_span[0]), seed)
                cow = _select_span(cow, recording_span[1], last_push_s)
            log_cow(herd, cow, seed)


def _get_start_s(now_s: float) -> int:
    return int(now_s - DAY_COUNT * DAY_S) // HOUR_S * HOUR_S


def _select_span(cow: SimulatedCow, start_s: int, end_s: int) -> SimulatedCow:
    bouts = [
        Label(max(bout.start_s, start_s), min(bout.end_s, end_s), bout.kind)
        for bout in cow.bouts
        if bout.end_s > start_s and bout.start_s < end_s
    ]
    return replace(cow, bouts=bouts, start_s=start_s, end_s=end_s)
