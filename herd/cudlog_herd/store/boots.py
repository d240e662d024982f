"""The boots of the devices in a herd database: their order, and the dates that users give them."""

from collections import defaultdict
from collections.abc import Iterable

from cudlog.store.clock_correction import Boot
from cudlog.store.connection import begin_transaction
from cudlog.store.rows import MICROPHONE, ClockRow
from cudlog_herd.formats.device_report import BootRecord
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.withdrawals import update_clock_allocations

UNKNOWN_NUMBER = 0
"""The number of a boot whose device has sent no status record, and whose card was not synced."""


def write_boot_record(herd: HerdConnection, device: str, boot: BootRecord) -> None:
    herd.execute(
        "INSERT INTO boots (device, clock, number) VALUES (?, ?, ?) ON CONFLICT (device, clock)"
        " DO UPDATE SET number = excluded.number WHERE number IS NOT excluded.number",
        (device, boot.clock, boot.number),
    )
    if boot.dated_by:  # an older record must not replace the source of the present origin
        herd.execute(
            "UPDATE boots SET dated_by = :dated_by, origin_utc = :origin WHERE device = :device"
            " AND clock = :clock AND :origin = (SELECT origin_utc FROM clocks WHERE uid = :clock)",
            {
                "dated_by": boot.dated_by,
                "origin": boot.origin_utc,
                "device": device,
                "clock": boot.clock,
            },
        )


def read_herd_boots(herd: HerdConnection) -> dict[str, list[Boot]]:
    """Return the boots of each device, by number."""
    rows = herd.execute(
        f"""SELECT c.uid, c.device, c.source, NULL, c.origin_utc, c.trust, c.revision,
            coalesce(b.number, {UNKNOWN_NUMBER}), min(s.start_ms) / 1000.0, max(s.end_ms) / 1000.0,
            coalesce(group_concat(DISTINCT s.animal), ''),
            CASE WHEN b.origin_utc = c.origin_utc THEN b.dated_by END
        FROM clocks c JOIN streams s ON s.clock = c.uid
        LEFT JOIN boots b ON b.device = c.device AND b.clock = c.uid
        WHERE c.source = ? GROUP BY c.uid ORDER BY c.device, b.number, c.origin_utc""",
        (MICROPHONE,),
    )
    boots = defaultdict(list)
    for *clock_values, number, start_s, end_s, animals, dated_by in rows:
        clock = ClockRow(*clock_values)
        boots[clock.device].append(Boot(number, clock, start_s, end_s, animals, dated_by))
    return dict(boots)


def write_herd_clocks(herd: HerdConnection, boots: Iterable[Boot]) -> None:
    """Store each clock's origin and trust. Its revision stays, so a device's correction wins."""
    with begin_transaction(herd):
        for boot in boots:
            clock = boot.clock
            herd.execute(
                "UPDATE clocks SET origin_utc = ?, trust = ? WHERE uid = ?",
                (clock.origin_utc, clock.trust, clock.uid),
            )
            record = BootRecord(clock.uid, boot.number, boot.dated_by, clock.origin_utc)
            write_boot_record(herd, clock.device, record)
            update_clock_allocations(herd, clock.uid)
