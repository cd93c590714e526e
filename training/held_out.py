"""What a trial's held-out sales decide for the model that is served, and the scores of that model.

Calibration sees errors out of fold, but the folds share their days, have learned from fewer sales than the final model,
and had a say in its fit. One factor on the width corrects for all of that: the one that the trial needed on sales that
it had never met. Each half of those sales is scored with the other half's factor, so no score flatters it.

A trial that loses to the baseline on those sales is mixed with it, just so far that it does not.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from features.items import Array, Sales
from pricing.market import follow
from pricing.model import Model
from pricing.predictor import predict
from pricing.scores import COVERAGE, losses

HALF_WEIGHT = 500  # held-out sales, whose coverage is then known to about two points
MOST_WEIGHT = 0.7  # since they share one stretch of the market
FACTORS = (0.8, 1.5)  # further off than this, the market has moved, which is the filter's work
BASELINE_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)


class Corrections(NamedTuple):
    log_width: float
    baseline_share: float

    def apply(self, model: Model) -> Model:
        calibration, settings = model.quantiles.calibration, model.filter_settings
        quantiles = replace(
            model.quantiles, calibration=calibration._replace(by_band=calibration.by_band + self.log_width)
        )
        # A group's moves were learned in units of the old width, and are no larger for this.
        variance = np.r_[settings.daily_variance[0], settings.daily_variance[1:] / np.exp(2 * self.log_width)]
        settings = settings._replace(daily_variance=variance, usual_noise=settings.usual_noise * np.exp(self.log_width))
        return replace(model, quantiles=quantiles, filter_settings=settings, baseline_share=self.baseline_share)


def correct(trial: Model, held_out: Sales, counts: Array, baseline_ranges: Array) -> tuple[Corrections, Array]:
    """Also gives the (sales, 3) ranges to score. `counts` (sales,) marks those that have a say in the width."""
    stretches = _stretches(trial, held_out)
    halves = np.array_split(np.argsort(held_out.days, kind="stable"), 2)

    def scored(share: float) -> Array:
        ranges = np.empty((len(held_out), 3))
        for own, other in (halves, halves[::-1]):
            model = Corrections(_log_width(stretches[other[counts[other]]]), share).apply(trial)
            ranges[own] = predict(model, held_out.items.take(own)).ranges
        return ranges

    for share in BASELINE_SHARES:
        ranges = scored(share)
        if losses(held_out.prices, ranges).mean() <= losses(held_out.prices, baseline_ranges).mean():
            break
    return Corrections(_log_width(stretches[counts]), share), ranges


def _stretches(trial: Model, sales: Sales) -> Array:
    """(sales,) the factor by which each one's range would just have held it, while following the market's level."""
    fixed_width = trial.filter_settings._replace(width_rate=np.zeros_like(trial.filter_settings.width_rate))
    low, median, high = np.log(follow(replace(trial, filter_settings=fixed_width), sales).quoted).T
    errors = np.log(sales.prices) - median
    return np.asarray(np.maximum(errors / (low - median), errors / (high - median)))


def _log_width(stretches: Array) -> float:
    weight = MOST_WEIGHT * len(stretches) / (len(stretches) + HALF_WEIGHT)
    return float(weight * np.log(np.clip(np.quantile(stretches, COVERAGE), *FACTORS))) if weight else 0.0
