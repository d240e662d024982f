"""Device settings as `--set KEY=VALUE` options, and as the text of a config file."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from cudlog.config import Config, parse_settings
from cudlog.errors import ConfigError

type SettingValue = str | int | bool


def parse_assignments(assignments: Iterable[str]) -> dict[str, SettingValue | None]:
    """Return the validated value of each KEY=VALUE, or None for an empty VALUE."""
    settings: dict[str, SettingValue | None] = {}
    for assignment in assignments:
        key, separator, text = (part.strip() for part in assignment.partition("="))
        if not separator or key in settings:
            raise ConfigError(f"--set is {assignment!r}. Give each key once, as KEY=VALUE.")
        if not text and key in Config.__struct_encode_fields__:
            settings[key] = None
            continue
        value: SettingValue = text.removeprefix('"').removesuffix('"')
        if isinstance(getattr(Config(), key, None), bool):
            value = {"true": True, "false": False}.get(text.lower(), text)
        parsed = parse_settings({key: value})[key]
        settings[key] = parsed.as_posix() if isinstance(parsed, PurePath) else parsed
    return settings


def format_config(settings: Mapping[str, object]) -> str:
    """Return TOML for parsed settings. A value of None is omitted."""
    return "".join(
        f"{key} = {_format_value(value)}\n" for key, value in settings.items() if value is not None
    )


def _format_value(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key} = {_format_value(item or '')}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    value = value.as_posix() if isinstance(value, PurePath) else value
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
