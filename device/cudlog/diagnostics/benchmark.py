"""The CPU time and memory of live logging on this machine, by stage."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import SampleArray
from cudlog.daemon.timestamping import CHUNK_S
from cudlog.features.normalisation import FeatureNormaliser
from cudlog.features.spectrum import MelSpectrogram
from cudlog.movements import Heard
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.classification import MovementClassifier
from cudlog.recognition.detector import MovementDetector
from cudlog.recognition.recogniser import Recogniser
from cudlog.store.rows import STDIN, USER, ClockRow, RowBatch, StreamRow, generate_uid
from cudlog.store.writer import DeviceStore
from cudlog.system.hardware import read_peak_memory_mb

# Keys of `bench --json`.
_STAGES = _SPECTROGRAM, _NORMALISER, _DETECTOR, _STORE = (
    "resample, filter, mel",
    "levelling",
    "gate, network",
    "store",
)
_COMPARISON_SAMPLE_RATE = 22050  # Hz: the same for all bundles, whatever their front end
_BURST_INTERVAL_S = 0.75  # the jaw rate of a grazing cow, which keeps the gate open
_BURST_WIDTH_S = 0.07
# In int16 units. With a lower background, the default model rejects the bursts as panting.
_BURST_AMPLITUDE, _BACKGROUND_AMPLITUDE = 120, 120


@dataclass(frozen=True)
class BenchmarkResult:
    """The fields are keys of `bench --json`."""

    audio_s: float
    jaw_movements: int
    cpu_ms_per_s: dict[str, float]
    """By stage, and in total."""
    worst_buffer_ms: float
    """The longest wall time for one buffer, including the disk."""
    peak_memory_mb: float | None


def generate_benchmark_audio(duration_s: float, sample_rate: int) -> Iterator[NDArray[np.int16]]:
    """Yield noise bursts that are recognised as chews, so that every stage has work."""
    generator = np.random.default_rng(0)
    times_s = np.arange(round(_BURST_INTERVAL_S * sample_rate)) / sample_rate
    envelope = _BURST_AMPLITUDE * np.exp(
        -(((times_s - _BURST_INTERVAL_S / 2) / _BURST_WIDTH_S) ** 2)
    )
    for _ in range(max(1, round(duration_s / _BURST_INTERVAL_S))):
        # Each burst has a random spectrum, because uniform bursts are also rejected as panting.
        taps = generator.standard_normal(sample_rate // 2000)
        kernel = np.convolve(taps, np.hanning(sample_rate // 4000 + 2))
        noise, background = generator.standard_normal((2, len(times_s)))
        burst = np.convolve(noise, kernel / np.linalg.norm(kernel), "same") * envelope
        yield (burst + _BACKGROUND_AMPLITUDE * background).astype(np.int16)


def measure_logging_cost(
    audio: Iterable[SampleArray],
    sample_rate: int,
    bundle: Bundle,
    buffer_s: float,
    directory: Path | None = None,
) -> BenchmarkResult:
    """Pass mono `audio` through each stage, into a temporary database under `directory`."""
    cpu_s = dict.fromkeys(_STAGES, 0.0)

    @contextmanager
    def time_stage(name: str) -> Iterator[None]:
        start_s = time.process_time()
        yield
        cpu_s[name] += time.process_time() - start_s

    spectrogram = MelSpectrogram(sample_rate, bundle.feature_config, bool(bundle.classifier))
    normaliser = FeatureNormaliser(bundle.feature_config)
    detector, classifier = MovementDetector(bundle), MovementClassifier(bundle, sample_rate)
    clock = ClockRow(generate_uid(), "bench", STDIN, None, 0, USER)
    batch = RowBatch(StreamRow(None, bundle.identity, bundle.kinds, "bench"))
    audio_s, last_commit_s, worst_buffer_s, movement_count = 0.0, 0.0, 0.0, 0
    with (
        TemporaryDirectory(prefix="cudlog-", dir=directory) as temporary_directory,
        DeviceStore(Path(temporary_directory, "bench.db")) as store,
    ):
        for buffer in _split_into_buffers(audio, round(buffer_s * sample_rate)):
            buffer_start_s, result = time.perf_counter(), Heard()
            audio_s += len(buffer) / sample_rate
            with time_stage(_SPECTROGRAM):
                spectra = spectrogram.feed(buffer)
            if any(len(part.power) for part in spectra):
                with time_stage(_NORMALISER):
                    blocks = normaliser.feed(spectra)
                with time_stage(_DETECTOR):
                    result = classifier.feed(spectra, blocks, detector.feed(blocks))
            with time_stage(_STORE):
                batch.add_result(result)
                if audio_s - last_commit_s >= CHUNK_S:
                    store.commit(clock, [batch])
                    last_commit_s = audio_s
            movement_count += len(result.movements)
            worst_buffer_s = max(worst_buffer_s, time.perf_counter() - buffer_start_s)
    cpu_s["total"] = sum(cpu_s.values())
    return BenchmarkResult(
        audio_s=round(audio_s, 1),
        jaw_movements=movement_count,
        cpu_ms_per_s={name: round(1000 * time_s / audio_s, 4) for name, time_s in cpu_s.items()},
        worst_buffer_ms=round(1000 * worst_buffer_s, 1),
        peak_memory_mb=read_peak_memory_mb(),
    )


def measure_recognition_ms_per_s(bundle: Bundle) -> float:
    """Return the CPU time of recognition alone, on benchmark audio."""
    sample_rate = _COMPARISON_SAMPLE_RATE
    samples = np.concatenate(list(generate_benchmark_audio(CHUNK_S, sample_rate)))
    recogniser = Recogniser(sample_rate, bundle)
    recogniser.feed(samples)  # not timed: the first buffer finalises fewer movements
    times_s = []
    for _ in range(3):
        start_s = time.process_time()
        recogniser.feed(samples)
        times_s.append(time.process_time() - start_s)
    return 1000 * min(times_s) * sample_rate / len(samples)


def _split_into_buffers(audio: Iterable[SampleArray], length: int) -> Iterator[SampleArray]:
    remainder: SampleArray = np.zeros(0, np.int16)
    for block in audio:
        samples = np.concatenate([remainder, block])
        *buffers, remainder = np.split(samples, range(length, len(samples) + 1, length))
        yield from buffers
    if len(remainder):
        yield remainder
