"""Runs a planned batch, and writes its database rows and label tracks.

Each recording is stored in one transaction, and a stored recording is skipped, so an interrupted
batch resumes when it is run again. Only this process writes.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cudlog.audio.recording import Recording
from cudlog.batch.options import BatchOptions
from cudlog.batch.planning import BatchPlan, format_file_error
from cudlog.batch.start_times import RecordingInfo
from cudlog.batch.storage import BatchStorage
from cudlog.batch.tracks import save_track
from cudlog.batch.worker import TaskOptions, TaskResult, run_task
from cudlog.errors import AudioError, CudlogError, DataError, StoreError
from cudlog.recognition.file_recognition import ProgressCallback, RecordingAnalysis
from cudlog.store.recordings import RecordingKey, RecordingSettings
from cudlog.store.writer import DeviceStore


@dataclass(frozen=True)
class RecordingOutcome:
    info: RecordingInfo
    """Its start is the one that was stored."""
    analysis: RecordingAnalysis | None = None
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    is_skipped: bool = False
    """It was already stored with these settings."""
    is_withdrawn: bool = False


def run_batch(
    plan: BatchPlan, on_progress: ProgressCallback | None = None
) -> Generator[RecordingOutcome]:
    """Yield the outcome of each recording once it is saved, in order of completion.

    `on_progress` reports on the current recording, and only if there is one job. Raises
    CudlogError if the database or the workers fail.
    """
    options = plan.options
    if not plan.recordings:
        return
    with ExitStack() as stack:
        storage = fingerprints = None
        if options.database_path:
            store = stack.enter_context(DeviceStore(options.database_path))
            storage = BatchStorage(store, options, len(plan.recordings))
            fingerprints = frozenset(storage.index.skippable_fingerprints)
        tasks = [(info.path, _plan_task(info, options, storage)) for info in plan.recordings]
        function = partial(run_task, options.bundle, fingerprints)
        results = stack.enter_context(closing(_map_tasks(function, tasks, options, on_progress)))
        info_by_path = {info.path: info for info in plan.recordings}
        for path, result in results:
            info = info_by_path[path]
            if isinstance(result, Exception):
                yield RecordingOutcome(info, error=format_file_error(result, path))
                continue
            try:
                outcome = _save_result(info, result, options, storage)
            except StoreError:
                raise  # every later recording would fail too
            except (CudlogError, OSError) as error:
                outcome = RecordingOutcome(info, error=format_file_error(error, path))
            yield outcome


def _map_tasks(
    function: Callable[..., TaskResult | Exception],
    tasks: Sequence[tuple[Path, TaskOptions]],
    options: BatchOptions,
    on_progress: ProgressCallback | None,
) -> Generator[tuple[Path, TaskResult | Exception]]:
    """Yield the path of each task with the result of `function(*task)`."""
    if options.cluster_address:
        from cudlog.batch.cluster import map_on_cluster  # needs the dask extra

        return map_on_cluster(options.cluster_address, function, tasks)
    if options.job_count > 1 and len(tasks) > 1:
        from cudlog.batch.process_pool import map_in_processes  # multiprocessing loads slowly

        return map_in_processes(options.job_count, function, tasks)
    return ((task[0], function(*task, on_progress)) for task in tasks)


def _plan_task(
    info: RecordingInfo, options: BatchOptions, storage: BatchStorage | None
) -> TaskOptions:
    track_path = options.get_track_path(info.path)
    lacks_track = track_path is not None and not track_path.exists()
    if not storage or not storage.index.skippable_fingerprints:
        return TaskOptions(options.channel, skip_if_stored=False)
    if not (options.replace or lacks_track or storage.can_restore):
        return TaskOptions(options.channel, skip_if_stored=True)
    # The channel and the need for an analysis depend on stored settings, which a worker cannot
    # query. `_save_result` reports any error.
    with suppress(AudioError, OSError), Recording(info.path, options.channel) as recording:
        try:
            change = storage.plan_change(info, recording.compute_fingerprint())
        except DataError:
            return TaskOptions(options.channel, skip_if_stored=True)
        if change.previous:
            channel = options.channel or change.previous.key.channel
            has_output = change.needs_write or track_path is not None
            return TaskOptions(channel, not lacks_track and (change.keeps_model or not has_output))
    return TaskOptions(options.channel, skip_if_stored=False)


def _save_result(
    info: RecordingInfo, result: TaskResult, options: BatchOptions, storage: BatchStorage | None
) -> RecordingOutcome:
    analysis, track_path = result.analysis, options.get_track_path(info.path)
    warnings: list[str] = []
    if storage is None:
        if analysis and track_path:
            warnings += save_track(track_path, analysis, None, options.replace)
        return RecordingOutcome(info, analysis, warnings=warnings)

    key = RecordingKey(result.fingerprint, result.channel)
    change, original = storage.plan_change(info, key.fingerprint), None
    previous, warnings = change.previous, [change.warning] if change.warning else []
    if analysis and not previous and (match := storage.find_original(info, key, analysis)):
        original, change = match[0], replace(change, settings=match[1])
        warnings.append(
            f"{info.path} has audio of the stored {original.stream.name}, and counts instead of "
            "it. To undo that, see `cudlog recordings`."
        )
    may_replace = not change.keeps_model and (options.replace or not previous)
    if analysis and track_path and (may_replace or not track_path.exists()):
        source = previous or original
        stored_labels = storage.iter_stored_labels(source) if source else None
        warnings += save_track(track_path, analysis, stored_labels, options.replace)
    elif not change.needs_write:
        analysis = None
    if change.needs_write:
        storage.save_change(info, key, change, None if change.keeps_model else analysis, original)
        if previous and (change.keeps_model or not analysis):
            model = previous.stream.model
            warnings.append(f"Updated {info.path}, and kept its movements from the model {model}.")
    elif previous:
        storage.update_path(previous, info.path)
    return RecordingOutcome(
        _apply_stored_start(info, change.settings),
        analysis,
        warnings=warnings,
        is_skipped=not analysis and not change.needs_write,
        is_withdrawn=bool(previous and previous.is_withdrawn and not change.restores),
    )


def _apply_stored_start(info: RecordingInfo, settings: RecordingSettings) -> RecordingInfo:
    if settings.start_utc is None or (info.start and info.start.timestamp() == settings.start_utc):
        return info
    start = datetime.fromtimestamp(settings.start_utc, info.start.tzinfo if info.start else UTC)
    return replace(info, start=start, start_warning=None)
