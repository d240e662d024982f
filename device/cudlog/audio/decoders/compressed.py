"""Every format except uncompressed WAV, decoded by FFmpeg (through PyAV) or by libsndfile.

Damaged audio is replaced with digital silence of the same duration, so later audio keeps its time.
"""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import soundfile
from av.container import InputContainer
from numpy.typing import NDArray

from cudlog.arrays import SampleArray
from cudlog.audio.decoders import mp3, ogg
from cudlog.audio.decoders.sources import AudioSource, list_audio_streams
from cudlog.audio.samples import convert_stored_samples, enumerate_frames
from cudlog.errors import AudioError
from cudlog.units import DAY_S

# libsndfile's names for what FFmpeg decodes faster, or repairs; "" is unknown to libsndfile.
_FFMPEG_FORMATS = ("", "FLAC", "MP3", "OGG")
_MAX_RIFF_BYTES = 2**32  # libsndfile stops there, whereas FFmpeg reads to the end of the file
# These containers store their duration. FFmpeg estimates that of others from the bit rate.
_EXACT_DURATION_FORMATS = ("ape", "asf", "caf", "flac", "matroska", "mov", "tta", "wv")
# These have no timestamps, so FFmpeg skips damage without measuring it.
_UNTIMED_FORMATS = ("aac", "ac3", "avi", "eac3", "mp3", "wav")
_CONTAINER_TOLERANCE_S = 0.5  # WMA and video containers timestamp whole groups of frames
_OPUS_SAMPLE_RATE_HZ = 48_000  # FFmpeg decodes Opus at this rate, whatever the header gives
_PREROLL_S = 1.0  # a lossy decoder's first frames after a seek are invalid
_MAX_GAP_S = DAY_S  # a timestamp further ahead is treated as corrupt
_TIMESTAMP_TOLERANCE_FRAMES = 1024  # lossy codecs' timestamps can be off by part of a window
_RESYNC_BYTES = 65_000  # FFmpeg searches one maximal Ogg page for the next page header
_CONVERSION_SAMPLES = 2**17  # amortises the cost of converting decoded frames to an array
_CONVERSION_COMMAND = "ffmpeg -i FILE NEW.flac"
# FFmpeg reorders Ogg channels as speakers. These are its indices for the channels in file order.
_OGG_CHANNEL_INDICES = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
_MP3_INDEX_LOCK = threading.Lock()  # concurrent readers of one file scan it once

type _Segment = av.AudioFrame | int
"""Decoded audio, or the frame count of a gap."""


