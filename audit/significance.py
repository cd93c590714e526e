"""Whether a difference in loss, measured sale by sale, is more than chance: a paired t-test.

The sales' error is cluster-robust, the seeds' error is added to it, and Welch's rule gives the degrees of freedom.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from features.items import Array, Sales
from features.spec import Spec
from pricing.scores import runs, variance_of_mean

CHANCE = 0.05  # of any false finding among all the comparisons of one report
RUNS = 30  # sales close in time err together, so errors are taken between runs of sales


class Difference(NamedTuple):
    mean: float
    error: float
    degrees_of_freedom: float

    @property
    def p_value(self) -> float:
        """Two-sided. Folds that share sales all see the same fluke, whichever its sign, so both tails count."""
        return float(2 * stats.t.sf(abs(self.mean) / self.error, self.degrees_of_freedom)) if self.error else 1.0

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        reach = float(stats.t.isf(CHANCE / 2 / comparisons, self.degrees_of_freedom)) * self.error
        return self.mean - reach, self.mean + reach


def in_time_order(spec: Spec, sales: Sales, most: int | None = None) -> Sales:
    """A sample, oldest first and otherwise at random: the order that `difference` needs."""
    rows = np.random.default_rng(len(sales)).permutation(len(sales))[:most]
    return sales.take(rows[np.argsort(sales.days[rows], kind="stable")] if spec.date else rows)


def difference(paired: Array) -> Difference:
    """From paired differences, (sales,) or (seeds, sales)."""
    seeds, sales = (paired := np.atleast_2d(paired)).shape
    clusterings = [(paired.mean(axis=0), min(RUNS, sales)), (paired.mean(axis=1), seeds)]
    parts = [(variance_of_mean(means, runs(len(means), count)), count) for means, count in clusterings if count > 1]
    if not (variance := sum(part for part, _ in parts)):
        return Difference(float(paired.mean()), 0.0, 1.0)
    degrees_of_freedom = 1 / sum((part / variance) ** 2 / (count - 1) for part, count in parts)
    return Difference(float(paired.mean()), float(np.sqrt(variance)), degrees_of_freedom)


def holm(p_values: Array) -> Array:
    """P-values adjusted for how many there are."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(adjusted, 1))
