import pytest

from cudlog.errors import CudlogError
from cudlog_trainer.data.factors import read_recording_factors


@pytest.fixture
def read_factors(tmp_path):
    def read_factors(text, factor_names=(), emit_warning=print):
        (tmp_path / "factors.csv").write_text(text)
        return read_recording_factors(tmp_path / "factors.csv", factor_names, emit_warning)

    return read_factors


@pytest.mark.parametrize(
    ("header", "factor_names", "expected"),
    [
        ("recording,species,height,cow", (), ("species", "height")),
        ("recording,sward,cow,kind", (), ("sward",)),
        ("File,sward,height,kind", (), ("sward", "height")),
        ("recording,species,height,cow", ("Height",), ("height",)),
    ],
)
def test_read_recording_factors_selects_columns(read_factors, header, factor_names, expected):
    assert read_factors(f"{header}\na,b,c,d\n", factor_names)[0] == expected


def test_read_recording_factors_warns_of_unused_column(read_factors):
    warnings = []
    read_factors("recording,species,height,farm\na,b,c,d\n", emit_warning=warnings.append)
    assert warnings == ["Columns not used as factors: farm. Select with --factor."]


def test_read_recording_factors_merges_spellings_of_level(read_factors):
    _, cells = read_factors("recording,sward\na,Tall  Fescue\nb,tall fescue.\n")
    assert cells == {"a": ("Tall Fescue",), "b": ("Tall Fescue",)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recording,sward\n", "no rows"),
        ("recording,kind\na,bite\n", "no factor"),
        ("recording,sward\na,rye\nA,clover\n", "line 3.*other levels"),
    ],
)
def test_read_recording_factors_rejects_invalid_table(read_factors, text, message):
    with pytest.raises(CudlogError, match=message):
        read_factors(text)
