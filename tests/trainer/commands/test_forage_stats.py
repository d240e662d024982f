from itertools import product

import pytest

from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.forage import create_trial, run_forage_stats, write_trial

pytestmark = pytest.mark.slow

# Table 2 of Li et al. 2021. The columns are the amplitude and duration of each kind.
COLUMNS = list(product(("bite", "chew", "chew-bite"), ("amplitude", "duration")))
PUBLISHED_MEANS = {
    "alfalfa": "0.355b 0.176b 0.105 0.110b 0.389b 0.262b",
    "tall fescue": "0.454a 0.208a 0.105 0.132a 0.520a 0.301a",
    "tall": "0.403 0.206a 0.117a 0.138a 0.464 0.297a",
    "short": "0.406 0.178b 0.093b 0.105b 0.446 0.266b",
    "alfalfa, tall": "0.387b 0.200a 0.127a 0.148a 0.435c 0.294a",
    "alfalfa, short": "0.323c 0.152b 0.084c 0.073c 0.343d 0.230b",
    "tall fescue, tall": "0.420b 0.212a 0.107b 0.128b 0.492b 0.301a",
    "tall fescue, short": "0.488a 0.205a 0.102b 0.137ab 0.549a 0.301a",
}
PUBLISHED_SEMS = {
    "species": [0.012, 0.004, 0.002, 0.003, 0.008, 0.004],
    "height": [0.012, 0.005, 0.002, 0.003, 0.009, 0.004],
    "species x height": [0.017, 0.006, 0.003, 0.005, 0.012, 0.005],
}
PUBLISHED_P = {  # the others are under 0.01
    ("chew", "amplitude", "species"): 0.79,
    ("bite", "amplitude", "height"): 0.89,
    ("chew-bite", "amplitude", "height"): 0.16,
}


def test_forage_stats_reproduces_published_cell_means(shared_data):
    result = run_cli("forage-stats", shared_data / "jaw-movements", "--format", "CSV")
    rows = parse_csv_output(result)
    assert len(rows) == 24
    for row in rows:
        published = PUBLISHED_MEANS[f"{row['species']}, {row['height']}"].split()
        expected = published[COLUMNS.index((row["kind"], row["measure"]))]
        assert float(row["mean"]) == pytest.approx(float(expected[:5]), abs=0.001)


def test_forage_stats_reproduces_published_least_squares_means(shared_data):
    means = run_forage_stats(shared_data / "jaw-movements" / "features.csv", "--rows", "means")
    assert len(means) == 48
    for row in means.itertuples():
        expected = PUBLISHED_MEANS[row.level].split()[COLUMNS.index((row.kind, row.measure))]
        assert row.paper_mean == pytest.approx(float(expected[:5]), abs=0.001)
        assert row.paper_letters == expected[5:]
    pooled_sems = means.groupby(["term", "kind", "measure"]).paper_sem.mean()
    for term, expected in PUBLISHED_SEMS.items():
        assert list(pooled_sems[term]) == pytest.approx(expected, abs=0.001)


def test_forage_stats_reproduces_published_p_values(shared_data):
    anova = run_forage_stats(shared_data / "jaw-movements" / "features.csv", "--rows", "anova")
    for row in anova.itertuples():
        expected = PUBLISHED_P.get((row.kind, row.measure, row.term), 0)
        assert row.paper_p == pytest.approx(expected, abs=0.01)
    assert ((anova.paper_p <= 0.05).sum(), (anova.mixed_p <= 0.05).sum()) == (15, 8)


@pytest.mark.parametrize(
    ("row_type", "expected"),
    [
        (
            "cells",
            "kind measure species height mean movements recordings "
            "mixed_mean mixed_sem mixed_letters paper_sem paper_letters",
        ),
        (
            "means",
            "kind measure term level "
            "mixed_mean mixed_sem mixed_letters paper_mean paper_sem paper_letters",
        ),
        (
            "anova",
            "kind measure term "
            "mixed_f mixed_df mixed_error_df mixed_p paper_f paper_df paper_error_df paper_p",
        ),
        ("movements", "recording species height kind amplitude duration"),
    ],
)
def test_forage_stats_keeps_released_columns(tmp_path, row_type, expected):
    path = write_trial(tmp_path, create_trial().groupby("recording").head(1))
    assert list(run_forage_stats(path, "--rows", row_type)) == expected.split()


def test_forage_stats_prints_mixed_model_first(tmp_path):
    result = run_cli("forage-stats", write_trial(tmp_path, create_trial()), check=True)
    lines = result.stdout.splitlines()
    assert lines[0] == "bite: 60 movements in 12 recordings"
    assert lines[1].index("amplitude, mixed") < lines[1].index("amplitude, paper")
    assert lines[3].split()[:4] == ["species", "p", "<", "0.001"]
    assert lines[4].endswith(" a")


def test_forage_stats_plots_level_names_literally(tmp_path):
    path = write_trial(tmp_path, create_trial().query("kind == 'bite'").replace("rye", r"$\rye$"))
    run_cli("forage-stats", path, "--plot", tmp_path / "means.svg", check=True)
    assert r"$\rye$" in (tmp_path / "means.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "message"), [("means.doc", ".png"), ("own.svg", "--replace")])
def test_forage_stats_checks_plot_path_before_reading_source(tmp_path, name, message):
    (tmp_path / "own.svg").write_text("<svg/>")
    result = run_cli("forage-stats", tmp_path / "absent.csv", "--plot", tmp_path / name)
    assert_cli_error(result, message)


def test_forage_stats_rejects_directory_without_table(tmp_path):
    assert_cli_error(run_cli("forage-stats", tmp_path), "neither features.csv nor factors.csv")


def test_forage_stats_rejects_threshold_for_table(tmp_path):
    path = write_trial(tmp_path, create_trial())
    assert_cli_error(run_cli("forage-stats", path, "--threshold", 0.1), "apply to audio")
