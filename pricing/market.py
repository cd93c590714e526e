"""The live market: what the sales that a model has not learned from say about its ranges."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from features.compiled import compiled
from features.groups import find, key_table, starts_of
from features.items import Array, Items, Sales
from pricing import market_filter as drift
from pricing.model import Model
from pricing.pool import Pool
from pricing.seen import Experience

MOST_SALES = 50_000  # the newest that are followed, so that the cost has a bound however long ago training was


@dataclass(frozen=True, eq=False)
class Market:
    model: Model
    sales: Sales
    gone: Array  # ids of the model's own sales, since withdrawn or corrected
    frozen: Array  # each sale's log quantiles from the frozen model
    places: Array  # and its groups' places in the model's experience
    quoted: Array  # each sale's range, as adjusted from earlier days only
    table: Array  # the keys of the groups with sales, a stretch for each level
    starts: Array
    states: Array

    def adjust(self, items: Items, places: Array, days: Array, frozen: Array) -> tuple[Array, Array]:
        """The adjusted log quantiles, and each item's slots in `states`."""
        model, (lines, levels, shared) = self.model, self.model.drift
        slots, unseen = locate(self.table, self.starts, lines, key_table(items, model.experience.keys), places)
        return drift.quote(levels, shared, self.states, slots, unseen, days - model.last_day, frozen), slots

    @cached_property
    def last_day(self) -> float:
        return float(self.sales.days.max(initial=self.model.last_day))

    @cached_property
    def pool(self) -> Pool:
        return Pool.of(self.model.spec, self.model.experience, self.sales, self.frozen[:, 1])

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """For each day with sales, how far their quoted q50 stood from the frozen model's."""
        days, groups, counts = np.unique(np.floor(self.sales.days), return_inverse=True, return_counts=True)
        shifts = np.bincount(groups, np.log(self.quoted[:, 1]) - self.frozen[:, 1], len(days)) / counts
        return [
            {"day": iso_day(day), "adjustment": round(float(np.expm1(shift)), 4), "sales": int(count)}
            for day, shift, count in zip(days, shifts, counts, strict=True)
        ]


def follow(model: Model, sales: Sales | None = None, gone: Iterable[int] = (), before: Market | None = None) -> Market:
    """A pure function of the model and the sales. `before`, an earlier result, only saves pricing a sale again."""
    if sales is None:
        sales = Sales(Items.from_rows(model.spec.fields, []), np.zeros(0), np.zeros(0), *np.zeros((2, 0), np.int64))
    frozen, places = np.empty((len(sales), 3)), np.empty((len(model.experience.keys), len(sales)), np.int64)
    fresh = np.ones(len(sales), bool)
    if before is not None and before.model is model:
        _, here, there = np.intersect1d(sales.ids, before.sales.ids, assume_unique=True, return_indices=True)
        frozen[here], places[:, here], fresh[here] = before.frozen[there], before.places[:, there], False
    if fresh.any():
        _, recall, frozen[fresh] = model.frozen(sales.items.take(fresh))
        places[:, fresh] = recall.places

    order = np.lexsort((sales.ids, np.floor(sales.days)))
    lines, levels, shared = model.drift
    table, starts, slots, unseen = enrol(model.experience, lines, sales.items, places)
    states, quoted = np.zeros((len(table), 5)), np.empty_like(frozen)
    quoted[order] = drift.learn_from(
        levels, shared, states, slots.take(order, 1), unseen.take(order, 1),
        np.floor(sales.days[order]) - model.last_day, frozen[order], np.log(sales.prices[order]),
    )  # fmt: skip
    return Market(model, sales, np.fromiter(gone, np.int64), frozen, places, np.exp(quoted), table, starts, states)


def enrol(experience: Experience, lines: Array, items: Items, places: Array) -> tuple[Array, Array, Array, Array]:
    """A table of the market and of these items' groups, with its starts and what `locate` finds in it."""
    keys = key_table(items, experience.keys)
    stretches = [np.ones(1, np.int64), *(np.setdiff1d(keys[line], [0]) for line in lines)]
    table, starts = np.concatenate(stretches), starts_of(stretches)
    return table, starts, *locate(table, starts, lines, keys, places)


@compiled
def locate(table: Array, starts: Array, lines: Array, keys: Array, places: Array) -> tuple[Array, Array]:
    """For the market and each followed key: each item's slot in the table or -1, and whether its group is new."""
    slots = np.zeros((len(lines) + 1, keys.shape[1]), np.int64)
    unseen = np.zeros(slots.shape, np.bool_)
    for level in range(1, len(slots)):
        line = lines[level - 1]
        for row in range(keys.shape[1]):
            slots[level, row] = find(table, starts[level], starts[level + 1], keys[line, row])
            unseen[level, row] = keys[line, row] != 0 and places[line, row] < 0
    return slots, unseen


@lru_cache(maxsize=4096)
def iso_day(day: float) -> str:
    return str(np.datetime64(int(day // 1), "D"))
