import pytest

from cudlog_trainer.replication.li.published import PARAMETER_COUNTS
from support.recognition import require_modules


@pytest.mark.slow
@pytest.mark.parametrize(("method", "expected"), PARAMETER_COUNTS.items())
def test_parameter_count_is_within_15_percent_of_published(method, expected):
    require_modules("tensorflow")
    from cudlog_trainer.training.classifiers.networks import build_network

    assert build_network(method, 3, seed=0).count_params() == pytest.approx(expected, rel=0.15)
