"""Infers a trial's experimental design from its records."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from natsort import natsorted

from cudlog.errors import ConfigError, DataError
from cudlog.formats.csv_reader import MISSING_VALUES, normalise_column_name
from cudlog.formats.text import format_name_list
from cudlog_trainer.trials.measures import LABELS
from cudlog_trainer.trials.records import (
    BLOCK_COLUMNS,
    PEN_COLUMNS,
    PeriodRecord,
    TrialData,
    TrialOptions,
)

MAX_TREATMENT_COUNT = 12  # every pair is compared, and each has a column and a curve
_COVARIATE = r"(?:cov|covariate|covariable|baseline|pre|pre_?(?:treatment|trial|experimental))"
_NO_DIET = ("", "-", ".", "NA", "\N{EN DASH}", "\N{EM DASH}")
_CONTROL_NAMES = ("control", "con", "ctl", "ctrl", "ctr")


@dataclass(frozen=True)
class TrialLayout:
    records: list[PeriodRecord]
    """Without the covariate period."""
    treatments: list[str]
    periods: list[str]
    unit: str
    """The column that names what received a treatment: animal, or one such as pen."""
    factors: list[str]
    """The columns of the fixed effects, other than treatment and period."""
    covariates: dict[str, list[str]]
    """The covariate columns of each measure. Its keys are the measures."""
    covariate_period: str | None
    headings: dict[str, str]
    baselines: dict[str, dict[str, float]]
    """Each animal's values in the covariate period."""
    is_period_order_known: bool

    @property
    def unit_name(self) -> str:
        return "cow" if self.unit == "animal" else self.unit

    def get_heading(self, column: str) -> str:
        return self.headings.get(column, column)

    def describe_design(self) -> str:
        """Return a phrase such as "a replicated 3 x 3 Latin square with 12 cows"."""
        sequences = _group_treatments(self.records, [self.unit]).values()
        count, sign = len(self.treatments), "\N{MULTIPLICATION SIGN}"
        period_counts = Counter((record.period, record.treatment) for record in self.records)
        if not is_crossover(self.records, self.unit):
            name = "randomised block design" if "block" in self.factors else "parallel design"
            name += " with repeated measures" * has_repeats(self.records, self.unit)
        elif (
            count == len(self.periods) > 2
            and all(len(sequence) == count for sequence in sequences)
            and len(set(period_counts.values())) == 1
        ):
            name = f"{'replicated ' * (len(sequences) > count)}{count} {sign} {count} Latin square"
        else:
            name = "crossover"
        periods = f"{len(self.periods)} period{'s' * (len(self.periods) > 1)}"
        pens = f" in {len(sequences)} {self.unit}s" * (self.unit != "animal")
        cow_count = len({record.animal for record in self.records})
        return f"a {name} ({cow_count} cows{pens}, {count} treatments, {periods})"


def infer_layout(data: TrialData, options: TrialOptions) -> TrialLayout:
    """Raises ConfigError for an option that does not fit the data, and DataError for the data."""
    level_columns = list(dict.fromkeys(name for record in data.records for name in record.levels))
    _check_columns("--measure", options.measures, data.numeric_columns)
    _check_columns("--covariate", options.covariates, data.numeric_columns)
    _check_columns("--factor", options.factors, level_columns[3:])
    _check_columns("--unit", filter(None, [options.unit]), ["animal", *level_columns[3:]])
    covariate_period = _find_covariate_period(data, options.covariate_period)
    records = [
        record
        for record in data.records
        if record.period != covariate_period
        # A cow that left the trial may keep a row with neither a treatment nor a value.
        and (record.values or record.treatment.lower() not in MISSING_VALUES)
    ]
    columns = [name for name in level_columns if any(record.levels[name] for record in records)]
    for record in records:
        if empty := [name for name in ("treatment", *columns) if not record.levels[name]]:
            raise DataError(
                f"Animal {record.animal!r} has no {empty[0]} in period {record.period!r}. Enter it."
            )
    treatments = natsorted({record.treatment for record in records})
    if not 2 <= len(treatments) <= MAX_TREATMENT_COUNT:
        raise DataError(
            f"The treatments are: {format_name_list(treatments) or 'none'}. A comparison needs "
            f"2 to {MAX_TREATMENT_COUNT}. Check the treatment column."
        )
    unit, pen_factors = _find_unit(records, columns, options.unit)
    factors = [name for name in BLOCK_COLUMNS if name in columns] + pen_factors
    return TrialLayout(
        records,
        sorted(treatments, key=lambda name: name.lower() not in _CONTROL_NAMES),
        [period for period in data.periods if period != covariate_period],
        unit,
        [name for name in dict.fromkeys([*factors, *options.factors]) if name != unit],
        _assign_covariates(data.numeric_columns, options),
        covariate_period,
        data.headings,
        {item.animal: item.values for item in data.records if item.period == covariate_period},
        data.is_period_order_known,
    )


