import pytest

from cudlog.errors import CudlogError
from cudlog_trainer.trials.analysis import analyse_measure, select_complete_records
from cudlog_trainer.trials.layout import infer_layout
from cudlog_trainer.trials.records import TrialOptions, read_trial_table
from support.trials import create_table, write_table_file


@pytest.fixture
def infer(tmp_path):
    def infer(text, **options):
        options = TrialOptions(**options)
        return infer_layout(read_trial_table(write_table_file(tmp_path, text), options), options)

    return infer


@pytest.mark.parametrize(
    ("sequences", "expected"),
    [
        (["AB", "BA"] * 2, "a crossover (4 cows, 2 treatments, 2 periods)"),
        (["ABC", "BCA", "CAB"] * 2, "a replicated 3 \N{MULTIPLICATION SIGN} 3 Latin square"),
        (["ABC", "BCA", "BCA"], "a crossover"),
        (["A", "B"] * 2, "a parallel design (4 cows, 2 treatments, 1 period)"),
        (["AA", "BB"] * 2, "a parallel design with repeated measures"),
    ],
)
def test_design_is_named(infer, sequences, expected):
    assert infer(create_table(sequences)).describe_design().startswith(expected)


@pytest.mark.parametrize(
    ("get_pen", "options", "expected"),
    [
        (lambda cow, _: cow % 4, {}, ("pen", [])),
        (lambda cow, _: cow % 4, {"unit": "animal"}, ("animal", [])),
        (lambda cow, _: cow // 4, {}, ("animal", ["pen"])),
        (lambda cow, _: cow, {}, ("animal", [])),
        (lambda cow, _: 1, {}, ("animal", [])),
    ],
)
def test_pen_is_unit_if_its_cows_share_treatment(infer, get_pen, options, expected):
    layout = infer(create_table(["A", "B"] * 4, pen=get_pen), **options)
    assert (layout.unit, layout.factors) == expected


@pytest.mark.parametrize(
    ("sequences", "names", "options", "expected"),
    [
        (["AA", "AB"], {}, {}, "1"),
        (["AA", "BB"], {",1,": ",Covariate,"}, {}, "Covariate"),
        (["AA", "BB"], {",1,": ",0,"}, {}, "0"),
        (["AA", "BB"], {",1,": ",-1,"}, {}, "-1"),
        (["AB", "BA"], {",1,": ",0,"}, {}, None),
        (["XA", "XB"], {",X,": ",,"}, {}, "1"),
        (["AA", "BB"], {}, {}, None),
        (["+-", "-+"], {}, {}, None),
        (["AA", "BB"], {}, {"covariate_period": "1"}, "1"),
        (["AA", "AB"], {}, {"covariate_period": ""}, None),
    ],
)
def test_covariate_period_is_found(infer, sequences, names, options, expected):
    text = create_table(sequences * 2)
    for old, new in names.items():
        text = text.replace(old, new)
    assert infer(text, **options).covariate_period == expected


def test_covariate_columns_are_not_measures(infer):
    columns = dict.fromkeys(("milk", "y_covariate", "baseline"), lambda cow, _: cow)
    layout = infer(create_table(["A", "B"], **columns))
    assert layout.covariates == {"y": ["baseline", "y_covariate"], "milk": ["baseline"]}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (create_table(["A", "A"]), {}, "needs 2 to 12"),
        (create_table(["A", "B"]), {"measures": ["milk"]}, "--measure 'milk'.*y"),
        (create_table(["A", "B"]), {"unit": "pen"}, "--unit 'pen'"),
        (create_table(["A", "B"]), {"covariate_period": "9"}, "'9' is not a period"),
        (create_table("AB", block=lambda cow, _: cow or ""), {}, "'c0' has no block"),
        (create_table("AABBAABA", pen=lambda cow, _: cow // 2), {}, "pen '3'.*--unit animal"),
        (create_table(["AB", "BA"]) + "Total,3,,9\n", {}, "'Total' has no treatment"),
        ("animal,period,treatment\n1,1,A\n2,1,B\n", {}, "no numeric column"),
    ],
)
def test_unusable_table_is_rejected(infer, text, options, message):
    with pytest.raises(CudlogError, match=message):
        infer(text, **options)


@pytest.mark.parametrize("cell", ["", "NA"])
def test_row_without_treatment_or_value_is_no_treatment(infer, cell):
    layout = infer(f"animal,period,treatment,y\n1,1,A,4\n1,2,{cell},\n2,1,B,5\n2,2,A,6")
    assert layout.treatments == ["A", "B"]


def test_unknown_period_order_gives_no_carry_over_test(infer):
    rows = (
        f"{cow},{('wet', 'dry')[(cow + index) % 2]},{treatment},{cow * cow % 7 + index * cow}"
        for cow in range(6)
        for index, treatment in enumerate("AB")
    )
    layout = infer("\n".join(["animal,period,treatment,y", *rows]))
    assert list(analyse_measure(layout, "y").tests) == ["treatment"]


@pytest.mark.parametrize(("last_cell", "expected"), [("", [90, 90, 70, 70]), (75, [90, 70, 75])])
def test_covariate_entered_once_applies_to_all_periods(infer, last_cell, expected):
    rows = f"1,1,A,4,90\n1,2,B,5,\n2,1,B,6,70\n2,2,A,7,{last_cell}"
    layout = infer(f"animal,period,treatment,y,covariate\n{rows}")
    assert list(select_complete_records(layout, "y")[2]["covariate"]) == expected
