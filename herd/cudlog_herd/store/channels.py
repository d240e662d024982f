"""The other channels of a stream: those of the same run, or of the same audio file."""

import sqlite3

# A recording's fingerprint is HASH/CHANNEL, and ":" is the character after the digits.
_QUERY = """
    SELECT o.key FROM streams s CROSS JOIN streams o ON o.clock = s.clock
    WHERE s.key = :key AND o.channel != s.channel
    UNION
    SELECT o.key FROM streams s CROSS JOIN recordings r ON r.clock = s.clock
    CROSS JOIN recordings p ON p.fingerprint > rtrim(r.fingerprint, '0123456789')
        AND p.fingerprint < rtrim(r.fingerprint, '0123456789') || ':'
    CROSS JOIN streams o ON o.clock = p.clock
    WHERE s.key = :key AND p.fingerprint != r.fingerprint"""


def list_other_channels(herd: sqlite3.Connection, stream_key: str) -> list[str]:
    """Return the keys of the streams that share the sample clock of this one."""
    return [key for (key,) in herd.execute(_QUERY, {"key": stream_key})]


def list_other_channel_animals(herd: sqlite3.Connection, block_id: int) -> set[str]:
    """Return the animals on the other channels, on the block's day."""
    key, day = herd.execute("SELECT stream, day FROM blocks WHERE id = ?", (block_id,)).fetchone()
    query = (
        "SELECT a.animal FROM blocks b CROSS JOIN shares a ON a.block = b.id"
        " WHERE b.stream = ? AND b.day = ?"
    )
    return {
        animal
        for other_key in list_other_channels(herd, key)
        for (animal,) in herd.execute(query, (other_key, day))
    }
