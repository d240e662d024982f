import importlib.util
import re
import runpy

import pytest
import soundfile

from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from support.cli import run_cli
from support.environment import ROOT, require

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """The current directory, with four minutes of simulated grazing in `cow.wav`."""
    monkeypatch.chdir(tmp_path)
    soundfile.write("cow.wav", simulate_cow(240)[0], SAMPLE_RATE)
    return tmp_path


def test_command_reference_is_current():
    script = runpy.run_path(ROOT / "scripts" / "write_command_reference.py")
    page = script["PAGE_PATH"].read_text(encoding="utf-8")
    assert page == script["format_reference"](), "Run: python scripts/write_command_reference.py"


@pytest.mark.slow
@pytest.mark.parametrize("code", find_code_blocks(ROOT / "docs" / "api.md", "python"))
def test_api_example_prints_movements(code, working_directory, capsys):
    if "cudlog_herd" in code:
        require(importlib.util.find_spec("pandas"), "needs the stats extra")
        options = "--db", "cow.db", "--animal", "0042", "--start", "2026-05-01T09:30Z"
        run_cli("analyze", "cow.wav", *options, check=True)
        run_cli("sync", "cow.db", "--herd", "herd.db", check=True)
    exec(code, {})
    assert "chew-bite" in capsys.readouterr().out


@pytest.mark.slow
def test_readme_commands_turn_recording_into_report(working_directory):
    blocks = find_code_blocks(ROOT / "README.md", "sh")
    (block,) = [block for block in blocks if "cudlog analyze" in block]
    commands = [line.split()[1:] for line in block.splitlines() if line.startswith("cudlog ")]
    output = "".join(run_cli(*arguments, check=True).stdout for arguments in commands)
    assert re.search(r"0042 +2026-05-01 +4\.0", output)
    assert "0042" in (working_directory / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"
