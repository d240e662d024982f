"""Simulated inputs for command_times.py. Each is created on first use, in the current directory."""

import shutil
from datetime import date, timedelta
from functools import cache, wraps
from pathlib import Path

import herd_scale
import numpy as np
import report_scale
import soundfile

from cudlog.formats.labels import write_track
from cudlog.units import DAY_S
from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from cudlog_trainer.simulation.timeline import KINDS, simulate_day

TEMPLATE_COUNT = 3  # cows with their own movements; the others have copies of the cached days
FORAGES = [(species, height) for species in ("alfalfa", "fescue") for height in ("tall", "short")]
simulate_grazing = cache(simulate_cow)
simulate_recognised_day = cache(herd_scale.simulate_recognised_day)


def cache_on_disk(suffix=""):
    """Turn `write(path, size)` into `get(size)`, which writes only once and returns the path."""

    def decorate(write):
        @wraps(write)
        def get_path(size):
            path = Path(f"{write.__name__.removeprefix('get_')}-{size}{suffix}")
            if not path.exists():
                write(path, size)
            return path

        return get_path

    return decorate


def write_csv(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows), ""]))


def get_past_date(day_count):
    return date.today() - timedelta(day_count)  # noqa: DTZ011


@cache_on_disk(".wav")
def get_recording(path, duration_min):
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as file:
        for minute in range(duration_min):
            file.write(simulate_grazing(60, seed=minute % 5)[0])


@cache_on_disk()
def get_dataset(path, clip_count):
    """Distinct labelled one-minute clips, with their forage factors."""
    path.mkdir()
    for index in range(clip_count):
        samples, labels = simulate_grazing(60, seed=index % 5)
        soundfile.write(path / f"clip{index}.wav", np.roll(samples, index), SAMPLE_RATE)
        write_track(path / f"clip{index}.txt", labels)
    factors = ((f"clip{index}", *FORAGES[index % 4]) for index in range(clip_count))
    write_csv(path / "factors.csv", "recording,species,height", factors)


@cache_on_disk(".csv")
def get_features(path, recording_count):
    rng = np.random.default_rng(0)
    rows = (
        (f"r{index}", *FORAGES[index % 4], kind, *(level * rng.lognormal(0, 0.3, 2)).round(4))
        for index, level in enumerate(rng.lognormal(-1.5, 0.2, recording_count))
        for kind in rng.choice(KINDS, 60)
    )
    write_csv(path, "recording,species,height,kind,amplitude,duration", rows)


@cache_on_disk()
def get_tracks(path, day_count):
    """For each day, a track of movements and a track of reference bouts."""
    for index in range(day_count):
        day, name = simulate_day(index), f"{index % 5:04}_day{index}_1.txt"
        write_track(path / "movements" / name, day.to_labels())
        write_track(path / "observer" / name, day.bouts)


@cache_on_disk(".db")
def get_device_database(path, day_count):
    for day in range(day_count):
        origin_utc = herd_scale.START_S + day * DAY_S
        herd_scale.write_device_database(path, origin_utc, simulate_recognised_day())


@cache_on_disk()
def get_sync_sources(path, cow_count):
    """One day of each cow, as a device database in `cards` and as parcels in `inbox`."""
    (path / "inbox").mkdir(parents=True)
    herd_scale.push_copies(get_device_database(1), path / "cards", path / "inbox", cow_count)


@cache
def write_templates():
    Path("templates.db").unlink(missing_ok=True)
    return report_scale.write_template_herd(Path("templates.db"), TEMPLATE_COUNT)


@cache_on_disk(".db")
def get_herd(path, cow_count):
    """A herd database with the last 30 days."""
    templates = write_templates()
    report_scale.add_cow_copies(Path(shutil.copy("templates.db", path)), templates, cow_count)


@cache_on_disk(".csv")
def get_design(path, cow_count):
    periods = [(1, get_past_date(29), get_past_date(16)), (2, get_past_date(15), get_past_date(2))]
    rows = (
        (f"{cow:04}", period, "AB"[(cow + period) % 2], start, end, 7)
        for cow in range(cow_count)
        for period, start, end in periods
    )
    write_csv(path, "animal,period,treatment,start,end,adaptation_days", rows)


@cache_on_disk(".csv")
def get_assignments(path, cow_count):
    rows = ((f"halter-{cow:04}", f"cow{cow}", get_past_date(40)) for cow in range(cow_count))
    write_csv(path, "device,animal,from", rows)


@cache_on_disk(".csv")
def get_weighings(path, cow_count):
    rng = np.random.default_rng(0)
    rows = (
        (f"{cow:04}", "pasture", get_past_date(day_count), round(rng.normal(15, 1), 1))
        for cow in range(cow_count)
        for day_count in range(3, 8)
    )
    write_csv(path, "animal,feed,date,dry_matter_kg", rows)
