"""A category, in one of four encodings."""

from typing import Literal

import numpy as np

from features.feature import Context, History, Learned, OfColumn
from features.groups import groups_of, look_up, smoothed_means
from features.items import Array, normalise_label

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
        return max(1, len(learned["hashes"]) - 1) if self.encoding == "one_hot" else 1

    def describe(self) -> str:
        return {
            "native": f"The item's {self.column}.",
            "ordinal": f"The place of the item's {self.column} in alphabetical order.",
            "one_hot": f"A yes or no for each common {self.column}.",
            "target": f"The smoothed mean price of the item's {self.column}.",
        }[self.encoding]

    def fit(self, history: History) -> Learned:
        """Codes come from every row, priced or hidden, so that they mean the same in every fold."""
        items = history.context.items
        hashes, groups = groups_of(items, (self.column,))
        if self.encoding == "target":
            groups, prices = groups[history.priced], history.log_prices[history.priced]
            means = smoothed_means(groups, prices, len(hashes), TARGET_SMOOTHING)
            return _table(hashes, np.exp(means), other=np.exp(prices.mean()))
        present = np.flatnonzero(hashes)
        if self.encoding == "ordinal":
            labels = items[self.column][np.unique(groups, return_index=True)[1][present]].tolist()
            order = np.argsort([normalise_label(label) if isinstance(label, str) else label for label in labels])
            return _table(hashes[present], np.argsort(order), other=np.nan)
        common = present[np.argsort(-np.bincount(groups)[present], kind="stable")[:MOST_LEVELS]]
        return _table(hashes[common], np.arange(1, len(common) + 1), other=0.0)

    def refit(self, history: History, before: Learned) -> Learned:
        return self.fit(history) if self.encoding == "target" else before

    def transform(self, learned: Learned, context: Context) -> Array:
        codes = look_up(learned["hashes"], learned["values"], context.items.hashes(self.column), learned["other"][0])
        if self.encoding != "one_hot":
            return codes
        return np.where(np.isnan(codes), np.nan, codes == np.arange(1, self.width(learned) + 1)[:, None])


def _table(hashes: Array, values: Array, other: float) -> Learned:
    """A sorted table in which a missing label gives NaN, and one not listed gives `other`."""
    hashes, values = np.r_[0, hashes[hashes != 0]], np.r_[np.nan, values[hashes != 0]]
    order = np.argsort(hashes)
    return {"hashes": hashes[order], "values": values[order], "other": np.array([other])}
