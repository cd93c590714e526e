"""Weights that keep one product's burst of sales from passing for the market.

When a product is suddenly in demand, it may be most of a week's sales, and its price says little of the others'. So in
any period its sales together count for no more than a few times its usual part.
"""

import numpy as np

from features.groups import Key, groups_of
from features.items import Array, Items, read_only

PERIODS = 32  # of the history, as many as the date's curve has; each day is a period too
FEWEST_SALES, LEAST_ODDS = 3.0, 0.1  # a product always counts for so many sales, and so much beside all the others
MOST_OVER_USUAL = 2.0


def burst_weights(items: Items, product: Key, date: str | None) -> Array:
    """(items,) at most 1. `product` are the columns that name it, coarsest first. No price is read."""
    return items.derived(_burst_weights, product, date)


def outside_bursts(items: Items, product: Key, date: str | None) -> Array:
    """(items,) a mask that keeps each sale with the chance of its weight, for what cannot take weights."""
    return np.asarray(np.random.default_rng(0).random(len(items)) < burst_weights(items, product, date))


def _burst_weights(items: Items, product: Key, date: str | None) -> Array:
    weights = np.ones(len(items))
    if date is None or not len(items):
        return read_only(weights)
    days = np.nan_to_num(np.floor(np.nanmax(items[date]) - items[date]))
    for length in {1.0, max(1.0, days.max() // PERIODS)}:
        period_of = np.unique(days // length, return_inverse=True)[1]
        for depth in range(1, len(product) + 1):
            hashes, group_of = groups_of(items, product[:depth])
            _, cell_of, sizes = np.unique(period_of * len(hashes) + group_of, return_inverse=True, return_counts=True)
            own, in_all = sizes[cell_of], np.bincount(group_of)[group_of]
            others = np.bincount(period_of)[period_of] - own
            usual_odds = (in_all - own) / np.maximum(len(items) - in_all - others, 1)  # in the other periods
            allowed = np.maximum(FEWEST_SALES, np.maximum(LEAST_ODDS, MOST_OVER_USUAL * usual_odds) * others)
            is_rivalled = (hashes != 0)[group_of] & (in_all + others < len(items))
            weights = np.minimum(weights, np.where(is_rivalled, allowed / own, 1))
    return read_only(weights)
