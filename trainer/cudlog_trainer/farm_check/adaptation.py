"""Adaptation as a job. It runs in a child process, so the caller never imports TensorFlow."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from cudlog.cli import EXTRAS, format_missing_extra
from cudlog.errors import DataError, OutputError
from cudlog.system.output_files import check_output_directory
from cudlog_herd.store.database import HerdConnection, open_herd
from cudlog_trainer.farm_check import adaptation_process
from cudlog_trainer.farm_check.adaptation_process import AdaptationRequest
from cudlog_trainer.farm_check.adaptation_results import (
    RESULT_FILE_NAME,
    AdaptationResult,
    AdaptationStatus,
    get_models_directory,
    list_adapted_directories,
)
from cudlog_trainer.farm_check.training import list_labelled_records, select_held_out

__all__ = [
    "AdaptationJob",
    "AdaptationResult",
    "AdaptationStatus",
    "check_adaptation",
    "read_last_status",
    "start_adaptation",
]

_MAX_MESSAGE_LENGTH = 300


class AdaptationJob:
    """A running child process. Any thread may call its methods."""

    def __init__(self, request: AdaptationRequest) -> None:
        self._status = AdaptationStatus("running", 0.0, "Starting.")
        self._is_cancelled = False
        argument = msgspec.json.encode(request).decode()
        # -P keeps the user's working directory out of the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", adaptation_process.__name__, argument],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "TQDM_DISABLE": "1"},
        )
        self._reader = threading.Thread(target=self._read_statuses, daemon=True)
        self._reader.start()

    def get_status(self) -> AdaptationStatus:
        return self._status

    def cancel(self) -> None:
        """End the process, and wait for that. A job that has ended keeps its status."""
        self._is_cancelled = True
        self._process.kill()
        self.wait()

    def wait(self, timeout_s: float | None = None) -> AdaptationStatus:
        self._reader.join(timeout_s)
        return self._status

    def _read_statuses(self) -> None:
        last_line = b""
        with self._process as process:
            for line in process.stdout or ():
                try:
                    self._status = msgspec.json.decode(line, type=AdaptationStatus)
                except msgspec.DecodeError, UnicodeDecodeError:  # a log message or a traceback
                    last_line = line.strip() or last_line
        if self._status.state != "running":
            return
        if self._is_cancelled:
            self._status = AdaptationStatus("cancelled", self._status.fraction, "Cancelled.")
            return
        cause = last_line.decode(errors="replace")[-_MAX_MESSAGE_LENGTH:]
        if process.returncode < 0 or not cause:
            cause = "it may have run out of memory. Close other programs, and try again."
        message = f"Training ended with exit status {process.returncode}: {cause}"
        self._status = AdaptationStatus("failed", self._status.fraction, message)


def check_adaptation(herd: HerdConnection) -> str | None:
    """Return why an adaptation cannot start, or None if it can."""
    if not find_spec("tensorflow"):
        return f"Adaptation needs TensorFlow. {format_missing_extra(EXTRAS['tensorflow'])}"
    label_counts = [len(labels) for _, labels in list_labelled_records(herd)]
    try:
        select_held_out(label_counts, [True] * len(label_counts))
    except DataError as error:
        return str(error)
    return None


def start_adaptation(
    herd_path: Path,
    output_directory: Path | None = None,
    parent_model: str | None = None,
    steps: int | None = None,
) -> AdaptationJob:
    """Start to fine-tune on the answered excerpts. Raises DataError or OutputError.

    The bundle is written to a new numbered directory beside the database, or to `output_directory`,
    which must be empty. `parent_model` defaults to the adapted model in use, or else to `default`.
    """
    with open_herd(herd_path) as herd:
        if reason := check_adaptation(herd):
            raise DataError(reason)
    check_output_directory(output_directory or get_models_directory(herd_path))
    if output_directory and any(output_directory.glob("*")):
        raise OutputError(f"output_directory {output_directory} is not empty. Name a new one.")
    directory = str(output_directory.absolute()) if output_directory else None
    return AdaptationJob(AdaptationRequest(str(herd_path), directory, parent_model, steps))


def read_last_status(herd_path: Path) -> AdaptationStatus | None:
    """Return the result of the newest adaptation in the database's models directory."""
    for directory in list_adapted_directories(herd_path).values():
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            data = (directory / RESULT_FILE_NAME).read_bytes()
            return msgspec.json.decode(data, type=AdaptationStatus)
    return None
