"""Exported summaries and alerts, validated by the models that ICAR generates from its schemas."""

import json
from dataclasses import replace

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts.alert import Alert, AlertKind
from cudlog_herd.export.icar import create_attention_event
from cudlog_herd.farm import save_farm_settings
from cudlog_herd.store.database import open_herd
from cudlog_trainer.simulation.herd import log_cow, simulate_cow_days
from support.cli import parse_csv_output, run_cli
from support.herd import MAY_1, get_column

pytestmark = pytest.mark.slow

END_S = int(MAY_1) + 8 * DAY_S
COLLECTIONS = {
    "summaries": "IcarObservationSummaryCollection",
    "alerts": "IcarAttentionEventCollection",
}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """0042 has an ongoing rumination drop and an ended eating drop. 0043 loses its microphone."""
    path = tmp_path_factory.mktemp("icar") / "herd.db"
    cow = simulate_cow_days("0042", int(MAY_1), END_S, seed=3)
    sick_cow = cow.shorten_bouts(END_S - DAY_S, rumination=0.5)
    with open_herd(path, create=True) as herd:
        save_farm_settings(herd, tz="Europe/Dublin")
        log_cow(herd, sick_cow.shorten_bouts(END_S - 4 * DAY_S, END_S - 3 * DAY_S, grazing=0.6))
        log_cow(herd, replace(cow, animal="0043", microphone_failure_s=END_S - 10 * HOUR_S))
    return path


def export_resources(name, *arguments):
    """Assert that ICAR's model accepts every exported field, and return the resources."""
    from icar import collections

    output = run_cli("export", name, *arguments, check=True).stdout
    parsed = getattr(collections, COLLECTIONS[name]).model_validate_json(output, strict=True)
    assert parsed.model_dump(mode="json", exclude_unset=True) == json.loads(output)
    return json.loads(output)["member"]


def test_statistics_equal_summary(database):
    options = (database, "--animal", "0043", "--from", "2026-05-07")
    [resource] = export_resources("summaries", *options, "--scheme", "eu.bovine")
    day = parse_csv_output(run_cli("summary", *options, "--format", "csv"))[0]
    rumination, eating, *_ = resource["statistics"]
    assert resource["animal"] == {"scheme": "eu.bovine", "id": "0043"}
    assert rumination == {
        "startDateTime": "2026-05-06T23:00:00Z",
        "duration": "P1D",
        "metric": {"scheme": "org.icar.activities", "id": "RuminationTime"},
        "unit": "MIN",
        "aggregation": "Sum",
        "value": float(day["rumination_min"]),
    }
    assert (eating["metric"]["id"], eating["value"]) == ("EatingTime", float(day["eating_min"]))


def test_uncovered_day_has_no_value(database):
    _, resource = export_resources("summaries", database, "--from", "2026-05-08")
    assert resource["statistics"][0]["isIncomplete"]
    assert "value" not in resource["statistics"][0]


def test_hourly_summary_has_two_statistics_per_hour(database):
    resource, _ = export_resources("summaries", database, "--by", "hour", "--to", "2026-05-01")
    assert get_column(resource["statistics"], "duration") == ["PT1H"] * 2 * 23


def test_active_alerts_have_icar_causes(database):
    events = export_resources("alerts", database, "--to", "2026-05-08")
    assert [(event["animal"]["id"], event["category"], *event["causes"]) for event in events] == [
        ("0042", "Health", "LowerRumination"),
        ("0043", "DeviceIssue", "Other"),
    ]


def test_range_start_adds_ended_alerts(database):
    options = ("--from", "2026-05-02", "--to", "2026-05-08", "--animal", "0042")
    active, *ended = export_resources("alerts", database, *options)
    assert active["id"] == export_resources("alerts", database)[0]["id"]
    assert ["EatingLess"] in get_column(ended, "causes")
    assert all(event["eventDateTime"] < event["alertEndDateTime"] for event in ended)


def test_event_id_equals_released_id():
    alert = Alert(AlertKind.RUMINATION, "", "", "", int(MAY_1), animal="0042")
    assert create_attention_event(alert, "", MAY_1)["id"] == "d8a6c449-c87f-5527-bdfa-f7a84e41fd4f"


def test_alert_table_has_released_columns(database):
    options = ("--format", "csv", "--to", "2026-05-08")
    rows = parse_csv_output(run_cli("export", "alerts", database, *options))
    released_columns = "category,kind,animal,device,start,end,change_pct,title,reason,"
    assert ",".join(rows[0]).startswith(released_columns)
    assert get_column(rows, "category") == ["cow", "device"]
    assert get_column(rows, "kind") == ["rumination", "deaf"]
