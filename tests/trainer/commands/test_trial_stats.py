import json

import pytest
from openpyxl import load_workbook

from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.trials import create_table, write_table_file

pytestmark = pytest.mark.slow
TABLE = create_table(["AB", "BA"] * 3, 50)


@pytest.fixture
def table_path(tmp_path):
    return write_table_file(tmp_path, TABLE)


def test_csv_has_row_for_each_measure_and_treatment(table_path):
    rows = parse_csv_output(run_cli("trial-stats", table_path, "--format", "csv"))
    assert ",".join(rows[0]) == "measure,treatment,n,lsmean,sem,df,p_value,letters"
    cells = [(row["measure"], row["treatment"], row["n"], row["letters"]) for row in rows]
    assert cells == [("y", "A", "6", "b"), ("y", "B", "6", "a")]


def test_measure_keeps_its_heading(tmp_path):
    path = write_table_file(tmp_path, TABLE.replace(",y", ",Milk (kg)"))
    result = run_cli("trial-stats", path, "--measure", "Milk (kg)", "--format", "json", check=True)
    assert json.loads(result.stdout)[0]["measure"] == "Milk (kg)"


def test_inferred_design_is_printed(table_path):
    assert "a crossover (6 cows" in run_cli("trial-stats", table_path, check=True).stderr


def test_names_stay_text_in_outputs(tmp_path):
    names = ["=1+1", r"<img src=x>$\bad$"]
    text = TABLE.replace(",A,", f",{names[0]},").replace(",B,", f",{names[1]},")
    path = write_table_file(tmp_path, text.replace(",y", r",{=y}$\bad$"))
    run_cli("trial-stats", path, "--output", tmp_path, check=True)
    assert "<img" not in (tmp_path / "table.html").read_text(encoding="utf-8")
    workbook = load_workbook(tmp_path / "table.xlsx")
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert set(names) <= {cell.value for cell in cells}
    assert "f" not in {cell.data_type for cell in cells}


def test_only_unedited_outputs_are_replaced(table_path, tmp_path):
    arguments = ("trial-stats", table_path, "--output", tmp_path / "paper")
    run_cli(*arguments, check=True)
    table_path.write_text(create_table(["AB", "BA"] * 4))
    run_cli(*arguments, check=True)
    (tmp_path / "paper" / "methods.txt").write_text("Edited")
    assert_cli_error(run_cli(*arguments), "methods.txt", "--replace")


def test_herd_option_is_rejected_for_table(table_path):
    assert_cli_error(run_cli("trial-stats", table_path, "--tz", "UTC"), "--tz", "--design")


def test_database_needs_design(tmp_path):
    run_cli("farm", "--herd", tmp_path / "herd.db", "--tz", "UTC", check=True)
    assert_cli_error(run_cli("trial-stats", tmp_path / "herd.db"), "--design")
