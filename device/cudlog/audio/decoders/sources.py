"""Opening a file with libsndfile or FFmpeg, and reading its header and tags."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import soundfile
from av.container import InputContainer

from cudlog.audio.decoders import mp3
from cudlog.audio.decoders.header import (
    MAX_TAG_BYTES,
    AudioHeader,
    NoAudioStreamError,
    RecorderTags,
)
from cudlog.errors import AudioError
from cudlog.system.stderr import suppress_native_stderr

_UNKNOWN_FRAME_COUNT = 2**63 - 1
# MP4, AAC, ASF and Matroska, which libsndfile can mistake for MP3.
_FFMPEG_SIGNATURE = re.compile(rb"....ftyp|ADIF|\xff[\xf0\xf1\xf8\xf9]|0&\xb2u|\x1aE\xdf\xa3", re.S)
_MAX_CHANCE_PROBE_SCORE = 25  # of 100. FFmpeg gives this to other files, by chance
# No protocol has this name, so a playlist or a reference cannot open another file or a URL.
_CONTAINER_OPTIONS = {"protocol_whitelist": "none", "fflags": "-genpts"}


class _PatchedFile(io.FileIO):
    """A file whose first bytes read as `prefix`."""

    def __init__(self, path: Path, prefix: bytes) -> None:
        super().__init__(path)
        self._prefix = prefix
        self.name = ""  # FFmpeg would guess the sample rate of headerless audio from a suffix

    def read(self, size: int | None = -1, /) -> bytes:
        offset, data = self.tell(), super().read(size)
        patch = self._prefix[offset : offset + len(data)]
        return patch + data[len(patch) :]

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except OSError:  # a corrupt header gave the offset, and the caller is C code
            return -1


class _SequentialSoundFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Prevent the seek after each read, which several codecs do not support."""
        return False


@dataclass(frozen=True)
class AudioSource:
    """A local file. `repaired_header` replaces its first bytes when it is read."""

    path: Path
    repaired_header: bytes = b""

    @contextmanager
    def open_sndfile(self) -> Iterator[soundfile.SoundFile]:
        """Open the file with libsndfile. Raises LibsndfileError, or TypeError for a .raw file."""
        # As bytes, the name does not have to be valid in the file system's encoding.
        name = str(self.path) if os.name == "nt" else os.fsencode(self.path)
        with _PatchedFile(self.path, self.repaired_header) as file:
            with suppress_native_stderr():
                audio = _SequentialSoundFile(file if self.repaired_header else name)
            with audio:
                yield audio

    @contextmanager
    def open_container(self) -> Iterator[InputContainer]:
        """Open the file with FFmpeg, which can read nothing else. Raises FFmpegError."""
        with (
            _PatchedFile(self.path, self.repaired_header) as file,
            av.open(file, "r", container_options=dict(_CONTAINER_OPTIONS)) as container,
        ):
            yield container

    def read_header(self) -> tuple[AudioHeader, str, str]:
        """Return the header, and libsndfile's names for the container and the codec, if any.

        Stored fingerprints depend on libsndfile's reading of the header: FFmpeg finds other tags,
        and gives another sample rate for Opus. Raises AudioError if neither reads the file.
        """
        with self.path.open("rb") as file:
            content_range = range(file.seek(0, os.SEEK_END))
            file.seek(mp3.skip_tags(file, 0))
            needs_ffmpeg = _FFMPEG_SIGNATURE.match(file.read(8))
        if not needs_ffmpeg:
            with suppress(soundfile.LibsndfileError, TypeError), self.open_sndfile() as audio:
                frame_count = 0 if audio.frames == _UNKNOWN_FRAME_COUNT else audio.frames
                tag_text = f"{audio.comment}\n{audio.artist}"
                header = AudioHeader(
                    audio.samplerate, audio.channels, frame_count, content_range, tag_text
                )
                return header, audio.format, audio.subtype
        with suppress(av.FFmpegError), self.open_container() as container:
            streams = list_audio_streams(container)
            if streams and container.probe_score > _MAX_CHANCE_PROBE_SCORE:
                stream, duration_s = streams[0], (container.duration or 0) / av.time_base
                if stream.duration and stream.time_base:
                    duration_s = float(stream.duration * stream.time_base)
                rate, channel_count = stream.cctx.rate, stream.cctx.channels
                frame_count = max(round(duration_s * rate), 0)
                return AudioHeader(rate, channel_count, frame_count, content_range, ""), "", ""
            if container.streams.video and not container.streams.audio:
                raise NoAudioStreamError(f"{self.path} has no audio stream. Leave it out.")
        raise AudioError(
            f"{self.path} is not a recording, or its header is damaged. "
            "Give an audio or video file."
        )

    def read_tags(self) -> RecorderTags:
        """Return the tags that FFmpeg finds, and the first bytes of the file."""
        with self.path.open("rb") as file:
            data = file.read(MAX_TAG_BYTES)
        with suppress(av.FFmpegError), self.open_container() as container:
            streams = container.streams.audio
            metadata = {**(streams[0].metadata if streams else {}), **container.metadata}
            fields = {name.lower(): value for name, value in metadata.items()}
            has_video = any(
                not stream.disposition & av.stream.Disposition.attached_pic
                for stream in container.streams.video
            )
            return RecorderTags(data, fields, has_video or container.format.name == "asf")
        return RecorderTags(data)


def list_audio_streams(container: InputContainer) -> list[av.AudioStream]:
    """Return the audio streams that FFmpeg can decode."""
    streams = container.streams.audio
    return [item for item in streams if item.cctx and item.cctx.rate and item.cctx.channels]
