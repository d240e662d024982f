"""Compact serialisation of structured arrays, for the herd database and for parcels.

The format is one zlib stream, whose checksum detects corruption. It contains a line of JSON with
the metadata and each table's dtype and row count, followed by the tables. A table is stored as
byte planes (the first byte of every row, then the second, and so on), which compress well.
"""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import StructuredArray

MAX_DATA_BYTES = 64_000_000  # the largest cow-day is 2 MB, and under 1 MB when compressed


def serialise_tables(
    metadata: Mapping[str, Any], compress: bool = True, /, **tables: StructuredArray
) -> bytes:
    """Serialise JSON `metadata` and little-endian arrays. The keyword names are stored."""
    layout = {name: (table.dtype.descr, len(table)) for name, table in tables.items()}
    parts = [json.dumps((metadata, layout), separators=(",", ":")).encode(), b"\n"]
    for table in tables.values():
        parts.append(view_bytes(table).reshape(-1, table.itemsize).T.tobytes())
    # Movement data has no repeated sequences, so a search for them would only cost time.
    compressor = zlib.compressobj(-1 if compress else 0, strategy=zlib.Z_RLE)
    return compressor.compress(b"".join(parts)) + compressor.flush()


def deserialise_tables(data: bytes) -> tuple[dict[str, Any], dict[str, StructuredArray]]:
    """Return the metadata and the tables. Raises ValueError if `data` is corrupt."""
    decompressor = zlib.decompressobj()
    try:
        payload = decompressor.decompress(data, MAX_DATA_BYTES)
    except zlib.error as error:
        raise ValueError("checksum mismatch") from error
    if not decompressor.eof:
        raise ValueError("truncated data")
    offset = payload.index(b"\n") + 1
    tables = {}
    try:
        metadata, layout = json.loads(payload[:offset])
        for name, (columns, row_count) in layout.items():
            dtype = np.dtype([tuple(column) for column in columns])
            planes = np.frombuffer(payload, "u1", row_count * dtype.itemsize, offset)
            tables[name] = planes.reshape(dtype.itemsize, row_count).T.flatten().view(dtype)
            offset += planes.size
    except (AttributeError, OverflowError, RecursionError, TypeError) as error:
        raise ValueError("invalid layout") from error
    return metadata, tables


def view_bytes(table: StructuredArray) -> NDArray[np.uint8]:
    """Return `table` as bytes, which NumPy copies much faster than rows with named fields."""
    return np.ascontiguousarray(table).view(np.uint8)
