"""Alerts from simulated jaw movements in a herd database."""

from dataclasses import replace

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts.assessment import assess_herd
from cudlog_herd.farm import read_farm
from cudlog_herd.store.database import open_temporary_herd
from cudlog_trainer.simulation.herd import log_cow, simulate_cow_days
from support.herd import MAY_1, DeviceSimulator, sync_sources

START_S = int(MAY_1)
NOW_S = START_S + 6 * DAY_S + 5 * HOUR_S


@pytest.fixture(scope="module")
def assess():
    def simulate(animal, start_s=START_S, end_s=NOW_S):
        return simulate_cow_days(animal, start_s, end_s, seed=list(animal.encode()))

    cows = [
        simulate("healthy"),
        simulate("sick").shorten_bouts(NOW_S - 26 * HOUR_S, rumination=0.4),
        replace(simulate("microphone"), microphone_failure_s=NOW_S - 10 * HOUR_S),
        replace(simulate("halter"), halter_off_s=NOW_S - 20 * HOUR_S),
        simulate("delayed", end_s=NOW_S - 10 * HOUR_S),
        simulate("battery", start_s=NOW_S - 2 * DAY_S, end_s=NOW_S - DAY_S),
        simulate("new", start_s=NOW_S - DAY_S),
    ]
    with open_temporary_herd() as herd:
        for cow in cows:
            log_cow(herd, cow)
        farm = read_farm(herd, tz="Europe/Dublin")
        yield lambda at_s=NOW_S, now_s=NOW_S: assess_herd(herd, farm, at_s, now_s)


def get_alert_kinds(assessment):
    return {status.animal: [alert.kind for alert in status.alerts] for status in assessment.animals}


@pytest.mark.slow
def test_each_fault_raises_only_its_alert(assess):
    assert get_alert_kinds(assess()) == {
        **{animal: [] for animal in ("healthy", "delayed", "new")},
        "sick": ["rumination"],
        "microphone": ["deaf"],
        "halter": ["halter"],
        "battery": ["silent"],
    }


@pytest.mark.slow
def test_animals_with_insufficient_data_are_unassessed(assess):
    unassessed = {status.animal for status in assess().animals if status.unassessed_reason}
    assert unassessed == {"microphone", "halter", "battery", "new"}


@pytest.mark.slow
def test_alert_values_match_simulation(assess):
    drop, halter, microphone, _ = assess().alerts
    assert drop.change == pytest.approx(-0.4, abs=0.12)
    assert halter.start_s == pytest.approx(NOW_S - 20 * HOUR_S, abs=HOUR_S)
    assert "10 h 00 min" in microphone.reason


@pytest.mark.slow
def test_equipment_fault_never_raises_drop(assess):
    for at_s in range(NOW_S - 20 * HOUR_S, NOW_S, HOUR_S):
        kinds = get_alert_kinds(assess(at_s))
        assert set(kinds["microphone"]) <= {"deaf"}
        assert set(kinds["halter"]) <= {"halter"}


@pytest.mark.slow
def test_alert_start_is_stable_as_data_arrives(assess):
    earlier, later = assess(NOW_S - 2 * HOUR_S).alerts[0], assess().alerts[0]
    assert (earlier.animal, earlier.start_s) == ("sick", later.start_s)


@pytest.mark.slow
def test_silent_herd_keeps_episode_and_lists_every_device(assess):
    assessment = assess(NOW_S + 3 * DAY_S, NOW_S + 3 * DAY_S)
    drop = assessment.alerts[0]
    assert (drop.key, drop.is_last_known) == (assess().alerts[0].key, True)
    assert assessment.silent_device_count == assessment.device_count == 7
    assert all(status.unassessed_reason for status in assessment.animals)
    assert "Stale: the newest data is 3 days old" in assessment.format_totals()


@pytest.mark.slow
def test_past_time_has_no_later_faults(assess):
    assessment = assess(START_S + 4 * DAY_S, NOW_S + 90 * DAY_S)
    assert (assessment.alerts, assessment.is_stale) == ([], False)
    assert (assessment.device_count, len(assessment.animals)) == (5, 5)


@pytest.mark.slow
def test_first_assessment_is_at_announced_time(assess):
    start_s = assess(START_S + 5 * HOUR_S).alerts_start_s
    assert all(status.unassessed_reason for status in assess(start_s - HOUR_S).animals)
    assert not any(status.unassessed_reason for status in assess(start_s).animals)
    assert assess(start_s).alerts_start_s is None


@pytest.mark.parametrize(
    ("clock", "expected_reason"),
    [({"trust": "unconfirmed"}, "no confirmed time"), ({"origin_utc": NOW_S + DAY_S}, "future")],
)
def test_untrusted_clock_raises_device_alert(herd, tmp_path, clock, expected_reason):
    sync_sources(herd, DeviceSimulator(tmp_path / "pi.db", **clock).log_activity(2 * HOUR_S).path)
    assessment = assess_herd(herd, read_farm(herd, tz="UTC"), NOW_S, NOW_S)
    [alert], [status] = assessment.alerts, assessment.animals
    assert (alert.kind, alert.device, status.unassessed_reason) == ("clock", "pi", "no data")
    assert expected_reason in alert.reason
