"""Calibration against counting: how far a tail has to stretch is found by trying every price."""

import numpy as np
import pytest

from pricing.quantiles import Calibration
from pricing.seen import MISSING, GroupLookup
from training.calibration import TAIL, calibrate


def lookup_of(is_missing):
    rows = len(is_missing)
    return GroupLookup(np.zeros((0, rows), np.int64), np.zeros((0, rows)), (MISSING * is_missing[None]).astype(np.int8))


def calibrated(log_prices, is_missing, levels):
    """Ranges that were all -1, 0 and 1."""
    ranges, lookup = np.tile([-1.0, 0.0, 1.0], (len(levels), 1)), lookup_of(is_missing)
    calibration = calibrate(ranges, levels, log_prices, lookup, np.ones(len(levels), bool), groups=0)
    return calibration.apply(ranges, levels, lookup)


def shortest_tail(distances):
    """The least that a new price would pass no more often than TAIL, counting it among the others."""
    return min(end for end in distances if (np.sum(distances > end) + 1) / (len(distances) + 1) <= TAIL)


@pytest.mark.parametrize("rows", [50, 333, 1000])
def test_each_tail_is_the_shortest_that_leaves_out_a_tenth(rows):
    log_prices = np.random.default_rng(rows).gumbel(-0.2, 0.5, rows)
    low, _, high = calibrated(log_prices, np.zeros(rows, bool), np.zeros(rows))[0]
    assert -low == pytest.approx(shortest_tail(-log_prices))
    assert high == pytest.approx(shortest_tail(log_prices))


def test_overlapping_sets_each_get_the_tails_that_they_would_need_alone():
    rng = np.random.default_rng(0)
    levels, is_missing = rng.random(100_000), rng.random(100_000) < 0.3
    log_prices = rng.normal(size=len(levels)) * np.where(is_missing, 1.3, 1) * np.where(levels > 0.5, 0.9, 0.7)
    ranges = calibrated(log_prices, is_missing, levels)
    for rows in (is_missing & (levels > 0.5), is_missing & (levels < 0.5), ~is_missing & (levels > 0.5)):
        assert np.median(ranges[rows], axis=0) == pytest.approx(
            np.quantile(log_prices[rows], [TAIL, 0.5, 1 - TAIL]), abs=0.04
        )


def test_the_factors_that_apply_to_an_item_add_up():
    rng = np.random.default_rng(1)
    by_band, by_column, by_pattern, by_group = (
        rng.normal(0, 0.2, shape) for shape in ((3, 2), (4, 3, 2), (4, 2), (6, 2))
    )
    calibration = Calibration(np.array([0.2, 0.5, 0.8]), by_band, by_column, np.array([3, 1]), by_pattern, by_group)
    lookup = GroupLookup(rng.integers(-1, 5, (2, 50)), np.zeros((0, 50)), rng.integers(3, size=(4, 50), dtype=np.int8))
    ranges, levels = np.sort(rng.normal(size=(50, 3))), rng.random(50)
    for item, (low, median, high) in enumerate(calibration.apply(ranges, levels, lookup)):
        kinds = lookup.missing_or_unseen[:, item]
        factors = np.array([np.interp(levels[item], [0.2, 0.5, 0.8], tail) for tail in by_band.T])
        factors += sum(by_column[column, kind] for column, kind in enumerate(kinds))
        factors += by_pattern[(kinds[3] == MISSING) + 2 * (kinds[1] == MISSING)]
        factors += sum(by_group[group] for group in lookup.positions[:, item])
        assert median == ranges[item, 1]
        assert [median - low, high - median] == pytest.approx(np.diff(ranges[item]) * np.exp(factors))
