"""The methods paragraph: what was measured, which models were fitted, and what was excluded."""

import platform
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version

from cudlog_trainer.statistics.inference import SIGNIFICANCE_LEVEL
from cudlog_trainer.trials.analysis import MeasureResult, TrialAnalysis
from cudlog_trainer.trials.measures import LABELS
from cudlog_trainer.trials.model import CARRY_OVER
from cudlog_trainer.trials.sources import HerdDetails

# action of a correction: (the noun that is counted, what was done to it)
_CORRECTION_PHRASES = {
    "add_bout": ("bout", "added"),
    "change_bout": ("bout", "changed"),
    "split_bout": ("bout", "split"),
    "join_bouts": ("bout", "joined to another"),
    "delete_bout": ("bout", "deleted"),
    "add_movement": ("jaw movement", "added"),
    "change_movement": ("jaw movement", "relabelled"),
    "delete_movement": ("jaw movement", "deleted"),
    "exclude_span": ("interval", "excluded"),
    "mark_worn": ("suspected halter loss", "marked as worn"),
}


def format_methods(analysis: TrialAnalysis, herd: HerdDetails | None) -> str:
    sentences = [*(_describe_measurement(herd) if herd else ()), *describe_models(analysis)]
    if any(result.random_terms for result in analysis.results):
        sentences.append(
            "Variances were estimated by restricted maximum likelihood, and denominator degrees "
            "of freedom by Satterthwaite's method."
        )
    if any(CARRY_OVER in result.tests for result in analysis.results):
        sentences.append(
            "Carry-over was tested by adding the previous period's treatment to the model."
        )
    adjustment = " with the Tukey-Kramer adjustment" * (len(analysis.layout.treatments) > 2)
    sentences += [
        f"Least-squares means were compared{adjustment}, and significance was declared at "
        f"P ≤ {SIGNIFICANCE_LEVEL}, with no adjustment for the number of measures.",
        f"The analysis used cudlog {version('cudlog')} (Python {platform.python_version()}, "
        f"NumPy {version('numpy')}, SciPy {version('scipy')}).",
    ]
    return " ".join(sentences)


def describe_models(analysis: TrialAnalysis) -> Iterator[str]:
    """Yield sentences on the inferred design, the models and the omitted records."""
    layout = analysis.layout
    yield (
        f"The trial was analysed as {layout.describe_design()}, with the {layout.unit_name} as "
        "the experimental unit."
    )
    if len(layout.periods) > 1 and layout.is_period_order_known:
        yield f"The order of the periods was {', '.join(layout.periods)}."
    if layout.covariate_period:
        yield f"Period {layout.covariate_period} was the covariate period."
    for text, scope in _group_results(analysis.results, _describe_terms):
        yield f"The model{scope} had {text}."
    for text, scope in _group_results(analysis.results, _describe_boundary):
        yield f"In the model{scope}, {text}."
    for text, scope in _group_results(analysis.results, _describe_omissions):
        yield f"Records without a value or a covariate were omitted from the model{scope}: {text}."


def _describe_measurement(herd: HerdDetails) -> Iterator[str]:
    periods = herd.tables.period_rows

    def list_names(column: str) -> str:
        cells = (row[column].split("; ") for row in periods if row[column])
        return _join_words(dict.fromkeys(name for cell in cells for name in cell))

    yield (
        f"Jaw movements were recognised from a forehead microphone (model {list_names('models')}) "
        f"and grouped into eating and rumination (bout model {list_names('bout_model')})."
    )
    yield _describe_corrections(herd.correction_counts)
    yield f"A pause in eating of {herd.meal_criterion_min:g} min or more ended a meal."
    if herd.meal_interval_count:
        yield (
            "This criterion was the intersection of two log-normal distributions fitted to "
            f"{herd.meal_interval_count} intervals between eating bouts."
        )
    if coefficients := list_names("intake_coefficients"):
        yield f"Intake was estimated with the coefficients for {coefficients}."
    adaptation_days = sorted({row["adaptation_days"] for row in periods})
    if any(adaptation_days):
        days = _join_words(map(str, adaptation_days), "or")
        yield f"Each period began with {days} d of adaptation, which the analysis omitted."
    measured_count = sum(row["measurement_days"] for row in periods)
    reasons = Counter(row["blank_reason"] for row in herd.list_excluded_days())
    excluded_count = reasons.total()
    details = "; ".join(f"{reason}: {count}" for reason, count in reasons.most_common())
    yield (
        f"Of {measured_count} cow-days of measurement, {excluded_count} "
        f"{'was' if excluded_count == 1 else 'were'} excluded because less than "
        f"{100 * herd.min_coverage:g}% of the day was observed{f' ({details})' * bool(details)}."
    )
    if excluded_min := sum(row["excluded_min"] for row in herd.tables.day_rows if row["valid"]):
        yield f"Within the other days, {excluded_min / 60:.1f} h were excluded manually."
    yield (
        "Unobserved time in the other days was estimated from the cow's daily rhythm. Daily "
        "values were expressed per 24 h, and averaged for each cow and period."
    )


def _describe_corrections(counts: Mapping[str, int]) -> str:
    if not (total := sum(counts.values())):
        return "No bout or jaw movement on the measurement days was corrected manually."
    phrases = [
        f"{_format_count(counts[action], noun)} {verb}"
        for action, (noun, verb) in _CORRECTION_PHRASES.items()
        if counts.get(action)
    ]
    total_text = _format_count(total, "manual correction")
    return f"The measurement days had {total_text}: {_join_words(phrases)}."


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("es" if noun.endswith("s") else "s") * (count != 1)


def _group_results(
    results: Sequence[MeasureResult], describe: Callable[[MeasureResult], str]
) -> Iterator[tuple[str, str]]:
    """Yield each description, with a phrase that names its measures unless it applies to all."""
    measures = defaultdict(list)
    for result in results:
        measures[describe(result)].append(_format_measure(result))
    groups = sorted(measures.items(), key=lambda item: len(item[1]))
    for index, (text, names) in enumerate(groups):
        if len(groups) == 1:
            scope = ""
        elif index == len(groups) - 1 and len(names) > 3 and "" not in measures:
            scope = " of the other measures"
        else:
            scope = f" of {_join_words(names)}"
        if text:
            yield text, scope


def _format_measure(result: MeasureResult) -> str:
    """Return a name for running text, without the unit."""
    return (
        result.label.partition(",")[0].lower().replace(" dm ", " ")
        if result.measure in LABELS
        else result.heading
    )


def _describe_terms(result: MeasureResult) -> str:
    text = f"fixed effects of {_join_words(result.fixed_terms)}"
    if result.random_terms:
        effects = "random effects" if len(result.random_terms) > 1 else "a random effect"
        text += f", and {effects} of {_join_words(result.random_terms)}"
    return text


def _describe_boundary(result: MeasureResult) -> str:
    if result.uses_pen_means:
        return "the units' variance was estimated as zero, so their means were analysed instead"
    names = [name for name, variance in result.variances.items() if not variance]
    return f"the variance of {_join_words(names)} was estimated as zero" if names else ""


def _describe_omissions(result: MeasureResult) -> str:
    return _join_words(f"cow {item.animal} in period {item.period}" for item in result.omitted)


def _join_words(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
