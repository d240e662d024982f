"""WAV and RF64 files: the chunks of any codec, and the samples of uncompressed PCM.

libsndfile and FFmpeg trust the size in the header, so they read too little of a file whose
recorder lost power. This parser finds the true end, and the chunks that hold the start time.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import SampleArray
from cudlog.audio.decoders.header import MAX_TAG_BYTES, AudioHeader
from cudlog.audio.samples import convert_stored_samples, enumerate_frames

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# The key is (format tag, bytes per sample). 24 bits are read as 32, with an invalid low byte.
_DTYPE_BY_FORMAT = {
    (_PCM, 1): "u1",
    (_PCM, 2): "<i2",
    (_PCM, 3): "<i4",
    (_PCM, 4): "<i4",
    (_FLOAT, 4): "<f4",
    (_FLOAT, 8): "<f8",
}
_METADATA_CHUNKS = (b"fmt ", b"ds64", b"bext", b"LIST", b"guan")
_MAX_METADATA_BYTES = 4096  # per chunk; the start time is near the beginning
_MAX_HEADER_BYTES = 2**24  # a repaired header is held in memory
_MAX_CHUNK_COUNT = 1000  # bounds the scan of a corrupt file
_UNSPECIFIED_SIZE = 0xFFFFFFFF  # in RF64, whose size is in ds64, and in files written to a pipe


class WavLayout(NamedTuple):
    """The chunks of a WAV file."""

    chunks: dict[bytes, bytes]
    """The contents of the chunks in _METADATA_CHUNKS."""
    tag_data: bytes
    """The start of every chunk except the samples, each with its name and size."""
    data_range: range
    """The true byte offsets of the samples."""
    declared_bytes: int | None


@dataclass(frozen=True)
class WavDecoder:
    """Reads the samples of an uncompressed WAV file."""

    file: BufferedReader
    header: AudioHeader
    sample_bytes: int
    dtype: str
    warnings: list[str]

    @property
    def sample_rate(self) -> int:
        return self.header.sample_rate

    def read_blocks(
        self, block_frames: int, on_bytes: Callable[[Any], object] | None = None
    ) -> Iterator[NDArray[Any]]:
        """Yield stored samples in (frames, channels) arrays. `on_bytes` receives their bytes."""
        channel_count, total_frames = self.header.channel_count, self.header.frame_count
        frame_bytes = channel_count * self.sample_bytes
        padding = 1 if self.sample_bytes == 3 else 0  # the low byte of the first 24-bit sample
        strides = (frame_bytes, self.sample_bytes)
        self.file.seek(self.header.content_range.start)
        for first_frame in range(0, total_frames, block_frames):
            byte_count = min(block_frames, total_frames - first_frame) * frame_bytes
            buffer = np.empty(padding + byte_count, np.uint8)
            frame_count = self.file.readinto(buffer[padding:].data) // frame_bytes
            if not frame_count:
                return
            if on_bytes:
                on_bytes(buffer[padding : padding + frame_count * frame_bytes])
            yield np.ndarray((frame_count, channel_count), self.dtype, buffer, strides=strides)

    def seek_blocks(self, first_frame: int) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield the blocks from `first_frame`, each with its position."""
        skipped_bytes = first_frame * self.header.channel_count * self.sample_bytes
        header = replace(
            self.header,
            frame_count=self.header.frame_count - first_frame,
            content_range=self.header.content_range[skipped_bytes:],
        )
        blocks = replace(self, header=header).read_blocks(self.sample_rate)
        return enumerate_frames(blocks, first_frame)

    def convert_samples(self, samples: NDArray[Any]) -> SampleArray:
        """Convert part of a block from `read_blocks` to int16 or float32."""
        return convert_stored_samples(samples, ~0xFF if self.sample_bytes == 3 else -1)


