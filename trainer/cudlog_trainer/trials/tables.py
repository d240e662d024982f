"""A trial's results as flat rows, and as the table of a paper."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import floor, log10

from cudlog_herd.summary.table import Row
from cudlog_trainer.statistics.inference import SIGNIFICANCE_LEVEL
from cudlog_trainer.statistics.rounding import round_significant
from cudlog_trainer.trials.analysis import MeasureResult, TrialAnalysis
from cudlog_trainer.trials.model import CARRY_OVER, INTERACTION
from cudlog_trainer.trials.sources import HerdDetails


@dataclass(frozen=True)
class TableCell:
    text: str = ""
    superscript: str = ""
    is_number: bool = False


@dataclass(frozen=True)
class JournalTable:
    """The columns are the item, each treatment, n, the SEM and the P-value of each term."""

    caption: str
    treatments: list[str]
    terms: list[str]
    rows: list[list[TableCell]]
    footnotes: list[str]


def build_result_rows(analysis: TrialAnalysis, row_type: str) -> list[Row]:
    """Return the table that `row_type` names: means, tests or pairs."""
    builders = {"means": _iter_mean_rows, "tests": _iter_test_rows, "pairs": _iter_pair_rows}
    return [
        {"measure": result.heading} | {name: round_significant(item) for name, item in row.items()}
        for result in analysis.results
        for row in builders[row_type](result)
    ]


def build_journal_table(analysis: TrialAnalysis, herd: HerdDetails | None) -> JournalTable:
    layout, results = analysis.layout, analysis.results
    terms = [
        term
        for term in ("treatment", INTERACTION, CARRY_OVER)
        if any(term in result.tests for result in results)
    ]
    rows = [_build_journal_row(result, layout.treatments, terms) for result in results]
    footnotes = [
        f"n is the number of {layout.unit_name}s per treatment. SEM is the largest standard error "
        "of the least-squares means in the row."
    ]
    if any(cell.superscript for row in rows for cell in row):
        adjustment = ", Tukey-Kramer" * (len(layout.treatments) > 2)
        footnotes.append(
            f"Means in a row that share no letter differ (P ≤ {SIGNIFICANCE_LEVEL}{adjustment})."
        )
    if CARRY_OVER in terms:
        footnotes.append("Carry-over is the previous period's treatment, in a separate model.")
    if herd and any(result.measure == "intake_kg" for result in results):
        names = {row["intake_coefficients"] or "" for row in herd.tables.period_rows}
        if any("(published)" in name for name in names):
            footnotes.append(
                "DM (dry matter) intake uses published coefficients. It restates the eating "
                "behaviour, and cannot compare diets."
            )
    caption = f"Least-squares means in {layout.describe_design()}"
    return JournalTable(caption, layout.treatments, [*map(str.capitalize, terms)], rows, footnotes)


def _build_journal_row(
    result: MeasureResult, treatments: list[str], terms: list[str]
) -> list[TableCell]:
    means = result.means
    sem = max(mean.estimate.standard_error for mean in means.values())
    decimals = max(0, 1 - floor(log10(float(f"{sem:.1e}"))))  # two significant digits of the SEM
    has_letters = len({mean.letters for mean in means.values()}) > 1
    cells = [TableCell(result.label)]
    for mean in map(means.get, treatments):
        if mean:
            text = f"{mean.estimate.value:z.{decimals}f}"
            cells.append(TableCell(text, mean.letters * has_letters, is_number=True))
        else:
            cells.append(TableCell())
    low, high = (select(mean.unit_count for mean in means.values()) for select in (min, max))
    cells.append(
        TableCell(f"{low}\N{EN DASH}{high}") if low < high else TableCell(f"{low}", "", True)
    )
    cells.append(TableCell(f"{sem:.{decimals}f}", is_number=True))
    for test in map(result.tests.get, terms):
        if test and test.p >= 0.001:
            cells.append(TableCell(f"{test.p:.3f}", is_number=True))
        else:
            cells.append(TableCell("<0.001" if test else ""))
    return cells


def _iter_mean_rows(result: MeasureResult) -> Iterator[Row]:
    for treatment, mean in result.means.items():
        yield {
            "treatment": treatment,
            "n": mean.unit_count,
            "lsmean": mean.estimate.value,
            "sem": mean.estimate.standard_error,
            "df": round(mean.estimate.df, 2),
            "p_value": result.tests["treatment"].p,
            "letters": mean.letters,
        }


def _iter_test_rows(result: MeasureResult) -> Iterator[Row]:
    for term, test in result.tests.items():
        row = {"term": term, **asdict(test), "error_df": round(test.error_df, 2)}
        row["p_value"] = row.pop("p")
        yield row


def _iter_pair_rows(result: MeasureResult) -> Iterator[Row]:
    treatments = list(result.means)
    for pair in result.comparisons:
        yield {
            "first": treatments[pair.first],
            "second": treatments[pair.second],
            "difference": pair.difference.value,
            "sed": pair.difference.standard_error,
            "df": round(pair.difference.df, 2),
            "p_value": pair.p,
        }
