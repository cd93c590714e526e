"""A statistic of the prices for which like items sold."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from features.compiled import compiled
from features.feature import Context, Feature, History, Learned, RequiredKey
from features.groups import Key, find, groups_of, hashes_by_key, smoothed_means, starts_of
from features.items import Array
from features.names import join_names


class Group(Feature):
    family = "group statistics"

    kind: str = "group"
    stat: Literal["median", "mean", "count", "spread"] = "median"
    by: RequiredKey
    fallback: tuple[RequiredKey, ...] = ()  # tried in turn when a group is too thin; the whole market comes last
    min_sales: int = Field(default=1, ge=1)
    smoothing: float = Field(default=5.0, ge=0)  # of the mean: the market's mean counts as this many sales
    premium: bool = False  # take prices relative to the estimate, so that like is compared with like

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for key in self.keys for column in key))

    @cached_property
    def keys(self) -> tuple[Key, ...]:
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
        return f"{what} with the same {', or else '.join(map(join_names, self.keys))}."

    def fit(self, history: History) -> Learned:
        """A table with a section for each key, and the market's own statistic as the last of its values."""
        prices = (history.premiums if self.premium else history.log_prices)[history.priced]
        enough = max(self.min_sales, 2 if self.stat == "spread" else 1)
        sections, statistics = [], []
        for key in self.keys:
            hashes, groups = groups_of(history.context.items, key)
            hidden, groups = np.bincount(groups[~history.priced], minlength=len(hashes)), groups[history.priced]
            kept = (np.bincount(groups, minlength=len(hashes)) >= enough) & (hashes != 0)
            sections.append(hashes[kept])
            # A count needs no price, so a hidden sale counts all the others. Trees would misread smaller counts.
            others = np.maximum(hidden - 1, 0) * (self.stat == "count")
            statistics.append((self._statistic(groups, prices, len(hashes)) + others)[kept])
        market = np.zeros(1) if self.stat == "count" else self._statistic(np.zeros(len(prices), np.int64), prices, 1)
        values = np.concatenate([*statistics, market])
        values = np.exp(values) if self.is_price else values
        return {"hashes": np.concatenate(sections), "starts": starts_of(sections), "values": values}

    def _statistic(self, groups: Array, prices: Array, size: int) -> Array:
        if self.stat == "mean":
            return smoothed_means(groups, prices, size, self.smoothing)
        counts = np.bincount(groups, minlength=size)
        if self.stat == "count":
            return counts.astype(np.float64)
        medians = _medians(groups, prices, counts)
        return medians if self.stat == "median" else _medians(groups, np.abs(prices - medians[groups]), counts)

    def transform(self, learned: Learned, context: Context) -> Array:
        hashes = hashes_by_key(context.items, self.keys)
        return _first_found(learned["hashes"], learned["starts"], learned["values"], hashes)


@compiled
def _medians(groups: Array, values: Array, counts: Array) -> Array:
    """(groups,) by a counting sort. `groups` and `values` are (sales,), and `counts` is (groups,)."""
    ends = np.cumsum(counts)
    next_free, by_group = ends - counts, np.empty(len(values))
    for sale in range(len(values)):
        by_group[next_free[groups[sale]]] = values[sale]
        next_free[groups[sale]] += 1
    medians = np.full(len(counts), np.nan)
    for group in range(len(counts)):
        if counts[group]:
            medians[group] = np.median(by_group[ends[group] - counts[group] : ends[group]])
    return medians


@compiled
def _first_found(table: Array, starts: Array, values: Array, hashes: Array) -> Array:
    """(items,) the value of the first of each item's `hashes` (keys, items) in the table, or else the last value."""
    found = np.empty(hashes.shape[1])
    for item in range(len(found)):
        position = -1
        for key in range(len(hashes)):
            if position < 0:
                position = find(table, starts[key], starts[key + 1], hashes[key, item])
        found[item] = values[position]
    return found
