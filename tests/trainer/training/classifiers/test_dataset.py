from dataclasses import replace

import pytest

from cudlog.errors import DataError

pytestmark = pytest.mark.slow


def test_generate_examples_yields_variants_in_order(classifier_dataset):
    variants = [example.variant for example in classifier_dataset.generate_examples(3)]
    assert variants == sorted(variants)
    assert set(variants) == {0, 1, 2}


def test_generate_examples_rejects_undetected_kind(classifier_dataset):
    dataset = replace(classifier_dataset, kinds=["sorting", "licking"])
    with pytest.raises(DataError, match="only 0 of the movements labelled 'licking'"):
        list(dataset.generate_examples(1))
