import numpy as np
import pytest

from pricing.predictor import predict
from pricing.rounding import fit_rounding, rounded
from pricing.scores import score
from tests.markets import sales_of, watch_frame, watch_spec
from training.fitting import fit_model


@pytest.mark.parametrize(
    ("currency", "usual", "wanted"),
    [("EUR", 9, [1.23, 12.35, 1235]), ("JPY", 900, [1, 12, 1235]), (None, 0.02, [1.2346, 12.3457, 1235])],
)
def test_prices_are_in_the_currencys_coins_and_large_ones_are_whole(currency, usual, wanted):
    rounding = fit_rounding(np.linspace(usual, 2 * usual, 500), np.zeros(500), currency)
    assert rounded(rounding, np.array([[1.234567, 12.34567, 1234.567]])).tolist() == [wanted]


def test_ranges_stay_in_order_and_above_zero():
    rng = np.random.default_rng(0)
    rounding = fit_rounding(rng.choice([5, 19.99, 99.5], 900), np.zeros(900), "USD")
    ranges = rounded(rounding, np.exp(rng.normal(2, 4, (5000, 1)) + np.sort(rng.exponential(0.05, (5000, 3)))))
    assert ((np.diff(ranges) >= 0).all(), (ranges > 0).all()) == (True, True)


@pytest.mark.parametrize("seed", range(3))
def test_a_range_holds_the_price_that_most_items_sell_for(seed):
    spec, frame = watch_spec(dated=False), watch_frame(700, seed, dated=False)
    sales = sales_of(spec, frame.assign(price=frame.price.where(np.random.default_rng(9).random(700) < 0.2, 499.99)))
    ranges = predict(fit_model(spec, sales.take(slice(400))).model, sales.items.take(slice(400, None))).ranges
    assert np.mean((ranges[:, 0] <= 499.99) & (ranges[:, 2] >= 499.99)) > 0.97
    assert score(sales.prices[400:], ranges).coverage > 0.78
