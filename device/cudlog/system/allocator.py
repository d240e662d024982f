"""Tuning of the C library's memory allocator."""

import numpy as np

_THRESHOLD_BYTES = 2**22  # above the largest temporary array of file analysis


def raise_trim_threshold() -> None:
    """Make glibc keep freed memory for reuse. Other allocators are unaffected.

    By default, it returns each temporary array of a megabyte to the kernel, and the page faults of
    the next one cost more than the arithmetic. Freeing a larger block raises its trim threshold to
    twice that size: see M_MMAP_THRESHOLD in mallopt(3). The block's pages are never touched.
    """
    np.empty(_THRESHOLD_BYTES, np.uint8)
