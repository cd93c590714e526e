"""Each kind of feature against a slow, obvious reference."""

import numpy as np
import pandas as pd
import pytest

from features.errors import BadInput
from features.pipeline import fit, transform
from features.spec import Spec
from tests.markets import CONDITIONS, sales_of, watch_frame, watch_spec

SPEC = watch_spec()


@pytest.fixture(params=[1, 2, 3])
def frames(request):
    """Past sales, and items to price, some of them with a gap or a label never seen."""
    past, new = watch_frame(150, request.param), watch_frame(60, request.param + 10)
    past.loc[::9, "reference"] = new.loc[::7, "reference"] = new.loc[::13, "brand"] = None
    new.loc[1::11, "reference"] = new.loc[1::22, "brand"] = "Never seen"
    return past, new[new.sold_at <= past.sold_at.max()]


def computed(frames, spec=SPEC, **features):
    spec = Spec.from_dict(spec.to_dict() | {"features": features})
    past, new = (sales_of(spec, frame) for frame in frames)
    state = fit(spec, past)
    return transform(state, new.items)[:, state.slices["it"]].squeeze()


def each(frames, reference):
    return [reference(frames[0], item) for _, item in frames[1].iterrows()]


def typical(prices, statistic=np.mean):
    return np.exp(statistic(np.log(prices))) if len(prices) else np.nan


def earlier(past, item):
    return past[(past.brand == item.brand) & (past.sold_at < item.sold_at)]


def days_before(sales, item):
    return (pd.Timestamp(item.sold_at) - pd.to_datetime(sales.sold_at)).dt.days.to_numpy()


def test_number_and_grade_are_read_as_they_stand(frames):
    assert computed(frames, it={"kind": "number", "column": "size_mm"}).tolist() == frames[1].size_mm.tolist()
    ranks = frames[1].condition.map(CONDITIONS.index).tolist()
    assert computed(frames, it={"kind": "grade", "column": "condition"}).tolist() == ranks


def test_native_codes_keep_labels_apart_and_give_unseen_ones_one_code(frames):
    codes, brands = computed(frames, it={"kind": "category", "column": "brand"}), frames[1].brand
    assert np.isnan(codes[brands.isna()]).all()
    assert set(codes[brands == "Never seen"]) == {0}
    assert len(set(zip(codes[brands.notna()], brands.dropna(), strict=True))) == brands.nunique()
    assert len(set(codes[brands.notna()])) == brands.nunique()


def test_ordinal_codes_are_alphabetical(frames):
    labels = sorted(frames[0].brand.unique())
    wanted = [labels.index(brand) if brand in labels else np.nan for brand in frames[1].brand]
    np.testing.assert_equal(computed(frames, it={"kind": "category", "column": "brand", "encoding": "ordinal"}), wanted)


def test_one_hot_has_a_column_for_each_label(frames):
    hot = computed(frames, it={"kind": "category", "column": "condition", "encoding": "one_hot"})
    assert sorted(hot.T.tolist()) == sorted(pd.get_dummies(frames[1].condition).T.to_numpy(float).tolist())


def smoothed(past, item, strength):
    own = np.log(past.price[past.brand == item.brand])
    return np.exp((own.sum() + strength * np.log(past.price).mean()) / (len(own) + strength))


def test_target_encoding_is_the_smoothed_mean(frames):
    wanted = each(frames, lambda past, item: np.nan if pd.isna(item.brand) else smoothed(past, item, 10))
    found = computed(frames, it={"kind": "category", "column": "brand", "encoding": "target"})
    np.testing.assert_allclose(found, wanted)


def test_group_mean_is_smoothed_towards_the_market(frames):
    found = computed(frames, it={"kind": "group", "stat": "mean", "by": "brand", "smoothing": 3})
    np.testing.assert_allclose(found, each(frames, lambda past, item: smoothed(past, item, 3)))


