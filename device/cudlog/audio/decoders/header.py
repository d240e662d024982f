"""The properties of an audio file that are known without decoding it."""

from dataclasses import dataclass, field
from functools import cached_property

from cudlog.errors import AudioError

MAX_TAG_BYTES = 2**16  # recorders put their tags before any picture


class NoAudioStreamError(AudioError):
    """The file is a valid picture, or a video without audio."""


@dataclass(frozen=True)
class AudioHeader:
    """Every field except `frame_count` is an input of the stored fingerprint."""

    sample_rate: int
    channel_count: int
    frame_count: int
    """0 if unknown. An estimate for a compressed file."""
    content_range: range
    """The byte offsets that are hashed: the samples of a PCM WAV file, else the whole file."""
    tag_text: str
    bext_chunk: bytes = b""


@dataclass(frozen=True)
class RecorderTags:
    """All of a file's metadata. It is not an input of the stored fingerprint."""

    data: bytes
    """Unparsed: the metadata chunks of a WAV file, or the first bytes of another file."""
    fields: dict[str, str] = field(default_factory=dict)
    """Text tags, by FFmpeg's name in lower case."""
    may_lack_zone: bool = False
    """Whether this is video or WMA, whose recorders often store local time as if it were UTC."""

    @cached_property
    def text(self) -> str:
        """One "name: value" line for each field, and then `data` as text."""
        lines = "".join(f"{name}: {value}\n" for name, value in self.fields.items())
        return lines + self.data.decode("latin-1")
