"""Products whose newest sales stand far from what the model makes of them.

The market filter follows such a jump at once, but a fit mixes the new prices with the old. Without this, each night's
training would take back what the day's sales had shown.
"""

import numpy as np

from features.groups import group_hashes
from features.items import Array, Sales
from pricing.market_filter import Z80
from pricing.model import Jumps, Model
from pricing.scores import Q50

NEWEST = 8  # sales of a product, with any others of their days
MEDIAN_ERROR = 1.25  # the standard error of a median, over that of a mean
WIDEST = 1.5  # times the usual range
DOUBTFUL, CERTAIN = 3.0, 5.0  # standard errors, between which the shift comes in, so that one sale does not switch it


def find_jumps(model: Model, sales: Sales) -> Jumps:
    """The sales are matched. A shift has to show on their own days, or it is a trend; and today, or it is known."""
    if not model.seen.product_key:
        return Jumps.none()
    products, days = group_hashes(sales.items, model.seen.product_key), np.floor(sales.days)
    rows = _newest(products, days)
    if not len(rows):
        return Jumps.none()
    hashes, starts, sizes = np.unique(products[rows], return_index=True, return_counts=True)

    def medians(values: Array) -> Array:
        return np.asarray(values[np.lexsort((values, products[rows]))][starts + sizes // 2])

    items, log_prices = sales.items.take(rows), np.log(sales.prices[rows])
    then, now = (model.frozen(items, when).log_ranges for when in (days[rows], np.full(len(rows), model.last_day + 1)))
    shifts = np.median([medians(log_prices - then[:, Q50]), medians(log_prices - now[:, Q50]), 0 * sizes], axis=0)
    # A jump widens its product's range, which must not hide it.
    widths = medians(np.ptp(now, axis=1))
    errors = MEDIAN_ERROR * np.minimum(widths, WIDEST * np.median(widths)) / (2 * Z80) / np.sqrt(NEWEST)
    shares = np.clip((np.abs(shifts) / errors - DOUBTFUL) / (CERTAIN - DOUBTFUL), 0, 1)
    return Jumps(hashes[shares > 0], (shifts * shares)[shares > 0])


def _newest(products: Array, days: Array) -> Array:
    """The positions of those sales, by product, for each that also has earlier days."""
    order = np.lexsort((-days, products))
    hashes, starts, product_of, sizes = np.unique(products[order], True, True, True)
    first_days = days[order][starts + np.minimum(sizes, NEWEST) - 1]
    has_earlier = (days[order][starts + sizes - 1] < first_days) & (hashes != 0)
    return np.asarray(order[has_earlier[product_of] & (days[order] >= first_days[product_of])])
