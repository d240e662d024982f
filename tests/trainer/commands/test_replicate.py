import csv
import json
import shutil

import numpy as np
import pytest

from cudlog.formats.labels import read_track
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.recognition import KINDS_WITH_SORTING, require_modules
from support.trainer import add_sorting_labels, write_dataset

require_modules("tensorflow", "sklearn")
pytestmark = pytest.mark.slow

PNG_SIGNATURE = b"\x89PNG"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "farm", 6, transform=add_sorting_labels)


def run_table_3(dataset, output_directory, *options, epoch_count=5):
    model = ("--model", "conv1d", "--data", "filtered-imbalanced", "--epochs", epoch_count)
    output = ("--out", output_directory, "--format", "csv")
    return run_cli("replicate", "li-table3", dataset, *model, *output, *options)


@pytest.fixture(scope="module")
def table_3(dataset, tmp_path_factory):
    """The command's result and its output directory."""
    output_directory = tmp_path_factory.mktemp("table3")
    return run_table_3(dataset, output_directory), output_directory


@pytest.fixture
def output_copy(table_3, tmp_path):
    return shutil.copytree(table_3[1], tmp_path / "copy")


@pytest.fixture(scope="module")
def texture_table(dataset, tmp_path_factory):
    """The rows by (classifier, kind), and the working directory."""
    directory = tmp_path_factory.mktemp("texture")
    options = ("--generations", 5, "--format", "CSV")
    rows = parse_csv_output(run_cli("replicate", "texture", dataset, *options, cwd=directory))
    return {(row["classifier"], row["kind"]): row for row in rows}, directory


def write_factor_options(directory, species):
    rows = [f"cow_{index}.wav,{level}" for index, level in enumerate(species)]
    (directory / "factors.csv").write_text("\n".join(["recording,species", *rows]))
    return "--factors", directory / "factors.csv", "--factor", "species"


def test_table_3_scores_new_kind(table_3):
    rows = {row["class"]: row for row in parse_csv_output(table_3[0])}
    assert list(rows) == [*KINDS_WITH_SORTING, "overall"]
    assert float(rows["sorting"]["f1"]) > 0.9
    assert (rows["sorting"]["li_f1"], rows["overall"]["li_f1"]) == ("", "0.838")
    assert float(rows["overall"]["ms_per_s"]) > 0


def test_table_3_saves_printed_table(table_3):
    result, output_directory = table_3
    assert (output_directory / "table3-by-clip.csv").read_text() == result.stdout


def test_table_3_saves_confusion_matrices(table_3):
    result, directory = table_3
    assert (directory / "table3-by-clip-confusion.png").read_bytes().startswith(PNG_SIGNATURE)
    rows = csv.DictReader((directory / "table3-by-clip-confusion.csv").read_text().splitlines())
    assert sum(int(row["clips"]) for row in rows) == int(parse_csv_output(result)[-1]["clips"])


def test_table_3_reuses_cached_run(dataset, table_3, output_copy):
    result = run_table_3(dataset, output_copy)
    assert "reused from an earlier run" in result.stderr
    assert result.stdout == table_3[0].stdout


def test_table_3_retrains_for_changed_settings(dataset, output_copy):
    result = run_table_3(dataset, output_copy, epoch_count=1)
    assert "reused" not in result.stderr
    assert (output_copy / "table3-by-clip.csv").read_text() == result.stdout


def test_table_3_rejects_edited_output_before_reading_dataset(output_copy):
    (output_copy / "table3-by-clip.csv").write_text("edited")
    assert_cli_error(run_table_3("missing", output_copy), "table3-by-clip.csv", "--replace")


def test_table_3_replace_keeps_backup(dataset, output_copy):
    (output_copy / "table3-by-clip.csv").write_text("edited")
    assert run_table_3(dataset, output_copy, "--replace").returncode == 0
    assert (output_copy / "table3-by-clip.csv.bak").read_text() == "edited"


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda samples, labels: (samples // 200, labels), "Amplify"),
        (
            lambda samples, labels: (samples, [labels[0]._replace(kind="chw"), *labels[1:]]),
            "'chw' has only 3 labels",
        ),
    ],
)
def test_table_3_rejects_unusable_dataset(tmp_path, transform, expected):
    dataset = write_dataset(tmp_path / "farm", 3, 60, transform)
    assert_cli_error(run_table_3(dataset, tmp_path / "out"), expected)


def test_table_4_has_class_per_kind_per_level(tmp_path):
    def merge_kinds(samples, labels):
        return samples, [
            label if label.kind == "chew" else label._replace(kind="sorting") for label in labels
        ]

    dataset = write_dataset(tmp_path / "farm", 2, 40, merge_kinds)
    factor_options = write_factor_options(tmp_path, ["Alfalfa", r"$\rye$"])
    options = ("--epochs", 1, "--out", tmp_path / "out", "--format", "json")
    result = run_cli("replicate", "li-table4", dataset, *factor_options, *options, check=True)
    assert {row["class"]: row["li_f1"] for row in json.loads(result.stdout)} == {
        "chew, Alfalfa": 0.736,
        r"chew, $\rye$": None,
        "sorting, Alfalfa": None,
        r"sorting, $\rye$": None,
        "overall": 0.795,
    }


@pytest.mark.parametrize(
    ("species", "expected"),
    [
        (["rye"] * 5 + ["oats"], "labels where species is oats"),
        (["rye"] * 5 + [""], "line 7: The column 'species' is empty"),
        (["rye"] * 5, "does not list cow_5"),
        (["rye"] * 6, "every recording is rye"),
    ],
)
def test_table_4_rejects_incomplete_factors(dataset, tmp_path, species, expected):
    options = (*write_factor_options(tmp_path, species), "--out", tmp_path / "out")
    assert_cli_error(run_cli("replicate", "li-table4", dataset, *options), expected)
    assert not (tmp_path / "out").exists()


def test_table_4_requires_factors_file(dataset, tmp_path):
    assert_cli_error(run_cli("replicate", "li-table4", dataset, cwd=tmp_path), "no factors.csv")


def test_texture_scores_new_kind(texture_table, dataset):
    rows, _ = texture_table
    assert len(rows) == 6 * 5
    kinds = [label.kind for path in dataset.glob("*.txt") for label in read_track(path)]
    assert int(rows["svm", "sorting"]["clips"]) == round(kinds.count("sorting") / 3)
    assert float(rows["svm", "sorting"]["f1"]) > 0.6  # chance is 0.25
    assert rows["svm", "sorting"]["paper_f1"] == "0.9845"


def test_texture_total_is_unweighted_mean(texture_table):
    rows, _ = texture_table
    expected = np.mean([float(rows["knn", kind]["f1"]) for kind in KINDS_WITH_SORTING])
    assert float(rows["knn", "total"]["f1"]) == pytest.approx(expected, abs=0.001)


def test_texture_plots_search(texture_table):
    _, directory = texture_table
    assert (directory / "selection-by-clip.png").read_bytes().startswith(PNG_SIGNATURE)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), "--replace"),
        (("--plot", "plot.doc"), ".png"),
        (("--plot", "plot.png", "--features", "all"), "no search"),
    ],
)
def test_texture_checks_plot_before_reading_dataset(tmp_path, options, expected):
    (tmp_path / "selection-by-clip.png").write_text("edited")
    assert_cli_error(run_cli("replicate", "texture", "missing", *options, cwd=tmp_path), expected)
