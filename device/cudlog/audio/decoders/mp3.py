"""Repair of MP3 streams.

MP3 frames carry no timestamps, and decoders skip damage without reporting it, which shifts all
later audio. This module counts the frames, and substitutes a silent frame for each lost one.
"""

import os
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, batched, pairwise
from typing import BinaryIO, NamedTuple

_LAYER_III_SYNC = re.compile(rb"\xff(?=[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xeb])")
_MPEG1_KBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
# An optional first frame without audio. Its groups are the flags, frame count and byte count.
_INFO_FRAME = re.compile(rb"\xff.{12,37}?(?:Xing|Info)\0\0\0([\0-\x0f])(....)(....)", re.DOTALL)
_INFO_FIELD_BYTES = {1: 4, 2: 4, 4: 100, 8: 4}  # by the flag that marks the field as present
_MIN_RUN_FRAMES = 4  # this many consecutive valid headers do not occur by chance
_MAX_PADDING_BYTES = 4096  # padding and unknown tags at either end of a file
_CHUNK_BYTES = 2**18
_MAX_FRAME_BYTES = 1441
_DECODER_DELAY_SAMPLES = 529
_SEEK_POINT_BYTES = 2**15  # 2 s at 128 kbit/s
# One frame in each packet costs 20% more CPU time. A frame that cannot be decoded affects only
# its packet, of about 0.2 s.
_PACKET_FRAMES = 8
_PREROLL_FRAMES = 32  # a frame's bit reservoir is up to 511 bytes of the frames before it


class _FrameHeader(NamedTuple):
    byte_count: int = 0
    sample_count: int = 0
    format_id: int = 0
    """Identifies the sample rate and channel count; 0 for an invalid header."""


class _FrameRun(NamedTuple):
    """Consecutive valid frames, between two byte offsets."""

    start: int
    end: int
    frame_count: int


class SeekPoint(NamedTuple):
    """A frame of the repaired stream, and its position in `Mp3Layout.parts`."""

    frame_index: int
    part_index: int
    offset: int


@dataclass
class Mp3Layout:
    """A repaired stream, and the damage that was found."""

    samples_per_frame: int
    parts: list[bytes | range] = field(default_factory=list)
    """Silent frames, and byte ranges of the file."""
    audio_range: range = range(0)
    """The indices of the decoded samples, without the codec's delay and padding."""
    lost_samples: int = 0
    omitted_samples: int = 0
    """Audio that is omitted because it follows a gap of unknown duration."""
    has_estimated_gaps: bool = False
    """The total of the gaps is exact, but its division among them is an estimate."""
    has_damaged_start: bool = False
    """Data of unknown duration precedes the first frame."""
    is_truncated: bool = False


def read_mp3_layout(file: BinaryIO) -> Mp3Layout | None:
    """Scan `file`. Return None if it has no Layer III frames with a standard bit rate."""
    file_bytes, audio_offset = file.seek(0, os.SEEK_END), skip_tags(file, 0)
    if not (runs := list(_find_runs(file, audio_offset))):
        return None
    first_header = _read_frame_header(file, runs[0].start)
    first_frame = _read_bytes(file, runs[0].start, first_header.byte_count)
    info, silent_frame = _INFO_FRAME.match(first_frame), _create_silent_frame(first_frame)
    trailing_bytes = file_bytes - skip_tags(file, runs[-1].end)
    layout = Mp3Layout(first_header.sample_count, is_truncated=trailing_bytes > _MAX_PADDING_BYTES)
    if info:
        runs[0] = _FrameRun(runs[0].start + len(first_frame), runs[0].end, runs[0].frame_count - 1)
    elif runs[0].start - audio_offset > _MAX_PADDING_BYTES:
        runs.insert(0, _FrameRun(audio_offset, audio_offset, 0))
    gap_bytes = [
        0 if skip_tags(file, before.end) == after.start else after.start - before.end
        for before, after in pairwise(runs)
    ]
    gap_frames = _count_gap_frames(file, runs, gap_bytes)
    if info and info[1][0] & 3 == 3:  # both counts are present
        missing_frames = int.from_bytes(info[2]) - sum(run.frame_count for run in runs)
        removed_bytes = int.from_bytes(info[3]) - (runs[-1].end - runs[0].start + len(first_frame))
        # Removed bytes may be missing from the end of the file, unless its last frame is complete.
        is_loss_located = not removed_bytes or (len(gap_bytes) == 1 and not trailing_bytes)
        is_plausible = 0 < missing_frames * len(silent_frame) <= sum(gap_bytes) + removed_bytes
        if None in gap_frames and is_loss_located and is_plausible:
            totals = accumulate([0, *gap_bytes])
            bounds = [round(missing_frames * total / sum(gap_bytes)) for total in totals]
            gap_frames = [end - start for start, end in pairwise(bounds)]
            layout.has_estimated_gaps = len(gap_bytes) > 1
        layout.is_truncated = missing_frames > sum(filter(None, gap_frames)) + 1 or (
            layout.is_truncated and removed_bytes < 0
        )
    elif not runs[0].frame_count and gap_frames[0] is None:
        layout.has_damaged_start, gap_frames[0] = True, 0

    sample_count = 0
    for index, (run, lost_frames) in enumerate(zip(runs, [0, *gap_frames], strict=True)):
        if lost_frames is None:
            omitted_frames = sum(later.frame_count for later in runs[index:])
            layout.omitted_samples = omitted_frames * layout.samples_per_frame
            break
        layout.parts += [silent_frame * lost_frames, range(run.start, run.end)]
        layout.lost_samples += lost_frames * layout.samples_per_frame
        sample_count += (lost_frames + run.frame_count) * layout.samples_per_frame
    layout.audio_range = _trim_codec_delay(info, sample_count) if info else range(sample_count)
    return layout


