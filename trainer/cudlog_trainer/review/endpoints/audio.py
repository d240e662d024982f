"""Samples and spectrograms, and the search for audio. No request names a file to read."""

import os
from pathlib import Path

import msgspec
import numpy as np
from flask import Blueprint, Response

from cudlog.arrays import Float32Array
from cudlog.errors import ConfigError
from cudlog.units import DAY_S
from cudlog_herd.audio_catalogue import registration
from cudlog_herd.audio_catalogue.paths import format_path
from cudlog_herd.audio_catalogue.segments import (
    find_audio_intervals,
    list_animals_with_audio,
    prepare_seeking,
    read_audio,
)
from cudlog_trainer.review.audio_search import AudioSearch
from cudlog_trainer.review.context import (
    HerdSource,
    UnixSeconds,
    encode_json,
    parse_body,
    parse_query,
)
from cudlog_trainer.review.spectrogram import MARGIN_S, SAMPLE_RATE_HZ, TILE_S, compute_tile

_BINARY_TYPE = "application/octet-stream"


class _ChunkQuery(msgspec.Struct):
    animal: str
    start_s: UnixSeconds


class _SearchRequest(msgspec.Struct):
    add: str | None = None
    remove: str | None = None


def create_blueprint(source: HerdSource, search: AudioSearch) -> Blueprint:
    blueprint = Blueprint("audio", __name__)

    def read_chunk(margin_s: float) -> Float32Array:
        query = parse_query(_ChunkQuery)
        bounds_s = query.start_s - margin_s, query.start_s + TILE_S + margin_s
        with source.open() as (herd, _):
            return read_audio(herd, query.animal, *bounds_s, SAMPLE_RATE_HZ)

    @blueprint.get("/samples")
    def read_samples() -> Response:
        return Response(read_chunk(0).astype("<f4").tobytes(), mimetype=_BINARY_TYPE)

    @blueprint.get("/spectrogram")
    def read_spectrogram() -> Response:
        return Response(compute_tile(read_chunk(MARGIN_S)).tobytes(), mimetype=_BINARY_TYPE)

    @blueprint.get("/audio/prepare")
    def prepare_day() -> Response:
        query = parse_query(_ChunkQuery)
        with source.open() as (herd, _):
            prepare_seeking(herd, query.animal, query.start_s, query.start_s + DAY_S)
        return encode_json(None)

    @blueprint.get("/audio/search")
    def get_search_status() -> Response:
        return encode_json({"is_running": search.is_running, "current_name": search.current_name})

    @blueprint.get("/audio")
    def read_catalogue() -> Response:
        with source.open() as (herd, _):
            durations_s = {
                animal: float(np.diff(find_audio_intervals(herd, animal)).sum())
                for animal in list_animals_with_audio(herd)
            }
            directories = list(map(format_path, registration.list_user_directories(herd)))
        return encode_json(
            {
                "durations_s": list(durations_s.items()),
                "directories": directories,
                "result": search.result,
            }
        )

    @blueprint.post("/audio/search")
    def start_search() -> Response:
        body = parse_body(_SearchRequest)
        with source.open() as (herd, _):
            if body.add is not None:
                registration.add_directory(herd, _parse_directory(body.add))
            for directory in registration.list_user_directories(herd):
                if format_path(directory) == body.remove:
                    registration.remove_directory(herd, directory)
        search.start()
        return get_search_status()

    return blueprint


def _parse_directory(text: str) -> Path:
    """Windows puts quotes around a copied path."""
    if not (text := text.strip().strip('"')):
        raise ConfigError("The directory is empty. Give the path of your recordings.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path raises for an unknown user
