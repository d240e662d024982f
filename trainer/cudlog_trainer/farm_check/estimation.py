"""Ratios over a stratified sample of excerpts, with 95% confidence intervals.

Every animal counts equally, and each stratum by its share of the audio. An interval has two parts:

- Excerpts: a Bayesian bootstrap of whole excerpts within each stratum. Its prior is half an excerpt
  at each extreme, so a sample without errors still has an interval. For a simple proportion this
  is the Jeffreys interval.
- Animals: the delete-one-animal jackknife with Student's t, in proportion to the part of the herd
  that was not sampled.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cudlog.arrays import Float64Array
from cudlog_trainer.bouts.agreement_statistics import UPPER_PROBABILITY, compute_t_quantile

REPLICATE_COUNT = 2000
PRIOR_EXCERPTS = 0.5


@dataclass(frozen=True)
class ScoreInterval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class SampledExcerpt:
    animal: str
    stratum: str
    stratum_shares: Mapping[str, float]
    duration_s: float


class SampleDesign:
    """The weights of `excerpts`, which are in the order of their drawing."""

    def __init__(self, excerpts: Sequence[SampledExcerpt], herd_size: int) -> None:
        animals, self._animals = np.unique([row.animal for row in excerpts], return_inverse=True)
        strata, self._strata = np.unique([row.stratum for row in excerpts], return_inverse=True)
        latest = {row.animal: row.stratum_shares for row in excerpts}
        # An earlier excerpt keeps a weight if its stratum has since lost its audio.
        self._shares = np.array([[latest[a].get(h, 0) + 1e-6 for h in strata] for a in animals])
        self._durations_s = np.array([row.duration_s for row in excerpts])
        self._sampled_fraction = min(len(animals) / max(herd_size, 1), 1)

    def estimate_ratio(
        self, numerators: Float64Array, denominators: Float64Array, *, is_proportion: bool
    ) -> ScoreInterval | None:
        """Return the ratio of two totals, or None if `denominators` are all 0.

        Each array has a value for each excerpt. A ratio that is no proportion can exceed 1.
        """
        if not denominators.any():
            return None
        terms = np.column_stack((numerators, denominators))
        weights = self._compute_weights()
        totals = weights @ terms
        value = float(totals[0] / totals[1])
        bounds = self._bootstrap_excerpts(terms, weights, is_proportion)
        margins = np.maximum((value - bounds[0], bounds[1] - value), 0)
        fraction, animal_margin = self._sampled_fraction, self._compute_animal_margin(terms)
        two_stage = np.sqrt(fraction * margins**2 + (1 - fraction) * animal_margin**2)
        below, above = np.maximum(margins, two_stage).tolist()
        return ScoreInterval(
            value, max(value - below, 0.0), min(value + above, 1.0 if is_proportion else np.inf)
        )

    def _compute_weights(self, omitted_animal: int = -1) -> Float64Array:
        """An animal without an excerpt in a stratum is represented there by the others."""
        shares, cells = self._shares.copy(), (self._animals, self._strata)
        if omitted_animal >= 0:
            shares[omitted_animal] = 0
        sampled_s = np.zeros_like(shares)
        np.add.at(sampled_s, cells, self._durations_s)
        represented = (shares * (sampled_s > 0)).sum(axis=0)
        scales = shares.sum(axis=0) / np.where(represented > 0, represented, 1)
        return np.asarray((shares * scales)[cells] / sampled_s[cells])

    def _bootstrap_excerpts(
        self, terms: Float64Array, weights: Float64Array, is_proportion: bool
    ) -> Float64Array:
        rng = np.random.default_rng(0)  # the same answers give the same interval
        factors = rng.exponential(size=(REPLICATE_COUNT, len(weights)))
        for stratum in range(self._shares.shape[1]):
            mask = self._strata == stratum
            if (count := mask.sum()) > 1:
                scaled = factors[:, mask] / (factors[:, mask] @ weights[mask])[:, None]
                # The bootstrap's variance is (n - 1) / (n + 1) of the unbiased estimate.
                inflation = np.sqrt((count + 1) / (count - 1))
                factors[:, mask] = 1 + (scaled * weights[mask].sum() - 1) * inflation
        totals = factors @ (weights[:, None] * terms)
        sizes = weights * terms.max(axis=1)
        prior_size = (sizes**2).sum() / sizes.sum()  # the excerpt that contains a typical count
        prior = prior_size * rng.gamma(PRIOR_EXCERPTS, size=(REPLICATE_COUNT, 2))
        if is_proportion:
            prior[:, 1] += prior[:, 0]
        totals = np.maximum(totals, 0) + prior
        probabilities = 1 - UPPER_PROBABILITY, UPPER_PROBABILITY
        return np.asarray(np.quantile(totals[:, 0] / totals[:, 1], probabilities))

    def _compute_animal_margin(self, terms: Float64Array) -> float:
        """Return 0 if fewer than two animals have data."""
        animals = np.unique(self._animals[terms.any(axis=1)]).tolist()
        totals = np.array([self._compute_weights(animal) @ terms for animal in animals])
        totals = totals[totals[:, 1] > 0]
        if (count := len(totals)) < 2:
            return 0.0
        error = np.sqrt((count - 1) * np.var(totals[:, 0] / totals[:, 1]))
        return float(error * compute_t_quantile(UPPER_PROBABILITY, count - 1))
