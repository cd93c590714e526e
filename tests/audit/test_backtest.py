from dataclasses import replace

import numpy as np
import pytest

from audit.backtest import backtest, folds, replay, rolling
from features.errors import BadInput
from tests.markets import sales_of, watch_frame, watch_sales, watch_spec


def day(text):
    return float(np.datetime64(text).astype(int))


def test_each_period_is_priced_once_by_a_model_of_all_earlier_days():
    sales = watch_sales(600).take(np.random.default_rng(0).permutation(600))
    rounds = rolling(sales, 4, None)
    for _, learned, priced in rounds:
        assert set(learned) == set(np.flatnonzero(sales.days < sales.days[priced].min()))
        assert 65 <= len(priced) <= 85
    assert len(rounds) == 4
    assert sorted(np.concatenate([rounds[0].learned, *(each.priced for each in rounds)])) == list(range(600))


def test_since_sets_the_first_cut_off_and_a_day_is_never_split():
    sales = watch_sales(600)
    rounds = rolling(sales, 100, day("2024-12-01"))
    assert [set(sales.days[each.priced]) for each in rounds] == [
        {d} for d in np.unique(sales.days) if d >= day("2024-12-01")
    ]


def test_one_busy_day_does_not_swallow_the_periods_after_it():
    frame = watch_frame(600)
    frame.loc[200:560, "sold_at"] = "2024-06-01"
    rounds = rolling(sales_of(watch_spec(), frame), 3, None)
    assert [len(rounds), rounds[0].name] == [3, "2024-06-01 to 2024-06-01"]


def test_folds_price_each_sale_once_without_learning_from_it():
    rounds = folds(103, 5, seed=0)
    assert sorted(np.concatenate([each.priced for each in rounds])) == list(range(103))
    assert all(sorted([*each.learned, *each.priced]) == list(range(103)) for each in rounds)


def test_a_price_changes_only_the_live_ranges_of_later_days():
    spec, sales = watch_spec(), watch_sales(400)
    (period,) = rolling(sales, 1, None)
    turn = sales.days[300]
    dearer = replace(sales, prices=np.where(sales.days >= turn, 1.5, 1) * sales.prices)
    (live, others), (moved, moved_others) = (replay(spec, each, True, 0, period) for each in (sales, dearer))
    later = sales.days[period.priced] > turn
    np.testing.assert_array_equal(live[~later], moved[~later])
    assert np.mean(moved[later, 1] / live[later, 1]) > 1.02
    np.testing.assert_equal(others, moved_others)


def test_following_the_market_beats_the_frozen_model_after_a_jump():
    frame = watch_frame(1000)
    frame.loc[frame.sold_at >= "2024-07-15", "price"] *= 1.3
    steps = []
    report = backtest(watch_spec(), sales_of(watch_spec(), frame), 2, progress=lambda step, share: steps.append(share))
    first = report["by_round"][0]
    assert (report["method"], steps[-1]) == ("rolling", 1)
    assert first["pinball"] < first["baselines"]["frozen"]["pinball"]
    assert report["model"]["pinball"] < report["baselines"]["group median"]["pinball"]
    for kind in ("by_round", "by_group", "by_band"):
        sizes, losses = zip(*((part["sales"], part["pinball"]) for part in report[kind]), strict=True)
        assert sum(sizes) == report["model"]["sales"]
        assert np.average(losses, weights=sizes) == pytest.approx(report["model"]["pinball"])


def test_sales_of_one_day_are_cross_validated():
    report = backtest(watch_spec(), sales_of(watch_spec(), watch_frame(300).assign(sold_at="2024-05-01")), 2)
    assert (report["method"], report["model"]["sales"]) == ("folds", 300)
    assert "frozen" not in report["baselines"]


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
