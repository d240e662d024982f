"""A device's settings: a TOML file whose keys are spelled like the options that override them."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cudlog.audio import MAX_SAMPLE_RATE_HZ, MIN_SAMPLE_RATE_HZ
from cudlog.errors import ConfigError
from cudlog.system.hardware import SYSFS

SYSTEM_CONFIG_PATH = Path("/etc/cudlog/cudlog.toml")
MAX_CHANNELS = 32
DEPLOYABLE_KEYS = ("device", "rate", "audio_mb", "clips_mb", "clip_every_min", "push_clips")
_MAX_FILE_BYTES = 100_000
_INTEGER_RANGES = {
    "rate": (MIN_SAMPLE_RATE_HZ, MAX_SAMPLE_RATE_HZ),
    "audio_mb": (0, 100_000_000),
    "shutdown_pct": (0, 50),
    "clips_mb": (0, 1_000_000),
    "clip_every_min": (1, 100_000),
    "min_free_mb": (0, 1_000_000),
    "max_memory_mb": (0, 1_000_000),
}
_PATH_KEYS = ("db", "sysfs")
_Line = Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f\ud800-\udfff]*$")]
# As for scp, a colon before the first slash follows a host or a URL scheme. "C:" is a drive.
_REMOTE_DESTINATION_PATTERN = r"[^/]{2,}:"


class Config(msgspec.Struct, frozen=True):
    """The settings of one device. docs/device.md describes each key."""

    db: Path = Path("cudlog.db")
    animal: str | None = None
    channels: dict[int, str | None] = msgspec.field(default_factory=dict)
    device: str | None = None
    sample_rate: int | None = msgspec.field(default=None, name="rate")
    model: str | None = None
    led: str | None = None
    audio_mb: int = 0
    clips_mb: int = 0
    clip_every_min: int = 60
    min_free_mb: int = 200
    max_memory_mb: int | None = None
    push_to: str | None = None
    push_clips: bool = False
    shutdown_pct: int = 5
    sysfs: Path = SYSFS

    @property
    def animals(self) -> dict[int, str | None]:
        """The animal on each channel that is logged. Channel numbers start at 1."""
        return self.channels or {1: self.animal}

    @property
    def highest_channel(self) -> int | None:
        """The highest number in [channels]; None for a single microphone."""
        return max(self.channels, default=None)

    @property
    def deployed_settings_path(self) -> Path:
        """A JSON object of DEPLOYABLE_KEYS, which override those of the config file."""
        return self.get_directory("deployment") / "settings.json"

    def get_directory(self, purpose: str) -> Path:
        """Return the directory `STEM-PURPOSE` beside the database."""
        return self.db.parent / f"{self.db.stem}-{purpose}"


def load_config(path: Path | None = None, **overrides: Any) -> Config:
    """Read the file at `path`, or else the system config if it exists. Raises ConfigError.

    `overrides` are command-line values by config key. Those that are None are ignored.
    """
    if path is None and SYSTEM_CONFIG_PATH.exists():
        path = SYSTEM_CONFIG_PATH
    options = parse_settings({key: value for key, value in overrides.items() if value is not None})
    for key, value in options.items():
        if value is None:  # for example, an unset shell variable
            raise ConfigError(f"--{key} is empty. Give it a value, or leave it out.")
    if "animal" in options:
        options["channels"] = {}
    settings = {}
    if path:
        settings = read_settings(path)
        settings |= _resolve_paths(settings, path.parent)
    deployed = _read_deployed_settings(msgspec.convert(settings | options, Config))
    return msgspec.convert(settings | deployed | options, Config)


def _read_deployed_settings(config: Config) -> dict[str, Any]:
    """An invalid file is ignored, because a push must still start and fetch a valid one."""
    with suppress(OSError, ValueError, RecursionError, ConfigError, msgspec.DecodeError):
        with config.deployed_settings_path.open("rb") as file:
            table = msgspec.json.decode(file.read(_MAX_FILE_BYTES), type=dict[str, object])
        return parse_settings({key: table[key] for key in DEPLOYABLE_KEYS if key in table})
    return {}


def read_settings(path: Path) -> dict[str, Any]:
    """Return the valid settings of a TOML file, with paths as written. Raises ConfigError."""
    with path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise ConfigError(f"{path} is too large for a config file. Check the path.")
    try:
        settings = parse_settings(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f'{path}: {error}. Write each setting once, with text in quotes: animal = "0042".'
        ) from error
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from error
    if settings.get("animal") and settings.get("channels"):
        raise ConfigError(f"{path} sets both animal and [channels]. Keep one.")
    return settings


def _resolve_paths(settings: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Resolve paths against the config's directory, as a service's working directory differs."""
    paths = {key: directory / settings[key] for key in _PATH_KEYS if key in settings}
    if (model := settings.get("model")) and ("/" in model or (directory / model).is_dir()):
        paths["model"] = str(directory / Path(model).expanduser())
    if (push_to := settings.get("push_to")) and not re.match(_REMOTE_DESTINATION_PATTERN, push_to):
        paths["push_to"] = str(directory.absolute() / Path(push_to).expanduser())
    return paths


