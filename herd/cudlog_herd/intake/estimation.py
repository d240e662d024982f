"""Estimation of dry matter intake, with a range, from the eating observed on each feed.

Within a day, the model is linear in bites, eating time and chewing energy, with no intercept, so
hourly intakes add up to the daily intake. Masses are kilograms of dry matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from cudlog.arrays import BoolArray, Float64Array
from cudlog_herd.intake import barn

BARN = "barn"


@dataclass(frozen=True, slots=True)
class EatingTotals:
    """Totals inside eating bouts."""

    bites: float = 0.0
    """Bites and chew-bites."""
    eating_min: float = 0.0
    chewing_energy: float = 0.0
    """The sum of 10 ** (energy_db / 10) over chews and chew-bites."""


@dataclass(frozen=True, slots=True)
class IntakeCoefficients:
    """The model of one feed. The field names are the columns of the `coefficients` table."""

    feed: str
    name: str
    """The origin of the coefficients, such as "published"."""
    kg_per_bite: float = 0.0
    kg_per_eating_min: float = 0.0
    kg_per_chewing_energy: float = 0.0
    low_ratio: float = 1.0
    high_ratio: float = 1.0
    """The two ratios multiply the estimate to give its range."""

    @property
    def slopes(self) -> tuple[float, float, float]:
        """In the order of the fields of EatingTotals."""
        return self.kg_per_bite, self.kg_per_eating_min, self.kg_per_chewing_energy

    def estimate_kg(self, totals: EatingTotals) -> float:
        return float(np.dot(self.slopes, astuple(totals)))

    def __str__(self) -> str:
        terms = (
            (1000 * self.kg_per_bite, "g/bite"),
            (self.kg_per_eating_min, "kg/min"),
            (self.kg_per_chewing_energy, "kg/energy"),
        )
        formula = " + ".join(f"{value:.3g} {unit}" for value, unit in terms if value)
        return f"{self.feed}: {formula} ({self.name})"


DEFAULT_COEFFICIENTS = {
    # 0.38 to 0.62 g per bite: Alvarez-Hess et al. 2021, doi:10.1016/j.anifeedsci.2021.115011
    "pasture": IntakeCoefficients(
        "pasture", "published", kg_per_bite=0.5e-3, low_ratio=0.38 / 0.5, high_ratio=0.62 / 0.5
    ),
    # For a part of a day. On a whole day, `barn.compute_barn_rates` gives the rate.
    BARN: IntakeCoefficients(
        BARN,
        "published",
        kg_per_eating_min=barn.MEAN_KG_PER_MIN,
        low_ratio=1 - barn.RATE_HALF_RANGE,
        high_ratio=1 + barn.RATE_HALF_RANGE,
    ),
}


@dataclass(frozen=True, slots=True)
class IntakeEstimates:
    """One value per period. NaN and None are blanks."""

    kg: Float64Array
    low_kg: Float64Array
    high_kg: Float64Array
    coefficients: list[str | None]
    """A description of the coefficients that were applied."""


def estimate_intakes(
    feeds: Sequence[str],
    totals: Float64Array,
    is_offered: BoolArray,
    coefficients: Mapping[str, IntakeCoefficients],
    barn_rates: Float64Array,
) -> IntakeEstimates:
    """Sum each period's intake over feeds. It is blank without a feed, or if one has no model.

    `totals` has the shape (feeds, periods, 3): bites, eating minutes and chewing energy.
    `is_offered` has the shape (feeds, periods). `barn_rates` has, for each period, the row of its
    day from `compute_barn_rates`.
    """
    kg = np.zeros((len(barn_rates), 3))
    names: list[list[str]] = [[] for _ in kg]
    for feed in sorted(feeds):
        feed_totals, mask = totals[feeds.index(feed)], is_offered[feeds.index(feed)]
        if (model := coefficients.get(feed)) is None:
            kg[mask] = np.nan
            continue
        feed_kg = np.outer(feed_totals @ model.slopes, (1, model.low_ratio, model.high_ratio))
        has_rate = np.isfinite(barn_rates[:, 0]) & (model is DEFAULT_COEFFICIENTS[BARN])
        feed_kg[has_rate] = feed_totals[has_rate, 1:2] * barn_rates[has_rate]
        kg[mask] += feed_kg[mask]
        descriptions = (str(model), barn.DESCRIPTION)
        for index in np.flatnonzero(mask).tolist():
            names[index].append(descriptions[int(has_rate[index])])
    kg[~is_offered.any(axis=0)] = np.nan
    is_blank = np.isnan(kg[:, 0]).tolist()
    texts = [None if blank else "; ".join(row) for row, blank in zip(names, is_blank, strict=True)]
    return IntakeEstimates(kg[:, 0], kg[:, 1], kg[:, 2], texts)
