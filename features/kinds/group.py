"""A statistic of the prices for which like items sold."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from features.compiled import compiled
from features.feature import Feature, FullKey, History, Learned, Rows, spoken
from features.groups import find, grouping, key_table, starts_of
from features.items import Array


class Group(Feature):
    family = "group statistics"

    kind: str = "group"
    stat: Literal["median", "mean", "count", "spread"] = "median"
    by: FullKey
    fallback: tuple[FullKey, ...] = ()  # tried in turn when a group is too thin; the whole market comes last
    min_sales: int = Field(default=1, ge=1)
    smoothing: float = Field(default=5.0, ge=0)  # of the mean: the market's mean counts as this many sales
    premium: bool = False  # take prices relative to the estimate, so that like is compared with like

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for key in self.keys for column in key))

    @cached_property
    def keys(self) -> tuple[tuple[str, ...], ...]:
        return (self.by, *self.fallback)

    @property
    def is_price(self) -> bool:
        return self.stat in ("median", "mean") and not self.premium

    @property
    def is_premium(self) -> bool:
        return self.stat in ("median", "mean") and self.premium

    @property
    def needs_estimate(self) -> bool:
        return self.premium

    def describe(self) -> str:
        price = "premium over the estimate" if self.premium else "sold price"
        what = {
            "median": f"The median {price} of items",
            "mean": f"The smoothed mean {price} of items",
            "count": "The number of sales",
            "spread": f"How widely the {price} varies among items",
        }[self.stat]
        return f"{what} with the same {', or else '.join(map(spoken, self.keys))}."

    def fit(self, history: History) -> Learned:
        prices = (history.residuals if self.premium else history.log_prices)[history.priced]
        enough = max(self.min_sales, 2 if self.stat == "spread" else 1)
        tables, statistics = [], []
        for key in self.keys:
            keys, groups = grouping(history.rows.items, key)
            hidden, groups = np.bincount(groups[~history.priced], minlength=len(keys)), groups[history.priced]
            kept = (np.bincount(groups, minlength=len(keys)) >= enough) & (keys != 0)
            tables.append(keys[kept])
            # A count needs no price, so a hidden sale counts all the others. Trees would misread smaller counts.
            others = np.maximum(hidden - 1, 0) * (self.stat == "count")
            statistics.append((self._statistic(groups, prices, len(keys)) + others)[kept])
        market = np.zeros(1) if self.stat == "count" else self._statistic(np.zeros(len(prices), np.int64), prices, 1)
        values = np.concatenate([*statistics, market])
        values = np.exp(values) if self.is_price else values
        return {"keys": np.concatenate(tables), "starts": starts_of(tables), "values": values}

    def _statistic(self, groups: Array, prices: Array, size: int) -> Array:
        counts = np.bincount(groups, minlength=size)
        if self.stat == "count":
            return counts.astype(np.float64)
        if self.stat == "mean":
            totals = np.bincount(groups, prices, size) + self.smoothing * prices.mean()
            return np.asarray(totals / np.maximum(counts + self.smoothing, 1e-9))
        middle = medians(groups, prices, counts)
        return middle if self.stat == "median" else medians(groups, np.abs(prices - middle[groups]), counts)

    def transform(self, learned: Learned, rows: Rows) -> Array:
        return _first_found(learned["keys"], learned["starts"], learned["values"], key_table(rows.items, self.keys))


@compiled
def medians(groups: Array, values: Array, counts: Array) -> Array:
    ends = np.cumsum(counts)
    places, gathered = ends - counts, np.empty(len(values))
    for row in range(len(values)):
        gathered[places[groups[row]]] = values[row]
        places[groups[row]] += 1
    middle = np.full(len(counts), np.nan)
    for group in range(len(counts)):
        if counts[group]:
            middle[group] = np.median(gathered[ends[group] - counts[group] : ends[group]])
    return middle


@compiled
def _first_found(table: Array, starts: Array, values: Array, keys: Array) -> Array:
    """The value of each row's first key that is in the table, or else the last value."""
    found = np.empty(keys.shape[1])
    for row in range(len(found)):
        place = -1
        for line in range(len(keys)):
            if place < 0:
                place = find(table, starts[line], starts[line + 1], keys[line, row])
        found[row] = values[place]
    return found
