"""The start times that particular recorders write in tags and file names."""

import re
from datetime import UTC, timedelta

from cudlog.audio.decoders.header import RecorderTags
from cudlog.audio.metadata import parse_audiomoth_start
from cudlog.audio.timestamps import VALID_YEARS, ClockReading, parse_timestamp

_ISO_TIME = r"(\d{4}[-\d:T .,+Z]{10,36})"
# Each pattern starts with a literal, which makes the search many times faster.
_RECORDER_TAGS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"imestamp(?<![^\n\0 ].imestamp): *{_ISO_TIME}",  # GUANO's Timestamp, or a field
        rf"recordingstart: {_ISO_TIME}",  # Frontier Labs
        rf"com\.apple\.quicktime\.creationdate: {_ISO_TIME}",
        rf"wamd.*?\x05\0[\x13-\x20]\0\0\0{_ISO_TIME}",  # Wildlife Acoustics, field 5
        r"IcdRInfo.{0,200}?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)",  # Sony
    )
]
# At byte 38 of a WAV chunk, an ID3 frame or a DSS header: the start and the end, as yymmddhhmmss.
_OLYMPUS_TAGS = [
    re.compile(rf"{prefix}(\d{{12}})\d{{12}}", re.DOTALL)
    for prefix in ("olym.{42}", "XOLY.{44}", "ds[s2].{34}")
]
_SONY_ENCODER = "SONY IC RECORDER"
_SONY_NAME = re.compile(r"(?<!\d)(\d{6})_(\d{4})(?!\d)")
_SHORT_YEAR_NAME = re.compile(r"(?<!\d)(\d{6})[-_T]\d{6}(?!\d)")
_BWF_ORIGINATION = re.compile(r"bext.{324}(\d{4}.\d\d.\d\d)(\d\d.\d\d.\d\d)", re.DOTALL)
_RIFF_DATE = re.compile(r"ICRD.{4}(\d{4}[-\d:T .,+Z]{4,36})", re.DOTALL)


def parse_recorder_start(tags: RecorderTags) -> ClockReading | None:
    """Return the start from a tag that audio editors copy but do not write."""
    text = tags.text
    if timestamp := parse_audiomoth_start(text):
        return ClockReading(timestamp)
    for pattern in _RECORDER_TAGS:
        if (match := pattern.search(text)) and (reading := _parse_tag_value(match[1])):
            return reading
    for pattern in _OLYMPUS_TAGS:
        if match := pattern.search(text):
            return parse_timestamp(f"20{match[1]}")
    return None


def parse_bwf_start(tags: RecorderTags, years: range = VALID_YEARS) -> ClockReading | None:
    """Return the BWF origination time, which an editor may have set to the time of export."""
    if match := _BWF_ORIGINATION.search(tags.text):
        return parse_timestamp(re.sub(r"\D", "", match[1] + match[2]), years)
    time = tags.fields.get("creation_time", "")  # FFmpeg copies BWF's date and time separately
    if re.fullmatch(r"\d\d.\d\d.\d\d", time):
        return parse_timestamp(f"{_get_date_tag(tags)} {time}", years)
    return None


def parse_creation_start(tags: RecorderTags, duration_s: float) -> ClockReading | None:
    """Return the start from a general date tag, which any program may have written."""
    if reading := _parse_tag_value(_get_date_tag(tags)):
        return reading
    # In MP3 and MP4, FFmpeg replaces a BWF time with that time on the day of the conversion.
    creation_time, date = tags.fields.get("creation_time", ""), _get_date_tag(tags)
    if "time_reference" in tags.fields or not creation_time.startswith(date):
        return None
    reading = _parse_tag_value(creation_time)
    if reading is None or reading.timestamp.tzinfo is None:
        return reading
    if "com.android.version" in tags.fields:  # Android writes the time at which it stopped
        return ClockReading(reading.timestamp - timedelta(seconds=duration_s))
    is_from_ffmpeg = tags.fields.get("encoder", "").startswith("Lavf")
    if "GoPro" in tags.fields.get("handler_name", "") or (
        tags.may_lack_zone and not is_from_ffmpeg
    ):
        return ClockReading(reading.timestamp.replace(tzinfo=None), "UTC", (timedelta(),))
    return reading


def parse_name_start(stem: str, tags: RecorderTags) -> ClockReading | None:
    """Return the start in a file name. `tags` must confirm a date with a two-digit year."""
    if stem.startswith("WhatsApp"):  # the time at which the message was saved
        return None
    if reading := parse_timestamp(stem):
        if re.search(r"PXL_\d{8}_\d{9}", stem):  # a Pixel phone's names are in UTC
            return ClockReading(reading.timestamp.replace(tzinfo=UTC))
        return reading
    # Tascam and Olympus names have Sony's form, but end in a sequence number.
    if _SONY_ENCODER in tags.text and (
        match := _SONY_NAME.search(stem) or _SONY_NAME.search(tags.fields.get("title", ""))
    ):
        return parse_timestamp(f"20{match[1]}T{match[2]}")
    tag_date = re.sub(r"\D", "", _get_date_tag(tags) or tags.fields.get("creation_time", ""))[:8]
    if (match := _SHORT_YEAR_NAME.search(stem)) and tag_date == f"20{match[1]}":
        return parse_timestamp(f"20{stem[match.start() :]}")
    return None


def parse_unset_clock(stem: str, tags: RecorderTags) -> ClockReading | None:
    """Return the start by a clock that was never set. It gives only the intervals between files."""
    years = range(1970, VALID_YEARS.start)
    return parse_timestamp(stem, years) or parse_bwf_start(tags, years)


def _get_date_tag(tags: RecorderTags) -> str:
    match = _RIFF_DATE.search(tags.text)
    return tags.fields.get("date") or (match[1] if match else "")


def _parse_tag_value(text: str) -> ClockReading | None:
    """Parse a tag, in which a hyphen after the time can only start an offset."""
    return parse_timestamp(re.sub(r"(?<=\d) (?=\d\d:)", "T", text))
