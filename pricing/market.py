"""The live market: what the sales that a model has not learned from say about its ranges."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from features.compiled import compiled
from features.groups import MARKET, find, hashes_by_key, starts_of
from features.items import Array, Items, Sales
from features.values.dates import iso_day
from pricing.market_filter import STATE, FilterInputs, observe, originals
from pricing.model import Model
from pricing.scores import Q50
from pricing.seen import GroupCounts, SeenGroups, count_by

MOST_FOLLOWED = 50_000  # the newest sales, so that the cost has a bound however long ago training was


class FollowedGroups(NamedTuple):
    """The market and the groups that have a state in the filter, each at the position of its state."""

    keys: Array  # as in `FilterSettings`
    hashes: Array  # (states,) a section for each level
    starts: Array  # (levels + 1,)

    @classmethod
    def of(cls, seen: SeenGroups, keys: Array, sold: Items) -> Self:
        hashes = hashes_by_key(sold, seen.keys)
        sections = [np.array([MARKET]), *(np.setdiff1d(hashes[key], [0]) for key in keys)]
        return cls(keys, np.concatenate(sections), starts_of(sections))

    def inputs(
        self, seen: SeenGroups, items: Items, positions: Array, days: Array, frozen: Array, tilts: Array
    ) -> FilterInputs:
        """`positions` are as in a `GroupLookup`, and the last three as in the result."""
        return FilterInputs(*_locate(*self, hashes_by_key(items, seen.keys), positions), days, frozen, tilts)


@dataclass(frozen=True, slots=True)
class DailyAdjustment:
    day: str
    adjustment: float  # how far that day's quoted q50 stood from the frozen model's, as a share
    sales: int


@dataclass(frozen=True, eq=False)
class Market:
    model: Model
    sales: Sales
    items: Items  # theirs, matched
    ended_ids: Array  # of the model's own sales, since withdrawn or corrected
    restated: Sales  # the corrected ones as they are now: comparables, but no new evidence
    frozen: Array  # (sales, 3) log ranges
    tilts: Array  # (sales, 2)
    positions: Array  # (keys, sales) as in a `GroupLookup`
    quoted: Array  # (sales, 3) each sale's range, as adjusted from earlier days only
    groups: FollowedGroups
    states: Array

    @cached_property
    def last_day(self) -> float:
        return float(self.sales.days.max(initial=self.model.last_day))

    @cached_property
    def products(self) -> GroupCounts:
        """The sales of each group of `SeenGroups.product`."""
        return count_by(self.items, self.sales.days, [self.model.seen.keys[key] for key in self.model.seen.product])

    @cached_property
    def history(self) -> list[DailyAdjustment]:
        days, day_of, counts = np.unique(np.floor(self.sales.days), return_inverse=True, return_counts=True)
        shifts = np.bincount(day_of, np.log(self.quoted[:, Q50]) - self.frozen[:, Q50], len(days)) / counts
        return [
            DailyAdjustment(iso_day(day), round(float(np.expm1(shift)), 4), int(count))
            for day, shift, count in zip(days, shifts, counts, strict=True)
        ]


def follow(
    model: Model,
    sales: Sales | None = None,
    ended_ids: Iterable[int] = (),
    restated: Sales | None = None,
    before: Market | None = None,
) -> Market:
    """A pure function of the model and the sales. `before`, an earlier result, only saves pricing a sale again."""
    if sales is None:
        sales = Sales.unstored(Items.from_rows(model.spec.readable, []), np.zeros(0), np.zeros(0))
    frozen, positions = np.empty((len(sales), 3)), np.empty((len(model.seen.keys), len(sales)), np.int64)
    tilts = np.empty((len(sales), 2))
    is_new, parts, rows = np.ones(len(sales), bool), list[Items](), list[Array]()
    if before is not None and before.model is model:
        _, here, there = np.intersect1d(sales.ids, before.sales.ids, assume_unique=True, return_indices=True)
        frozen[here], positions[:, here], is_new[here] = before.frozen[there], before.positions[:, there], False
        tilts[here] = before.tilts[there]
        parts, rows = ([before.items.take(there)], [here]) if len(here) else ([], [])
    new = model.match(sales.items.take(is_new)).items
    items = Items.join([*parts, new]).take(np.argsort(np.concatenate([*rows, np.flatnonzero(is_new)])))
    if is_new.any():
        priced = model.frozen(new)
        frozen[is_new], tilts[is_new], positions[:, is_new] = priced.log_ranges, priced.tilts, priced.lookup.positions

    groups = FollowedGroups.of(model.seen, model.filter_settings.keys, items)
    inputs = groups.inputs(model.seen, items, positions, np.floor(sales.days) - model.last_day, frozen, tilts)
    order = np.lexsort((sales.ids, inputs.days))
    in_order, log_prices = inputs.take(order), np.log(sales.prices[order])
    states, quoted = np.zeros(len(groups.hashes), STATE), np.empty_like(frozen)
    quoted[order] = observe(model.filter_settings, states, in_order, log_prices, originals(in_order, log_prices))
    ended, restated = np.fromiter(ended_ids, np.int64), sales.take(slice(0)) if restated is None else restated
    return Market(model, sales, items, ended, restated, frozen, tilts, positions, np.exp(quoted), groups, states)


@compiled
def _locate(keys: Array, table: Array, starts: Array, hashes: Array, positions: Array) -> tuple[Array, Array]:
    """The `slots` and `unseen` of `FilterInputs`."""
    slots = np.zeros((len(keys) + 1, hashes.shape[1]), np.int64)
    unseen = np.zeros(slots.shape, np.bool_)
    for level in range(1, len(slots)):
        key = keys[level - 1]
        for item in range(hashes.shape[1]):
            slots[level, item] = find(table, starts[level], starts[level + 1], hashes[key, item])
            unseen[level, item] = hashes[key, item] != 0 and positions[key, item] < 0
    return slots, unseen
