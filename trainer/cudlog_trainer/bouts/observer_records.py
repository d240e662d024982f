"""What an observer recorded, independent of the file format."""

from dataclasses import dataclass
from pathlib import Path

from cudlog.formats.labels import Label

MIN_UNIX_TIME_S = 1e9  # the year 2001; no recording is this long


@dataclass(frozen=True)
class ObserverRecord:
    """One animal's labels from one file, or from one BORIS observation in it."""

    path: Path
    animal: str | None
    """None if the content of the file names no animal."""
    labels: list[Label]
    """In time order, with the text as written. A scan sample has no duration."""
    is_dated: bool = False
    """Whether times are Unix times. Otherwise they count from the start of a recording."""
    observation_date: str | None = None
    """The date and time that BORIS stored for the start of the observation."""
