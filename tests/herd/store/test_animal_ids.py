import pytest

from cudlog.errors import DataError
from cudlog_herd.store.animal_ids import check_spelling, find_similar_animals
from support.herd import DeviceSimulator, sync_sources


@pytest.mark.parametrize(
    ("animals", "known_animals", "cause"),
    [
        (["42"], ["0042"], "leading zeros from '0042', which the herd has"),
        (["0042"], ["42"], "leading zeros from '42'"),
        (["42.0"], ["0042"], "formatting"),
        (["daisy"], ["Daisy"], "letter case"),
        (["0042", "42"], [], "the input also has"),
    ],
)
def test_check_spelling_rejects_other_spelling(animals, known_animals, cause):
    with pytest.raises(DataError, match=cause):
        check_spelling(animals, known_animals)


def test_check_spelling_accepts_known_and_new_ids():
    check_spelling(["42", "0042", "420", "420", "4.2"], ["42", "0042"])


def test_find_similar_animals_lists_logged_spellings(herd, tmp_path):
    for index, animal in enumerate(("42", "0042", "7")):
        device = DeviceSimulator(tmp_path / f"{index}.db", f"pi{index}", animal)
        sync_sources(herd, device.log_activity(60).path)
    assert find_similar_animals(herd) == [["0042", "42"]]
