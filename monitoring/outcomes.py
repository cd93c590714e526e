"""Are the ranges still right? Coverage and error on the sales reported since training.

A day's sales share one market move, so each interval is Wilson's, on the effective number of independent sales.
"""

from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from features.items import Array
from features.values.dates import iso
from monitoring.traffic import ENOUGH_FOR_A_VERDICT, Status
from pricing.scores import Q10, Q50, Q90, variance_of_mean

SOUND = (0.75, 0.85)  # coverage is in drift once its whole interval lies outside these
Z = 1.96  # intervals are 95%
SAME_DAY_CORRELATION = 0.02  # the least that is assumed: one day, however busy, counts as 50 sales
MOST_PERIODS, PERIOD_SALES = 30, 25  # with fewer sales a period, coverage swings by chance

Interval = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Period:
    day: str  # its first with a sale
    sales: int
    coverage: float
    coverage_interval: Interval


@dataclass(frozen=True, slots=True)
class Outcomes:
    status: Status = "not_enough_data"
    reason: str = "no sales reported since training"
    sales: int = 0
    quoted: int = 0  # of those, judged by the range that their prediction_id was given
    coverage: float | None = None
    coverage_interval: Interval | None = None
    below: float | None = None  # the share that sold under q10
    above: float | None = None
    median_error: float | None = None  # of q50, as a share of the price
    median_error_interval: Interval | None = None
    over_time: list[Period] = field(default_factory=list)


def judge_outcomes(prices: Array, ranges: Array, days: Array, quoted: int = 0) -> Outcomes:
    """No range may have been made with knowledge of its own sale."""
    if not len(prices):
        return Outcomes()
    days, below, above = np.floor(days), prices < ranges[:, Q10], prices > ranges[:, Q90]
    inside, errors = ~(below | above), np.abs(ranges[:, Q50] / prices - 1)
    low, high = share_interval(inside, days)
    middle = float(np.median(errors))
    least, most = np.quantile(errors, share_interval(errors <= middle, days, centre=0.5))
    status: Status = "drift" if high < SOUND[0] or low > SOUND[1] else "ok"
    return Outcomes(
        status=status if len(prices) >= ENOUGH_FOR_A_VERDICT else "not_enough_data",
        reason=f"{inside.mean():.0%} of {len(prices):,} sales were in range ({low:.0%} to {high:.0%}; the aim is 80%), "
        f"{below.mean():.0%} below and {above.mean():.0%} above; median error {middle:.1%}",
        sales=len(prices),
        quoted=quoted,
        coverage=float(inside.mean()),
        coverage_interval=(low, high),
        below=float(below.mean()),
        above=float(above.mean()),
        median_error=middle,
        median_error_interval=(float(least), float(most)),
        over_time=_over_time(inside, days),
    )


def share_interval(hits: Array, days: Array, centre: float | None = None) -> Interval:
    """Of the share of `hits`, a mask of (sales,); or of one with as much evidence at this `centre`."""
    share, daily = float(hits.mean()), np.unique(days, return_counts=True)[1]
    effective = len(hits) / (1 + SAME_DAY_CORRELATION * (float(daily @ daily) / len(hits) - 1))  # Kish's design effect
    if variance := variance_of_mean(hits, days):
        effective = min(effective, share * (1 - share) / variance)
    share, prior = share if centre is None else centre, Z**2 / effective
    reach = sqrt(prior * share * (1 - share) + prior**2 / 4)
    return max((share + prior / 2 - reach) / (1 + prior), 0.0), min((share + prior / 2 + reach) / (1 + prior), 1.0)


def _over_time(inside: Array, days: Array) -> list[Period]:
    distinct, periods = np.unique(days), []
    for period in np.array_split(distinct, min(len(distinct), MOST_PERIODS, max(len(days) // PERIOD_SALES, 1))):
        rows = (days >= period[0]) & (days <= period[-1])
        interval = share_interval(inside[rows], days[rows])
        periods.append(Period(iso(float(period[0])), int(rows.sum()), float(inside[rows].mean()), interval))
    return periods
