"""Prices are changed, and features that must not know them are compared."""

from dataclasses import replace

import numpy as np
import pytest

from features.matching.learning import fit_matcher
from features.pipeline import fit, transform
from features.spec import Spec
from pricing.predictor import predict
from pricing.seen import count_groups
from tests.markets import watch_sales, watch_spec
from training.learning import learn
from training.rows import out_of_fold_rows

OTHER_KINDS = {
    "target": {"kind": "category", "column": "reference", "encoding": "target"},
    "mean": {"kind": "group", "stat": "mean", "by": ["reference", "condition"], "fallback": ["brand"]},
    "last": {"kind": "last", "by": "reference"},
    "window": {"kind": "window", "by": "brand", "days": 30},
    "words": {"kind": "text", "column": "title"},
    "over": {"kind": "ratio", "of": "last", "to": "mean"},
}


def every_kind():
    settings = watch_spec().to_dict()
    return Spec.from_dict(settings | {"features": settings["features"] | OTHER_KINDS})


def training_rows(spec, sales):
    return out_of_fold_rows(spec, sales, count_groups(spec, sales), 0, [], fit_matcher(spec, sales, []), sales.items)


@pytest.mark.parametrize("row", [0, 137, 299])
def test_no_row_sees_its_own_price(row):
    spec, sales = every_kind(), watch_sales(300)
    changed = replace(sales, prices=np.where(np.arange(300) == row, 3 * sales.prices, sales.prices))
    before, after = training_rows(spec, sales), training_rows(spec, changed)
    own = before.sales == row
    np.testing.assert_array_equal(before.matrix[own], after.matrix[own])
    assert own.any()
    assert not np.array_equal(before.matrix[~own], after.matrix[~own], equal_nan=True)


def test_a_training_row_counts_its_group_as_a_new_item_would():
    spec, sales = watch_spec(), watch_sales(300)
    state, rows = fit(spec, sales), training_rows(spec, sales)
    column, real = state.slices["brand_sales"], rows.sales[rows.is_real]
    np.testing.assert_array_equal(rows.matrix[rows.is_real, column] + 1, transform(state, sales.items)[real, column])


@pytest.mark.parametrize("dated", [True, False])
def test_no_held_out_price_reaches_a_feature_or_a_scored_range(dated):
    spec, sales = every_kind() if dated else watch_spec(dated), watch_sales(300, dated=dated)
    before = learn(spec, sales)
    held = np.isin(sales.ids, before.held_out.ids)
    after = learn(spec, replace(sales, prices=np.where(held, 3 * sales.prices, sales.prices)))
    items = before.held_out.items
    np.testing.assert_array_equal(transform(before.trial.state, items), transform(after.trial.state, items))
    np.testing.assert_array_equal(predict(before.trial, items).ranges, predict(after.trial, items).ranges)
    assert after.model.card.scores.model.coverage < 0.1
