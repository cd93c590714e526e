"""What a fitted model promises, on markets whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from features.errors import BadInput
from features.spec import Spec
from ingest.inference.default_features import default_features
from pricing.predictor import predict
from pricing.saved import save
from pricing.scores import score
from tests.markets import CONDITIONS, sales_of, watch_frame, watch_sales, watch_spec
from training.fitting import fit_model
from training.learning import learn
from training.scoring import scorecard

pytestmark = pytest.mark.slow
SPEC = watch_spec(dated=False)


@pytest.fixture(scope="module")
def fitted():
    return fit_model(SPEC, watch_sales(4000, dated=False)).model


def priced(model, frame):
    sales = sales_of(model.spec, frame)
    return score(sales.prices, predict(model, sales.items).ranges)


def inferred(frame, **columns):
    spec = Spec.from_dict({"price": "price", "columns": {"price": {"type": "number"}} | columns})
    return spec.with_features(default_features(spec, sales_of(spec, frame).items))


def test_each_tail_holds_a_tenth_and_the_loss_nears_the_noise_floor(fitted):
    scores = priced(fitted, watch_frame(8000, 1))
    assert (scores.below, scores.above) == pytest.approx((0.1, 0.1), abs=0.025)
    assert scores.pinball < 1.1 * 0.025  # the true quantiles of noise of 0.1 score 0.025


def test_coverage_holds_in_each_band_and_large_group(fitted):
    later = watch_sales(8000, 1, dated=False)
    ranges = predict(fitted, later.items).ranges
    card = scorecard(SPEC, later, ranges, {})
    for segment in card.by_band + card.by_group:
        assert segment.coverage == pytest.approx(0.8, abs=0.06), segment.name


@pytest.mark.parametrize("fields", [["condition"], ["title"], ["size_mm", "title"], ["title", "reference", "model"]])
def test_fields_left_out_widen_the_range_and_it_still_holds(fitted, fields):
    frame = watch_frame(3000, 2)
    without = priced(fitted, frame.assign(**dict.fromkeys(fields, np.nan)))
    assert without.width > priced(fitted, frame).width
    assert without.coverage == pytest.approx(0.8, abs=0.08)


def test_a_number_never_missing_in_training_is_not_read_as_zero(fitted):
    frame = watch_frame(500, 3).assign(title=None)
    missing, usual, zero = (
        np.log(predict(fitted, sales_of(SPEC, frame.assign(size_mm=size)).items).ranges[:, 1]).mean()
        for size in (np.nan, 40, 0)
    )
    assert abs(missing - usual) < 0.03 < usual - zero


def test_a_brand_never_seen_gets_a_wide_range_that_holds():
    rng = np.random.default_rng(4)
    levels, brands = rng.normal(5, 0.8, 2300), np.r_[rng.integers(300, size=4000), 300:2300]
    frame = pd.DataFrame({"brand": brands, "price": np.exp(levels[brands] + rng.normal(0, 0.1, len(brands)))})
    spec = inferred(frame[:4000], brand={"type": "category"})
    model = fit_model(spec, sales_of(spec, frame[:4000])).model
    unseen = priced(model, frame[4000:])
    assert unseen.coverage == pytest.approx(0.8, abs=0.08)
    assert unseen.width > 4 * priced(model, frame[:4000]).width


def test_junk_prices_barely_move_the_model(fitted):
    sales, items = watch_sales(4000, dated=False), watch_sales(500, 5, dated=False).items
    junk = sales.prices.copy()
    junk[:10], junk[10:20] = 1, 999_999
    moved = predict(fit_model(SPEC, replace(sales, prices=junk)).model, items).ranges / predict(fitted, items).ranges
    assert np.median(np.abs(moved - 1), axis=0).max() < 0.02
    assert np.quantile(np.abs(moved - 1), 0.99) < 0.1
    assert np.abs(moved - 1).max() < 0.25  # the largest of 1,500 moves runs from 0.12 to 0.21 with the seed


def test_two_hundred_sales_give_wide_honest_ranges(fitted):
    later = watch_frame(1500, 9)
    small = [priced(learn(SPEC, watch_sales(200, seed, dated=False)).model, later) for seed in range(4)]
    assert np.mean([scores.coverage for scores in small]) == pytest.approx(0.82, abs=0.06)
    assert min(scores.width for scores in small) > priced(fitted, later).width


def test_too_few_sales_are_refused_with_the_number_needed():
    with pytest.raises(BadInput, match="There are 99 sales, and at least 100 sales are needed"):
        learn(SPEC, watch_sales(99, dated=False))


def test_a_market_with_one_price_is_priced_at_it():
    sales = watch_sales(150, dated=False)
    model = learn(SPEC, replace(sales, prices=np.full(150, 25.0))).model
    np.testing.assert_allclose(predict(model, sales.items).ranges, 25, rtol=0.01)


@pytest.mark.parametrize(("effect", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_declared_effect_never_moves_a_quantile_the_wrong_way(effect, sign):
    settings = SPEC.to_dict()
    settings["columns"]["condition"]["effect"], settings["columns"]["size_mm"]["effect"] = "increasing", effect
    spec = Spec.from_dict(settings)
    model, frame = fit_model(spec, watch_sales(1000, dated=False)).model, watch_frame(200, 6)
    frame.loc[::3, "reference"] = None

    def steps(column, values):
        ranges = [predict(model, sales_of(spec, frame.assign(**{column: value})).items).ranges for value in values]
        return np.diff(np.log(ranges), axis=0)

    assert (sign * steps("size_mm", np.linspace(25, 55, 31))).min() >= -1e-12
    assert steps("condition", CONDITIONS).min() >= -1e-12
    assert steps("condition", CONDITIONS).sum(axis=0).mean() == pytest.approx(0.24, abs=0.08)


def test_the_same_sales_and_seed_give_the_same_model_and_another_seed_does_not():
    spec = watch_spec()
    first, again, other = (learn(spec, watch_sales(300), seed).model for seed in (1, 1, 2))
    assert save(first) == save(again)
    items = watch_sales(20, 8).items
    assert not np.array_equal(predict(first, items).ranges, predict(other, items).ranges)


def test_fitting_in_turn_to_save_memory_gives_the_same_model(monkeypatch):
    together = learn(SPEC, watch_sales(200, dated=False)).model
    monkeypatch.setattr("training.learning.MOST_TOGETHER", 0)
    assert save(learn(SPEC, watch_sales(200, dated=False)).model) == save(together)


def test_any_header_works():
    name = 'size, "mm" [é] {x}: 寸法'
    frame = watch_frame(400).rename(columns={"size_mm": name})
    spec = inferred(frame, brand={"type": "category"}, **{name: {"type": "number"}})
    assert priced(fit_model(spec, sales_of(spec, frame)).model, frame).coverage > 0.7


def test_dated_sales_are_scored_on_the_newest_beside_two_baselines():
    learning = learn(watch_spec(), watch_sales(400))
    scores = learning.model.card.scores
    assert scores.held_out == "newest"
    assert learning.held_out.days.min() > learning.trial.last_day
    overall, group = (scores.baselines[name].pinball for name in ("overall median", "group median"))
    assert scores.model.pinball < group < overall
    assert learning.model.card.sales == 400
