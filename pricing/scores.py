"""How ranges are scored.

Ranges are (items, 3): q10, q50 and q90. The main score is the pinball loss on log price, which is lowest in
expectation for the true quantiles, and counts an error of 10% the same on a cheap item as on a dear one.
"""

from dataclasses import dataclass

import numpy as np

from features.items import Array

LEVELS = np.array([0.1, 0.5, 0.9])
Q10, Q50, Q90 = range(3)  # the columns of ranges
LOWER, UPPER = range(2)  # the tails
COVERAGE = 0.8


@dataclass(frozen=True)
class Scores:
    sales: int
    pinball: float
    coverage: float
    below: float  # the share of prices under q10
    above: float
    width: float  # the median of (q90 - q10) / q50
    mae: float
    mape: float
    median_error: float  # as a share of the price
    within_10: float


@dataclass(frozen=True)
class Segment(Scores):
    name: str
    baselines: dict[str, Scores]


@dataclass(frozen=True)
class Scorecard:
    model: Scores
    baselines: dict[str, Scores]
    by_band: list[Segment]  # of q50
    by_group: list[Segment]
    group_column: str | None


def pinball(log_prices: Array, log_ranges: Array) -> Array:
    """(sales,) the mean loss of the three quantiles."""
    errors = log_prices[:, None] - log_ranges
    return np.asarray(np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1))


def losses(prices: Array, ranges: Array) -> Array:
    return pinball(np.log(prices), np.log(ranges))


def score(prices: Array, ranges: Array) -> Scores:
    low, median, high = ranges.T
    below, above, errors = float(np.mean(prices < low)), float(np.mean(prices > high)), np.abs(median - prices)
    return Scores(
        sales=len(prices),
        pinball=float(losses(prices, ranges).mean()),
        coverage=1 - below - above,
        below=below,
        above=above,
        width=float(np.median((high - low) / median)),
        mae=float(errors.mean()),
        mape=float(np.mean(errors / prices)),
        median_error=float(np.median(errors / prices)),
        within_10=float(np.mean(errors / prices <= 0.1)),
    )


def variance_of_mean(values: Array, clusters: Array) -> float:
    """The cluster-robust variance of a mean, for values that err together within a cluster. 0 with only one.

    Both arguments are (values,). With G clusters it is G / (G - 1) × Σ (a cluster's sum of deviations)² / values².
    """
    names, cluster_of = np.unique(clusters, return_inverse=True)
    sums = np.bincount(cluster_of, values - values.mean())
    return float(sums @ sums / len(values) ** 2 * len(names) / (len(names) - 1)) if len(names) > 1 else 0.0


def runs(size: int, count: int) -> Array:
    """(size,) clusters for values in time order: this many runs of neighbours, of about equal length."""
    count = min(count, size)
    return np.repeat(np.arange(count), size // count + (np.arange(count) < size % count))
