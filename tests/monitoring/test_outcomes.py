import numpy as np
import pytest

from monitoring.outcomes import MOST_PERIODS, judge_outcomes

TAIL = 1.2816  # of a normal, for 10%


def outcomes(seed, days=20, daily=100, shared=0.0, bias=0.0, width=1.0):
    """Errors have a variance of 1, of which `shared` is common to a day's sales."""
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(days), daily)
    errors = np.sqrt(shared) * rng.normal(size=days)[day] + np.sqrt(1 - shared) * rng.normal(size=len(day)) + bias
    ranges = np.tile(100 * np.exp(0.1 * width * np.array([-TAIL, 0, TAIL])), (len(day), 1))
    return judge_outcomes(100 * np.exp(0.1 * errors), ranges, 20_000.5 + day)


@pytest.mark.parametrize(("days", "daily", "shared"), [(200, 1, 0), (1, 2000, 0.1), (5, 200, 0.2), (30, 100, 0.4)])
def test_intervals_hold_the_truth_although_a_day_moves_together(days, daily, shared):
    found = [outcomes(seed, days, daily, shared) for seed in range(100)]
    assert sum(each.coverage_interval[0] < 0.8 < each.coverage_interval[1] for each in found) >= 88
    assert sum(each.median_error_interval[0] < 0.0674 < each.median_error_interval[1] for each in found) >= 88
    assert sum(each.status != "ok" for each in found) <= 3


def test_a_market_that_left_its_ranges_is_drift_and_the_side_is_told():
    found = outcomes(0, bias=1.0)
    assert found.status == "drift"
    assert (found.below, found.coverage, found.above) == pytest.approx((0.01, 0.6, 0.39), abs=0.03)


def test_ranges_far_too_wide_are_drift():
    assert outcomes(0, width=2.0).status == "drift"


def test_few_sales_get_figures_but_no_verdict():
    found = outcomes(0, days=1, daily=3, bias=9.0)
    assert (found.status, found.sales, found.coverage) == ("not_enough_data", 3, 0.0)
    assert found.coverage_interval[1] > 0.5


def test_coverage_over_time_counts_each_sale_once():
    found = outcomes(0, days=100, daily=8)
    assert [period.sales for period in outcomes(0, days=50, daily=2).over_time] == [26, 26, 24, 24]
    assert (len(found.over_time), found.over_time[0].day) == (MOST_PERIODS, "2024-10-04")
    assert sum(period.sales * period.coverage for period in found.over_time) == pytest.approx(800 * found.coverage)
