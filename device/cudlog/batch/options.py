"""The settings of a batch, and what they imply for each recording."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from cudlog.errors import ConfigError
from cudlog.recognition.bundle import Bundle
from cudlog.store.recordings import get_stream_name
from cudlog.store.rows import StreamRow


@dataclass(frozen=True)
class BatchOptions:
    """The options of `cudlog analyze`. Raises ConfigError if they are invalid."""

    bundle: Bundle
    database_path: Path | None = None
    label_directory: Path | None = None
    animal: str | None = None
    device: str | None = None
    start: datetime | None = None
    zone: tzinfo | None = None
    consecutive: bool = False
    channel: int | None = None
    replace: bool = False
    job_count: int = 1
    cluster_address: str | None = None
    is_model_given: bool = True
    """If false, a stored recording keeps the movements of whichever model analysed it."""

    def __post_init__(self) -> None:
        for option, value in (("--animal", self.animal), ("--device", self.device)):
            if value is not None and not (value and value.isprintable()):
                raise ConfigError(
                    f"{option} {value!r} is empty or not printable. Give an ID such as 0042."
                )
        if self.cluster_address == "":
            raise ConfigError("--cluster is empty. Give the scheduler's address: tcp://HOST:8786.")
        if self.cluster_address and self.job_count > 1:
            raise ConfigError(
                f"--jobs {self.job_count} conflicts with --cluster, which uses every worker. "
                "Leave out --jobs."
            )

    def get_track_path(self, audio_path: Path) -> Path | None:
        """Return the path of a recording's label track, or None if no tracks are written."""
        return self.label_directory and self.label_directory / f"{audio_path.stem}.txt"

    def create_stream_row(self, audio_path: Path) -> StreamRow:
        """Return the row of `streams` that describes a recording."""
        name, bundle = get_stream_name(audio_path), self.bundle
        return StreamRow(self.animal, bundle.identity, bundle.kinds, name, self.channel or 1)
