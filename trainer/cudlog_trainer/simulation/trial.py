"""A simulated feeding trial: a replicated 3 x 3 Latin square of grazing cows."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np

from cudlog.errors import OutputError
from cudlog.formats.table_writer import write_table
from cudlog.system.output_files import check_output_directory
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.sync.parcels import format_parcel_name
from cudlog_trainer.simulation.herd import iter_parcels, simulate_cow_days

INBOX_NAME, DESIGN_NAME = "inbox", "design.csv"
FIRST_DAY, DAY_START = date(2026, 5, 4), time(6)
# By treatment: the fractions by which grazing and rumination fall, and the gain in milk in kg.
EFFECTS = {"Control": (0, 0, 0), "Barley": (0.12, 0.16, 1.5), "Beet pulp": (0.2, 0, 1.2)}
# Two Williams squares, in which each treatment follows each other one equally often.
_SEQUENCES = ((0, 1, 2), (1, 2, 0), (2, 0, 1), (0, 2, 1), (1, 0, 2), (2, 1, 0))
_MILK_KG, _MILK_COW_SD_KG, _MILK_PERIOD_SD_KG = 24.0, 2.5, 0.6
_SKIPPED_FRACTION = 0.04  # of bouts, so that their number varies between days
_FAILURE_S = 16 * HOUR_S  # the last cow's microphone fails this long before the end


def write_simulated_trial(directory: Path, cow_count: int, period_days: int, seed: int) -> None:
    """Write what the cows' devices would have pushed, and the design with milk yields.

    Raises OutputError if `directory` already has an inbox or a design.
    """
    check_output_directory(directory)
    if existing := [name for name in (INBOX_NAME, DESIGN_NAME) if (directory / name).exists()]:
        raise OutputError(f"{directory / existing[0]} already exists. Name another directory.")
    rng, treatments, rows = np.random.default_rng(seed), list(EFFECTS), []
    start_s = int(datetime.combine(FIRST_DAY, DAY_START, UTC).timestamp())
    edges_s = [start_s + index * period_days * DAY_S for index in range(len(treatments) + 1)]
    for index in range(cow_count):
        cow = simulate_cow_days(f"{101 + index:04}", start_s, edges_s[-1], rng)
        cow = replace(cow, bouts=[bout for bout in cow.bouts if rng.random() > _SKIPPED_FRACTION])
        milk_kg = rng.normal(_MILK_KG, _MILK_COW_SD_KG)
        for period, treatment_index in enumerate(_SEQUENCES[index % len(_SEQUENCES)]):
            grazing, rumination, gain_kg = EFFECTS[treatments[treatment_index]]
            cow = cow.shorten_bouts(
                edges_s[period], edges_s[period + 1], grazing=grazing, rumination=rumination
            )
            first_day = FIRST_DAY + timedelta(period * period_days)
            rows.append(
                {
                    "animal": cow.animal,
                    "square": index // len(treatments) + 1,
                    "period": period + 1,
                    "treatment": treatments[treatment_index],
                    "start": first_day,
                    "end": first_day + timedelta(period_days - 1),
                    "adaptation_days": period_days // 3,
                    "Milk, kg/d": round(rng.normal(milk_kg + gain_kg, _MILK_PERIOD_SD_KG), 1),
                }
            )
        if index == cow_count - 1:
            cow = replace(cow, microphone_failure_s=edges_s[-1] - _FAILURE_S)
        device_directory = directory / INBOX_NAME / f"cudlog-halter-{cow.animal}"
        device_directory.mkdir(parents=True)
        for parcel in iter_parcels(cow, rng):
            (device_directory / format_parcel_name(parcel.version)).write_bytes(parcel.to_bytes())
    with (directory / DESIGN_NAME).open("w", encoding="utf-8", newline="") as file:
        write_table(rows, list(rows[0]), "csv", file)
