import pytest

from cudlog_herd.store.database import open_herd


@pytest.fixture
def herd_path(tmp_path):
    return tmp_path / "herd.db"


@pytest.fixture
def herd(herd_path):
    """A connection to an empty herd database at `herd_path`."""
    with open_herd(herd_path, create=True) as connection:
        yield connection
