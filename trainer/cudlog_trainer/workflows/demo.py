"""The demo: recognition of one recording, then the report on a simulated herd."""

import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cudlog.audio.recording import Recording
from cudlog.batch.options import BatchOptions
from cudlog.formats.labels import write_track
from cudlog.recognition.bundle import Bundle, load_bundle
from cudlog.recognition.file_recognition import RecordingAnalysis, analyse_recording
from cudlog.store.connection import connect
from cudlog.store.recording_paths import write_recording_path
from cudlog.store.recordings import RecordingKey, RecordingSettings, write_recording
from cudlog.store.rows import USER
from cudlog.store.writer import DeviceStore
from cudlog.system.output_files import check_output_file, open_output_file
from cudlog_herd.alerts.assessment import Assessment
from cudlog_herd.audio_catalogue.registration import refresh_catalogue
from cudlog_herd.bouts import Bout, build_movement_arrays, find_bouts
from cudlog_herd.farm import read_farm
from cudlog_herd.report import SIMULATED_MODEL
from cudlog_herd.report.output_file import check_report_path, write_report
from cudlog_herd.report.render import render_report
from cudlog_herd.report.view_model import build_report_view
from cudlog_herd.store.database import open_herd
from cudlog_herd.sync.sources import merge_sources
from cudlog_trainer.data.generated_files import GeneratedFiles
from cudlog_trainer.simulation import demo as scenario

RECORDING_NAME = "simulated-cow.wav"
TRACK_NAME = "found-movements.txt"
HERD_NAME = "simulated-herd.db"
REPORT_NAME = "report.html"
# Checksums of the recordings and tracks that the demo wrote, to detect a user's later edits.
CHECKSUMS_NAME = ".cudlog-demo-checksums"
# The simulated recording and its track from release 0.1.0, which saved no checksums.
RELEASED_CHECKSUMS = b"59e0ec17a7383ad9 1a7ff5b3a370a30c "
_GENERATED_FILES = GeneratedFiles(CHECKSUMS_NAME, RELEASED_CHECKSUMS)
_RECORDER_NAME = "cudlog-demo-recorder"
_USER_INPUT_TABLES = ("assignments", "coefficients", "corrections", "answers")


@dataclass(frozen=True)
class DemoRecognition:
    """The result of recognising the demo's recording."""

    bouts: list[Bout]
    elapsed_s: float
    simulated_counts: Counter[str]
    """The true number of movements of each kind. It is empty for a user's recording."""
    path: Path
    key: RecordingKey
    analysis: RecordingAnalysis
    bundle: Bundle


def check_demo_outputs(directory: Path, recording: Path | None, *, replace: bool) -> None:
    """Raise OutputError if the demo cannot write an output, or would destroy a user's file."""
    input_paths = [recording] if recording else []
    check_report_path(directory / REPORT_NAME, replace=replace, input_paths=input_paths)
    for name in (HERD_NAME, TRACK_NAME) if recording else (HERD_NAME, TRACK_NAME, RECORDING_NAME):
        is_generated = _is_simulated_herd if name == HERD_NAME else _GENERATED_FILES.is_unedited
        check_output_file(
            directory / name, replace=replace, is_generated=is_generated, input_paths=input_paths
        )


def run_recognition_demo(
    directory: Path, recording: Path | None, *, replace: bool
) -> DemoRecognition:
    """Recognise `recording`, or a simulated one if it is None, and write the label track."""
    simulated_counts: Counter[str] = Counter()
    if recording is None:
        recording = directory / RECORDING_NAME
        with _GENERATED_FILES.open_output(recording, replace=replace) as path:
            simulated_counts.update(scenario.write_demo_recording(path).kind.tolist())
    start_s, bundle = time.perf_counter(), load_bundle("default")
    with Recording(recording) as audio:
        analysis = analyse_recording(audio, bundle, hash_content=True)
        key = RecordingKey(audio.compute_fingerprint(), audio.channel or 1)
    elapsed_s = time.perf_counter() - start_s

    labels = list(analysis.iter_labels())
    track_path = directory / TRACK_NAME
    with _GENERATED_FILES.open_output(track_path, replace=replace) as path:
        write_track(path, labels)
    bouts = find_bouts(*build_movement_arrays(labels))
    return DemoRecognition(bouts, elapsed_s, simulated_counts, recording, key, analysis, bundle)


def run_herd_demo(directory: Path, recognition: DemoRecognition, *, replace: bool) -> Assessment:
    """Write a simulated herd database that ends now and has the recording, and its report."""
    now_s, herd_path = time.time(), directory / HERD_NAME
    with open_output_file(herd_path, replace=replace, is_generated=_is_simulated_herd) as path:
        write_herd_with_audio(path, recognition, now_s)
    with open_herd(herd_path) as herd:
        view = build_report_view(herd, read_farm(herd), now_s)
        write_report(render_report(view), directory / REPORT_NAME, replace=replace)
    return view.assessment


def write_herd_with_audio(path: Path, recognition: DemoRecognition, now_s: float) -> None:
    """Write the simulated herd, and sync the recording as a user would after `analyze`."""
    span_s = scenario.plan_recording_span(now_s, recognition.analysis.duration_s)
    scenario.write_demo_herd(path, now_s, span_s)
    stream = BatchOptions(recognition.bundle).create_stream_row(recognition.path)
    settings = RecordingSettings(scenario.RECORDED_ANIMAL, _RECORDER_NAME, span_s[0], USER)
    with tempfile.TemporaryDirectory() as directory, open_herd(path) as herd:
        device_path = Path(directory, "recording.db")
        with DeviceStore(device_path) as store, store.begin_transaction() as device:
            results = recognition.analysis.iter_results()
            stored = write_recording(device, recognition.key, stream, settings, results)
            write_recording_path(device, device_path, stored.clock.uid, recognition.path)
        merge_sources(herd, [device_path])
        refresh_catalogue(herd)


def _is_simulated_herd(path: Path) -> bool:
    """Whether a database has only the demo's data. A checksum would change with its daily cache."""
    query = """SELECT min(s.model = ? OR c.device = ?)
        FROM streams s JOIN clocks c ON c.uid = s.clock"""
    try:  # Not `open_herd`, which would migrate a user's database.
        with closing(connect(path, "mode=ro")) as herd:
            tables = {name for (name,) in herd.execute("SELECT name FROM sqlite_schema")}
            has_user_input = any(
                herd.execute(f"SELECT 1 FROM {table}").fetchone()
                for table in tables.intersection(_USER_INPUT_TABLES)
            )
            is_simulated = herd.execute(query, [SIMULATED_MODEL, _RECORDER_NAME]).fetchone()[0]
            return bool(is_simulated) and not has_user_input
    except sqlite3.Error:
        return False
