"""Conformal calibration: stretches each tail until it leaves out 10% of the out-of-fold prices.

A price's score is the log factor by which a tail would have to stretch to reach it, and a set of prices needs the
conformal quantile of its scores. The sets overlap (price bands, large groups, missing and unseen fields), so their
factors add up, are shrunk towards zero, and are found by backfitting.
"""

from typing import NamedTuple

import numpy as np

from features.items import Array
from pricing.quantiles import Calibration
from pricing.seen import MISSING, UNSEEN, GroupLookup

TAIL = 0.1

SALES_A_BAND, MOST_BANDS = 600, 8  # 60 in each tail, which tells its share to about a point
LARGE_GROUP, MOST_LARGE_GROUPS = 150, 20  # 15 in each tail; of one key, since each adds a pass over the rows
MOST_IN_A_PATTERN = 5  # columns whose absences are also corrected in combination: 31 patterns
# A set's own factor counts for half with this many rows. A band or a group is expected to be like the rest, as is a
# field that real sales often lack; one that only synthetic rows lack is not.
HALF_WEIGHT, HALF_WEIGHT_IF_SYNTHETIC = 600, 100
SWEEPS = 3  # of backfitting; the trees have left little to correct, so few are needed
LEAST_SCORE = np.log(1e-3)  # of a price on the other side of q50


class _Set(NamedTuple):
    factors: Array  # (..., 2) a view of its part of the calibration
    is_member: Array  # (rows,)
    is_judge: Array  # (rows,) the members whose scores set it
    half_weight: float


def calibrate(
    ranges: Array, levels: Array, log_prices: Array, lookup: GroupLookup, is_real: Array, groups: int
) -> Calibration:
    """`ranges` (rows, 3) are out of fold, and `levels` (rows,) choose the bands. `groups` counts the seen groups."""
    low, median, high = ranges.T
    errors = log_prices - median
    scores = np.log(np.maximum(np.c_[errors / (low - median), errors / (high - median)], np.exp(LEAST_SCORE)))
    bands = int(np.clip(is_real.sum() // SALES_A_BAND, 2, MOST_BANDS))
    costliest = _costliest_missing(lookup.missing_or_unseen == MISSING, errors)
    calibration = Calibration(
        band_middles=np.quantile(levels[is_real], (np.arange(bands) + 0.5) / bands) + 1e-9 * np.arange(bands),
        by_band=np.zeros((bands, 2)),
        by_column=np.zeros((len(lookup.missing_or_unseen), 3, 2)),
        costliest_missing=costliest,
        by_pattern=np.zeros((1 << len(costliest), 2)),
        by_group=np.zeros((groups + 1, 2)),
    )
    sets = [each for each in _sets(calibration, levels, lookup, is_real) if each.is_judge.sum() >= 2 / TAIL]
    positions = [(np.flatnonzero(each.is_member), np.flatnonzero(each.is_judge)) for each in sets]
    for _ in range(SWEEPS):
        for (factors, _, _, half_weight), (members, rows) in zip(sets, positions, strict=True):
            step = conformal_quantile(scores[rows], TAIL)
            if half_weight:
                step = (step + factors) * len(rows) / (len(rows) + half_weight) - factors
            factors += step
            scores[members] -= step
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
    """Synthetic rows have a say only where a field is missing or unseen. All the real ones come last, and unshrunk."""
    band_of = np.searchsorted((calibration.band_middles[1:] + calibration.band_middles[:-1]) / 2, levels)

    def by_real(factors: Array, is_member: Array, half_weight: float = HALF_WEIGHT) -> _Set:
        return _Set(factors, is_member, is_member & is_real, half_weight)

    sets = [by_real(factors, band_of == band) for band, factors in enumerate(calibration.by_band)]
    for positions in lookup.positions:
        sizes = np.bincount(positions[is_real & (positions >= 0)])
        large = [group for group in np.argsort(-sizes)[:MOST_LARGE_GROUPS] if sizes[group] >= LARGE_GROUP]
        sets += [by_real(calibration.by_group[group], positions == group) for group in large]

    def lacking(factors: Array, is_member: Array) -> _Set:
        is_common = (is_real & is_member).sum() >= LARGE_GROUP
        return _Set(factors, is_member, is_member, HALF_WEIGHT if is_common else HALF_WEIGHT_IF_SYNTHETIC)

    for factors, kinds in zip(calibration.by_column, lookup.missing_or_unseen, strict=True):
        sets += [lacking(factors[kind], kinds == kind) for kind in (MISSING, UNSEEN)]
    is_missing = lookup.missing_or_unseen[calibration.costliest_missing] == MISSING
    pattern_of = (1 << np.arange(len(is_missing))) @ is_missing
    sets += [lacking(factors, pattern_of == bits) for bits, factors in enumerate(calibration.by_pattern) if bits]
    return [*sets, by_real(calibration.by_band, np.ones(len(levels), bool), 0)]
