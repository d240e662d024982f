import subprocess
import sys

import msgspec
import pytest

from cudlog.config import Config
from cudlog.daemon.timestamping import AudioGap
from cudlog.diagnostics.status_record import StatusRecord, build_status_record
from cudlog.system.power_supply import Battery
from support.device import generate_chunks, log_events, write_power_supply


@pytest.fixture
def config(tmp_path):
    write_power_supply(tmp_path, capacity=15)
    zone = tmp_path / "class/thermal/thermal_zone0"
    zone.mkdir(parents=True)
    (zone / "temp").write_text("48312\n")
    return Config(db=tmp_path / "cow.db", animal="0042", sysfs=tmp_path, min_free_mb=0)


def test_record_has_hardware_and_overruns(config):
    gap = AudioGap(12, "overflow", "")
    log_events(config, [*generate_chunks(10), gap, *generate_chunks(10, 12)])
    record = msgspec.json.decode(
        msgspec.json.encode(build_status_record(config)), type=StatusRecord
    )
    assert (record.battery, record.temperature_c) == (Battery(15, None, "discharging"), 48.3)
    assert (record.overrun_count, record.channels[0].animal) == (1, "0042")
    assert record.warnings == ["The battery is low. Change it."]


def test_corrupt_database_still_gives_record(config):
    config.db.write_bytes(b"not a database" * 100)
    record = build_status_record(config)
    assert (record.state, record.battery.percent) == ("unreadable database", 15)


@pytest.mark.slow
def test_record_does_not_import_numpy():
    modules = "cudlog.diagnostics.status_record, cudlog.daemon.retention"
    code = f"import sys, {modules}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
