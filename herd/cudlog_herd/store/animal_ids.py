"""Detection of animal IDs that differ only as a spreadsheet would change them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from cudlog.errors import DataError
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.schema import CURRENT_STREAMS


def check_animal_spelling(herd: HerdConnection, animals: Iterable[str]) -> None:
    """Apply `check_spelling` against every ID in the herd's data, assignments and roster."""
    if animals := list(animals):
        check_spelling(animals, _list_known_animals(herd))


def check_spelling(animals: Iterable[str], known_animals: Iterable[str]) -> None:
    """Raise DataError if an unknown ID is another spelling of an ID in either argument."""
    known = set(known_animals)
    spellings = {_normalise_id(animal): animal for animal in sorted(known)}
    for animal in animals:
        if animal in known:
            continue
        if (other := spellings.setdefault(_normalise_id(animal), animal)) == animal:
            continue
        fix = "Use one spelling"
        if animal.casefold() == other.casefold():
            cause = "letter case"
        else:
            cause = "leading zeros" if animal.lstrip("0") == other.lstrip("0") else "formatting"
            fix += "; in a spreadsheet, format the column as text to keep leading zeros"
        source = "the herd has" if other in known else "the input also has"
        raise DataError(
            f"Animal {animal!r} differs only in {cause} from {other!r}, which {source}. {fix}."
        )


def find_similar_animals(herd: HerdConnection) -> list[list[str]]:
    """Return each set of IDs in the herd that are probably spellings of one ID."""
    spellings = defaultdict(list)
    for animal in _list_known_animals(herd):
        spellings[_normalise_id(animal)].append(animal)
    return [animals for animals in spellings.values() if len(animals) > 1]


def _list_known_animals(herd: HerdConnection) -> list[str]:
    rows = herd.execute(
        "SELECT DISTINCT animal FROM shares"
        f" UNION SELECT animal FROM ({CURRENT_STREAMS}) WHERE NOT dated"
        " UNION SELECT animal FROM assignments UNION SELECT animal FROM roster"
    )
    return [animal for (animal,) in rows if animal]


def _normalise_id(animal: str) -> str:
    text = unicodedata.normalize("NFKC", animal).strip().casefold()
    if number := re.fullmatch(r"(\d+)[.,]0+", text):
        text = number[1]
    return text.lstrip("0")