class CompressedDecoder:
    """Decodes any supported file except uncompressed WAV. Raises AudioError for other files."""

    def __init__(self, source: AudioSource, file: BinaryIO) -> None:
        self.source, self._path, self._file = source, source.path, file
        self.header, self._format, codec = source.read_header()
        self._uses_ffmpeg = (
            self._format in _FFMPEG_FORMATS
            or codec.startswith("MPEG")
            or (bool(source.repaired_header) and len(self.header.content_range) > _MAX_RIFF_BYTES)
        )
        self.sample_rate = _OPUS_SAMPLE_RATE_HZ if codec == "OPUS" else self.header.sample_rate
        self.warnings: list[str] = []

    def read_blocks(self, block_frames: int) -> Iterator[NDArray[Any]]:
        """Yield (frames, channels) arrays. `warnings` is complete after the last one."""
        self.warnings = []
        layout = mp3.read_mp3_layout(self._file) if self._format == "MP3" else None
        try:
            if self._uses_ffmpeg:
                arrays = self._decode_mp3(layout) if layout else self._decode_container()
                yield from _regroup_arrays(arrays, block_frames)
            else:
                with self.source.open_sndfile() as audio:
                    while len(block := audio.read(block_frames, "float32", always_2d=True)):
                        yield block
        except (av.FFmpegError, soundfile.LibsndfileError) as error:
            cause = error.strerror if isinstance(error, av.FFmpegError) else error.error_string
            raise AudioError(
                f"Cannot decode {self._path} ({cause}). Export it again as WAV or FLAC."
            ) from error

    def seek_blocks(self, first_frame: int) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield (frames, channels) arrays from `first_frame` or earlier, each with its position.

        Nothing is yielded if the format has no reliable timestamps, or if seeking fails.
        """
        with suppress(av.FFmpegError, soundfile.LibsndfileError):
            if self._format == "MP3":
                with _MP3_INDEX_LOCK:
                    index = _index_mp3(self._path, self._path.stat().st_mtime_ns)
                if index:
                    layout, position = mp3.slice_layout(*index, first_frame)
                    yield from enumerate_frames(self._decode_mp3(layout), position)
            elif not self._uses_ffmpeg:
                with self.source.open_sndfile() as audio:
                    position = audio.seek(first_frame)
                    while len(block := audio.read(self.sample_rate, "float32", always_2d=True)):
                        yield position, block
                        position += len(block)
            elif self._format != "OGG" or self.header.channel_count not in _OGG_CHANNEL_INDICES:
                yield from self._seek_container(first_frame)

    def convert_samples(self, samples: SampleArray) -> SampleArray:
        """Return `samples`: the blocks are already int16 or float32."""
        return samples

    def _decode_mp3(self, layout: mp3.Mp3Layout) -> Iterator[SampleArray]:
        start, end, position = layout.audio_range.start, layout.audio_range.stop, 0
        for samples in self._convert_segments(_decode_mp3_stream(self._file, layout)):
            yield samples[max(start - position, 0) : max(end - position, 0)]
            position += len(samples)
        frame_count = len(layout.audio_range)
        is_truncated = layout.is_truncated and not layout.omitted_samples
        self._report_damage(layout.lost_samples, frame_count if is_truncated else None)
        if layout.omitted_samples:
            self.warnings.append(
                f"{self._path} is damaged at {frame_count / self.sample_rate:.1f} s, and the "
                "duration of the damage is unknown. Left out the "
                f"{layout.omitted_samples / self.sample_rate:.1f} s that follow. To keep them, "
                f"with times that are too early, convert it: {_CONVERSION_COMMAND}"
            )
        if layout.has_estimated_gaps:
            self.warnings.append(
                f"{self._path} has several damaged parts. Times between them are estimates."
            )
        if layout.has_damaged_start:
            self.warnings.append(
                f"{self._path} is damaged at its start. Times count from its first valid audio."
            )

    def _decode_container(self) -> Iterator[SampleArray]:
        with self.source.open_container() as container:
            if not (streams := list_audio_streams(container)):
                raise av.InvalidDataError(0, "unsupported codec")
            stream = streams[0]
            if len(streams) > 1:
                self.warnings.append(
                    f"{self._path} has {len(streams)} audio streams. Read only the first. "
                    "To use the second, extract it: ffmpeg -i FILE -map 0:a:1 NEW.flac"
                )
            for other in container.streams:
                if other is not stream:
                    other.discard = av.stream.Discard.all
            stream.cctx.options = {"err_detect": "crccheck+explode"}
            if self._format != "OGG":
                yield from self._convert_segments(self._align_frames(container, stream))
                return
            # An Opus stream has speaker positions only if its mapping family, byte 18, is 1.
            opus_header = stream.cctx.extradata if stream.cctx.name == "opus" else None
            is_reordered = not opus_header or opus_header[18] == 1
            indices = _OGG_CHANNEL_INDICES.get(stream.cctx.channels) if is_reordered else None
            for samples in self._convert_segments(self._align_ogg_pages(container, stream)):
                yield samples[:, indices] if indices else samples

    def _seek_container(self, first_frame: int) -> Iterator[tuple[int, NDArray[Any]]]:
        with self.source.open_container() as container:
            stream = list_audio_streams(container)[0]
            if container.format.name in _UNTIMED_FORMATS or not stream.time_base:
                return
            first_packet = next(
                (item for item in _decode_packets(container, stream) if item[2]), None
            )
            origin = 0 if self._format == "FLAC" else first_packet and first_packet[1]
            target_s = first_frame / self.sample_rate - _PREROLL_S
            if origin is None or target_s <= 0:
                return
            target_s += origin / self.sample_rate
            container.seek(int(target_s / stream.time_base), stream=stream)
            position = -math.inf
            for _, timestamp, frames in _decode_packets(container, stream):
                # Some containers round their timestamps, so only a jump is followed.
                if timestamp and abs(timestamp - origin - position) > _TIMESTAMP_TOLERANCE_FRAMES:
                    position = timestamp - origin
                for samples in self._convert_segments(frames) if position >= 0 else ():
                    yield int(position), samples
                    position += len(samples)

    def _align_frames(
        self, container: InputContainer, stream: av.AudioStream
    ) -> Iterator[_Segment]:
        """Yield the decoded frames, and a gap wherever their timestamps jump forward."""
        is_flac = self._format == "FLAC"
        tolerance = 0 if is_flac else round(_CONTAINER_TOLERANCE_S * self.sample_rate)
        origin = 0 if is_flac else None  # a video's timestamps can start at any value
        format_name = container.format.name
        position = lost_frames = failure_count = 0
        for _, timestamp, frames in _decode_packets(container, stream):
            failure_count += not frames
            if timestamp is not None and format_name not in _UNTIMED_FORMATS:
                origin = timestamp if origin is None else origin
                gap = timestamp - origin - position
                if gap < -2 * tolerance:
                    self._report_joined_files()
                    break
                if gap > _MAX_GAP_S * self.sample_rate:
                    failure_count += 1
                    break
                if gap > tolerance or (gap > 0 and failure_count):
                    yield gap
                    position, lost_frames, failure_count = position + gap, lost_frames + gap, 0
            for frame in frames:
                position += frame.samples
                yield frame
        is_short = position < self.header.frame_count - tolerance and bool(
            stream.duration or len(container.streams) == 1
        )
        is_truncated = is_short and format_name.startswith(_EXACT_DURATION_FORMATS)
        self._report_damage(lost_frames, position if is_truncated else None)
        # The estimated duration of AAC is unreliable, because its bit rate varies.
        has_lost_audio = is_short and format_name in _UNTIMED_FORMATS and format_name != "aac"
        if has_lost_audio or (failure_count and not is_truncated and not is_flac):
            self.warnings.append(
                f"{self._path} is cut off, or has damage of unknown duration. "
                "Times after any damage are too early."
            )

    def _align_ogg_pages(
        self, container: InputContainer, stream: av.AudioStream
    ) -> Iterator[_Segment]:
        """Like `_align_frames`, but FFmpeg corrects Ogg timestamps one page after a gap.

        The frames of each page are buffered until the next timestamp confirms their position.
        """
        audio_offset = ogg.find_audio_offset(self._file)
        chain_offset = ogg.find_chained_stream(self._file, audio_offset)
        end_offset = chain_offset or self.header.content_range.stop
        is_truncated = not ogg.has_last_page(self._file, end_offset)
        valid_packets = (packet for packet in _decode_packets(container, stream) if packet[2])
        packets = takewhile(lambda packet: packet[0] < end_offset, valid_packets)
        page_frames: list[av.AudioFrame] = []
        page_offset = origin = position = lost_frames = 0
        for offset, timestamp, frames in chain(packets, [(end_offset, None, [])]):
            if offset == end_offset:  # the header's duration confirms the last page
                timestamp = (
                    origin + self.header.frame_count * self.sample_rate // self.header.sample_rate
                )
            gap = 0 if timestamp is None else timestamp - origin - position
            if gap > _TIMESTAMP_TOLERANCE_FRAMES and (page_offset or offset) == audio_offset:
                origin, gap = origin + gap, 0  # a late start without damage: a broadcast capture
            if gap > _MAX_GAP_S * self.sample_rate:
                is_truncated = True
                break
            if gap > _TIMESTAMP_TOLERANCE_FRAMES:
                # The first frame after the gap was overlapped with the wrong predecessor.
                yield gap + (page_frames.pop(0).samples if page_frames else 0)
                position, lost_frames = position + gap, lost_frames + gap
            if offset != page_offset:
                yield from page_frames
                page_frames, page_offset = [], offset
            page_frames += frames
            position += sum(frame.samples for frame in frames)
        self._report_damage(lost_frames, position if is_truncated else None)
        if chain_offset:
            self._report_joined_files()

    def _convert_segments(self, segments: Iterable[_Segment]) -> Iterator[SampleArray]:
        """Yield (frames, channels) arrays of about _CONVERSION_SAMPLES, and arrays of gaps."""
        channel_count = self.header.channel_count
        fifo, buffered_frames = av.AudioFifo(), 0
        for segment in chain(segments, [0]):
            if not isinstance(segment, int):
                segment.pts = None  # the FIFO rejects discontinuous timestamps
                try:
                    fifo.write(segment)
                except ValueError as error:
                    raise self._create_format_error() from error
                buffered_frames += segment.samples
                if buffered_frames * channel_count < _CONVERSION_SAMPLES:
                    continue
            if buffered_frames and (frame := fifo.read()):
                if (frame.rate, frame.layout.nb_channels) != (self.sample_rate, channel_count):
                    raise self._create_format_error()
                if frame.format.name.startswith("s64"):  # PyAV has no array type for it
                    [frame] = av.AudioResampler("flt").resample(frame)
                stored = frame.to_ndarray()
                stored = stored.T if frame.format.is_planar else stored.reshape(-1, channel_count)
                yield convert_stored_samples(stored)
                buffered_frames = 0
            if isinstance(segment, int):
                yield np.broadcast_to(np.int16(0), (segment, channel_count))

    def _create_format_error(self) -> AudioError:
        return AudioError(
            f"{self._path} changes its sample rate or channel count. "
            f"Convert it: {_CONVERSION_COMMAND}"
        )

    def _report_joined_files(self) -> None:
        self.warnings.append(f"{self._path} is several files joined. Read only the first.")

    def _report_damage(self, lost_frames: int, truncated_frame_count: int | None) -> None:
        if lost_frames:
            self.warnings.append(
                f"{self._path} is damaged. "
                f"{lost_frames / self.sample_rate:.1f} s of it count as not listened."
            )
        if truncated_frame_count is not None:
            self.warnings.append(
                f"{self._path} is cut off or damaged. "
                f"Used the {truncated_frame_count / self.sample_rate:.1f} s that could be read."
            )


@lru_cache(maxsize=16)
def _index_mp3(path: Path, mtime_ns: int) -> tuple[mp3.Mp3Layout, list[mp3.SeekPoint]] | None:
    """Scan the whole file. `mtime_ns` is part of the cache key."""
    with path.open("rb") as file:
        layout = mp3.read_mp3_layout(file)
        points = mp3.list_seek_points(file, layout) if layout else []
    return (layout, points) if layout and points else None


def _decode_packets(
    container: InputContainer, stream: av.AudioStream
) -> Iterator[tuple[int, int | None, list[av.AudioFrame]]]:
    """Yield each packet's byte offset, timestamp in frames, and frames: none if it is damaged."""
    decode = stream.cctx.decode
    frames_per_tick = float((stream.time_base or 0) * stream.cctx.rate)
    # The demuxer fails after each _RESYNC_BYTES of damage, and resumes from there when restarted.
    for _ in range(2 + (container.size or 0) // _RESYNC_BYTES):
        with suppress(av.InvalidDataError):
            for packet in container.demux(stream):
                try:
                    frames = decode(packet)
                except av.FFmpegError:
                    yield 0, None, []  # the next valid timestamp gives the duration of the gap
                    continue
                if frames:
                    pts = frames[0].pts
                    timestamp = None if pts is None else round(pts * frames_per_tick)
                    yield packet.pos or 0, timestamp, frames
            return


def _decode_mp3_stream(file: BinaryIO, layout: mp3.Mp3Layout) -> Iterator[_Segment]:
    codec = av.CodecContext.create("mp3float", "r")
    assert isinstance(codec, av.AudioCodecContext)
    for data, frame_count in mp3.read_packets(file, layout):
        try:
            frames = codec.decode(av.Packet(data))
        except av.FFmpegError:
            frames = []
        yield from frames
        # FFmpeg skips an invalid frame, and raises an error only for the last one of a packet.
        if len(frames) < frame_count:
            yield (frame_count - len(frames)) * layout.samples_per_frame


def _regroup_arrays(arrays: Iterable[SampleArray], block_frames: int) -> Iterator[NDArray[Any]]:
    """Yield blocks of `block_frames` frames, and then the remainder."""
    parts: list[SampleArray] = []
    free_frames = block_frames
    for samples in arrays:
        while len(samples) >= free_frames:
            yield np.concatenate([*parts, samples[:free_frames]])
            samples, parts, free_frames = samples[free_frames:], [], block_frames
        if len(samples):
            parts.append(samples)
            free_frames -= len(samples)
    if parts:
        yield np.concatenate(parts)
