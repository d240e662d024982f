"""Provisioned devices under a scratch root, and status records."""

import json
import shutil
from dataclasses import replace

import msgspec

from cudlog.config import load_config
from cudlog.diagnostics.status_record import ChannelRecord, StatusRecord
from cudlog_herd.fleet.first_boot import apply_card
from cudlog_herd.formats.device_report import DeviceReport
from support.cli import run_cli
from support.environment import require
from support.herd import DeviceSimulator


class ScratchDevice:
    """The files of an installed device. The fleet directory and the inbox are beside its root."""

    def __init__(self, directory, name="cow01"):
        require(shutil.which("ssh-keygen"), "needs OpenSSH's client")
        self.name, self.root = name, directory / name
        self.fleet_path, self.inbox = directory / "fleet", directory / "inbox"
        self.boot_directory = self.root / "boot/firmware"
        self.config_path = self.root / "etc/cudlog/cudlog.toml"
        self.database_path = self.root / "var/lib/cudlog/cudlog.db"
        for path in (self.boot_directory, self.config_path.parent, self.database_path.parent):
            path.mkdir(parents=True)
        self.inbox.mkdir(exist_ok=True)
        self.config_path.write_text(f"db = {json.dumps(str(self.database_path))}\nled = 'ACT'\n")
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost\n127.0.1.1 image\n")

    @property
    def config(self):
        return load_config(self.config_path)

    def provision(self, *options, name=None):
        arguments = "--fleet", self.fleet_path, "--name", name or self.name
        return run_cli("provision", self.boot_directory, *arguments, *options)

    def start(self):
        """Provision the card, boot it, and log one minute."""
        assert self.provision().returncode == 0
        apply_card(self.root)
        DeviceSimulator(self.database_path, self.name).log_activity(60)
        return self

    def deploy(self, *options):
        return run_cli("deploy", self.inbox, "--fleet", self.fleet_path, *options)

    def push(self):
        return run_cli("push", self.inbox, "--config", self.config_path, check=True)


def simulate_boot(path, duration_s, origin_utc, trust="network", device="pi", **clock_fields):
    simulator = DeviceSimulator(path, device, origin_utc=origin_utc, trust=trust)
    simulator.clock = replace(simulator.clock, **clock_fields)
    return simulator.log_activity(duration_s)


def create_report(time_utc, channel_fields=None, report_fields=None, **status_fields):
    """Return the report of a device without faults, with the given changes."""
    channel = {"channel": 1, "animal": "0042", "state": "listening", "level_db": -30.0}
    channel |= {"last_chewing_age_s": 60.0, "signal_fault": None, **(channel_fields or {})}
    status = {"device": "pi", "software": "1", "state": "listening", "clock": "network"}
    status |= {"boot_id": "boot", "uptime_s": 3600.0, "battery": None, "undervoltage": False}
    status |= {"temperature_c": 40.0, "free_mb": 9000, "channels": [ChannelRecord(**channel)]}
    record = StatusRecord(time_utc=time_utc, **status | status_fields)
    return DeviceReport(record, **report_fields or {})


def write_report(directory, report):
    directory.mkdir(parents=True, exist_ok=True)
    (path := directory / "cudlog-status.json").write_bytes(msgspec.json.encode(report))
    return path
