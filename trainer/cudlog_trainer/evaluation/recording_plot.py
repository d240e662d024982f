"""The plot of an interval of a recording: waveform, spectrogram, movements and labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import signal

from cudlog.arrays import Float32Array
from cudlog.audio.recording import Recording
from cudlog.audio.samples import convert_to_float32
from cudlog.errors import DataError
from cudlog.formats.labels import Label, find_track_files, read_track
from cudlog.movements import BITE, CHEW, CHEW_BITE, JawMovement
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.file_recognition import select_channel
from cudlog.recognition.recogniser import Recogniser
from cudlog_trainer.data.datasets import match_label_tracks

# Okabe and Ito's palette, which readers with colour blindness can distinguish.
KIND_COLOURS = {BITE: "#d55e00", CHEW: "#56b4e9", CHEW_BITE: "#009e73"}
OTHER_KIND_COLOURS = ("#cc79a7", "#e69f00", "#0072b2", "#999999")
SPECTROGRAM_WINDOW_S, SPECTROGRAM_MAX_HZ, SPECTROGRAM_RANGE_DB = 0.023, 8000, 85
WAVEFORM_COLUMNS = 3000  # two for each pixel
MAX_CONFIDENCE_TEXTS = 45  # more would overlap
RECOGNISER_LATENCY_S = 5  # an upper bound: all earlier movements are final


@dataclass(frozen=True)
class _Excerpt:
    start_s: float
    samples: Float32Array
    sample_rate: int
    movements: list[JawMovement]

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.sample_rate

    def overlaps(self, event: Label | JawMovement) -> bool:
        return event.end_s > self.start_s and event.start_s < self.end_s


def draw_recording(
    path: Path,
    bundle: Bundle,
    start_s: float,
    end_s: float,
    channel: int | None = None,
    labels_path: Path | None = None,
    on_warning: Callable[[str], object] | None = None,
) -> Figure:
    """Draw an interval. Raises DataError if the recording ends before `start_s`.

    `labels_path` is a label track or its directory. By default, a track of the same name is used
    if there is one in the recording's directory or in ../labels.
    """
    track_path = _find_track(path, labels_path)
    with Recording(path, channel) as recording:
        channel = select_channel(recording, bundle)
        labels = read_track(track_path, recording=path, channel=channel) if track_path else None
        excerpt = _read_excerpt(recording, bundle, start_s, end_s)
    if on_warning:
        for warning in recording.warnings:
            on_warning(warning)
    figure = Figure(figsize=(15, 7), dpi=100, layout="constrained")
    figure.suptitle(f"{path.name}, model {bundle.identity}", parse_math=False)
    waveform_axes, spectrogram_axes, event_axes = figure.subplots(
        3, sharex=True, height_ratios=(2, 4, 1.3)
    )
    _draw_waveform(waveform_axes, excerpt)
    _draw_spectrogram(spectrogram_axes, excerpt)
    _draw_events(event_axes, excerpt, labels)
    event_axes.set(xlim=(excerpt.start_s, excerpt.end_s), xlabel="Seconds")
    return figure


def _find_track(audio_path: Path, labels_path: Path | None) -> Path | None:
    if labels_path and not labels_path.is_dir():
        return labels_path
    default_directories = [audio_path.parent, audio_path.resolve().parent.parent / "labels"]
    for directory in filter(Path.is_dir, [labels_path] if labels_path else default_directories):
        if track_path := match_label_tracks(find_track_files(directory).paths, [audio_path])[0]:
            return track_path
    if labels_path:
        raise DataError(f"--labels {labels_path} has no track {audio_path.stem}.txt. Add one.")
    return None


def _read_excerpt(recording: Recording, bundle: Bundle, start_s: float, end_s: float) -> _Excerpt:
    """Recognise from the start of the recording, so that the movements equal those of `analyze`."""
    segments, movements, offset = [], [], 0
    sample_rate = recording.sample_rate
    start, stop = round(start_s * sample_rate), round(end_s * sample_rate)
    recogniser = Recogniser(sample_rate, bundle)
    for block in recording.read_blocks():
        movements += recogniser.feed(block).movements
        segment = block[max(0, start - offset) : max(0, stop - offset)]
        segments.append(convert_to_float32(segment).copy())
        offset += len(block)
        if offset > (end_s + RECOGNISER_LATENCY_S) * sample_rate:
            break
    movements += recogniser.finish().movements
    if sum(map(len, segments)) < sample_rate // 10:
        raise DataError(
            f"{recording.path} ends at {offset / sample_rate:.1f} s, but --from is {start_s:g}. "
            "Give an earlier time."
        )
    return _Excerpt(start_s, np.concatenate(segments), sample_rate, movements)


def _draw_waveform(axes: Axes, excerpt: _Excerpt) -> None:
    width = max(1, len(excerpt.samples) // WAVEFORM_COLUMNS)
    columns = excerpt.samples[: len(excerpt.samples) // width * width].reshape(-1, width)
    times_s = np.linspace(excerpt.start_s, excerpt.end_s, len(columns))
    axes.fill_between(times_s, columns.min(axis=1), columns.max(axis=1), color="#333", lw=0.4)
    axes.set_ylabel("Amplitude")


def _draw_spectrogram(axes: Axes, excerpt: _Excerpt) -> None:
    window = round(SPECTROGRAM_WINDOW_S * excerpt.sample_rate)
    frequencies_hz, _, power = signal.spectrogram(
        excerpt.samples, excerpt.sample_rate, "hann", window, window // 2
    )
    mask = frequencies_hz <= SPECTROGRAM_MAX_HZ
    level_db = 10 * np.log10(power[mask] + 1e-20)
    min_db = level_db.max() - SPECTROGRAM_RANGE_DB
    extent = (excerpt.start_s, excerpt.end_s, 0, frequencies_hz[mask][-1] / 1000)
    axes.imshow(level_db, "magma", aspect="auto", origin="lower", extent=extent, vmin=min_db)
    axes.set_ylabel("kHz")


def _draw_events(axes: Axes, excerpt: _Excerpt, labels: Sequence[Label] | None) -> None:
    movements = list(filter(excerpt.overlaps, excerpt.movements))
    rows: dict[str, Sequence[Label | JawMovement]] = {"Recognised": movements}
    if labels is not None:
        rows["Labelled"] = list(filter(excerpt.overlaps, labels))
    other_kinds = sorted({event.kind for row in rows.values() for event in row} - {*KIND_COLOURS})
    colours = KIND_COLOURS | dict(zip(other_kinds, cycle(OTHER_KIND_COLOURS)))
    for row_index, row in enumerate(rows.values()):
        axes.broken_barh(
            [(event.start_s, max(event.end_s - event.start_s, 0.03)) for event in row],
            (row_index - 0.4, 0.8),
            facecolors=[colours[event.kind] for event in row],
            edgecolor="white",
        )
    if len(movements) <= MAX_CONFIDENCE_TEXTS:
        for movement in movements:
            midpoint_s, text = (movement.start_s + movement.end_s) / 2, f"{movement.confidence:.0%}"
            axes.text(midpoint_s, 0, text, ha="center", va="center", size=8, clip_on=True)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    patches = [
        Patch(color=colour, label=kind.replace("$", r"\$")) for kind, colour in colours.items()
    ]
    axes.legend(
        handles=patches, ncols=8, loc="upper right", bbox_to_anchor=(1, -0.25), frameon=False
    )
