"""The adjustment between trainings."""

from dataclasses import replace

import numpy as np
import pytest

from pricing.evidence import evidence
from pricing.market import follow
from pricing.predictor import predict
from pricing.scores import score
from tests.markets import sales_of, watch_frame, watch_sales, watch_spec
from training.fitting import fit_model


def later(model, rows, seed, days=30, first_id=10_001):
    dates = np.datetime64("2024-12-31") + np.arange(rows) * days // rows
    return sales_of(model.spec, watch_frame(rows, seed).assign(sold_at=dates.astype(str)), first_id)


def times(sales, factors):
    return replace(sales, prices=sales.prices * factors)


def moved(model, market, items):
    return predict(model, items, market).ranges / predict(model, items).ranges


@pytest.fixture(scope="module")
def tomorrow(model):
    return sales_of(model.spec, watch_frame(300, 99).assign(sold_at="2025-01-30")).items


def test_the_level_follows_in_proportion_to_the_evidence(model, tomorrow):
    few, many = (
        moved(model, follow(model, times(later(model, rows, 1), 1.2)), tomorrow)[:, 1].mean() for rows in (5, 2000)
    )
    assert 1 < few < 1.06
    assert many == pytest.approx(1.2, abs=0.04)


def test_a_noisier_market_widens_the_range(model):
    noisy = times(later(model, 4000, 2), np.exp(np.random.default_rng(2).normal(0, 0.2, 4000)))
    assert score(noisy.prices[-1500:], follow(model, noisy).quoted[-1500:]).coverage == pytest.approx(0.8, abs=0.04)
    assert score(noisy.prices, predict(model, noisy.items).ranges).coverage < 0.6


def test_a_still_market_is_not_harmed(model):
    sales = later(model, 3000, 3)
    live, frozen = (
        score(sales.prices, follow(model, sales).quoted),
        score(sales.prices, predict(model, sales.items).ranges),
    )
    assert live.pinball < 1.01 * frozen.pinball


@pytest.mark.parametrize("factor", [0.01, 0.1, 0.5, 2, 5, 10, 100])
@pytest.mark.parametrize("before", [0, 200])
def test_one_mistyped_price_moves_a_range_under_three_percent(model, tomorrow, factor, before):
    sales = later(model, before + 1, 4)
    with_typo = follow(model, times(sales, np.r_[np.ones(before), factor]))
    change = moved(model, with_typo, tomorrow) / moved(model, follow(model, sales.take(slice(before))), tomorrow)
    assert np.abs(change - 1).max() < 0.03


def test_a_batch_in_cents_changes_nothing(model, tomorrow):
    np.testing.assert_array_equal(moved(model, follow(model, times(later(model, 500, 5), 100)), tomorrow), 1)


def test_it_depends_on_the_sales_alone_and_a_withdrawn_one_stops_counting(model, tomorrow):
    sales = times(later(model, 300, 6), 1.1)
    kept = sales.take(np.arange(300) % 3 > 0)
    afresh, stepwise = follow(model, kept), follow(model, kept, before=follow(model, sales.take(slice(200))))
    np.testing.assert_array_equal(moved(model, afresh, tomorrow), moved(model, stepwise, tomorrow))


def test_a_sale_is_quoted_from_earlier_days_only(model):
    sales = later(model, 300, 7, days=3)
    last = sales.days == sales.days.max()
    np.testing.assert_array_equal(follow(model, sales).quoted, follow(model, times(sales, np.where(last, 2, 1))).quoted)


def test_evidence_shows_the_adjustment(model, tomorrow):
    priced = predict(model, tomorrow, follow(model, times(later(model, 400, 8), 1.2)))
    shown = evidence(model, priced)[0]["market"]
    assert shown["sales"] == 400
    assert shown["adjustment"] == pytest.approx(priced.unrounded[0, 1] / priced.frozen[0, 1] - 1, abs=1e-4)


def test_training_learns_that_brands_wander_and_a_range_follows_its_own():
    spec, sales = watch_spec(), watch_sales(9000)
    walks = np.random.default_rng(8).normal(0, 0.03, (8, 365)).cumsum(axis=1)
    brands = np.unique(sales.items["brand"], return_inverse=True)[1]
    sales = times(sales, np.exp(walks[brands, (sales.days - sales.days.min()).astype(int)]))
    past = sales.days < sales.days.min() + 300
    model, new = fit_model(spec, sales.take(past)).model, sales.take(~past)
    live, frozen = score(new.prices, follow(model, new).quoted), score(new.prices, predict(model, new.items).ranges)
    assert live.pinball < 0.75 * frozen.pinball
    assert live.coverage == pytest.approx(0.8, abs=0.05)


def test_a_steady_rise_is_carried_on():
    sales = watch_sales(5000)
    model = fit_model(watch_spec(), times(sales, np.exp(0.001 * (sales.days - sales.days.min())))).model
    soon, month_on = (
        predict(model, sales_of(model.spec, watch_frame(200, 1).assign(sold_at=day)).items).ranges[:, 1]
        for day in ("2024-12-31", "2025-01-30")
    )
    assert np.log(month_on / soon).mean() == pytest.approx(0.03, abs=0.015)
