"""Whether a difference in loss, measured sale by sale, is more than chance."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from features.items import Array, Sales
from features.spec import Spec

CHANCE = 0.05  # of any false finding among all the comparisons of one report
BLOCKS = 30  # sales close in time err together, so errors are taken between runs of sales


class Difference(NamedTuple):
    mean: float
    error: float
    freedom: float

    @property
    def p_value(self) -> float:
        """Two-sided. Folds that share sales all see the same fluke, whichever its sign, so both tails count."""
        return float(2 * stats.t.sf(abs(self.mean) / self.error, self.freedom)) if self.error else 1.0

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        reach = float(stats.t.isf(CHANCE / 2 / comparisons, self.freedom)) * self.error
        return self.mean - reach, self.mean + reach


def in_time_order(spec: Spec, sales: Sales, most: int | None = None) -> Sales:
    """A sample, oldest first and otherwise at random: the order that `difference` needs."""
    rows = np.random.default_rng(len(sales)).permutation(len(sales))[:most]
    return sales.take(rows[np.argsort(sales.days[rows], kind="stable")] if spec.date else rows)


def difference(gaps: Array) -> Difference:
    """From a line of paired differences for each seed. Both the choice of sales and the seeds add to the error."""
    gaps = np.atleast_2d(gaps)
    blocks = np.array([block.mean() for block in np.array_split(gaps.mean(axis=0), min(BLOCKS, gaps.shape[1]))])
    samples = [sample for sample in (blocks, gaps.mean(axis=1)) if len(sample) > 1]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return Difference(float(gaps.mean()), 0.0, 1.0)
    shares = variances / variances.sum()
    freedom = 1 / sum(share**2 / (len(sample) - 1) for share, sample in zip(shares, samples, strict=True))  # Welch's
    return Difference(float(gaps.mean()), float(np.sqrt(variances.sum())), float(freedom))


def holm(p_values: Array) -> Array:
    """P-values adjusted for how many there are."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(adjusted, 1))
