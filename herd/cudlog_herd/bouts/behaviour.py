"""Bouts, boluses and meals. Times are seconds, on the same axis as the jaw movements."""

from collections.abc import Iterable
from dataclasses import dataclass

RUMINATION = "rumination"
EATING = "eating"
IDLE = "idle"
STATES = (IDLE, RUMINATION, EATING)
"""The classes of the bout model, in the order of its outputs."""

# A convention, not a measurement. Studies choose their own, so commands take it as an option.
MEAL_CRITERION_S = 20 * 60.0


@dataclass(frozen=True, slots=True)
class Bolus:
    """The chewing of one cud, between two pauses for swallowing and regurgitation."""

    start_s: float
    end_s: float
    chews: int


@dataclass(frozen=True, slots=True)
class Bout:
    """An interval of rumination or eating, including its short pauses."""

    kind: str
    start_s: float
    end_s: float
    movements: int
    """The number of jaw movements."""
    boluses: tuple[Bolus, ...] = ()


@dataclass(frozen=True, slots=True)
class Meal:
    """Consecutive eating bouts whose gaps are shorter than the meal criterion."""

    start_s: float
    end_s: float
    eating_s: float
    """The total duration of the bouts, excluding the gaps."""


def group_meals(bouts: Iterable[Bout], criterion_s: float = MEAL_CRITERION_S) -> list[Meal]:
    """Merge eating bouts that are less than `criterion_s` apart. `bouts` must be in time order."""
    meals: list[Meal] = []
    for bout in bouts:
        if bout.kind != EATING:
            continue
        start_s, eating_s = bout.start_s, bout.end_s - bout.start_s
        if meals and start_s - meals[-1].end_s < criterion_s:
            previous = meals.pop()
            start_s, eating_s = previous.start_s, previous.eating_s + eating_s
        meals.append(Meal(start_s, bout.end_s, eating_s))
    return meals
