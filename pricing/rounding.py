"""The last step of a range: from the model's real numbers to prices that people use.

Where most items sell at one price, a range that starts a hair above it holds almost none of them, and no continuous
model can promise otherwise. So a quantile that comes close to such a price is moved to take it in.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.items import Array
from features.values.currencies import decimals_of
from pricing.scores import Q10, Q50, Q90

WHOLE_FROM = 100.0  # a price this large is given without cents, which moves it by half a percent at most
# How close is close, in log price: at least REACH, and more for a commoner price and a wider range, which errs more.
REACH, REACH_BY_WIDTH = 0.025, 0.25
# A common price has this share of the newest sales, and more of them than all other prices in its neighbourhood.
NEWEST, LEAST_SHARE, FEWEST, NEIGHBOURHOOD = 5_000, 0.02, 10, 1.15


class Rounding(NamedTuple):
    common_prices: Array  # (prices,) sorted
    shares: Array  # (prices,) of the sales
    decimals: int  # of a small price; -1 rounds none


def fit_rounding(prices: Array, days: Array, currency: str | None) -> Rounding:
    newest = np.sort(prices[np.argsort(days, kind="stable")[-NEWEST:]])
    values, counts = np.unique(newest, return_counts=True)
    near = newest.searchsorted(values * NEIGHBOURHOOD, "right") - newest.searchsorted(values / NEIGHBOURHOOD)
    is_common = (counts >= max(FEWEST, LEAST_SHARE * len(newest))) & (counts > near / 2)
    # Prices may be in thousands, or be a few cents: the cheapest still keep three digits.
    needed = 2 - int(np.floor(np.log10(np.quantile(newest, 0.01))))
    return Rounding(
        values[is_common], counts[is_common] / len(newest), max(decimals_of(currency), needed * (needed > 2))
    )


@compiled
def rounded(rounding: Rounding, ranges: Array) -> Array:
    """(items, 3) prices, still in order and above zero."""
    result, common, scale = ranges.copy(), rounding.common_prices, 10.0**rounding.decimals
    for item in range(len(ranges) if rounding.decimals >= 0 else 0):
        width = np.log(ranges[item, Q90] / ranges[item, Q10]) if len(common) else 0.0
        for end in range(3):
            price, nearest = ranges[item, end], np.inf
            plain = np.rint(price) if price >= WHOLE_FROM else max(np.rint(price * scale), 1.0) / scale
            result[item, end] = plain
            for at in range(len(common)):
                apart = abs(np.log(common[at] / price))
                odds = rounding.shares[at] / max(1 - rounding.shares[at], 0.1)
                is_outward = (common[at] - plain) * (end - Q50) >= 0
                if is_outward and apart < min(nearest, max(REACH, REACH_BY_WIDTH * width * odds)):
                    result[item, end], nearest = common[at], apart
        result[item, Q10] = min(result[item, Q10], result[item, Q50])
        result[item, Q90] = max(result[item, Q90], result[item, Q50])
    return result
