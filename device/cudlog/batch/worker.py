"""The work on one recording that can run in another process. It writes nothing."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cudlog.audio.recording import Recording
from cudlog.errors import CudlogError
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.file_recognition import (
    ProgressCallback,
    RecordingAnalysis,
    analyse_recording,
)


class TaskOptions(NamedTuple):
    channel: int | None
    skip_if_stored: bool


@dataclass(frozen=True)
class TaskResult:
    fingerprint: str
    """Empty if the batch has no database."""
    channel: int = 1
    analysis: RecordingAnalysis | None = None
    """None if the recording was skipped."""


def run_task(
    bundle: Bundle,
    stored_fingerprints: Container[str] | None,
    path: Path,
    options: TaskOptions,
    on_progress: ProgressCallback | None = None,
) -> TaskResult | Exception:
    """Analyse the recording at `path`. An error that affects only this file is returned.

    `stored_fingerprints` is None if the batch has no database, and then nothing is hashed. The
    worker does the hashing so that it runs in parallel, and each file is read only once.
    """
    has_database = stored_fingerprints is not None
    try:
        with Recording(path, options.channel) as recording:
            if (
                options.skip_if_stored
                and stored_fingerprints
                and recording.compute_fingerprint() in stored_fingerprints
            ):
                return TaskResult(recording.compute_fingerprint())
            analysis = analyse_recording(recording, bundle, on_progress, hash_content=has_database)
            fingerprint = recording.compute_fingerprint() if has_database else ""
            return TaskResult(fingerprint, recording.channel or 1, analysis)
    except (CudlogError, OSError) as error:
        return error
