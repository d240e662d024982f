"""Audio files for the tests of decoding and of batches."""

from functools import cache
from pathlib import Path

import av
import numpy as np
import soundfile

from cudlog.audio.recording import Recording
from cudlog.diagnostics.benchmark import generate_benchmark_audio
from support import device

SAMPLE_RATE = 16_000
AUDIOMOTH_COMMENT = "Recorded at 12:30:00 31/05/2026 (UTC) by AudioMoth 243B1F026488F56E at"
START, START_UTC = "2026-05-31T14:30:00+02:00", 1_780_230_600  # the time in AUDIOMOTH_COMMENT


@cache
def generate_samples():
    """Return 45 s of read-only float32 audio at SAMPLE_RATE, which is more than one block."""
    samples = np.concatenate(list(generate_benchmark_audio(45, SAMPLE_RATE))) / np.float32(32768)
    samples.flags.writeable = False
    return samples


def write_audio(path, samples=None, sample_rate=SAMPLE_RATE, comment=None, **options):
    """Write `samples`, or else those of `generate_samples`, and return the path."""
    path = Path(path)
    samples = generate_samples() if samples is None else samples
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", sample_rate, samples[0].size, **options) as file:
        if comment:
            file.comment = comment
        for index in range(0, len(samples), SAMPLE_RATE):  # long writes crash the Vorbis encoder
            file.write(samples[index : index + SAMPLE_RATE])
    return path


def encode_audio(path, codec, samples=None, tags=None, has_video=False, **options):
    """Write mono `samples`, or else 4 s of `generate_samples`, with FFmpeg. Return the path."""
    samples = generate_samples()[: 4 * SAMPLE_RATE] if samples is None else samples
    with av.open(Path(path), "w", **options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate=SAMPLE_RATE, layout="mono", bit_rate=48_000)
        if has_video:
            video = container.add_stream("mpeg4", rate=25, width=16, height=16)
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            container.mux([*video.encode(picture), *video.encode()])
        frame = av.AudioFrame.from_ndarray(samples[None].copy(), "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def append_chunk(path, name, content):
    """Append a chunk to a WAV file, and return the path."""
    chunk = name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)
    path.write_bytes(path.read_bytes() + chunk)
    return path


def write_grazing(path, duration_s=20, comment=None):
    """Write simulated grazing. Files with different paths have different content."""
    samples = device.simulate_grazing(20)[: 20 * device.SAMPLE_RATE]
    samples = np.roll(samples, int.from_bytes(str(path).encode()) % 9973)
    samples = np.resize(samples, duration_s * device.SAMPLE_RATE)
    return write_audio(path, samples, device.SAMPLE_RATE, comment)


def read_audio(path, channel=None):
    """Return the float32 samples of a file, and its warnings as one string."""
    with Recording(path, channel) as recording:
        return recording.read_samples(), " ".join(recording.warnings)


def read_movements(database="cow.db"):
    return device.query_database(
        database,
        "SELECT animal, start_utc, duration_s, kind, confidence FROM jaw_movements"
        " ORDER BY 2, 3, 4, 5",
    )


def read_start_offsets(database="cow.db"):
    """Return the seconds from START to the start of each stored recording, by file name."""
    sql = "SELECT s.name, c.origin_utc FROM streams s JOIN clocks c ON c.id = s.clock"
    return {name: utc and utc - START_UTC for name, utc in device.query_database(database, sql)}