def read_packets(file: BinaryIO, layout: Mp3Layout) -> Iterator[tuple[bytes, int]]:
    """Yield the repaired stream in packets of whole frames, each with its frame count."""
    for part in layout.parts:
        for offset, sizes in _scan_part(file, part):
            data, end = _read_part(file, part[offset : offset + sum(sizes)]), 0
            for packet_sizes in batched(sizes, _PACKET_FRAMES, strict=False):
                start, end = end, end + sum(packet_sizes)
                yield data[start:end], len(packet_sizes)


def list_seek_points(file: BinaryIO, layout: Mp3Layout) -> list[SeekPoint]:
    """Return a point for about every _SEEK_POINT_BYTES. A Xing table has only 100 estimates."""
    points, frame_index = [], 0
    for part_index, part in enumerate(layout.parts):
        for offset, sizes in _scan_part(file, part):
            points.append(SeekPoint(frame_index, part_index, offset))
            frame_index += len(sizes)
    return points


def slice_layout(
    layout: Mp3Layout, points: list[SeekPoint], sample_index: int
) -> tuple[Mp3Layout, int]:
    """Return the stream from shortly before `sample_index`, and the index of its first sample."""
    frame_index = sample_index // layout.samples_per_frame - _PREROLL_FRAMES
    point = points[max(bisect(points, frame_index, key=lambda item: item.frame_index) - 1, 0)]
    first_part, *later_parts = layout.parts[point.part_index :]
    first_sample, audio = point.frame_index * layout.samples_per_frame, layout.audio_range
    sliced = replace(
        layout,
        parts=[first_part[point.offset :], *later_parts],
        audio_range=range(audio.start - first_sample, audio.stop - first_sample),
    )
    return sliced, max(first_sample - audio.start, 0)


