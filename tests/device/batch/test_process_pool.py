import multiprocessing
import os

import pytest

from cudlog.batch.process_pool import WorkerError, map_in_processes

pytestmark = pytest.mark.slow


def test_map_in_processes_reports_dead_worker():
    with pytest.raises(WorkerError, match="worker process died"):
        list(map_in_processes(1, os._exit, [(9,)]))


def test_map_in_processes_reports_worker_killed_with_large_result_pending():
    other_children = set(multiprocessing.active_children())
    # The second result exceeds the pipe's buffer, so it cannot be sent while nothing reads it.
    results = map_in_processes(1, bytes, [(1,), (3_000_000,)])
    next(results)
    (worker,) = set(multiprocessing.active_children()) - other_children
    worker.join(0.2)
    worker.kill()
    with pytest.raises(WorkerError, match="worker process died"):
        next(results)