def open_wav(path: Path, file: BufferedReader, layout: WavLayout) -> WavDecoder | None:
    """Return a decoder for `file`, or None if its samples are not uncompressed."""
    chunks, _, data_range, declared_bytes = layout
    try:
        format_tag, channel_count, sample_rate, _, frame_bytes, bit_depth = struct.unpack_from(
            "<HHIIHH", chunks[b"fmt "]
        )
        if format_tag == _EXTENSIBLE:
            format_tag = struct.unpack_from("<H", chunks[b"fmt "], 24)[0]
        sample_bytes = (bit_depth + 7) // 8
        dtype = _DTYPE_BY_FORMAT[format_tag, sample_bytes]
    except KeyError, struct.error:
        return None
    if not channel_count or frame_bytes != channel_count * sample_bytes:
        return None
    frame_count = len(data_range) // frame_bytes
    warnings = []
    if sample_rate and declared_bytes is not None and declared_bytes // frame_bytes != frame_count:
        warnings.append(
            f"{path} was not closed properly: its header gives "
            f"{declared_bytes // frame_bytes / sample_rate:.1f} s. "
            f"Read all {frame_count / sample_rate:.1f} s that it contains."
        )
    header = AudioHeader(
        sample_rate,
        channel_count,
        frame_count,
        content_range=data_range[: frame_count * frame_bytes],
        tag_text=(chunks.get(b"LIST", b"") + b"\n" + chunks.get(b"guan", b"")).decode("latin-1"),
        bext_chunk=chunks.get(b"bext", b""),
    )
    return WavDecoder(file, header, sample_bytes, dtype, warnings)


def repair_header(file: BufferedReader, layout: WavLayout) -> bytes:
    """Return the bytes before the samples with the true sizes, or b"" if those are correct."""
    data_range = layout.data_range
    if layout.declared_bytes == len(data_range) or data_range.start > _MAX_HEADER_BYTES:
        return b""
    file.seek(0)
    header = bytearray(file.read(data_range.start))
    header[:8] = struct.pack("<4sI", b"RIFF", min(data_range.stop - 8, _UNSPECIFIED_SIZE))
    header[-4:] = struct.pack("<I", min(len(data_range), _UNSPECIFIED_SIZE))
    return bytes(header)


def read_wav_layout(file: BufferedReader) -> WavLayout | None:
    """Return the chunks of `file`, or None if it is not a WAV file with a data chunk."""
    file.seek(0)
    if not re.match(rb"(RIFF|RF64|BW64)....WAVE", file.read(12), re.DOTALL):
        return None
    file_bytes = file.seek(0, os.SEEK_END)
    chunks: dict[bytes, bytes] = {}
    offset, data_range, declared_bytes, tag_data = 12, range(0), None, b""
    for _ in range(_MAX_CHUNK_COUNT):
        file.seek(offset)
        if len(chunk_header := file.read(8)) < 8:
            break
        name, size = struct.unpack("<4sI", chunk_header)
        offset += 8
        if name != b"data":
            content = file.read(min(size, _MAX_METADATA_BYTES))
            if len(tag_data) < MAX_TAG_BYTES:
                tag_data += chunk_header + content + b"\n"
            if name in _METADATA_CHUNKS:
                chunks[name] = chunks.get(name, b"") + content
        elif not data_range.start:
            if size == _UNSPECIFIED_SIZE and len(chunks.get(b"ds64", b"")) >= 16:
                size = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0]
            declared_bytes = None if size == _UNSPECIFIED_SIZE else size
            if not _is_end_of_samples(file, offset + size, file_bytes):
                size = file_bytes - offset
            data_range = range(offset, offset + size)
        offset += size + size % 2
    return WavLayout(chunks, tag_data, data_range, declared_bytes) if data_range.start else None


def _is_end_of_samples(file: BufferedReader, offset: int, file_bytes: int) -> bool:
    """Whether the file ends at `offset`, or continues there with metadata."""
    if offset > file_bytes:
        return False
    remaining_bytes = file_bytes - offset
    file.seek(offset)
    following = file.read(9)
    if len(following) < 8 or re.match(rb"\0?(ID3[\2-\4]\0|LIST)", following):
        return True
    if remaining_bytes in (128, 129) and b"TAG" in following[:4]:  # ID3v1
        return True
    # A chunk of odd size should be followed by a pad byte, but some writers omit it.
    chunk = re.match(rb"\0?\w[\w ]{3}(....)", following, re.DOTALL)
    return chunk is not None and int.from_bytes(chunk[1], "little") <= remaining_bytes