@pytest.mark.parametrize("stat", ["median", "spread"])
def test_thin_composite_group_falls_back_along_its_chain(frames, stat):
    def reference(past, item):
        same = past.reference == item.reference
        chain = [past[same & (past.condition == item.condition)], past[same], past[past.brand == item.brand], past]
        prices = np.log(next(group for group in chain if len(group) >= 2).price)
        return np.exp(prices.median()) if stat == "median" else (prices - prices.median()).abs().median()

    it = {"kind": "group", "stat": stat, "by": ["reference", "condition"], "fallback": ["reference", "brand"]}
    np.testing.assert_allclose(computed(frames, it=it | {"min_sales": 2}), each(frames, reference), atol=1e-12)


@pytest.mark.parametrize("stat", ["median", "spread"])
def test_a_premium_is_taken_on_what_the_estimate_leaves(frames, stat):
    past, first = frames[0], {"kind": "estimate", "of": ["brand"]}
    left = pd.Series(np.log(past.price / computed((past, past), it=first)[:, 0])).groupby(past.condition)
    wanted = left.median() if stat == "median" else left.apply(lambda own: (own - own.median()).abs().median())
    found = computed(frames, first=first, it={"kind": "group", "stat": stat, "by": "condition", "premium": True})
    np.testing.assert_allclose(found, wanted[frames[1].condition], atol=1e-12)


def test_count_is_zero_for_a_group_never_seen(frames):
    wanted = each(frames, lambda past, item: (past.reference == item.reference).sum())
    assert computed(frames, it={"kind": "group", "stat": "count", "by": "reference"}).tolist() == wanted


@pytest.mark.parametrize("lag", [1, 3])
def test_lagged_price_counts_back_through_earlier_days(frames, lag):
    wanted = each(frames, lambda past, item: ([np.nan] * lag + earlier(past, item).price.tolist())[-lag])
    np.testing.assert_allclose(computed(frames, it={"kind": "last", "by": "brand", "lag": lag}), wanted)


def test_window_holds_the_days_just_before(frames):
    def reference(past, item):
        sales = earlier(past, item)
        return typical(sales.price[days_before(sales, item) <= 30])

    np.testing.assert_allclose(
        computed(frames, it={"kind": "window", "by": "brand", "days": 30}), each(frames, reference)
    )


def test_weighted_mean_halves_a_sale_every_half_life(frames):
    def reference(past, item):
        sales = earlier(past, item)
        return typical(sales.price, lambda logs: np.average(logs, weights=0.5 ** (days_before(sales, item) / 20)))

    found = computed(frames, it={"kind": "weighted_mean", "by": "brand", "half_life": 20})
    np.testing.assert_allclose(found, each(frames, reference))


def test_days_since_the_last_sale(frames):
    wanted = each(frames, lambda past, item: min(days_before(earlier(past, item), item), default=np.nan))
    np.testing.assert_equal(computed(frames, it={"kind": "days_since", "by": "brand"}), wanted)


def test_two_sales_of_one_group_and_day_both_count():
    frame = watch_frame(3).assign(brand="Aster", price=[100, 400, 1], sold_at=["2024-01-01"] * 2 + ["2024-01-02"])
    assert computed((frame[:2], frame[2:]), it={"kind": "window", "by": "brand", "days": 5}) == pytest.approx(200)


def test_a_later_item_sees_the_market_as_it_stood_after_the_last_sale():
    past = watch_frame(50)
    items = past.tail(1).iloc[[0, 0]].assign(sold_at=[str(np.datetime64(past.sold_at.max()) + 1), "2031-01-01"])
    next_day, years_on = computed((past, items), it={"kind": "window", "days": 30})
    assert next_day == years_on > 0


def test_calendar_parts(frames):
    dates = pd.to_datetime(frames[1].sold_at).dt
    for part, wanted in {"month": dates.month, "weekday": dates.day_of_week, "weekend": dates.day_of_week >= 5}.items():
        assert computed(frames, it={"kind": "calendar", "part": part}).tolist() == wanted.tolist()


