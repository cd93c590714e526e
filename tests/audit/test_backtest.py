from dataclasses import replace

import numpy as np
import pytest

from audit.backtest import backtest, quote_round
from features.errors import BadInput
from tests.markets import sales_of, watch_frame, watch_sales, watch_spec
from training.splits import periods


def day(text):
    return float(np.datetime64(text).astype(int))


def test_a_price_changes_only_the_live_ranges_of_later_days():
    spec, sales = watch_spec(), watch_sales(400)
    turn = sales.days[300]
    dearer = replace(sales, prices=np.where(sales.days >= turn, 1.5, 1) * sales.prices)
    before, after = (quote_round(spec, True, 0, *periods(each, 1, sales.days[200])) for each in (sales, dearer))
    later = sales.days[sales.days >= sales.days[200]] > turn
    np.testing.assert_array_equal(before.ranges[~later], after.ranges[~later])
    assert np.mean(after.ranges[later, 1] / before.ranges[later, 1]) > 1.02
    np.testing.assert_equal(before.baselines, after.baselines)


def test_following_the_market_beats_the_frozen_model_after_a_jump():
    frame = watch_frame(1000)
    frame.loc[frame.sold_at >= "2024-07-15", "price"] *= 1.3
    steps = []
    report = backtest(watch_spec(), sales_of(watch_spec(), frame), 2, progress=lambda step, share: steps.append(share))
    first = report.by_round[0]
    assert (report.method, steps[-1]) == ("rolling", 1)
    assert first.pinball < first.baselines["frozen"].pinball
    assert report.model.pinball < report.baselines["group median"].pinball
    for kind in ("by_round", "by_group", "by_band"):
        sizes, losses = zip(*((part.sales, part.pinball) for part in getattr(report, kind)), strict=True)
        assert sum(sizes) == report.model.sales
        assert np.average(losses, weights=sizes) == pytest.approx(report.model.pinball)


def test_sales_of_one_day_are_cross_validated():
    report = backtest(watch_spec(), sales_of(watch_spec(), watch_frame(300).assign(sold_at="2024-05-01")), 2)
    assert (report.method, report.model.sales) == ("folds", 300)
    assert "frozen" not in report.baselines


@pytest.mark.parametrize(
    ("rows", "dated", "options", "cause"),
    [
        (60, True, {}, "at least 100"),
        (200, True, {"since": day("2024-01-05")}, "needs 50 earlier sales"),
        (200, True, {"since": day("2025-06-01")}, "after the last sale"),
        (200, False, {"since": day("2024-06-01")}, "no date column"),
        (200, False, {"refits": 1}, "2 or more"),
    ],
)
def test_a_replay_that_cannot_be_made_is_refused_with_its_cause(rows, dated, options, cause):
    with pytest.raises(BadInput, match=cause):
        backtest(watch_spec(dated), watch_sales(rows, dated=dated), **options)
