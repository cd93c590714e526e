"""The baseline: the quantiles of past prices in an item's group. A model is scored beside it, and may lean on it."""

from typing import NamedTuple, Self

import numpy as np

from features.groups import groups_of, look_up
from features.items import Array, Items, Sales
from pricing.scores import LEVELS

FEWEST = 5  # sales of a group; a rarer one takes the market's quantiles


class Baseline(NamedTuple):
    column: str | None  # None for the quantiles of all prices
    hashes: Array  # (groups,) sorted
    log_ranges: Array  # (groups + 1, 3) the last is the market's

    @classmethod
    def of(cls, sales: Sales, column: str | None) -> Self:
        hashes, prices = np.zeros(0, np.int64), []
        if column is not None:
            hashes, group_of = groups_of(sales.items, (column,))
            sizes = np.bincount(group_of)
            parts = np.split(sales.prices[np.argsort(group_of, kind="stable")], np.cumsum(sizes)[:-1])
            hashes, prices = hashes[sizes >= FEWEST], [part for part in parts if len(part) >= FEWEST]
        return cls(column, hashes, np.log([np.quantile(each, LEVELS) for each in (*prices, sales.prices)]))

    def __call__(self, items: Items) -> Array:
        """(items, 3) log ranges."""
        hashes = items.hashes(self.column) if self.column else np.zeros(len(items), np.int64)
        rows = look_up(self.hashes, np.arange(len(self.hashes)), hashes, -1.0)
        return np.asarray(self.log_ranges[rows.astype(np.int64)])
