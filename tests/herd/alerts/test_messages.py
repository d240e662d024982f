"""Titles and reasons are exported, so their text is pinned."""

from datetime import UTC

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts import messages
from cudlog_herd.alerts.equipment import FutureData, MicrophoneFault, MissingData, UndatedLog
from cudlog_herd.alerts.observation import ChewingAbsence
from cudlog_herd.alerts.rules import ActivityDrop, ActivityReading
from support.herd import MAY_1


@pytest.mark.parametrize(
    ("describe", "condition", "expected"),
    [
        (
            lambda drop, zone: messages.describe_animal_drop(drop, None, zone),
            ActivityDrop(
                "eating", MAY_1, None, MAY_1, ActivityReading(246, 410, 480, 0.1), 20, -0.02
            ),
            "Eating down 40%. The cow ate for 4 h 06 min, against its usual 6 h 50 min, in the 24 "
            "hours to Fri 1 May, 00:00, of which 20 were heard. The herd was at \N{MINUS SIGN}2%.",
        ),
        (
            lambda drop, zone: messages.describe_group_drop(drop, None, zone),
            ActivityDrop(
                "rumination", MAY_1, None, MAY_1, ActivityReading(0.8, 1, 1), 24, 0, 9, 10
            ),
            "Herd rumination down 20%. In the 24 hours to Fri 1 May, 00:00, 9 of 10 cows ruminated "
            "less than their usual, and half of them by 20% or more.",
        ),
        (
            messages.describe_chewing_absence,
            ChewingAbsence(MAY_1, MAY_1 + 5 * HOUR_S, False, False, 12.0),
            "Check halter and cow. No chewing for 5 h, from Fri 1 May, 00:00 to Fri 1 May, 05:00. "
            "The audio was 12 dB below the cow's resting level.",
        ),
        (
            messages.describe_microphone_fault,
            MicrophoneFault(MAY_1, False, 3 * HOUR_S, "saturated"),
            "Microphone cutting out. It could not listen for 3 h 00 min of its last 24 hours: "
            "the audio was overloaded.",
        ),
        (
            messages.describe_device_fault,
            UndatedLog(2400, None),
            "Clock not trusted. 40 min of its log has no confirmed time, and is left out. "
            "It has sent no dated data.",
        ),
        (
            messages.describe_device_fault,
            FutureData(3 * DAY_S),
            "Clock not trusted. It sent data dated 3 days into the future.",
        ),
        (
            messages.describe_device_fault,
            MissingData(MAY_1, DAY_S),
            "Device silent. Nothing has come from it for 24 h. "
            "Its last dated data is from Fri 1 May, 00:00.",
        ),
        (
            messages.describe_device_fault,
            MissingData(None),
            "Device silent. It has never sent any data.",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_alert_text_quotes_condition(describe, condition, expected):
    assert str(describe(condition, UTC)) == expected
