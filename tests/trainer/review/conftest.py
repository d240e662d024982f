import shutil
import time
from dataclasses import replace

import pytest
import soundfile

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.audio_catalogue.registration import refresh_catalogue
from cudlog_herd.farm import save_farm_settings
from cudlog_herd.store.database import open_herd
from cudlog_trainer.simulation.audio import synthesise_audio
from cudlog_trainer.simulation.herd import log_cow, simulate_cow_days
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from cudlog_trainer.simulation.timeline import simulate_activity
from support.cli import run_cli
from support.herd import MAY_1, DeviceSimulator, sync_sources
from support.review import MARKUP, RECORDING_START, start_server


@pytest.fixture(scope="package")
def original_path(tmp_path_factory):
    """A herd in Dublin. 0042 has 200 s of audio, 0218 is ill now, and 0530 lost its halter."""
    directory, now_s = tmp_path_factory.mktemp("review"), int(time.time())
    labels = simulate_activity("grazing", 200).to_labels()
    soundfile.write(directory / "cow.wav", synthesise_audio(labels, 200), SAMPLE_RATE)
    options = "--db", directory / "cow.db", "--animal", "0042", "--start", RECORDING_START
    run_cli("analyze", directory / "cow.wav", *options, check=True)
    device = DeviceSimulator(directory / "pi.db", animal=MARKUP)
    for duration_s, activity in ((900, "rumination"), (900, "idle"), (900, "grazing")):
        device.log_activity(duration_s, activity)
    device.log_activity(3600, state="silent")
    with open_herd(directory / "original.db", create=True) as herd:
        save_farm_settings(herd, tz="Europe/Dublin")
        sync_sources(herd, directory / "cow.db", device.path)
        ill = simulate_cow_days("0218", now_s - 5 * DAY_S, now_s)
        log_cow(herd, ill.shorten_bouts(now_s - 32 * HOUR_S, rumination=0.6))
        lost = simulate_cow_days("0530", int(MAY_1) - DAY_S, int(MAY_1) + 20 * HOUR_S)
        log_cow(herd, replace(lost, halter_off_s=MAY_1 + 10 * HOUR_S))
        refresh_catalogue(herd)
    return directory / "original.db"


@pytest.fixture(scope="package")
def shared_server(original_path):
    path = shutil.copy(original_path, original_path.with_name("herd.db"))
    with start_server(path, "--author", "technician") as server:
        yield server


@pytest.fixture
def herd_path(original_path, shared_server):
    """The server's database, restored. The server keeps no connection between requests."""
    while shared_server.get_json("audio/search")["is_running"]:
        time.sleep(0.01)
    copy = shutil.copy(original_path, original_path.with_name("copy.db"))
    return copy.replace(original_path.with_name("herd.db"))


@pytest.fixture
def server(shared_server, herd_path):
    return shared_server
