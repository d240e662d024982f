"""Two herds that arrive through `push` and `sync`. The clocks go back on their sixth day."""

import shutil
import sqlite3
from contextlib import closing
from copy import deepcopy

import pytest

from cudlog.movements import LISTENING, SILENT
from cudlog.store.connection import begin_transaction
from cudlog.store.rows import generate_uid
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.roster import RosterRow, write_roster_row
from support.cli import run_cli
from support.herd import DeviceSimulator, simulate_recognition
from support.report import MARKUP_GROUP, MARKUP_ID, NOW_S, START_S

_CYCLE_S = 3 * HOUR_S


def continue_log(device, name, end_s, rumination_s=900, state=LISTENING):
    """Return a copy of `device` that has logged to `end_s`. Short bouts keep the tests quick."""
    copy = deepcopy(device)
    copy.path = device.path.with_name(f"{name}.db")
    if device.path.exists():
        shutil.copy(device.path, copy.path)
    cycle = [(_CYCLE_S, "idle")]
    if state == LISTENING:
        cycle = [(rumination_s, "rumination"), (3600 - rumination_s, "idle"), (600, "grazing")]
        cycle.append((_CYCLE_S - 4200, "idle"))
    while START_S + copy.elapsed_s < end_s:
        for duration_s, activity in cycle:
            copy.batch.add_result(simulate_recognition(copy.elapsed_s, duration_s, activity, state))
            copy.elapsed_s += duration_s
    return copy.log_activity(1, state=state)


def push_copy(device, inbox, animal, name, trust="network"):
    """Push the log of `device` as that of another device and animal."""
    path = shutil.copy(device.path, device.path.with_name("copy.db"))
    with closing(sqlite3.connect(path)) as database, database:
        query = "UPDATE clocks SET uid = ?, device = ?, trust = ?"
        database.execute(query, (generate_uid(), name, trust))
        database.execute("UPDATE streams SET uid = ?, animal = ?", (generate_uid(), animal))
    inbox.mkdir(exist_ok=True)
    run_cli("push", inbox, "--db", path, check=True)


def sync_inbox(inbox):
    path = inbox.with_suffix(".db")
    run_cli("sync", inbox, "--herd", path, check=True)
    run_cli("farm", "--herd", path, "--tz", "Europe/Dublin", "--feeding", "pasture", check=True)
    return path


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    """Device logs by name. All are healthy until two days before NOW_S."""
    new = DeviceSimulator(tmp_path_factory.mktemp("logs") / "new.db", origin_utc=START_S)
    base = continue_log(new, "base", NOW_S - 2 * DAY_S)
    ill_then_silent = continue_log(base, "ill_then_silent", NOW_S - 21 * HOUR_S, rumination_s=450)
    return {
        "short": continue_log(new, "short", START_S + _CYCLE_S),
        "healthy": continue_log(base, "healthy", NOW_S),
        "ill": continue_log(ill_then_silent, "ill", NOW_S, rumination_s=450),
        "ill_then_silent": ill_then_silent,
        "deaf": continue_log(base, "deaf", NOW_S, state=SILENT),
    }


@pytest.fixture(scope="session")
def farm_path(logs, tmp_path_factory):
    """Two groups with eight tasks: three ill cows, and five device faults."""
    inbox = tmp_path_factory.mktemp("farm") / "inbox"
    log_names = {
        "0043": "healthy",
        "0143": "healthy",
        "9": "ill",
        MARKUP_ID: "ill",
        "0218": "ill_then_silent",
        "10": "deaf",
        "0305": "short",
    }
    for number, (animal, log_name) in enumerate(log_names.items()):
        push_copy(logs[log_name], inbox, animal, f"pi-{number}")
    push_copy(logs["short"], inbox, "0377", "pi-undated", trust="unconfirmed")
    [lost_parcel] = inbox.glob("cudlog-pi-1/*_d0001_*")
    lost_parcel.unlink()
    path = sync_inbox(inbox)
    for animal in ("0412", "0459"):
        options = ("--device", f"pi-{animal}", "--animal", animal, "--from", "2025-10-27")
        run_cli("assign", "--herd", path, *options, check=True)
    with open_herd(path) as herd, begin_transaction(herd):
        for animal, group in (("0043", "Heifers"), ("9", "Heifers"), ("0218", MARKUP_GROUP)):
            write_roster_row(herd, RosterRow(animal, group))
        write_roster_row(herd, RosterRow(group="Heifers", day_start="07:00"))
    return path


@pytest.fixture(scope="session")
def dropping_herd_path(logs, tmp_path_factory):
    """Five cows whose rumination halves two days before NOW_S."""
    inbox = tmp_path_factory.mktemp("dropping_herd") / "inbox"
    for animal in "ABCDE":
        push_copy(logs["ill"], inbox, animal, f"pi-{animal}")
    return sync_inbox(inbox)
