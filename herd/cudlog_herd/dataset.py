"""A herd or device database as pandas DataFrames, from the functions that the commands use."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from cudlog.errors import ConfigError
from cudlog_herd.export import events
from cudlog_herd.export.alerts import ALERT_COLUMNS, format_alert_row, select_alerts
from cudlog_herd.export.selection import ExportSelection, create_selection
from cudlog_herd.farm import Farm, read_farm
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import list_animals
from cudlog_herd.summary.metrics import MIN_COVERAGE
from cudlog_herd.summary.table import Row, list_summary_columns
from cudlog_herd.sync.open_database import open_database

# Fixed types, so that an empty table or a blank column has the same types as any other.
_TIME_COLUMNS = frozenset({"start", "end", "start_time_utc", "last_known"})
# fmt: off
_TEXT_COLUMNS = frozenset({
    "animal", "group", "kind", "category", "device", "devices", "models", "bout_model",
    "intake_coefficients", "blank_reason", "title", "reason", "closed_as",
})
# fmt: on


class RowFilter(TypedDict, total=False):
    """The animals (default: all) and the range. A date includes that complete farm day."""

    animals: str | Iterable[str] | None
    start: str | date | None
    end: str | date | None


@dataclass(frozen=True)
class HerdDataset:
    """Each method returns the columns of the matching command, and takes a `RowFilter`.

    IDs are text, and times are in the farm's time zone, or in UTC if it has none.
    """

    _herd: HerdConnection
    _farm: Farm

    def list_animals(self) -> list[str]:
        return list_animals(self._herd, include_unassigned=True)

    def read_days(
        self, *, min_coverage: float = MIN_COVERAGE, **row_filter: Unpack[RowFilter]
    ) -> pd.DataFrame:
        """Return one row for each animal and farm day, as `cudlog summary` does."""
        return self._read_summary(False, min_coverage, row_filter)

    def read_hours(
        self, *, min_coverage: float = MIN_COVERAGE, **row_filter: Unpack[RowFilter]
    ) -> pd.DataFrame:
        """Return one row for each animal and hour, as `cudlog summary --by hour` does."""
        return self._read_summary(True, min_coverage, row_filter)

    def read_bouts(self, **row_filter: Unpack[RowFilter]) -> pd.DataFrame:
        return self._read_events(events.BOUTS, row_filter)

    def read_meals(self, **row_filter: Unpack[RowFilter]) -> pd.DataFrame:
        return self._read_events(events.MEALS, row_filter)

    def read_boluses(self, **row_filter: Unpack[RowFilter]) -> pd.DataFrame:
        return self._read_events(events.BOLUSES, row_filter)

    def read_movements(self, **row_filter: Unpack[RowFilter]) -> pd.DataFrame:
        """Return every jaw movement: about 60,000 rows for each cow-day."""
        return self._read_events(events.MOVEMENTS, row_filter)

    def read_alerts(self, **row_filter: Unpack[RowFilter]) -> pd.DataFrame:
        """Return the alerts that are active at `end`, and those that ended since `start`."""
        zone = self._farm.require_zone()
        alerts, _ = select_alerts(self._create_selection(**row_filter), time.time())
        return self._create_frame(
            (format_alert_row(alert, zone) for alert in alerts), ALERT_COLUMNS
        )

    def _create_selection(
        self,
        animals: str | Iterable[str] | None = None,
        start: str | date | None = None,
        end: str | date | None = None,
    ) -> ExportSelection:
        ids: list[object] = [] if animals is None else [animals]
        if isinstance(animals, Iterable) and not isinstance(animals, str):
            ids = list(animals) or [None]
        if not all(isinstance(animal, str) for animal in ids):
            raise ConfigError(f"animals is {animals!r}. Give one or more IDs as text, like '0042'.")
        start, end = map(_format_bound, (start, end))
        return create_selection(self._herd, self._farm, list(map(str, ids)), start, end)

    def _read_summary(
        self, hourly: bool, min_coverage: float, row_filter: RowFilter
    ) -> pd.DataFrame:
        if not 0 <= min_coverage <= 1:
            raise ConfigError(f"min_coverage is {min_coverage!r}. Give a fraction from 0 to 1.")
        rows = self._create_selection(**row_filter).iter_summary_rows(hourly, min_coverage)
        return self._create_frame(rows, list_summary_columns(self._herd, hourly))

    def _read_events(self, table: events.EventTable, row_filter: RowFilter) -> pd.DataFrame:
        batches = table.iter_herd_batches(self._create_selection(**row_filter))
        frames = [pd.DataFrame(batch, columns=table.columns) for batch in batches]
        empty_frame = pd.DataFrame(columns=table.columns)
        return self._convert_types(pd.concat(frames or [empty_frame], ignore_index=True))

    def _create_frame(self, rows: Iterable[Row], columns: Sequence[str]) -> pd.DataFrame:
        return self._convert_types(pd.DataFrame.from_records(list(rows), columns=columns))

    def _convert_types(self, frame: pd.DataFrame) -> pd.DataFrame:
        for name, values in frame.items():
            if name in _TIME_COLUMNS:
                times = pd.to_datetime(values, utc=True, format="ISO8601").dt.as_unit("ms")
                zone = None if name.endswith("_utc") else self._farm.zone
                frame[name] = times.dt.tz_convert(zone or UTC)
            elif name == "date":
                frame[name] = pd.to_datetime(values, format="ISO8601").dt.as_unit("s")
            elif name in _TEXT_COLUMNS:
                frame[name] = values.astype("str")
            elif values.dtype.kind == "u":  # differences of unsigned integers would wrap around
                frame[name] = values.astype(np.int64)
            elif values.dtype == object:
                frame[name] = values.astype(np.float64)
        return frame


def _format_bound(bound: str | date | None) -> str | None:
    """pandas has no date type, so a naive Timestamp at 00:00, as in the date column, is a date."""
    if isinstance(bound, pd.Timestamp) and bound.tz is None and bound == bound.normalize():
        bound = bound.date()
    return None if bound is None else str(bound)


@contextmanager
def open_dataset(
    path: Path | str,
    *,
    tz: str | None = None,
    day_start: str | None = None,
    feeding: str | None = None,
    meal_criterion: float | None = None,
    bout_model: Path | str | None = None,
) -> Iterator[HerdDataset]:
    """Open a herd or device database, in a `with` statement.

    The keywords override the stored settings, like the options of `cudlog summary`.
    `meal_criterion` is in minutes. Raises a CudlogError for an invalid file or setting.
    """
    with open_database(Path(path)) as herd:
        farm = read_farm(
            herd,
            tz=tz and str(tz),
            day_start=day_start,
            feeding=feeding,
            meal_criterion=None if meal_criterion is None else str(meal_criterion),
            bout_model=None if bout_model is None else str(bout_model),
        )
        yield HerdDataset(herd, farm)
