import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.formats.table_writer import write_table
from cudlog_herd.export.column_writer import write_column_batches

DTYPES = {"animal": str, "start": "datetime64[ms]", "chews": int, "kg": float}
ROW = st.fixed_dictionaries(
    {
        "animal": st.text(st.sampled_from('=+-@\t\r\n ",;0ä')),
        "start": st.integers(0, 4 * 10**12),
        "chews": st.integers(-9, 9),
        "kg": st.none() | st.sampled_from([-31.4, 0.001, 2.0, 1777624200.991]),
    }
)


@pytest.mark.parametrize("output_format", ["csv", "json"])
@given(batches=st.lists(st.lists(ROW, max_size=3), max_size=3))
def test_output_equals_write_table(output_format, batches):
    actual, expected = io.StringIO(), io.StringIO()
    column_batches = (
        {name: np.array([row[name] for row in rows], dtype) for name, dtype in DTYPES.items()}
        for rows in batches
    )
    write_column_batches(column_batches, list(DTYPES), output_format, actual)
    rows = (
        row | {"start": f"{np.datetime64(row['start'], 'ms')}Z"} for rows in batches for row in rows
    )
    write_table(rows, list(DTYPES), output_format, expected)
    assert actual.getvalue() == expected.getvalue()
