"""Evaluation results as JSON-compatible data, and as text tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tabulate import tabulate

from cudlog.formats.text import escape_control_characters
from cudlog.movements import BITING_KINDS, CHEW
from cudlog.units import MINUTE_S
from cudlog_trainer.evaluation.evaluator import Evaluator, FalseEventCounts
from cudlog_trainer.evaluation.metrics import EventScores, compute_scores

type EvaluationResults = dict[str, Any]
"""The output of `evaluate --format json`, and the `scores` of a manifest. The keys are released."""

# JSON key: table heading
_SUMMARY_ROWS = {
    "event_f1": "Event F1",
    "detection_f1": "Detection F1",
    "calibration_error": "Calibration error",
    "bite_count_error": "Bite count error",
    "false_events_per_min": "False events per minute of noise",
}
_CONDITION_COLUMNS = {
    "event_f1": "Event F1",
    "detection_f1": "Detection F1",
    "bite_count_error": "Bite count error",
    "bite_count_ratio": "Bites counted per label",
    "chews_found": "Chews detected",
    "called_bites": "Classified as bites",
}
_NOISE_COLUMNS = {"minutes": "Minutes", "events": "False events", "per_min": "Per minute"}


def build_results(
    evaluator: Evaluator, method: str, unseen_categories: Collection[str] = ()
) -> EvaluationResults:
    """Return the scores, to four decimals. `unseen_categories` of noise were never trained on."""
    results: EvaluationResults = {
        "method": method,
        "recordings": len(evaluator.clean_pairs),
        **asdict(compute_scores(evaluator.clean_pairs)),
    }
    if evaluator.noise_clip_counts:
        results["noise"] = _build_noise_rows(evaluator.noise_clip_counts, unseen_categories)
        results["false_events_per_min"] = results["noise"][-1]["per_min"]
    if evaluator.condition_pairs:
        results["conditions"] = [
            {"group": group, "condition": name, **_select_metrics(group, compute_scores(pairs))}
            for (group, name), pairs in evaluator.condition_pairs.items()
        ]
        results["idle"] = _build_noise_rows(evaluator.noise_stream_counts, unseen_categories)
    return dict(_round_floats(results))


def format_results(results: EvaluationResults, table_style: str = "simple") -> str:
    """Return the results as tables. `table_style` is a tabulate format, such as github."""

    def format_table(
        headers: list[str], rows: Iterable[list[Any]], float_format: Sequence[str] = ".3f"
    ) -> str:
        rows = [[escape_control_characters(name), *values] for name, *values in rows]
        return str(tabulate(rows, headers, table_style, float_format))

    sections = [
        f"{results['method']}: {results['recordings']} recordings, {results['labels']} labels.",
        format_table(
            ["Measure", "Score"],
            ([name, results[key]] for key, name in _SUMMARY_ROWS.items() if key in results),
        ),
        format_table(
            ["Kind", "Labels", "Precision", "Recall", "F1"],
            ([kind, *metrics.values()] for kind, metrics in results["kinds"].items()),
        ),
        format_table(
            ["Labelled \\ predicted", *map(escape_control_characters, results["confusion"])],
            ([kind, *counts.values()] for kind, counts in results["confusion"].items()),
        ),
    ]
    if "conditions" in results:
        rows = [
            [f"{row['group']}, {row['condition']}", *map(row.get, _CONDITION_COLUMNS)]
            for row in results["conditions"]
        ]
        sections.append(format_table(["Condition", *_CONDITION_COLUMNS.values()], rows))
    for key, columns in (
        ("noise", {"noise": "Noise clips", **_NOISE_COLUMNS}),
        ("idle", {"noise": "Long streams", **_NOISE_COLUMNS, "bouts": "Bouts"}),
    ):
        if key in results:
            rows = [[row[column] for column in columns] for row in results[key]]
            sections.append(format_table([*columns.values()], rows, ("", ".1f", "", ".2f")))
    return "\n\n".join(sections)


def _select_metrics(group: str, scores: EventScores) -> dict[str, float]:
    metrics = {"event_f1": scores.event_f1, "detection_f1": scores.detection_f1}
    if group == "rumination" and scores.labels:  # all its labels are chews
        counts = scores.confusion[CHEW]
        metrics["chews_found"] = 1 - counts["none"] / scores.labels
        metrics["called_bites"] = sum(counts.get(kind, 0) for kind in BITING_KINDS) / scores.labels
    elif bite_count := sum(scores.kinds[kind].labels for kind in BITING_KINDS & {*scores.kinds}):
        rows = scores.confusion.values()
        estimated_count = sum(row.get(kind, 0) for row in rows for kind in BITING_KINDS)
        metrics["bite_count_error"] = scores.bite_count_error
        metrics["bite_count_ratio"] = estimated_count / bite_count
    return metrics


def _build_noise_rows(
    counts_by_category: Mapping[str, FalseEventCounts], unseen_categories: Collection[str]
) -> list[dict[str, Any]]:
    """Return a row for each category, with the unseen categories last, then a total row."""
    total = FalseEventCounts()
    rows = []
    for category in sorted(counts_by_category, key=lambda name: (name in unseen_categories, name)):
        counts = counts_by_category[category]
        suffix = " (unseen kind)" if category in unseen_categories else ""
        rows.append((category + suffix, counts))
        total.add_counts(MINUTE_S * counts.minutes, counts.events, counts.bouts)
    return [
        {"noise": name, **asdict(counts), "per_min": counts.events / counts.minutes}
        for name, counts in (*rows, ("all", total))
    ]


def _round_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _round_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_round_floats(item) for item in value]
    return round(value, 4) if isinstance(value, float) else value
