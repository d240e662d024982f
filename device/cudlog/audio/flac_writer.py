"""A mono FLAC file that is valid after every write, so that a power cut needs no repair."""

import os
import sys
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from cudlog.audio.device_tags import STREAM_INFO_END, DeviceTags, build_tag_block
from cudlog.errors import OutputError
from cudlog.system.atomic_write import write_atomically

# Fields of STREAMINFO. The low 36 bits of the second are the number of frames.
_BLOCK_SIZE_FIELD, _FORMAT_FIELD = slice(8, 10), slice(18, 26)
_LAST_BLOCK_FLAG = 0x80


class _AppendBuffer:
    """Receives the encoder's output. It ignores the final update of the encoder's own header."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._position = self._size = 0

    def write(self, data: bytes) -> int:
        if self._position == self._size:
            self.data += data
            self._size += len(data)
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


class FlacWriter:
    """Encodes in memory, so that the caller can free `pending_bytes` before `write_pending`."""

    def __init__(self, sample_rate: int, tags: DeviceTags) -> None:
        self.tags = tags
        """Their start may be changed until the first write."""
        self._buffer = _AppendBuffer()
        self._encoder = soundfile.SoundFile(self._buffer, "w", sample_rate, 1, format="FLAC")
        self._stream_info = b""
        self._frame_count = 0
        self._is_created = False

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer.data)

    def encode_samples(self, samples: NDArray[np.int16]) -> None:
        """Raises OutputError if FLAC does not support the sample rate."""
        try:
            self._encoder.write(samples)
        except soundfile.LibsndfileError as error:
            rate = self._encoder.samplerate
            raise OutputError(f"FLAC cannot encode rate={rate}. Use 48000 or less.") from error
        self._frame_count += len(samples)
        if not self._stream_info:
            data, offset = self._buffer.data, STREAM_INFO_END
            self._stream_info, is_last = bytes(data[:offset]), 0
            while not is_last:  # the encoder's own metadata blocks are replaced
                is_last = data[offset] & _LAST_BLOCK_FLAG
                offset += 4 + int.from_bytes(data[offset + 1 : offset + 4])
            data[STREAM_INFO_END:offset] = build_tag_block(self.tags)

    def finish_encoding(self) -> None:
        """Encode the last samples, which do not fill a block."""
        self._encoder.close()

    def write_pending(self, path: Path) -> None:
        """Create or extend `path` durably. Raises OSError, also if the file was deleted."""
        if self._is_created:
            self._append_pending(path, "r+b")
            return
        tag_block = build_tag_block(self.tags)
        self._buffer.data[STREAM_INFO_END : STREAM_INFO_END + len(tag_block)] = tag_block
        with write_atomically(path) as temporary_path:
            self._append_pending(temporary_path, "wb")
        self._is_created = True

    def _append_pending(self, path: Path, mode: str) -> None:
        frame_count = self._frame_count
        if not self._encoder.closed:  # libFLAC holds a block until it has one more sample
            frame_count -= 1 + (frame_count - 1) % int.from_bytes(
                self._stream_info[_BLOCK_SIZE_FIELD]
            )
        field = int.from_bytes(self._stream_info[_FORMAT_FIELD]) | frame_count
        with path.open(mode) as file:
            file.seek(0, os.SEEK_END)
            file.write(self._buffer.data)
            file.seek(_FORMAT_FIELD.start)
            file.write(field.to_bytes(8))
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "linux":  # or else the next write dirties whole cached folios
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self._buffer.data.clear()
