"""The herd, its days, its alerts and its corrections."""

import time
from datetime import date
from typing import Annotated

import msgspec
from flask import Blueprint, Response

from cudlog.errors import ConfigError
from cudlog_herd.alerts.assessment import assess_herd
from cudlog_herd.alerts.closing import WHOLE_HERD
from cudlog_herd.audio_catalogue.segments import list_animals_with_audio
from cudlog_herd.corrections.editing import apply_correction, redo_correction, undo_correction
from cudlog_herd.corrections.edits import Edit
from cudlog_herd.farm import read_farm
from cudlog_herd.report import SIMULATED_MODEL
from cudlog_herd.store import inventory
from cudlog_herd.store.corrections import list_corrections
from cudlog_trainer.review.audio_search import AudioSearch
from cudlog_trainer.review.context import (
    Change,
    HerdSource,
    UnixSeconds,
    encode_json,
    parse_body,
    parse_query,
)
from cudlog_trainer.review.day_view import build_day_view, convert_corrections

_HISTORY_PAGE_ROWS = 100
_MIN_YEAR, _MAX_YEAR = 1900, 5000


class _DayQuery(msgspec.Struct):
    animal: str
    day: date | None = None
    time_s: UnixSeconds | None = None


class _HistoryQuery(msgspec.Struct):
    page: Annotated[int, msgspec.Meta(ge=1)] = 1


class _EditRequest(Change):
    animal: str | None
    edit: Edit


def create_blueprint(source: HerdSource, search: AudioSearch) -> Blueprint:
    blueprint = Blueprint("timeline", __name__)

    @blueprint.get("/herd")
    def read_herd() -> Response:
        with source.open() as (herd, farm):
            search.start_if_synced(herd)
            is_searching = search.is_running  # before the results are read
            with_audio = set(list_animals_with_audio(herd))
            simulated = herd.execute("SELECT 1 FROM streams WHERE model = ?", (SIMULATED_MODEL,))
            return encode_json(
                {
                    "is_searching": is_searching,
                    "zone": str(farm.zone),
                    "has_zone": read_farm(herd, **source.overrides).zone is not None,
                    "is_simulated": simulated.fetchone() is not None,
                    "animals": [
                        (name, name in with_audio) for name in inventory.list_animals(herd)
                    ],
                    "undated_min": sum(inventory.sum_undated_minutes(herd).values()),
                    "unassigned_min": sum(inventory.sum_unassigned_minutes(herd).values()),
                }
            )

    @blueprint.get("/day")
    def read_day() -> Response:
        query = parse_query(_DayQuery)
        if query.day and not _MIN_YEAR <= query.day.year <= _MAX_YEAR:
            raise ConfigError(f"day {query.day} is out of range. Choose a day that has data.")
        with source.open() as (herd, farm):
            return encode_json(build_day_view(herd, farm, query.animal, query.day, query.time_s))

    @blueprint.get("/alerts")
    def list_alerts() -> Response:
        now_s = time.time()
        with source.open() as (herd, farm):
            assessment = assess_herd(herd, farm, now_s, now_s)
        alerts = [
            msgspec.to_builtins(alert)
            | {
                "category": alert.category,
                "group": alert.group or WHOLE_HERD,
                "day": (time_s := alert.measured_s or alert.start_s)
                and farm.select_animal(alert.animal or "").get_date(time_s),
            }
            for alert in assessment.alerts
        ]
        return encode_json({"alerts": alerts, "totals": assessment.format_totals()})

    @blueprint.get("/corrections")
    def list_history() -> Response:
        skipped_count = (parse_query(_HistoryQuery).page - 1) * _HISTORY_PAGE_ROWS
        with source.open() as (herd, farm):
            rows = list_corrections(herd)
        rows = rows[: max(len(rows) - skipped_count, 0)]
        corrections = convert_corrections(rows[-_HISTORY_PAGE_ROWS:], farm)
        return encode_json({"corrections": corrections, "has_more": len(rows) > len(corrections)})

    @blueprint.post("/corrections")
    def add_correction() -> Response:
        body = parse_body(_EditRequest)
        with source.open() as (herd, farm):
            return encode_json(
                apply_correction(herd, farm, body.animal, body.edit, body.author, time.time())
            )

    @blueprint.post("/corrections/<id:correction_id>/undo")
    def undo(correction_id: int) -> Response:
        author = parse_body(Change).author
        with source.open() as (herd, _):
            return encode_json(undo_correction(herd, correction_id, author, time.time()))

    @blueprint.post("/corrections/<id:correction_id>/redo")
    def redo(correction_id: int) -> Response:
        with source.open() as (herd, _):
            return encode_json(redo_correction(herd, correction_id))

    return blueprint
