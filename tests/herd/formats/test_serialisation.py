import numpy as np
import pytest

from cudlog_herd.formats.serialisation import deserialise_tables, serialise_tables

TABLE = np.array([(1, 2.5), (-3, 4.0)], [("count", "<i4"), ("level", "<f4")])


def test_serialised_tables_round_trip():
    metadata, tables = deserialise_tables(serialise_tables({"a": [1]}, rows=TABLE, none=TABLE[:0]))
    assert metadata == {"a": [1]}
    assert {name: table.tolist() for name, table in tables.items()} == {
        "rows": TABLE.tolist(),
        "none": [],
    }


@pytest.mark.parametrize(("ending", "message"), [(b"", "truncated"), (bytes(4), "checksum")])
def test_deserialise_tables_rejects_corrupt_data(ending, message):
    with pytest.raises(ValueError, match=message):
        deserialise_tables(serialise_tables({}, rows=TABLE)[:-4] + ending)
