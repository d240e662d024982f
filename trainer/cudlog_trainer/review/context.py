"""What every endpoint needs: the herd database, typed parameters, and JSON."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from flask import Response, request

from cudlog_herd.farm import Farm, read_farm
from cudlog_herd.store.database import HerdConnection, open_herd

type UnixSeconds = Annotated[float, msgspec.Meta(ge=-2e9, le=1e11)]


@dataclass(frozen=True)
class HerdSource:
    """Each request opens its own connection, so none holds a lock that would block a sync."""

    path: Path
    overrides: Mapping[str, str | None]
    """The keywords of `read_farm`."""

    @contextmanager
    def open(self) -> Iterator[tuple[HerdConnection, Farm]]:
        """A farm without a time zone gets UTC, which the page then says."""
        with open_herd(self.path) as herd:
            farm = read_farm(herd, **self.overrides)
            yield herd, farm if farm.zone else replace(farm, zone=UTC)


class Change(msgspec.Struct):
    """The body of every POST request."""

    author: str


def parse_query[Query](query_type: type[Query]) -> Query:
    return msgspec.convert(request.args.to_dict(), query_type, strict=False)


def parse_body[Body](body_type: type[Body]) -> Body:
    return msgspec.json.decode(request.get_data(), type=body_type)


def encode_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value, enc_hook=str), status, mimetype="application/json")


def format_local_time(time_s: float | None, farm: Farm) -> str | None:
    return None if time_s is None else f"{datetime.fromtimestamp(time_s, farm.zone):%Y-%m-%d %H:%M}"
