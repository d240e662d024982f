"""The tags of the FLAC files that the daemon writes: continuous audio and clips.

The tags are two Vorbis comments. DATE has a fixed offset and width, so that it can be corrected
in place when the boot's time becomes known. CUDLOG is JSON, and never changes. A file that another
program has rewritten has another layout, and is treated as any other recording.
"""

import os
import re
import struct
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from cudlog.audio.decoders.header import MAX_TAG_BYTES

FINGERPRINT_PREFIX = "kept-"
"""Shows the herd database that a recording is a copy of a device's live input."""
STREAM_INFO_END = 42  # the FLAC signature and the STREAMINFO block
_LAST_COMMENT_BLOCK = b"\x84"
_DATE_BYTES = len("2026-05-31T06:00:00.000000Z")
_UNDATED = b"unknown".ljust(_DATE_BYTES)
# The vendor string, the number of comments, and the start of the first comment.
_COMMENT_PREFIX = struct.pack("<I6sII5s", 6, b"cudlog", 2, 5 + _DATE_BYTES, b"DATE=")
_DATE_OFFSET = STREAM_INFO_END + 4 + len(_COMMENT_PREFIX)
IMMUTABLE_OFFSET = _DATE_OFFSET + _DATE_BYTES
_JSON_PREFIX = b"CUDLOG="
_MAX_CHANNEL = 255  # the limit of a herd database
_MAX_OFFSET_S = 10**9  # 32 years of uptime


class DeviceTags(msgspec.Struct, frozen=True, omit_defaults=True):
    """The origin of a mono file."""

    device: str
    animal: str | None
    channel: int
    """The channel of the device's input."""
    clock_uid: str
    offset_s: float
    """The start on that clock."""
    first_frame: int
    """The number of frames between the last gap and the start. It is 0 for a clip."""
    start_utc: float | None = None
    """None while the time of the boot is unconfirmed."""


def build_tag_block(tags: DeviceTags) -> bytes:
    """Return the FLAC metadata block that follows STREAMINFO."""
    comment = _JSON_PREFIX + msgspec.json.encode(msgspec.structs.replace(tags, start_utc=None))
    content = _COMMENT_PREFIX + _encode_date(tags.start_utc)
    content += struct.pack("<I", len(comment)) + comment
    return _LAST_COMMENT_BLOCK + len(content).to_bytes(3) + content


def read_device_tags(path: Path) -> DeviceTags | None:
    """Return None unless the daemon wrote the file. Raises OSError."""
    with path.open("rb") as file:
        head = file.read(IMMUTABLE_OFFSET + 4)
        if not re.match(rb"fLaC.{42}" + re.escape(_COMMENT_PREFIX), head, re.DOTALL):
            return None
        comment = file.read(min(int.from_bytes(head[IMMUTABLE_OFFSET:], "little"), MAX_TAG_BYTES))
    date = head[_DATE_OFFSET:IMMUTABLE_OFFSET]
    try:
        tags = msgspec.json.decode(comment.removeprefix(_JSON_PREFIX), type=DeviceTags)
        start = (
            None if date == _UNDATED else datetime.strptime(date.decode(), "%Y-%m-%dT%H:%M:%S.%f%z")
        )
    except ValueError, msgspec.DecodeError:
        return None
    if not (
        tags.device
        and 0 < tags.channel <= _MAX_CHANNEL
        and tags.first_frame >= 0
        and abs(tags.offset_s) < _MAX_OFFSET_S
    ):
        return None
    return msgspec.structs.replace(tags, start_utc=start.timestamp() if start else None)


def write_start(path: Path, start_utc: float | None) -> None:
    """Replace the start of a file that has DeviceTags. The write is within one disk sector."""
    with path.open("r+b", buffering=0) as file:
        file.seek(_DATE_OFFSET)
        file.write(_encode_date(start_utc))
        os.fsync(file.fileno())


def _encode_date(start_utc: float | None) -> bytes:
    if start_utc is None:
        return _UNDATED
    start = datetime.fromtimestamp(start_utc, UTC).replace(tzinfo=None)
    return f"{start.isoformat(timespec='microseconds')}Z".encode()
