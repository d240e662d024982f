"""Rumination and eating bouts, boluses and meals, from one animal's jaw movements."""

from cudlog_herd.bouts.behaviour import (
    EATING,
    MEAL_CRITERION_S,
    RUMINATION,
    Bolus,
    Bout,
    Meal,
    group_meals,
)
from cudlog_herd.bouts.detection import CONTEXT_RADIUS_S, build_movement_arrays, find_bouts
from cudlog_herd.bouts.model import BoutModel, format_bout_model, load_bout_model, parse_bout_model
from cudlog_herd.bouts.observed_time import (
    MAX_BRIDGED_GAP_S,
    MIN_FRAGMENT_S,
    select_bolus_intervals,
    select_classifiable_intervals,
)

__all__ = [
    "CONTEXT_RADIUS_S",
    "EATING",
    "MAX_BRIDGED_GAP_S",
    "MEAL_CRITERION_S",
    "MIN_FRAGMENT_S",
    "RUMINATION",
    "Bolus",
    "Bout",
    "BoutModel",
    "Meal",
    "build_movement_arrays",
    "find_bouts",
    "format_bout_model",
    "group_meals",
    "load_bout_model",
    "parse_bout_model",
    "select_bolus_intervals",
    "select_classifiable_intervals",
]