def skip_tags(file: BinaryIO, offset: int) -> int:
    """Return the offset after any ID3 and APE tags that start at `offset`."""
    while True:
        header = _read_bytes(file, offset, 16)
        if re.match(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", header, re.DOTALL):
            offset += 10 + sum(byte << 7 * index for index, byte in enumerate(header[9:5:-1]))
        elif header.startswith(b"APETAGEX"):
            offset += 32 + int.from_bytes(header[12:], "little")
        elif header.startswith(b"TAG"):
            offset += 128
        else:
            return offset


def _scan_part(file: BinaryIO, part: bytes | range) -> Iterator[tuple[int, list[int]]]:
    """Yield an offset in `part`, and the sizes of the next _SEEK_POINT_BYTES of frames."""
    offset = 0
    while data := _read_part(file, part[offset : offset + _SEEK_POINT_BYTES]):
        if not (format_id := _parse_frame_header(data[:4]).format_id):
            return
        sizes = _list_frame_sizes(data, 0, format_id)
        yield offset, sizes
        offset += sum(sizes)


def _trim_codec_delay(info: re.Match[bytes], sample_count: int) -> range:
    """Apply the encoder's delay and padding, two 12-bit numbers at byte 21 of the LAME tag."""
    field_bytes = sum(size for flag, size in _INFO_FIELD_BYTES.items() if info[1][0] & flag)
    lame_tag = info.string[info.start(2) + field_bytes :]
    delay, padding = divmod(int.from_bytes(lame_tag[21:24]) if any(lame_tag[:1]) else 0, 2**12)
    end = sample_count - max(padding - _DECODER_DELAY_SAMPLES, 0)
    return range(delay + _DECODER_DELAY_SAMPLES, end)


def _count_gap_frames(
    file: BinaryIO, runs: list[_FrameRun], gap_bytes: list[int]
) -> list[int | None]:
    """Return the frame count of each gap, or None unless a constant bit rate determines it."""
    mean_bytes = sum(run.end - run.start for run in runs) / sum(run.frame_count for run in runs)
    # At a constant bit rate, frame sizes differ only by a padding byte.
    is_constant = abs(mean_bytes - _read_frame_header(file, runs[-1].start).byte_count) < 1
    return [
        round(size / mean_bytes)
        if not size or (is_constant and abs(size - round(size / mean_bytes) * mean_bytes) < 2)
        else None
        for size in gap_bytes
    ]


def _find_runs(file: BinaryIO, offset: int) -> Iterator[_FrameRun]:
    """Yield the runs from `offset` that have the same format as the first."""
    file_bytes, format_id = file.seek(0, os.SEEK_END), 0
    while (start := _find_run_start(file, offset, format_id)) is not None:
        format_id = format_id or _read_frame_header(file, start).format_id
        end, frame_count, last_frame_bytes = start, 0, 0
        while sizes := _list_frame_sizes(_read_bytes(file, end, _CHUNK_BYTES), 0, format_id):
            end += sum(sizes)
            frame_count += len(sizes)
            last_frame_bytes = sizes[-1]
        offset = skip_tags(file, end)
        # Damage starts inside the last frame, unless a tag or the file's end follows that frame.
        if offset == file_bytes or (offset > end and _read_frame_header(file, offset).byte_count):
            yield _FrameRun(start, end, frame_count)
        else:
            yield _FrameRun(start, end - last_frame_bytes, frame_count - 1)


def _find_run_start(file: BinaryIO, offset: int, format_id: int) -> int | None:
    """Return the offset of the next run in `format_id`, or in any format if that is 0."""
    while data := _read_bytes(file, offset, _CHUNK_BYTES + _MIN_RUN_FRAMES * _MAX_FRAME_BYTES):
        for match in _LAYER_III_SYNC.finditer(data, 0, _CHUNK_BYTES + 2):
            index = match.start()
            expected_id = format_id or _parse_frame_header(data[index : index + 4]).format_id
            if expected_id and len(_list_frame_sizes(data, index, expected_id)) >= _MIN_RUN_FRAMES:
                return offset + index
        offset += _CHUNK_BYTES
    return None


def _list_frame_sizes(data: bytes, index: int, format_id: int) -> list[int]:
    """Return the sizes in bytes of the consecutive frames in `format_id` from `data[index]`."""
    sizes = []
    while (header := _parse_frame_header(data[index : index + 4])).format_id == format_id:
        sizes.append(header.byte_count)
        index += header.byte_count
    return sizes


@lru_cache(maxsize=1024)
def _parse_frame_header(header: bytes) -> _FrameHeader:
    if len(header) < 4 or not _LAYER_III_SYNC.match(header) or header[2] & 0x0C == 0x0C:
        return _FrameHeader()
    version, is_mono = header[1] >> 3 & 3, header[3] >= 0xC0
    sample_rate = (44_100, 48_000, 32_000)[header[2] >> 2 & 3] // {3: 1, 2: 2, 0: 4}[version]
    sample_count, kbits = (1152, _MPEG1_KBITS) if version == 3 else (576, _MPEG2_KBITS)
    byte_count = 125 * sample_count * kbits[header[2] >> 4] // sample_rate + (header[2] >> 1 & 1)
    return _FrameHeader(byte_count, sample_count, 2 * sample_rate + is_mono)


def _create_silent_frame(template: bytes) -> bytes:
    """Return a frame in the format of `template`, at the lowest bit rate and without a CRC."""
    header = bytes([0xFF, template[1] | 1, 1 << 4 | template[2] & 0x0C, template[3]])
    return header.ljust(_parse_frame_header(header).byte_count, b"\0")


def _read_frame_header(file: BinaryIO, offset: int) -> _FrameHeader:
    return _parse_frame_header(_read_bytes(file, offset, 4))


def _read_part(file: BinaryIO, part: bytes | range) -> bytes:
    return part if isinstance(part, bytes) else _read_bytes(file, part.start, len(part))


def _read_bytes(file: BinaryIO, offset: int, byte_count: int) -> bytes:
    file.seek(offset)
    return file.read(byte_count)
