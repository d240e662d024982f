"""Storage of the status records that devices push. The last one of each boot is kept."""

from typing import NamedTuple

import msgspec

from cudlog_herd.formats.device_report import DeviceReport
from cudlog_herd.store.database import HerdConnection, translate_corrupt_blob


class DatedReport(NamedTuple):
    time_s: float
    report: DeviceReport

    @property
    def boot_start_s(self) -> float:
        return self.time_s - self.report.status.uptime_s


def write_device_report(herd: HerdConnection, report: DeviceReport, time_s: float) -> None:
    """Store `report`, unless a later one of its boot is stored."""
    report_json = msgspec.json.encode(msgspec.structs.replace(report, boots=[])).decode()
    # Within a boot, uptime gives the order even if the time is unconfirmed.
    herd.execute(
        "INSERT INTO device_reports (device, boot_id, time_s, report) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (device, boot_id) DO UPDATE SET time_s = excluded.time_s,"
        " report = excluded.report WHERE report != excluded.report"
        " AND (boot_id = '' OR json_extract(report, '$.status.uptime_s') <= ?)",
        (
            report.status.device,
            report.status.boot_id or "",
            time_s,
            report_json,
            report.status.uptime_s,
        ),
    )


def read_latest_reports(herd: HerdConnection, at_s: float) -> dict[str, DatedReport]:
    """Return each device's last stored report up to the Unix time `at_s`."""
    query = (
        "SELECT device, max(time_s), report FROM device_reports WHERE time_s <= ? GROUP BY device"
    )
    with translate_corrupt_blob():
        return {
            device: DatedReport(time_s, msgspec.json.decode(text, type=DeviceReport))
            for device, time_s, text in herd.execute(query, (at_s,)).fetchall()
        }
