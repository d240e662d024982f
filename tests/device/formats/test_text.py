import pytest

from cudlog.formats.text import format_name_list


@pytest.mark.parametrize(("names", "expected"), [("ab", "a, b"), ("abcd", "a, b and 2 more")])
def test_format_name_list_counts_omitted_names(names, expected):
    assert format_name_list(names, max_count=2) == expected