def is_crossover(records: Sequence[PeriodRecord], unit: str) -> bool:
    """Whether any level of the column `unit` received several treatments."""
    return any(len(names) > 1 for names in _group_treatments(records, [unit]).values())


def has_repeats(records: Sequence[PeriodRecord], unit: str) -> bool:
    """Whether any level of the column `unit` is in several periods."""
    counts = Counter(level for level, _ in _group_treatments(records, [unit, "period"]))
    return max(counts.values()) > 1


def _group_treatments(
    records: Sequence[PeriodRecord], columns: Sequence[str]
) -> dict[tuple[str, ...], set[str]]:
    treatments = defaultdict(set)
    for record in records:
        treatments[tuple(record.levels[name] for name in columns)].add(record.treatment)
    return treatments


def _check_columns(option: str, names: Iterable[str], columns: Sequence[str]) -> None:
    for name in names:
        if name not in columns:
            choices = f"Choose from: {format_name_list(columns, 20)}" if columns else "Add it"
            raise ConfigError(f"{option} {name!r} is not a usable column. {choices}.")


def _find_covariate_period(data: TrialData, requested: str | None) -> str | None:
    if requested is not None:
        if requested and requested not in data.periods:
            raise ConfigError(
                f"--covariate-period {requested!r} is not a period. "
                f"Choose from: {format_name_list(data.periods)}."
            )
        return requested or None
    if len(data.periods) < 2:
        return None
    treatments = {
        key: names for (key,), names in _group_treatments(data.records, ["period"]).items()
    }

    def is_covariate_name(name: str) -> bool:
        return bool(re.fullmatch(f"{_COVARIATE}(_period)?", normalise_column_name(name)))

    animal_counts = Counter(record.period for record in data.records)
    majority_count = max(animal_counts.values()) // 2 + 1
    for period in data.periods:
        has_no_diet = all(
            name in _NO_DIET or is_covariate_name(name) for name in treatments[period]
        )
        if is_covariate_name(period) or (has_no_diet and animal_counts[period] >= majority_count):
            return period
    first = data.periods[0]
    is_common_diet = len(treatments[first]) == 1 < max(map(len, treatments.values()))
    is_common_diet &= animal_counts[first] >= majority_count
    # In "P-1, P-2" the hyphen is not a minus sign.
    is_negative = re.fullmatch(r"\D*-\d+", first) and "-" not in data.periods[1]
    is_before_start = is_negative or re.fullmatch(r"\D*0", first)
    is_parallel = not is_crossover(data.records, "animal")
    return first if is_common_diet or (is_before_start and is_parallel) else None


def _find_unit(
    records: list[PeriodRecord], columns: list[str], requested: str | None
) -> tuple[str, list[str]]:
    """Return the experimental unit, and the pen columns that only group individually fed cows."""
    if requested not in (None, "animal", *columns):
        raise ConfigError(f"--unit {requested!r} is an empty column. Enter its levels.")
    factors: list[str] = []
    candidates = dict.fromkeys((requested or "", *PEN_COLUMNS))
    for column in [name for name in candidates if name in columns[3:]]:
        sizes = Counter((record.levels[column], record.period) for record in records)
        treatments = _group_treatments(records, [column, "period"])
        mixed = [key for key, names in treatments.items() if len(names) > 1]
        shared_count = sum(size > 1 for size in sizes.values())
        if not mixed:
            if column == requested or (shared_count and not requested):
                return column, factors
        elif column == requested or (not requested and 2 * len(mixed) <= shared_count):
            raise DataError(
                f"The cows of {column} {mixed[0][0]!r} have several treatments in period "
                f"{mixed[0][1]!r}, so it is unclear whether a {column} or a cow received a "
                "treatment. Correct the table, or give --unit animal if cows were fed individually."
            )
        elif len({level for level, _ in sizes}) > 1:
            factors.append(column)
    return "animal", factors


def _assign_covariates(columns: list[str], options: TrialOptions) -> dict[str, list[str]]:
    """A column named "covariate" adjusts every measure, and "milk_covariate" only "milk"."""
    common = [*options.covariates] or [
        name for name in columns if re.fullmatch(_COVARIATE, name) and name not in options.measures
    ]
    own = defaultdict(list)
    for name in columns:
        match = re.fullmatch(f"{_COVARIATE}_(.+)|(.+)_{_COVARIATE}", name)
        if match and (measure := match[1] or match[2]) in columns:
            own[measure].append(name)
    covariates = {*common, *(name for names in own.values() for name in names)}
    candidates = [name for name in LABELS if name in columns] + columns
    measures = options.measures or [name for name in candidates if name not in covariates]
    if not measures:
        raise DataError("The table has no numeric column to analyse. Add one, such as milk_kg.")
    return {
        measure: [name for name in dict.fromkeys(common + own[measure]) if name != measure]
        for measure in measures
    }
