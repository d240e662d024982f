"""Runs tasks on a Dask cluster, whose workers read the recordings and return the results.

This process only connects to the scheduler. It listens on no port.
"""

import logging
import os
import socket
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from pathlib import Path
from typing import Any

import dask
import distributed

from cudlog.batch.process_pool import WorkerError
from cudlog.errors import CudlogError

_RESULT_POLL_S = 0.02  # short compared with the analysis of one recording
_WORKER_POLL_S = 1.0  # each poll is a round trip to the scheduler
_TASKS_PER_THREAD = 2  # one running and one queued; more would accumulate results on the workers
_RESUME_HINT = "and run the command again to resume."
_INSTALL_HINT = "Install this version of cudlog, with its dask extra, throughout the cluster."


def map_on_cluster[Result](
    address: str, function: Callable[..., Result], tasks: Sequence[tuple[Path, Any]]
) -> Generator[tuple[Path, Result | WorkerError]]:
    """Yield the path of each task with the result of `function(*task)`, in order of completion.

    Dask retries the tasks of a worker that dies. Raises WorkerError if the cluster is unusable.
    """
    # Dask logs a traceback or a warning for conditions that are reported here in one line.
    logging.disable()
    warnings.filterwarnings("ignore", category=distributed.versions.VersionMismatchWarning)
    timeout_s = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        distributed.comm.resolve_address(address)  # a Client that fails here cannot be closed
        client = distributed.Client(address, timeout=timeout_s, set_as_default=False)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise WorkerError(
            f"Cannot reach a Dask scheduler at {address} ({_summarise_error(error)}). "
            "Check that it is running, and give its address as tcp://HOST:8786."
        ) from error
    try:
        yield from _ClusterSession(client, address, timeout_s).map_tasks(function, tasks)
    except (OSError, CancelledError, distributed.TimeoutError) as error:
        raise WorkerError(
            f"Lost the Dask scheduler at {address}. Start it, {_RESUME_HINT}"
        ) from error
    finally:
        with suppress(OSError, distributed.TimeoutError):
            client.close(timeout=_WORKER_POLL_S)


class _ClusterSession:
    def __init__(self, client: Any, address: str, timeout_s: float) -> None:
        self._client, self._address, self._timeout_s = client, address, timeout_s
        self._version = version("cudlog")
        self._verified_workers: set[str] = set()
        self._thread_count = 0
        self._last_poll_s, self._last_worker_seen_s = -_WORKER_POLL_S, time.monotonic()

    def map_tasks[Result](
        self, function: Callable[..., Result], tasks: Sequence[tuple[Path, Any]]
    ) -> Generator[tuple[Path, Result | WorkerError]]:
        self._verify_install("scheduler", self._address, self._client.run_on_scheduler)
        self._poll_workers()
        # As the result of a task, the function and its model are sent to each worker only once.
        function_future = self._client.submit(partial, function, pure=False)
        submit = partial(self._client.submit, _run_remote_task, function_future, pure=False)
        queued_tasks, path_by_future = iter(tasks), dict[Any, Path]()
        while True:
            self._poll_workers()
            free_slots = _TASKS_PER_THREAD * max(self._thread_count, 1) - len(path_by_future)
            for path, argument in islice(queued_tasks, max(free_slots, 0)):
                size = _get_readable_size(path)
                path_by_future[submit(str(path.absolute()), argument, size, self._version)] = path
            if not path_by_future:
                return
            future = next((future for future in path_by_future if future.done()), None)
            if future is None:
                time.sleep(_RESULT_POLL_S)
            elif (result := self._fetch_result(future, path_by_future[future])) is not None:
                yield path_by_future.pop(future), result

    def _fetch_result(self, future: Any, path: Path) -> Any:
        """Return None if the result must be recomputed because its worker has just died."""
        try:
            return future.result(timeout=self._timeout_s)
        except distributed.TimeoutError:
            return None
        except distributed.KilledWorker:
            return WorkerError(
                f"{path}: every worker that started it died, possibly out of memory. "
                "See the workers' logs, or analyse it without --cluster."
            )
        except CudlogError, CancelledError:
            raise
        except Exception as error:
            self._poll_workers(force=True)  # the likeliest cause is a new worker without cudlog
            raise WorkerError(
                f"The cluster failed on {path} ({_summarise_error(error)}). {_INSTALL_HINT}"
            ) from error

    def _poll_workers(self, force: bool = False) -> None:
        """Dask itself would wait indefinitely for workers, or for an unresponsive scheduler."""
        if not force and time.monotonic() - self._last_poll_s < _WORKER_POLL_S:
            return
        if self._client.status != "running":
            raise ConnectionError
        threads_by_worker = self._client.nthreads(callback_timeout=self._timeout_s)
        self._thread_count, self._last_poll_s = sum(threads_by_worker.values()), time.monotonic()
        for worker in threads_by_worker.keys() - self._verified_workers:
            with suppress(OSError):  # the worker has died since the poll
                self._verify_install("worker", worker, partial(self._run_on_worker, worker))
                self._verified_workers.add(worker)
        if threads_by_worker:
            self._last_worker_seen_s = self._last_poll_s
        elif self._last_poll_s - self._last_worker_seen_s > self._timeout_s:
            raise WorkerError(
                f"The cluster at {self._address} has had no workers for {self._timeout_s:g} s. "
                f"Start some with `dask worker {self._address}`, {_RESUME_HINT}"
            )

    def _run_on_worker(self, worker: str, *arguments: Any, **options: Any) -> Any:
        return self._client.run(*arguments, workers=[worker], **options)[worker]

    def _verify_install(self, role: str, address: str, run_remotely: Callable[..., str]) -> None:
        # Only a standard-library function can be unpickled on a machine that lacks cudlog.
        try:
            remote_version = run_remotely(version, "cudlog", callback_timeout=self._timeout_s)
        except PackageNotFoundError as error:
            raise WorkerError(f"The {role} at {address} lacks cudlog. {_INSTALL_HINT}") from error
        _check_version(f"The {role} at {address}", remote_version, self._version)


def _check_version(machine: str, actual: str, expected: str) -> None:
    if actual != expected:
        raise WorkerError(f"{machine} runs cudlog {actual}, not {expected}. {_INSTALL_HINT}")


def _run_remote_task(
    function: Callable[..., Any],
    path_name: str,
    argument: Any,
    expected_size: int | None,
    expected_version: str,
) -> Any:
    """Runs on a worker, which may have joined since the last poll."""
    machine, path = f"The worker on {socket.gethostname()}", Path(path_name)
    _check_version(machine, version("cudlog"), expected_version)
    if (size := _get_readable_size(path)) != expected_size:
        fault = "cannot read" if size is None else "has a file of another size at"
        raise WorkerError(
            f"{machine} {fault} {path}. Mount the recordings at the same path on every machine."
        )
    return function(path, argument)


def _get_readable_size(path: Path) -> int | None:
    return path.stat().st_size if os.access(path, os.R_OK) else None


def _summarise_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
