import random

import pytest

from cudlog.store.clock_correction import Boot
from cudlog.store.rows import ClockRow
from cudlog.units import HOUR_S
from cudlog_herd.fleet.boot_matching import BatteryChange, match_boots
from support.herd import MAY_1


def match_hours(boots_h, changes_h, numbers=None):
    """A boot is a duration, or (duration, confirmed start). A change is a time, or (time, boot)."""
    boots = []
    for index, value in enumerate(boots_h):
        duration_h, start_h = value if isinstance(value, tuple) else (value, None)
        trust = "unconfirmed" if start_h is None else "network"
        clock = ClockRow(
            str(index), "pi", "microphone", None, MAY_1 + HOUR_S * (start_h or 0), trust
        )
        boots.append(
            Boot(numbers[index] if numbers else index + 1, clock, 0, HOUR_S * duration_h, "")
        )
    pairs = (value if isinstance(value, tuple) else (value, None) for value in changes_h)
    changes = [BatteryChange(MAY_1 + HOUR_S * time_h, number) for time_h, number in pairs]
    dated, problems = match_boots(boots, changes, "a.csv", MAY_1 + 1000 * HOUR_S)
    return {boot.number: (boot.clock.origin_utc - MAY_1) / HOUR_S for boot in dated}, problems


@pytest.mark.parametrize(
    ("boots_h", "changes_h", "expected"),
    [
        pytest.param([23, 24, 5], [48, 0, 24, 24], {1: 0, 2: 24, 3: 48}, id="one row each"),
        pytest.param([23, 0.01, 23], [0, 24], {1: 0, 3: 24}, id="loose plug"),
        pytest.param([0.1, 0.1], [0, 24], {1: 0, 2: 24}, id="only short boots"),
        pytest.param([23, (23, 24), 23], [0, 24.1, 48], {1: 0, 3: 48}, id="confirmed boot"),
        pytest.param([23, (23, 24), 23, 23], [0, 48], {1: 0}, id="missing row"),
        pytest.param([23, 23], [0, 24, 48], {}, id="extra row"),
        pytest.param([23, 23], [(0, 1), (24, 2), 48], {1: 0, 2: 24}, id="named boots"),
        pytest.param([47, (5, 72)], [0, 24], {1: 24}, id="only one interval is long enough"),
        pytest.param([30, 23], [0, 24], {}, id="boot outlasts its interval"),
        pytest.param([10, 14, 23], [0, 24, 48], {1: 0}, id="restart and extra row"),
        pytest.param([23, (23, 24)], [(20, 1)], {}, id="named boot overlaps"),
    ],
)
def test_boot_is_dated_only_by_unique_match(boots_h, changes_h, expected):
    dated, problems = match_hours(boots_h, changes_h)
    assert dated == expected
    assert bool(problems) == (len(dated) < sum(not isinstance(item, tuple) for item in boots_h))


@pytest.mark.parametrize("numbers", [(0, 0), (1, 1)])
def test_unknown_order_dates_nothing(numbers):
    dated, [problem] = match_hours([23, 23], [0, 24], numbers)
    assert (dated, "order" in problem) == ({}, True)


def test_one_missing_row_or_boot_never_gives_wrong_date():
    generator = random.Random(0)
    for _ in range(300):
        starts_h = [24 * day + generator.randint(0, 3) for day in range(6)]
        boots = [(generator.randint(5, 21), start_h) for start_h in starts_h]
        (boots if generator.random() < 0.5 else starts_h).pop(generator.randrange(6))
        dated, _ = match_hours(
            [item if generator.random() < 0.3 else item[0] for item in boots], starts_h
        )
        assert all(start_h == boots[number - 1][1] for number, start_h in dated.items())
