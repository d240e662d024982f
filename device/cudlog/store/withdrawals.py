"""Withdrawals of recordings in a device database. A withdrawal deletes nothing."""

import sqlite3

from cudlog.store.rows import compute_next_revision


def get_withdrawals_source(connection: sqlite3.Connection) -> str:
    """Return SQL to join in place of `withdrawals`, which a database in format 1 lacks."""
    query = "SELECT 1 FROM pragma_table_info('withdrawals') WHERE name = 'withdrawn'"
    if connection.execute(query).fetchone():
        return "withdrawals"
    return "(SELECT NULL AS clock, NULL AS withdrawn, NULL AS revision)"


def store_withdrawal(connection: sqlite3.Connection, clock_uid: str, withdrawn: bool) -> None:
    """Withdraw or restore a recording, inside the caller's transaction."""
    clock_id, revision = connection.execute(
        "SELECT c.id, max(c.revision, coalesce(w.revision, 0))"
        " FROM clocks c LEFT JOIN withdrawals w ON w.clock = c.id WHERE c.uid = ?",
        (clock_uid,),
    ).fetchone()
    connection.execute(
        "INSERT INTO withdrawals (clock, withdrawn, revision) VALUES (?, ?, ?) ON CONFLICT (clock)"
        " DO UPDATE SET withdrawn = excluded.withdrawn, revision = excluded.revision",
        (clock_id, withdrawn, compute_next_revision(revision)),
    )
