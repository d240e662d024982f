"""Storage of a farm's settings, bout model and coefficients. `cudlog_herd.farm` interprets them."""

from collections.abc import Mapping
from typing import Any

from cudlog.errors import ConfigError
from cudlog_herd.store.database import HerdConnection

# The bout model's JSON is the setting named by this prefix and its original path. Version 0.1.0
# ignores that row and stores only a path, so it cannot leave the JSON of another model in effect.
_MODEL_PREFIX = "bout_model:"
_COEFFICIENT_COLUMNS = (
    "feed",
    "name",
    "kg_per_bite",
    "kg_per_eating_min",
    "kg_per_chewing_energy",
    "low_ratio",
    "high_ratio",
)


def read_settings(herd: HerdConnection) -> dict[str, str]:
    """Return the stored settings as the user typed them."""
    query = "SELECT name, value FROM settings WHERE name NOT GLOB ?"
    return dict(herd.execute(query, (f"{_MODEL_PREFIX}*",)))


def write_settings(herd: HerdConnection, settings: Mapping[str, str]) -> None:
    herd.executemany(
        "INSERT INTO settings (name, value) VALUES (?, ?)"
        " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        settings.items(),
    )


def read_bout_model_json(herd: HerdConnection, path: str) -> str | None:
    """Return the stored content of the bout model file `path`, if any."""
    query = "SELECT value FROM settings WHERE name = ?"
    row = herd.execute(query, (_MODEL_PREFIX + path,)).fetchone()
    return row[0] if row else None


def write_bout_model_json(herd: HerdConnection, path: str, model_json: str) -> None:
    write_settings(herd, {_MODEL_PREFIX + path: model_json})


def delete_bout_model_json(herd: HerdConnection) -> None:
    herd.execute("DELETE FROM settings WHERE name GLOB ?", (f"{_MODEL_PREFIX}*",))


def read_coefficient_rows(herd: HerdConnection) -> list[dict[str, Any]]:
    rows = herd.execute(f"SELECT {', '.join(_COEFFICIENT_COLUMNS)} FROM coefficients")
    return [dict(zip(_COEFFICIENT_COLUMNS, row, strict=True)) for row in rows]


def write_coefficient_row(herd: HerdConnection, row: Mapping[str, Any]) -> None:
    columns, values = ", ".join(_COEFFICIENT_COLUMNS), ":" + ", :".join(_COEFFICIENT_COLUMNS)
    herd.execute(
        f"INSERT INTO coefficients ({columns}) VALUES ({values})"
        f" ON CONFLICT (feed) DO UPDATE SET ({columns}) = ({values})",
        row,
    )


def delete_coefficient_row(herd: HerdConnection, feed: str) -> None:
    """Raises ConfigError if `feed` has no row."""
    if not herd.execute("DELETE FROM coefficients WHERE feed = ?", (feed,)).rowcount:
        raise ConfigError(f"The feed {feed!r} has no calibrated coefficients. Check the name.")
