import numpy as np

from cudlog.features.context_buffer import ContextBuffer, create_sliding_windows


def test_add_context_pads_stream_ends_with_zeros():
    buffer = ContextBuffer(past_blocks=2, future_blocks=1)
    (first,) = buffer.add_context(np.array([1, 2, 3]), final=False)
    (last,) = buffer.add_context(np.array([4]), final=True)
    assert (first.tolist(), last.tolist()) == ([0, 0, 1, 2, 3], [1, 2, 3, 4, 0])


def test_sliding_windows_support_non_contiguous_input():
    assert create_sliding_windows(np.arange(8)[::2], 2).tolist() == [[0, 2, 4], [2, 4, 6]]