def parse_settings(table: Mapping[str, object]) -> dict[str, Any]:
    """Validate and convert the values of config keys. Raises ConfigError."""
    keys = Config.__struct_encode_fields__
    settings: dict[str, Any] = {}
    for key, value in table.items():
        if key not in keys:
            from difflib import get_close_matches  # imported on use, for a fast start-up

            matches = get_close_matches(key.lower().replace("database", "db"), keys, 1)
            fix = (
                f"Did you mean {matches[0]!r}?" if matches else f"The keys are: {', '.join(keys)}."
            )
            raise ConfigError(f"Unknown key {key!r}. {fix}")
        if key == "channels":
            settings[key] = _parse_channels(value)
        elif key in _INTEGER_RANGES:
            settings[key] = _parse_integer(key, value, *_INTEGER_RANGES[key])
        elif key in _PATH_KEYS:
            settings[key] = Path(_parse_text(key, value) or getattr(Config(), key)).expanduser()
        elif isinstance(getattr(Config(), key), bool):
            settings[key] = _convert_value(key, value, bool, "Give true or false, without quotes.")
        else:
            settings[key] = _parse_text(key, value)
    return settings


def _convert_value(key: str, value: object, expected_type: Any, fix: str) -> Any:
    try:
        return msgspec.convert(value, expected_type)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{key} is {value!r}. {fix}") from error


def _parse_integer(key: str, value: object, minimum: int, maximum: int) -> Any:
    if isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value):
        value = int(value)
    bounded_int = Annotated[int, msgspec.Meta(ge=minimum, le=maximum)]
    fix = f"Give a whole number from {minimum} to {maximum}."
    return _convert_value(key, value, bounded_int, fix)


def _parse_text(key: str, value: object) -> Any:
    """Return the stripped text, or None if it is empty."""
    if isinstance(value, str | Path) or (key == "animal" and type(value) is int):
        value = str(value).strip()
    return _convert_value(key, value, _Line, "Give one line of text, in quotes.") or None


def _parse_channels(value: object) -> dict[int, str | None]:
    fix = 'It must be a table. Under [channels], write lines like 1 = "42".'
    channel_numbers = {str(number): number for number in range(1, MAX_CHANNELS + 1)}
    channels: dict[int, str | None] = {}
    for key, text in _convert_value("channels", value, dict, fix).items():
        if key not in channel_numbers:
            raise ConfigError(
                f"{key!r} under [channels] is not a channel from 1 to {MAX_CHANNELS}. "
                "Other settings go above [channels]."
            )
        animal = _parse_text("animal", text)
        if animal and animal in channels.values():
            raise ConfigError(f"Animal {animal!r} is on two channels. Remove one.")
        channels[channel_numbers[key]] = animal
    return dict(sorted(channels.items()))
