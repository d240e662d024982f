"""Write transactions that let other commands use the herd database during a long job.

The database keeps SQLite's rollback journal, because WAL mode fails on network drives and read-only
media, and loses commits when the file is copied alone. Readers are then blocked only during a
commit. A waiting writer polls for the lock, so a long job must release it at intervals.
"""

import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable

from cudlog.store.connection import begin_transaction, get_result_code

_MAX_LOCKED_S = 0.5  # with the commit and one poll, a writer waits well under 2 s
_MIN_UNLOCKED_S = 0.12  # SQLite's busy handler polls every 0.1 s


def write_in_batches[Item](
    herd: sqlite3.Connection, items: Iterable[Item], write_item: Callable[[Item], object]
) -> None:
    """Call `write_item` for each item, in short transactions.

    `items` is consumed while no lock is held, so a generator should do the slow work.
    """
    iterator, pending, is_first = iter(items), deque[Item](), True
    while True:
        deadline_s = time.monotonic() + _MIN_UNLOCKED_S
        if not pending:
            for item in iterator:
                pending.append(item)
                if time.monotonic() > deadline_s:
                    break
        if not pending:
            return
        if not is_first:
            time.sleep(max(0, deadline_s - time.monotonic()))
        with begin_transaction(herd):
            deadline_s, is_first = time.monotonic() + _MAX_LOCKED_S, False
            while pending and time.monotonic() < deadline_s:
                write_item(pending.popleft())


def write_if_unlocked[Item](
    herd: sqlite3.Connection, items: Iterable[Item], write_item: Callable[[Item], object]
) -> None:
    """Write cache entries without waiting. Stop if the database is locked, read-only or full."""
    [(timeout_ms,)] = herd.execute("PRAGMA busy_timeout")
    entries = list(items)  # a generator's own queries need the timeout
    herd.execute("PRAGMA busy_timeout = 0")
    try:
        write_in_batches(herd, entries, write_item)
    except sqlite3.OperationalError as error:
        codes = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL
        if get_result_code(error) not in (*codes, sqlite3.SQLITE_CANTOPEN):
            raise
    finally:
        herd.execute(f"PRAGMA busy_timeout = {timeout_ms}")
