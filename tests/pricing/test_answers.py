"""The predictor, and all that comes with a range."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import orjson
import pytest

from features.errors import GoingrateError
from pricing.cautions import told
from pricing.comparables import find_comparables
from pricing.evidence import evidence
from pricing.explanation import explain
from pricing.market import follow
from pricing.predictor import predict
from pricing.saved import load, save
from pricing.units import wrong_unit
from tests.markets import sales_of, watch_frame, watch_sales


def item(model, /, **changes):
    return sales_of(model.spec, watch_frame(1200).tail(1).assign(**changes)).items


@pytest.fixture(scope="module")
def odd_items(model):
    frame, rng = watch_frame(300, 3), np.random.default_rng(3)
    frame["size_mm"] *= rng.choice([1, 1, 0, -1, 1e300], len(frame))
    frame["sold_at"] = rng.choice(["1900-01-01", "2024-06-01", "2025-01-02", "2200-01-01"], len(frame))
    frame.loc[::5, ["brand", "reference", "title"]] = "never seen " * 300
    items = sales_of(model.spec, frame).items
    return items.leaving_out((name, rng.random(len(frame)) < 0.3) for name in model.spec.fields)


def test_ranges_are_positive_finite_and_ordered(model, odd_items):
    ranges = predict(model, odd_items).ranges
    assert np.isfinite(ranges).all()
    assert (np.diff(ranges, prepend=0) > 0).all()


def test_an_item_gets_the_same_numbers_in_any_batch(model, odd_items):
    market = follow(model, watch_sales(100, 4))
    alone = [predict(model, odd_items.take(slice(row, row + 1)), market).ranges[0] for row in range(len(odd_items))]
    np.testing.assert_array_equal(alone, predict(model, odd_items, market).ranges)


def test_case_and_spacing_make_no_new_label(model):
    brand = item(model)["brand"][0]
    np.testing.assert_array_equal(
        predict(model, item(model, brand=f" {brand.upper()}")).ranges, predict(model, item(model)).ranges
    )


def test_a_saved_model_answers_as_before(model, odd_items):
    np.testing.assert_array_equal(predict(load(save(model)), odd_items).ranges, predict(model, odd_items).ranges)
    assert save(load(save(model))) == save(model)


def test_a_damaged_or_newer_model_is_refused(model):
    with pytest.raises(GoingrateError, match="damaged"):
        load(save(model)[:-100])
    with zipfile.ZipFile(newer := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", orjson.dumps({"format": 99}))
    with pytest.raises(GoingrateError, match="newer release"):
        load(newer.getvalue())


def test_evidence_names_the_finest_group_with_sales(model):
    frame = watch_frame(1200)
    for changes, column in (
        ({}, "reference"),
        ({"reference": "X9"}, "model"),
        ({"reference": None, "model": "Other"}, "brand"),
    ):
        items, like = item(model, **changes), frame[frame[column] == frame[column].iloc[-1]]
        (found,) = evidence(model, predict(model, items))
        assert found["group"] == {name: like[name].iloc[0] for name in model.spec.lineage(column)}
        assert (found["sales"], found["last_sale"]) == (len(like), like.sold_at.max())


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({}, []),
        ({"reference": "Q1"}, ['reference "Q1" was never seen']),
        ({"brand": "Quill"}, ['brand "Quill" was taken for']),
        ({"brand": "Aster", "model": "Bo Diver", "reference": "R1000"}, ['No sale had brand "Aster" with model']),
        ({"condition": "Mint"}, ['condition "Mint" was never seen']),
        ({"title": None, "size_mm": np.nan}, ["size_mm and title are missing"]),
        ({"size_mm": 4.1}, ["size_mm is far outside"]),
        ({"sold_at": "2026-01-01"}, ["The newest sale is from 2024-12-30"]),
    ],
)
def test_warnings_name_what_is_doubtful(model, changes, wanted):
    items = item(model, **changes)
    (found,) = told(model, predict(model, items)).warnings
    assert len(found) == len(wanted)
    assert all(map(str.startswith, found, wanted))


def test_effects_reconcile_with_the_price(model, odd_items):
    market, items = follow(model, watch_sales(100, 4)), odd_items.take(slice(30))
    for found, (_, middle, _) in zip(explain(model, market, items), predict(model, items, market).ranges, strict=True):
        product = np.prod([effect["factor"] for effect in found["effects"]])
        assert found["base"] * product * found["market"] == pytest.approx(middle)


def test_a_better_condition_is_credited_to_condition(model):
    def factor(condition):
        (found,) = explain(model, follow(model), item(model, condition=condition))
        return next(effect["factor"] for effect in found["effects"] if effect["column"] == "condition")

    assert np.log(factor("New") / factor("Fair")) == pytest.approx(0.24, abs=0.1)


def test_comparables_are_like_the_item_and_show_only_what_is_fit_to_show(model):
    (found,) = find_comparables(model.comparables, predict(model, item(model)), 3)
    assert [sale["item"]["reference"] for sale in found] == [item(model)["reference"][0]] * 3
    assert set(found[0]["item"]) == {"brand", "model", "reference", "condition", "size_mm"}
    assert (found[0]["price"], found[0]["sold_at"]) == tuple(watch_frame(1200).iloc[-1][["price", "sold_at"]])


def test_comparables_take_in_new_sales_and_leave_out_withdrawn_ones(model):
    frame = watch_frame(1200).tail(1)
    new = sales_of(model.spec, frame.assign(price=frame.price + 0.5, sold_at="2025-01-02"), first_id=1201)
    (found,) = find_comparables(model.comparables, predict(model, item(model), follow(model, new, ended_ids=[1200])), 5)
    assert found[0]["price"] == frame.price.item() + 0.5
    assert frame.price.item() not in [sale["price"] for sale in found]


def test_a_batch_in_cents_is_told_from_a_typo(model):
    sales = watch_sales(60, 5)
    assert "times what such items sell for" in wrong_unit(model, replace(sales, prices=sales.prices * 100)).sentence
    assert "1/" in wrong_unit(model, replace(sales, prices=sales.prices / 100)).sentence
    assert wrong_unit(model, replace(sales, prices=sales.prices * np.r_[100, np.ones(59)])) is None


def test_a_dear_new_brand_is_not_taken_for_another_unit(model):
    frame = watch_frame(20).assign(brand="Quill", model="Qu One", reference="Q1", title=None)
    sales = sales_of(model.spec, frame)
    dear = replace(sales, prices=10 * predict(model, sales.items).frozen[:, 1])
    assert wrong_unit(model, dear) is None
    assert wrong_unit(model, replace(sales, prices=100 * sales.prices))