def with_columns(**columns):
    return Spec.from_dict(SPEC.to_dict() | {"columns": SPEC.to_dict()["columns"] | columns})


def test_age_from_a_year_or_a_date():
    frame = watch_frame(2).assign(year=[2004, 2023], made=["2014-07-01", "2024-01-01"], sold_at="2024-07-01")
    spec = with_columns(year={"type": "number"}, made={"type": "date"})
    assert computed((frame, frame), spec, it={"kind": "age", "column": "year"}) == pytest.approx([20.5, 1.5], abs=0.01)
    assert computed((frame, frame), spec, it={"kind": "age", "column": "made"}) == pytest.approx([10, 0.5], abs=0.01)


def test_ratio_of_a_column_to_a_feature_is_unknown_over_zero(frames):
    count = {"kind": "group", "stat": "count", "by": "reference"}
    wanted = each(frames, lambda past, item: item.size_mm / ((past.reference == item.reference).sum() or np.nan))
    np.testing.assert_allclose(
        computed(frames, sold=count, it={"kind": "ratio", "of": "size_mm", "to": "sold"}), wanted
    )


def test_lookup_matches_whatever_the_case(frames):
    it = {"kind": "lookup", "file": "retail.csv", "on": "brand", "value": "retail"}
    found = computed(frames, it=it | {"rows": [["ASTER ", 900.0], ["Borel", 50.0]]})
    np.testing.assert_equal(found, frames[1].brand.map({"Aster": 900, "Borel": 50}).to_numpy(float))
    tiers = computed(frames, it=it | {"rows": [["Aster", "top"], ["Borel", "low"], ["Hale", "Top"]]})
    np.testing.assert_equal(tiers, frames[1].brand.map({"Aster": 0, "Hale": 0, "Borel": 1}).to_numpy(float))
    with pytest.raises(BadInput, match="two values of retail"):
        computed(frames, it=it | {"rows": [["Aster", 1.0], ["aster", 2.0]]})


def test_text_finds_the_words_that_pay():
    past = watch_frame(1500)
    past["price"] = np.exp(6 + 0.2 * past.title.str.contains("box") + np.random.default_rng(6).normal(0, 0.1, 1500))
    new = past[:2].assign(title=["As Diver watch 40 mm WITH BOX and papers", "As Diver watch 40 mm head only"])
    boxed, bare = computed((past, new), it={"kind": "text", "column": "title"})[:, 0]
    assert np.log(boxed / bare) == pytest.approx(0.2, abs=0.03)


def test_vector_agrees_with_least_squares():
    rng = np.random.default_rng(5)
    vectors = rng.normal(size=(900, 6))
    logs = 5 + vectors @ rng.normal(0, 0.3, 6) + rng.normal(0, 0.05, 900)
    frame = watch_frame(900).assign(photo=list(vectors), price=np.exp(logs))
    spec = with_columns(photo={"type": "vector", "size": 6})
    found = computed((frame[:800], frame[800:]), spec, it={"kind": "vector", "column": "photo"})[:, 0]
    inputs = np.c_[vectors, np.ones(900)]
    np.testing.assert_allclose(np.log(found), inputs[800:] @ np.linalg.lstsq(inputs[:800], logs[:800])[0], atol=0.02)


def test_estimate_adds_up_effects_and_its_networks_find_what_does_not_add():
    frame = watch_frame(3000)
    logs = 6 + 0.5 * (frame.brand < "D") + 0.6 * ((frame.size_mm > 40) ^ frame.model.str.endswith("Diver"))
    frame["price"] = np.exp(logs + np.random.default_rng(7).normal(0, 0.05, 3000))
    found = computed((frame[:2500], frame[2500:]), it={"kind": "estimate", "of": ["brand", "size_mm", "model"]})
    linear, bold, _ = np.abs(np.log(found[:, :3]).T - logs[2500:].to_numpy()).mean(axis=1)
    assert bold < 0.05 < linear < 0.3
