"""Audio files, read as one channel in large blocks."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float32Array, SampleArray
from cudlog.audio import MAX_SAMPLE_RATE_HZ, MIN_SAMPLE_RATE_HZ
from cudlog.audio.decoders.header import RecorderTags
from cudlog.audio.decoders.wav import WavDecoder, open_wav, read_wav_layout, repair_header
from cudlog.audio.device_tags import DeviceTags, read_device_tags
from cudlog.audio.fingerprint import create_digest, hash_file
from cudlog.audio.samples import convert_to_float32, enumerate_frames
from cudlog.audio.triggered import PauseExpander, has_trigger_comment, has_trigger_name
from cudlog.errors import AudioError

if TYPE_CHECKING:
    from cudlog.audio.decoders.compressed import CompressedDecoder

_BLOCK_FRAMES = 2**18  # amortises the cost of each call, and still fits the CPU cache
_MAX_ROUNDING_S = 0.01  # of a stored duration
_MAX_BLOCK_SAMPLES = 2**19  # of all channels


class Recording:
    """An open audio file. Use it as a context manager.

    `channel` counts from 1. If it is not given, the attribute is 1 for a mono file, and otherwise
    None until `cudlog.recognition.file_recognition` selects one. The constructor and the methods
    that decode raise AudioError for a file that cannot be used.
    """

    def __init__(self, path: Path | str, channel: int | None = None) -> None:
        self.path = Path(path)
        self.channel = channel
        self.skipped_s = 0.0
        """The time that a triggered recorder omitted. Complete once all blocks are read."""
        self._added_warnings: list[str] = []
        self._trigger_warnings: list[str] = []
        self._fingerprint: str | None = None
        if not self.path.is_file():
            raise AudioError(f"There is no recording at {path}. Check the path.")
        if not self.path.stat().st_size:
            raise self._create_empty_error()
        self._file = self.path.open("rb")
        try:
            self._wav_layout = read_wav_layout(self._file)
            self._decoder = self._open_decoder()
            self.header = self._decoder.header
            self.sample_rate = self._decoder.sample_rate
            self.channel_count = self.header.channel_count
            self._validate_header()
            if self.channel_count == 1:
                self.channel = 1
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @cached_property
    def tags(self) -> RecorderTags:
        """The metadata that can give the recorder and the start time."""
        if self._wav_layout:
            return RecorderTags(self._wav_layout.tag_data)
        assert not isinstance(self._decoder, WavDecoder)
        return self._decoder.source.read_tags()

    @cached_property
    def device_tags(self) -> DeviceTags | None:
        """The origin of a file that the daemon wrote."""
        return None if self._wav_layout else read_device_tags(self.path)

    @cached_property
    def header_duration_s(self) -> float:
        """The duration according to the header, or 0. `measure_duration_s` is exact."""
        if self._may_be_triggered():
            return self.measure_duration_s()
        return self.header.frame_count / self.header.sample_rate

    @property
    def warnings(self) -> list[str]:
        """Messages about damage, pauses and the channel. Complete once all blocks are read."""
        return [*self._added_warnings, *self._decoder.warnings, *self._trigger_warnings]

    def add_warning(self, message: str) -> None:
        """Add `message` to `warnings`."""
        self._added_warnings.append(message)

    def read_blocks(self, *, hash_content: bool = False) -> Iterator[SampleArray]:
        """Yield `channel`, or else channel 1, from the start of the file, as int16 or float32.

        With `hash_content`, `compute_fingerprint` does not have to read a WAV file again.
        """
        frame_count = 0
        for block in self.read_multichannel_blocks(hash_content=hash_content):
            samples = self.extract_channel(block, self.channel or 1, frame_count)
            frame_count += len(samples)
            yield samples

    def read_multichannel_blocks(self, *, hash_content: bool = False) -> Iterator[NDArray[Any]]:
        """Like `read_blocks`, but yield (frames, channels) arrays for `extract_channel`."""
        block_frames = min(_BLOCK_FRAMES, _MAX_BLOCK_SAMPLES // self.channel_count)
        digest = None
        if hash_content and not self._fingerprint and isinstance(self._decoder, WavDecoder):
            digest = create_digest(self.header)
            blocks = self._decoder.read_blocks(block_frames, digest.update)
        else:
            blocks = self._decoder.read_blocks(block_frames)
        if self.channel_count == 1:
            blocks = self._expand_pauses(blocks)
        if (first_block := next(blocks, None)) is None:
            raise self._create_empty_error()
        yield first_block
        yield from blocks
        if digest:
            self._fingerprint = digest.hexdigest()

    def read_samples(self) -> Float32Array:
        """Return all of `read_blocks` as float32, with full scale at 1."""
        return np.concatenate([convert_to_float32(block) for block in self.read_blocks()])

    def read_range(
        self, first_frame: int, frame_count: int, known_duration_s: float | None = None
    ) -> Float32Array:
        """Return a slice of `read_samples`, padded with zeros after the end of the file.

        A triggered recording, or a format without timestamps, is decoded from its start.
        `known_duration_s`, from an earlier read, shows whether a WAV file omits any pauses.
        """
        if known_duration_s and isinstance(self._decoder, WavDecoder):
            stored_s = self.header.frame_count / self.sample_rate
            has_pauses = known_duration_s - stored_s > _MAX_ROUNDING_S
        else:
            has_pauses = self._may_be_triggered()
        blocks = iter(()) if has_pauses else self._decoder.seek_blocks(first_frame)
        first_block = next(blocks, None)
        if first_block and first_block[0] <= first_frame:
            blocks = chain([first_block], blocks)
        else:
            blocks = enumerate_frames(self.read_multichannel_blocks())
        samples = np.zeros(frame_count, np.float32)
        for position, block in blocks:
            offset = position - first_frame
            if offset >= frame_count:
                break
            if len(used := block[max(-offset, 0) : frame_count - offset]):
                channel = self.extract_channel(used, self.channel or 1, position)
                samples[max(offset, 0) :][: len(used)] = convert_to_float32(channel)
        return samples

    def extract_channel(self, block: NDArray[Any], channel: int, first_frame: int) -> SampleArray:
        """Return one channel of the block that starts at `first_frame`, as int16 or float32."""
        samples = self._decoder.convert_samples(block[:, channel - 1])
        if samples.dtype.kind == "f":
            self._validate_finite(samples, first_frame)
        return samples

    def measure_duration_s(self) -> float:
        """Return the exact duration. A compressed or triggered file is read to measure it."""
        if isinstance(self._decoder, WavDecoder) and not self._may_be_triggered():
            return self.header.frame_count / self.sample_rate
        return sum(map(len, self.read_multichannel_blocks())) / self.sample_rate

    def compute_fingerprint(self) -> str:
        """Return a content hash that is unchanged by renaming, copying, or retagging a WAV file."""
        self._fingerprint = self._fingerprint or hash_file(
            self._file, self.header, has_device_tags=bool(self.device_tags)
        )
        return self._fingerprint

    def _open_decoder(self) -> WavDecoder | CompressedDecoder:
        layout = self._wav_layout
        if layout and (decoder := open_wav(self.path, self._file, layout)):
            return decoder
        # Imported on use: the codec libraries take about 40 ms and 20 MB to load.
        from cudlog.audio.decoders.compressed import CompressedDecoder
        from cudlog.audio.decoders.sources import AudioSource

        repaired_header = repair_header(self._file, layout) if layout else b""
        if repaired_header and layout and layout.declared_bytes is not None:
            self.add_warning(
                f"{self.path} was not closed properly: its header gives {layout.declared_bytes} "
                f"bytes of audio. Read all {len(layout.data_range)} that it contains."
            )
        return CompressedDecoder(AudioSource(self.path, repaired_header), self._file)

    def _may_be_triggered(self) -> bool:
        return self.channel_count == 1 and (
            has_trigger_name(self.path) or has_trigger_comment(self.tags)
        )

    def _expand_pauses(self, blocks: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        expander = PauseExpander(self.path)
        for samples in expander.expand_blocks(
            self._decoder.convert_samples(block[:, 0]) for block in blocks
        ):
            yield samples[:, None]
        self.skipped_s = expander.skipped_frames / self.sample_rate
        if self.skipped_s:
            self._trigger_warnings = [
                f"{self.path} is a triggered AudioMoth recording. "
                f"The {self.skipped_s:.1f} s that it skipped count as not listened."
            ]
        elif not self._wav_layout and has_trigger_comment(self.tags):
            message = (
                f"{self.path} was converted from a triggered AudioMoth recording, and has no pause "
                "markers. Unless it was expanded first, its times are too early. Give the original."
            )
            if has_trigger_name(self.path):  # expansion removes the T
                raise AudioError(message)
            self._trigger_warnings = [message]

    def _validate_header(self) -> None:
        if not MIN_SAMPLE_RATE_HZ <= self.sample_rate <= MAX_SAMPLE_RATE_HZ:
            raise AudioError(
                f"{self.path} has a sample rate of {self.sample_rate} Hz. "
                f"Give a recording at {MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ} Hz."
            )
        channel = self.channel
        if channel is not None and not 1 <= channel <= self.channel_count:
            raise AudioError(
                f"{self.path} has no channel {channel}. "
                f"Give a channel from 1 to {self.channel_count}."
            )

    def _validate_finite(self, samples: SampleArray, first_frame: int) -> None:
        with np.errstate(all="ignore"):
            if np.isfinite(samples @ samples):
                return
        time_s = (first_frame + int(np.argmax(np.abs(samples)))) / self.sample_rate
        raise AudioError(
            f"{self.path} has NaN or infinite samples at {time_s:.2f} s. "
            "Export it again from the original, as 16-bit WAV."
        )

    def _create_empty_error(self) -> AudioError:
        return AudioError(f"{self.path} is empty: it contains no audio. Leave it out.")
