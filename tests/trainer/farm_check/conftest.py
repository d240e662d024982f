import shutil

import numpy as np
import pytest

from cudlog.formats.labels import Label
from cudlog_herd.audio_catalogue.registration import refresh_catalogue
from cudlog_herd.store.database import open_herd
from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from support.audio import write_audio
from support.cli import run_cli
from support.farm_check import FarmSimulator
from support.herd import MAY_1


@pytest.fixture(scope="session")
def analysed_farm(tmp_path_factory):
    """From MAY_1, animal 1 grazes for 60 s and rests for 30 s. Animal 2 grazes for 30 s."""
    directory, labels = tmp_path_factory.mktemp("farm"), {}
    for animal, active_s, idle_s in (("1", 60, 30), ("2", 30, 0)):
        samples, rows = simulate_cow(active_s, "grazing", int(animal))
        hiss = np.random.default_rng(0).normal(0, 30, idle_s * SAMPLE_RATE).astype(np.int16)
        path = write_audio(directory / f"{animal}.wav", np.append(samples, hiss), SAMPLE_RATE)
        labels[animal] = [Label(MAY_1 + start, MAY_1 + end, kind) for start, end, kind in rows]
        options = "--animal", animal, "--start", "2026-05-01T00:00Z", "--db", directory / "pc.db"
        run_cli("analyze", path, *options, check=True)
    run_cli("sync", directory / "pc.db", "--herd", directory / "herd.db", check=True)
    return directory, labels


@pytest.fixture
def farm(analysed_farm, tmp_path):
    directory = shutil.copytree(analysed_farm[0], tmp_path / "farm")
    with open_herd(directory / "herd.db") as herd:
        refresh_catalogue(herd)
        yield FarmSimulator(herd, directory / "herd.db", analysed_farm[1])
