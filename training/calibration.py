"""Conformal calibration: stretches each tail until it leaves out 10% of the out-of-fold prices.

A price's score is the log factor by which a tail would have to stretch to reach it, and a set of prices needs the
conformal quantile of its scores. The sets overlap (price bands, large groups, missing and unseen fields), so their
factors add up, are shrunk towards zero, and are found by backfitting.

Three corrections then stand between coverage out of fold and coverage in service: TAIL, OPTIMISM and
`widened_for_later_sales`. The first narrows the ranges and the second widens them. The third uses the held-out sales,
so the scores in a model's card are from before it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from features.items import Array, Sales
from pricing.market import follow
from pricing.model import Model
from pricing.quantiles import Calibration
from pricing.scores import COVERAGE
from pricing.seen import MISSING, UNSEEN, GroupLookup

TAIL = 0.103  # a little over a tenth: the served model has learned from more sales than any fold, and errs less
OPTIMISM = 15  # sales: with this many, errors would look half their size, as all was chosen on the same rows
LATER_HALF_WEIGHT = 500  # held-out sales, whose coverage is then known to about two points
LATER_MOST_WEIGHT = 0.7  # since they share one stretch of the market
LATER_FACTORS = (0.8, 1.5)  # further off than this, the market has moved, which is the filter's work

SALES_A_BAND, MOST_BANDS = 600, 8  # 60 in each tail, which tells its share to about a point
LARGE_GROUP, MOST_LARGE_GROUPS = 150, 20  # 15 in each tail; of one key, since each adds a pass over the rows
MOST_IN_A_PATTERN = 5  # columns whose absences are also corrected in combination: 31 patterns
# A set's own factor counts for half with this many rows. A band or a group is expected to be like the rest, as is a
# field that real sales often lack; one that only synthetic rows lack is not.
HALF_WEIGHT, HALF_WEIGHT_IF_SYNTHETIC = 600, 40
SWEEPS = 3  # of backfitting; the trees have left little to correct, so few are needed
LEAST_SCORE = np.log(1e-3)  # of a price on the other side of q50


class _Set(NamedTuple):
    factors: Array  # (..., 2) a view of its part of the calibration
    is_member: Array  # (rows,)
    half_weight: float


def calibrate(
    ranges: Array, levels: Array, log_prices: Array, lookup: GroupLookup, is_real: Array, groups: int
) -> Calibration:
    """`ranges` (rows, 3) are out of fold, and `levels` (rows,) choose the bands. `groups` counts the seen groups."""
    low, median, high = ranges.T
    errors = log_prices - median
    scores = np.log(np.maximum(np.c_[errors / (low - median), errors / (high - median)], np.exp(LEAST_SCORE)))
    bands = int(np.clip(is_real.sum() // SALES_A_BAND, 1, MOST_BANDS))
    costliest = _costliest_missing(lookup.missing_or_unseen == MISSING, errors)
    calibration = Calibration(
        band_edges=np.quantile(levels[is_real], np.arange(1, bands) / bands),
        by_band=np.zeros((bands, 2)),
        by_column=np.zeros((len(lookup.missing_or_unseen), 3, 2)),
        costliest_missing=costliest,
        by_pattern=np.zeros((1 << len(costliest), 2)),
        by_group=np.zeros((groups + 1, 2)),
    )
    sets = [each for each in _sets(calibration, levels, lookup, is_real) if each.is_member.sum() >= 2 / TAIL]
    members = [np.flatnonzero(each.is_member) for each in sets]
    for _ in range(SWEEPS):
        for (factors, _, half_weight), rows in zip(sets, members, strict=True):
            step = conformal_quantile(scores[rows], TAIL)
            if half_weight:
                step = (step + factors) * len(rows) / (len(rows) + half_weight) - factors
            factors += step
            scores[rows] -= step
    calibration.by_band[:] += np.log1p(OPTIMISM / is_real.sum())
    return calibration


def conformal_quantile(scores: Array, tail: float) -> Array:
    """Along the first axis, the score that a new one exceeds with a chance of at most `tail`."""
    rank = int(np.ceil((len(scores) + 1) * (1 - tail))) - 1
    return np.asarray(np.partition(scores, rank, axis=0)[rank])


def _costliest_missing(is_missing: Array, errors: Array) -> Array:
    """By a regression of the errors' sizes, without the wildest, on `is_missing` (columns, rows)."""
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.99))
    costs = np.linalg.lstsq(np.c_[is_missing.T, np.ones(len(errors))], sizes)[0][:-1]
    return np.argsort(-costs, kind="stable")[:MOST_IN_A_PATTERN]


def _sets(calibration: Calibration, levels: Array, lookup: GroupLookup, is_real: Array) -> list[_Set]:
    """Synthetic rows count only where a field is missing or unseen. All the real ones come last, and unshrunk."""
    band_of = np.searchsorted(calibration.band_edges, levels)
    sets = [_Set(factors, is_real & (band_of == band), HALF_WEIGHT) for band, factors in enumerate(calibration.by_band)]
    for positions in lookup.positions:
        sizes = np.bincount(positions[is_real & (positions >= 0)])
        large = [group for group in np.argsort(-sizes)[:MOST_LARGE_GROUPS] if sizes[group] >= LARGE_GROUP]
        sets += [_Set(calibration.by_group[group], is_real & (positions == group), HALF_WEIGHT) for group in large]

    def lacking(factors: Array, is_member: Array) -> _Set:
        is_common = (is_real & is_member).sum() >= LARGE_GROUP
        return _Set(factors, is_member, HALF_WEIGHT if is_common else HALF_WEIGHT_IF_SYNTHETIC)

    for factors, kinds in zip(calibration.by_column, lookup.missing_or_unseen, strict=True):
        sets += [lacking(factors[kind], kinds == kind) for kind in (MISSING, UNSEEN)]
    is_missing = lookup.missing_or_unseen[calibration.costliest_missing] == MISSING
    pattern_of = (1 << np.arange(len(is_missing))) @ is_missing
    sets += [lacking(factors, pattern_of == bits) for bits, factors in enumerate(calibration.by_pattern) if bits]
    return [*sets, _Set(calibration.by_band, is_real, 0)]


def widened_for_later_sales(model: Model, trial: Model, later: Sales) -> Model:
    """Folds share their days, so their errors run small. A trial's errors on later sales show by how much."""
    fixed_width = trial.filter_settings._replace(width_rate=np.zeros_like(trial.filter_settings.width_rate))
    low, median, high = np.log(follow(replace(trial, filter_settings=fixed_width), later).quoted).T
    errors = np.log(later.prices) - median
    needed = np.quantile(np.maximum(errors / (low - median), errors / (high - median)), COVERAGE)
    log_factor = (
        np.log(np.clip(needed, *LATER_FACTORS)) * LATER_MOST_WEIGHT * len(later) / (len(later) + LATER_HALF_WEIGHT)
    )
    calibration = model.quantiles.calibration._replace(by_band=model.quantiles.calibration.by_band + log_factor)
    # A group's moves were learned in units of the old width, and are no larger for this.
    settings = model.filter_settings
    daily_variance = np.r_[settings.daily_variance[0], settings.daily_variance[1:] / np.exp(2 * log_factor)]
    settings = settings._replace(daily_variance=daily_variance, usual_noise=settings.usual_noise * np.exp(log_factor))
    return replace(model, quantiles=replace(model.quantiles, calibration=calibration), filter_settings=settings)
