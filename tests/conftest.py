import os

import pytest
from hypothesis import HealthCheck, settings

from support.environment import SHARED_DATA, require

# As in the command: idle BLAS threads busy-wait, and slow down parallel tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets: in CUDLOG_DATA, or in shared/data beside the checkout."""
    require((SHARED_DATA / "jaw-movements").is_dir(), "needs the public data: set CUDLOG_DATA")
    return SHARED_DATA
