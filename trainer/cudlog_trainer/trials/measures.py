"""cudlog's own measures, as a journal's table names them."""

import re

LABELS = {
    "rumination_min": "Rumination, min/d",
    "eating_min": "Eating, min/d",
    "chewing_min": "Total chewing, min/d",
    "rumination_bouts": "Rumination bouts, /d",
    "rumination_bout_min": "Rumination bout length, min",
    "eating_bouts": "Eating bouts, /d",
    "eating_bout_min": "Eating bout length, min",
    "meals": "Meals, /d",
    "meal_length_min": "Meal length, min",
    "boluses": "Boluses, /d",
    "chews_per_bolus": "Chews per bolus",
    "chews_per_min": "Chewing rate, /min of rumination",
    "bites_per_min": "Bite rate, /min of eating",
    "intake_kg": "Estimated DM intake, kg/d",
}

# Numeric columns that are not analysed, unless --measure selects them.
_DESIGN_COLUMN = re.compile(r"sequence|seq|parity|lactation|week|id|.*_id|unnamed_\d+")
_SCHEDULE_COLUMN = re.compile(
    r"date|day|start|end|start_time_utc|phase|valid|(adaptation|measurement|valid)_days"
)
_SUMMARY_COLUMN = re.compile(
    rf"|{_SCHEDULE_COLUMN.pattern}|feed"
    r"|(period|listened|deaf|excluded|doubled|fragmented|long_gap|no_chewing)_min|.*_sd_min"
    r"|halter_off_(min|h)|coverage|blank_reason|meal_criterion_min|devices|models|bout_model"
    r"|heard_.*|jaw_movements|n_(bite|chew|chew_bite)|(rumination|eating)_(chews|bites)"
    r"|intake_(low_kg|high_kg|coefficients)"
)


def is_design_column(column: str) -> bool:
    return bool(_DESIGN_COLUMN.fullmatch(column))


def is_schedule_column(column: str) -> bool:
    return bool(_SCHEDULE_COLUMN.fullmatch(column))


def is_summary_detail(column: str) -> bool:
    """Whether `column` is unnamed, or is one of the summary's that a paper does not compare."""
    return bool(_SUMMARY_COLUMN.fullmatch(column))
