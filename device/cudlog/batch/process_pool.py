"""Local worker processes that never outlive the batch.

Each worker has its own pipe. The pools of concurrent.futures and loky share one, and hang if a
worker is killed while it sends a large result.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from cudlog.errors import CudlogError


class WorkerError(CudlogError):
    """A worker process or a cluster has failed."""


def map_in_processes[Result](
    process_count: int, function: Callable[..., Result], tasks: Sequence[tuple[Path, Any]]
) -> Generator[tuple[Path, Result]]:
    """Yield the path of each task with the result of `function(*task)`, in order of completion."""
    queued_tasks, path_by_pipe = iter(tasks), dict[Any, Path]()

    def dispatch_task(pipe: Any) -> None:
        if task := next(queued_tasks, None):
            pipe.send(task)
            path_by_pipe[pipe] = task[0]

    with _start_workers(min(process_count, len(tasks))) as pipes:
        try:
            for pipe in pipes:
                pipe.send(function)
                dispatch_task(pipe)
            while path_by_pipe:
                ready_pipe: Any = wait(list(path_by_pipe))[0]
                completed = path_by_pipe.pop(ready_pipe), ready_pipe.recv()
                dispatch_task(ready_pipe)
                yield completed
        except (EOFError, OSError) as error:
            raise WorkerError(
                "A worker process died, possibly out of memory. "
                f"To resume, run the command again with fewer than {process_count} --jobs."
            ) from error


@contextmanager
def _start_workers(process_count: int) -> Iterator[list[Any]]:
    """Yield a pipe to each new worker. The workers are killed on exit."""
    # A forked worker would inherit the open database and its lock.
    context = multiprocessing.get_context("spawn")
    pipes = []
    with ExitStack() as stack:
        # Only the parent handles Ctrl-C. The workers inherit SIG_IGN while they start.
        previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            for _ in range(process_count):
                parent_pipe, worker_pipe = context.Pipe()
                process = context.Process(target=_run_worker, args=(worker_pipe,), daemon=True)
                process.start()
                stack.callback(process.join)
                stack.callback(process.kill)
                worker_pipe.close()
                pipes.append(parent_pipe)
        finally:
            signal.signal(signal.SIGINT, previous_handler)
        yield pipes


def _run_worker(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # not inherited on Windows
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        function = pipe.recv()
        while True:
            pipe.send(function(*pipe.recv()))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
