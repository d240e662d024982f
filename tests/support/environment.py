"""Paths, and the prerequisites that a test machine may lack."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED_DATA = Path(os.environ.get("CUDLOG_DATA", ROOT.parent / "shared" / "data"))
RELEASED_DATA = ROOT / "tests" / "released"


def require(condition, reason):
    """Skip the test if `condition` is false. In CI, which must have everything, fail it."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks a prerequisite: {reason}")
    pytest.skip(reason, allow_module_level=True)
