"""Validation on excerpts, and the adaptation job."""

import threading
import time

import msgspec
from flask import Blueprint, Response

from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog_herd.farm import Farm
from cudlog_trainer.farm_check import adaptation, excerpts
from cudlog_trainer.farm_check.sampling import draw_excerpt
from cudlog_trainer.farm_check.scores import compute_farm_scores
from cudlog_trainer.review.context import (
    Change,
    HerdSource,
    encode_json,
    format_local_time,
    parse_body,
)
from cudlog_trainer.review.day_view import list_utc_offsets


class _AnswerRequest(Change):
    activity: str | None
    labels: list[Label]


class AdaptationRunner:
    """The server's one job, which every tab shares."""

    def __init__(self, source: HerdSource) -> None:
        self._path, self._lock = source.path, threading.Lock()
        self._job: adaptation.AdaptationJob | None = None

    def get_status(self) -> adaptation.AdaptationStatus | None:
        return self._job.get_status() if self._job else adaptation.read_last_status(self._path)

    def start(self) -> None:
        with self._lock:
            if self._job and self._job.get_status().state == "running":
                raise DataError("A model is already being adapted. Wait for it, or cancel it.")
            self._job = adaptation.start_adaptation(self._path)

    def cancel(self) -> None:
        with self._lock:
            if self._job:
                self._job.cancel()


def create_blueprint(source: HerdSource, runner: AdaptationRunner) -> Blueprint:
    blueprint = Blueprint("farm_check", __name__)

    @blueprint.post("/excerpts")
    def draw_next() -> Response:
        with source.open() as (herd, farm):
            excerpt = draw_excerpt(herd, farm)
        return _encode_excerpt(excerpt, farm) if excerpt else encode_json(None)

    @blueprint.get("/excerpts/<id:excerpt_id>")
    def read_excerpt(excerpt_id: int) -> Response:
        with source.open() as (herd, farm):
            return _encode_excerpt(excerpts.read_excerpt(herd, excerpt_id), farm)

    @blueprint.post("/excerpts/<id:excerpt_id>/answer")
    def save_answer(excerpt_id: int) -> Response:
        body = parse_body(_AnswerRequest)
        with source.open() as (herd, farm):
            excerpt = excerpts.save_answer(
                herd, excerpt_id, body.activity, body.labels, body.author, time.time()
            )
        return _encode_excerpt(excerpt, farm)

    @blueprint.post("/excerpts/<id:excerpt_id>/skip")
    def skip_excerpt(excerpt_id: int) -> Response:
        author = parse_body(Change).author
        with source.open() as (herd, farm):
            return _encode_excerpt(
                excerpts.skip_excerpt(herd, excerpt_id, author, time.time()), farm
            )

    @blueprint.post("/excerpts/<id:excerpt_id>/reveal")
    def reveal_excerpt(excerpt_id: int) -> Response:
        with source.open() as (herd, farm):
            return _encode_excerpt(excerpts.reveal_excerpt(herd, excerpt_id, time.time()), farm)

    @blueprint.post("/excerpts/<id:excerpt_id>/withdraw")
    def withdraw_answers(excerpt_id: int) -> Response:
        with source.open() as (herd, farm):
            return _encode_excerpt(excerpts.withdraw_answers(herd, excerpt_id, time.time()), farm)

    @blueprint.get("/scores")
    def read_scores() -> Response:
        with source.open() as (herd, farm):
            answered = [
                {
                    "id": item.id,
                    "animal": item.animal,
                    "start": format_local_time(item.start_s, farm),
                    "answer": item.answer,
                }
                for item in reversed(excerpts.list_excerpts(herd))
                if item.answer
            ]
            return encode_json({"scores": compute_farm_scores(herd), "answered": answered})

    @blueprint.get("/adaptation")
    def get_adaptation() -> Response:
        status = runner.get_status()
        if status and status.state == "running":
            return encode_json({"status": status, "obstacle": None})
        with source.open() as (herd, _):
            return encode_json({"status": status, "obstacle": adaptation.check_adaptation(herd)})

    @blueprint.post("/adaptation/start")
    def start_adaptation() -> Response:
        runner.start()
        return get_adaptation()

    @blueprint.post("/adaptation/cancel")
    def cancel_adaptation() -> Response:
        runner.cancel()
        return get_adaptation()

    return blueprint


def _encode_excerpt(excerpt: excerpts.Excerpt, farm: Farm) -> Response:
    return encode_json(
        msgspec.to_builtins(excerpt)
        | {
            "start": format_local_time(excerpt.start_s, farm),
            "offsets": list_utc_offsets(farm, excerpt.start_s, excerpt.end_s),
        }
    )
