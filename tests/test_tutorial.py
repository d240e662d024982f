"""Runs the commands of docs/tutorial.md, and checks the results that the page shows."""

import re
import shlex
from importlib.util import find_spec

import pytest

from support.cli import parse_csv_output, run_cli
from support.environment import ROOT, require

require(find_spec("scipy") and find_spec("matplotlib"), "needs the stats extra")
pytestmark = pytest.mark.slow
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def find_lines(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)).splitlines()


def test_tutorial_gives_table_and_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = ""
    for program, *arguments in (shlex.split(line, comments=True) for line in find_lines("sh")):
        if program == "cd":
            monkeypatch.chdir(*arguments)
        elif program == "cudlog":
            result = run_cli(*arguments, check=True)
            output += result.stderr + result.stdout
    # A new bout model may change the last digits, so the page's numbers are compared as a pattern.
    for line in find_lines("text"):
        pattern = re.sub(r"\d+", r"\\d+", r"\s+".join(map(re.escape, line.split())))
        assert line == "..." or re.search(pattern, output), line
    exec("\n".join(find_lines("python")), {})

    directory = tmp_path / "trial"
    names = "diurnal.pdf diurnal.png methods.txt residuals.png table.html table.xlsx"
    assert sorted(path.name for path in directory.glob("paper/[!.]*")) == names.split()
    assert "54 cow-days of measurement, 1 was" in (directory / "paper/methods.txt").read_text(
        "utf-8"
    )

    arguments = ("--design", "design.csv", "--format", "csv")
    rows = parse_csv_output(run_cli("trial-stats", "herd.db", *arguments))
    means = {(row["measure"], row["treatment"]): float(row["lsmean"]) for row in rows}
    for measure, treatment, true_ratio in (
        ("rumination_min", "Barley", 0.84),
        ("eating_min", "Beet pulp", 0.8),
    ):
        ratio = means[measure, treatment] / means[measure, "Control"]
        assert ratio == pytest.approx(true_ratio, abs=0.075)  # 3 SE of the simulated days

    # The exported cow-days give the same result as the database.
    days = run_cli("summary", "herd.db", *arguments, check=True).stdout
    (directory / "days.csv").write_text(days, encoding="utf-8")
    rows = parse_csv_output(run_cli("trial-stats", "days.csv", "--format", "csv"))
    assert [float(row["lsmean"]) for row in rows] == pytest.approx([*means.values()], abs=0.01)
