"""Summaries and alerts as ICAR Animal Data Exchange collections (github.com/adewg/ICAR)."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, TextIO
from uuid import NAMESPACE_URL, uuid5

from cudlog_herd.alerts.alert import Alert, AlertKind
from cudlog_herd.export.selection import ExportSelection
from cudlog_herd.store.allocations import UNASSIGNED_PREFIX
from cudlog_herd.summary.table import Row

type IcarResource = dict[str, Any]

_SOURCE = "local.cudlog"  # the schema requires a URI or a reverse DNS name
_METRIC_COLUMNS = {"RuminationTime": "rumination_min", "EatingTime": "eating_min"}
_MIN_COMPLETE_COVERAGE = 0.99  # a restart must not make a day incomplete
# kind: (category, cause, priority)
_ATTENTION_CODES = {
    AlertKind.RUMINATION: ("Health", "LowerRumination", "Urgent"),
    AlertKind.EATING: ("Health", "EatingLess", "Urgent"),
    AlertKind.HALTER: ("Other", "Other", "Urgent"),  # the cause may be the device or the cow
    AlertKind.SILENT: ("DeviceIssue", "Offline", "Normal"),
    AlertKind.DEAF: ("DeviceIssue", "Other", "Normal"),
    AlertKind.CLOCK: ("DeviceIssue", "Other", "Normal"),
    AlertKind.FAULT: ("DeviceIssue", "Other", "Normal"),
    AlertKind.BATTERY: ("DeviceIssue", "LowBattery", "Normal"),
}


def create_observation_summaries(
    selection: ExportSelection, scheme: str, hourly: bool, now_s: float
) -> Iterator[IcarResource]:
    """Return one resource for each assigned animal, with every farm day in the selection."""
    rows = selection.iter_summary_rows(hourly)
    return (
        {
            "resourceType": "icarObservationSummaryResource",
            "meta": {"source": _SOURCE, "modified": _format_utc(now_s)},
            "animal": {"scheme": scheme, "id": animal},
            "statistics": [
                _create_statistic(row, metric, hourly)
                for row in animal_rows
                for metric in _METRIC_COLUMNS
            ],
        }
        for animal, animal_rows in groupby(rows, lambda row: row["animal"])
        if not animal.startswith(UNASSIGNED_PREFIX)
    )


def create_attention_event(alert: Alert, scheme: str, now_s: float) -> IcarResource:
    """`alert` must have an animal. A later export of the same alert has the same ID."""
    category, cause, priority = _ATTENTION_CODES[alert.kind]
    event_id = str(uuid5(NAMESPACE_URL, alert.key))
    return {
        "resourceType": "icarAttentionEventResource",
        "id": event_id,
        "meta": {"source": _SOURCE, "sourceId": event_id, "modified": _format_utc(now_s)},
        "animal": {"scheme": scheme, "id": alert.animal},
        "eventDateTime": _format_utc(alert.start_s or now_s),
        **({"alertEndDateTime": _format_utc(alert.end_s)} if alert.end_s else {}),
        "category": category,
        "causes": [cause],
        "priority": priority,
        "remark": f"{alert.title}. {alert.reason}",
    }


def write_collection(resources: Iterable[IcarResource], file: TextIO) -> None:
    """Write one resource per line, so that the collection is never held in memory."""
    count = 0
    file.write('{"member": [')
    for count, resource in enumerate(resources, 1):
        file.write(f"{',' if count > 1 else ''}\n  {json.dumps(resource)}")
    file.write(f'\n], "view": {json.dumps({"totalItems": count})}}}\n')


def _create_statistic(row: Row, metric: str, hourly: bool) -> IcarResource:
    value = row[_METRIC_COLUMNS[metric]]
    statistic: IcarResource = {
        "startDateTime": _format_utc(datetime.fromisoformat(row["start"]).timestamp()),
        "duration": "PT1H" if hourly else "P1D",
        "metric": {"scheme": "org.icar.activities", "id": metric},
        "unit": "MIN",
        "aggregation": "Sum",
    }
    if value is not None:
        statistic["value"] = value
    if value is None or row["coverage"] < _MIN_COMPLETE_COVERAGE:
        statistic["isIncomplete"] = True
    return statistic


def _format_utc(time_s: float) -> str:
    return f"{datetime.fromtimestamp(round(time_s), UTC):%Y-%m-%dT%H:%M:%S}Z"
