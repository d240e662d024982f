"""Matching one device's unconfirmed boots to the times of its battery changes.

A change starts a boot and ends the previous one. But a row may be missing, a board may restart by
itself, and the last boots may not have arrived. A boot is therefore dated only if exactly one
change agrees with the order and the durations of the boots.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from cudlog.formats.text import format_name_list
from cudlog.store.clock_correction import MAX_OVERLAP_S, Boot, describe_overlap
from cudlog.store.rows import UNCONFIRMED, USER
from cudlog_herd.store.boots import UNKNOWN_NUMBER

# A boot of at most this duration may come from a loose plug, and so may have no row.
_SHORT_BOOT_S = MAX_OVERLAP_S
TABLE_PREFIX = "table "


class BatteryChange(NamedTuple):
    time_utc: float
    boot_number: int | None
    """Set if the row names the boot that it started."""


class _Run(NamedTuple):
    """Consecutive unconfirmed boots, and the changes between the confirmed boots around them."""

    boots: list[Boot]
    times_utc: list[float]
    end_utc: float


def match_boots(
    boots: Sequence[Boot],
    changes: Sequence[BatteryChange],
    table_name: str,
    now_utc: float,
    *,
    force: bool = False,
) -> tuple[list[Boot], list[str]]:
    """Return the boots that get a date, with their new clocks, and a message for the others.

    `boots` are in order. With `force`, those that an earlier table dated are matched again.
    """
    by_uid = {boot.clock.uid: boot for boot in boots}
    for uid, boot in by_uid.items():
        if force and (boot.dated_by or "").startswith(TABLE_PREFIX):
            by_uid[uid] = boot._replace(clock=replace(boot.clock, trust=UNCONFIRMED))
    counts = Counter(boot.number for boot in boots)
    ordered = {
        boot.number: boot.clock.uid
        for boot in boots
        if boot.number != UNKNOWN_NUMBER and counts[boot.number] == 1
    }
    if any(b.confirmed_origin_utc is None and b.number not in ordered for b in by_uid.values()):
        return [], [
            "The order of its boots is not known. Sync its SD card, or date that with --db."
        ]
    dated, problems = [], []

    def set_origin(boot: Boot, origin_utc: float) -> None:
        if overlap := describe_overlap(boot, origin_utc, list(by_uid.values())):
            problems.append(f"{overlap} Check its row.")
            return
        clock = boot.clock.replace_origin(origin_utc, USER)
        by_uid[clock.uid] = boot._replace(clock=clock, dated_by=TABLE_PREFIX + table_name)
        dated.append(by_uid[clock.uid])

    def list_runs() -> Iterator[_Run]:
        return _split_runs([by_uid[uid] for uid in ordered.values()], changes, now_utc)

    for time_utc, number in changes:
        if number is not None and number not in ordered:
            problems.append(f"There is no boot {number}. Check its row.")
        elif number is not None and by_uid[ordered[number]].confirmed_origin_utc is None:
            set_origin(by_uid[ordered[number]], time_utc)
    for run in list(list_runs()):
        long_boots = [boot for boot in run.boots if boot.end_s > _SHORT_BOOT_S]
        for boot, time_utc in _match_run(run._replace(boots=long_boots)):
            set_origin(boot, time_utc)
    for run in list(list_runs()):
        if all(boot.end_s <= _SHORT_BOOT_S for boot in run.boots):
            for boot, time_utc in _match_run(run):
                set_origin(boot, time_utc)
    for run in list_runs():
        if any(boot.end_s > _SHORT_BOOT_S for boot in run.boots) or run.times_utc:
            advice = "Correct the table, or give the boot that a change started in a column `boot`."
        else:
            advice = f"Each lasted under {_SHORT_BOOT_S // 60} min."
        problems.append(
            f"Boots that were not dated: {format_name_list([boot.number for boot in run.boots])}. "
            f"Changes in their period: {len(run.times_utc)}. {advice}"
        )
    return dated, problems


def _split_runs(
    boots: Sequence[Boot], changes: Sequence[BatteryChange], now_utc: float
) -> Iterator[_Run]:
    origins_utc = [time_utc for boot in boots if (time_utc := boot.confirmed_origin_utc)]
    unused_utc = sorted(
        time_utc
        for time_utc in {change.time_utc for change in changes if change.boot_number is None}
        if all(abs(time_utc - origin_utc) > MAX_OVERLAP_S for origin_utc in origins_utc)
    )
    run: list[Boot] = []
    start_utc = 0.0
    for boot in (*boots, None):
        if boot and boot.confirmed_origin_utc is None:
            run.append(boot)
            continue
        end_utc = (boot and boot.confirmed_origin_utc) or now_utc
        if run:
            times_utc = [t for t in unused_utc if start_utc - MAX_OVERLAP_S < t < end_utc]
            yield _Run(run, times_utc, end_utc)
        run, start_utc = [], end_utc + (boot.end_s if boot else 0)


def _match_run(run: _Run) -> list[tuple[Boot, float]]:
    """Return each boot whose earliest possible change is also its latest."""
    gaps_s = [end - start for start, end in pairwise([*run.times_utc, run.end_utc])]
    durations_s, indices = [boot.end_s for boot in run.boots], range(len(gaps_s))

    def match_greedily(step: int) -> list[int | None]:
        remaining = iter(indices[::step])
        return [
            next(
                (index for index in remaining if duration_s <= gaps_s[index] + MAX_OVERLAP_S), None
            )
            for duration_s in durations_s[::step]
        ][::step]

    earliest, latest = match_greedily(1), match_greedily(-1)
    if None in earliest:
        return []
    matches = []
    for position, (boot, index) in enumerate(zip(run.boots, earliest, strict=True)):
        if index is not None and index == latest[position]:
            matches.append((boot, run.times_utc[index]))
            # Two boots that exactly fill one interval may be one pack and a watchdog restart.
            pair_s = durations_s[position : position + 2]
            is_long_pair = len(pair_s) == 2 and min(pair_s) > 2 * MAX_OVERLAP_S
            if is_long_pair and abs(sum(pair_s) - gaps_s[index]) <= MAX_OVERLAP_S:
                break
    return matches
