from hypothesis import given
from hypothesis import strategies as st

from cudlog.movements import Heard, JawMovement, Span
from cudlog.store.rows import RowBatch
from support.device import STREAM


@given(st.lists(st.tuples(st.integers(1, 30_000), st.sampled_from(["listening", "silent"]))))
def test_merged_spans_equal_input_spans(spans):
    batch, end_ms, stored = RowBatch(STREAM), 0, {}
    for duration_ms, state in spans:
        start_ms, end_ms = end_ms, end_ms + duration_ms
        batch.add_result(Heard(spans=[Span(start_ms / 1000, end_ms / 1000, state, -30)]))
        stored |= {row.start_ms: (row.end_ms, row.state, row.level_cb) for row in batch.spans}
        batch.clear()
    assert [*stored, end_ms] == [0, *(end for end, *_ in stored.values())]
    assert all(end - start < 90_000 and cb == -300 for start, (end, _, cb) in stored.items())
    silent_ms = sum(end - start for start, (end, state, _) in stored.items() if state == "silent")
    assert silent_ms == sum(duration_ms for duration_ms, state in spans if state == "silent")


def test_simultaneous_movements_get_unique_start_times():
    batch = RowBatch(STREAM)
    batch.add_result(Heard([JawMovement(1, 0.5, kind, 1, -30) for kind in STREAM.kinds]))
    assert [row[0] for row in batch.movements] == [1000, 1001]
