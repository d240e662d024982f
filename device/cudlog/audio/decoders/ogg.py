"""Three properties of an Ogg file that FFmpeg does not report. All come from page headers."""

import os
import re
from typing import BinaryIO

_PAGE_HEADER_BYTES = 27
_MAX_PAGE_BYTES = _PAGE_HEADER_BYTES + 255 * 256
_FIRST_PAGE = b"OggS\0\2"
_LAST_PAGE = re.compile(rb"OggS\0[\4\5]")
_CODEC_HEADER_PAGE = re.compile(rb"OggS\0.(?:\0{8}|\xff{8}).{13}", re.DOTALL)  # granule 0 or -1
_SCAN_BYTES = 2**18


def find_audio_offset(file: BinaryIO) -> int:
    """Return the offset after the codec headers, where the first audio page should start."""
    offset = file.seek(0)
    while page_header := _CODEC_HEADER_PAGE.fullmatch(file.read(_PAGE_HEADER_BYTES)):
        segment_sizes = file.read(page_header[0][-1])
        offset = file.seek(sum(segment_sizes), os.SEEK_CUR)
    return offset


def find_chained_stream(file: BinaryIO, offset: int) -> int | None:
    """Return the offset at which another stream begins after `offset`, as in joined files."""
    file.seek(offset)
    while data := file.read(_SCAN_BYTES + len(_FIRST_PAGE)):
        if (index := data.find(_FIRST_PAGE)) >= 0:
            return offset + index
        offset = file.seek(offset + _SCAN_BYTES)
    return None


def has_last_page(file: BinaryIO, end_offset: int) -> bool:
    """Whether a complete end-of-stream page precedes `end_offset`."""
    start_offset = file.seek(max(end_offset - _MAX_PAGE_BYTES, 0))
    data = file.read(end_offset - start_offset)
    if not (match := _LAST_PAGE.search(data)):
        return False
    page_header, body = data[match.start() :], data[match.start() + _PAGE_HEADER_BYTES :]
    segment_count = page_header[_PAGE_HEADER_BYTES - 1] if body else 1
    return len(body) >= segment_count + sum(body[:segment_count])
