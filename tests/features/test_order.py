import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from features.bursts import burst_weights
from features.columns import Column, Order
from features.estimate.order import isotonic
from features.spec import Spec
from tests.markets import sales_of, watch_frame, watch_spec


@pytest.mark.parametrize("seed", range(5))
def test_isotonic_curves_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    curves, weights = rng.normal(size=(20, 1 + 8 * seed)), rng.uniform(0.01, 5, 1 + 8 * seed)
    np.testing.assert_allclose(isotonic(curves, weights), [isotonic_regression(c, weights=weights).x for c in curves])


@pytest.mark.parametrize(
    ("name", "direction"),
    [("Odometer", -1), ("km_driven", -1), ("Kilometerstand", -1), ("MachineHours", -1), ("condition_id", 0)],
)
def test_wear_and_condition_have_an_order_by_default(name, direction):
    assert Column(type="number").order_as(name) == Order(direction, False)
    assert Column(type="number", effect="any").order_as(name) is None


@pytest.mark.parametrize("name", ["year", "km_per_litre", "power_reserve_hours", "distance_km", "size_mm"])
def test_other_numbers_have_none(name):
    assert Column(type="number").order_as(name) is None


def test_a_feature_that_cannot_keep_a_default_order_lifts_it():
    settings = watch_spec().to_dict()
    assert Spec.from_dict(settings).orders == {"condition": Order(1, False)}
    settings["features"]["by_condition"] = {"kind": "group", "by": ["brand", "condition"]}
    assert Spec.from_dict(settings).orders == {}


def test_only_a_products_burst_loses_weight():
    frame = watch_frame(3000)
    frame.loc[2940:, ["brand", "model", "sold_at"]] = "Aster", "As Diver", "2024-12-31"
    weights = burst_weights(sales_of(watch_spec(), frame).items, ("brand", "model"), "sold_at")
    assert weights[2940:].sum() == pytest.approx(3, abs=0.1)
    assert weights[:2940].mean() > 0.97
