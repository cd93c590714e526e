"""A category, in one of four encodings."""

from typing import Literal

import numpy as np

from features.feature import History, Learned, OfColumn, Rows
from features.groups import grouping, look_up
from features.items import Array, fold

MOST_LEVELS = 62  # with their own code or column; the rest share one, so that a split fits a 64-bit mask
TARGET_SMOOTHING = 10.0  # a label needs this many sales to count as much as the market's mean


class Category(OfColumn):
    family = "raw columns"
    accepts = ("category", "grade", "number")

    kind: str = "category"
    encoding: Literal["native", "ordinal", "one_hot", "target"] = "native"

    @property
    def is_categorical(self) -> bool:
        return self.encoding == "native"

    @property
    def is_price(self) -> bool:
        return self.encoding == "target"

    def width(self, learned: Learned) -> int:
        return max(1, len(learned["keys"]) - 1) if self.encoding == "one_hot" else 1

    def describe(self) -> str:
        return {
            "native": f"The item's {self.column}.",
            "ordinal": f"The place of the item's {self.column} in alphabetical order.",
            "one_hot": f"A yes or no for each common {self.column}.",
            "target": f"The smoothed mean price of the item's {self.column}.",
        }[self.encoding]

    def fit(self, history: History) -> Learned:
        """Codes come from every row, priced or hidden, so that they mean the same in every fold."""
        keys, groups = grouping(history.rows.items, (self.column,))
        if self.encoding == "target":
            groups, prices = groups[history.priced], history.log_prices[history.priced]
            totals = np.bincount(groups, prices, len(keys)) + TARGET_SMOOTHING * prices.mean()
            values = np.exp(totals / (np.bincount(groups, minlength=len(keys)) + TARGET_SMOOTHING))
            return _table(keys, values, other=np.exp(prices.mean()))
        present = np.flatnonzero(keys)
        if self.encoding == "ordinal":
            labels = history.rows.items[self.column][np.unique(groups, return_index=True)[1][present]].tolist()
            order = np.argsort([fold(label) if isinstance(label, str) else label for label in labels])
            return _table(keys[present], np.argsort(order), other=np.nan)
        common = present[np.argsort(-np.bincount(groups)[present], kind="stable")[:MOST_LEVELS]]
        return _table(keys[common], np.arange(1, len(common) + 1), other=0.0)

    def transform(self, learned: Learned, rows: Rows) -> Array:
        codes = look_up(learned["keys"], learned["values"], rows.items.keys(self.column), learned["other"][0])
        if self.encoding != "one_hot":
            return codes
        return np.where(np.isnan(codes), np.nan, codes == np.arange(1, self.width(learned) + 1)[:, None])


def _table(keys: Array, values: Array, other: float) -> Learned:
    """A sorted table in which a missing label gives NaN, and one not listed gives `other`."""
    keys, values = np.r_[0, keys[keys != 0]], np.r_[np.nan, values[keys != 0]]
    order = np.argsort(keys)
    return {"keys": keys[order], "values": values[order], "other": np.array([other])}
