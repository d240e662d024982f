"""Suppression of the diagnostics that native libraries write to file descriptor 2."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Threads share the descriptor: the first to enter redirects it, and the last to exit restores it.
_lock = threading.Lock()
_entry_count = 0
_saved_descriptor = -1


@contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Redirect descriptor 2 to the null device. Native libraries bypass `sys.stderr`."""
    global _entry_count, _saved_descriptor
    with _lock:
        if not _entry_count:
            _saved_descriptor = os.dup(2)
            with Path(os.devnull).open("wb") as null_device:
                os.dup2(null_device.fileno(), 2)
        _entry_count += 1
    try:
        yield
    finally:
        with _lock:
            _entry_count -= 1
            if not _entry_count:
                os.dup2(_saved_descriptor, 2)
                os.close(_saved_descriptor)
