import importlib.util
from xml.etree import ElementTree

import pytest

from cudlog.errors import OutputError
from cudlog_trainer.data.plot_files import check_plot_path, save_figure
from support.environment import require

pytestmark = pytest.mark.slow


@pytest.fixture
def figure():
    require(importlib.util.find_spec("matplotlib"), "needs the train extra")
    from matplotlib.figure import Figure

    return Figure(figsize=(1, 1))


@pytest.mark.parametrize("name", ["plot.png", "plot.SVG", "plot.pdf"])
def test_unedited_plot_is_replaced_without_backup(figure, tmp_path, name):
    save_figure(figure, tmp_path / name)
    previous = (tmp_path / name).read_bytes()
    figure.suptitle("new")
    save_figure(figure, tmp_path / name)
    assert [path.read_bytes() != previous for path in tmp_path.iterdir()] == [True]


def test_edited_plot_requires_replace(figure, tmp_path):
    path = tmp_path / "plot.svg"
    save_figure(figure, path)
    path.write_bytes(path.read_bytes().replace(b"#ffffff", b"#eeeeee"))
    with pytest.raises(OutputError, match="--replace"):
        check_plot_path(path)


def test_saved_svg_is_well_formed(figure, tmp_path):
    save_figure(figure, tmp_path / "plot.svg")
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")


def test_unsupported_suffix_is_rejected(tmp_path):
    with pytest.raises(OutputError, match=r"'\.xyz'"):
        check_plot_path(tmp_path / "plot.xyz")
