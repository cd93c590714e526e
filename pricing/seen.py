"""What a model has seen: how many sales of each group and how lately, and the span of each number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.feature import grade_ranks
from features.groups import Key, find_each, groups_of, hashes_by_key, starts_of
from features.items import Array, Items, Sales
from features.spec import Spec

GIVEN, MISSING, UNSEEN = range(3)
COMMON_TITLE = 5  # sales; a title that so many share is the name of a product, and says nothing of any one person
OUTLIERS = 0.001  # the share of sales beyond either end of a number's usual span, so that a typo does not stretch it


class GroupLookup(NamedTuple):
    """Some items, set against what was seen."""

    positions: Array  # (keys, items) of their groups in `SeenGroups.hashes`; -1 where a group had no sales
    numbers: Array  # (number columns, items)
    missing_or_unseen: Array  # (columns, items) GIVEN, MISSING or UNSEEN

    def take(self, items: Array) -> "GroupLookup":
        return GroupLookup(*(np.ascontiguousarray(part[:, items]) for part in self))


class GroupCounts(NamedTuple):
    """As in `SeenGroups`."""

    hashes: Array
    counts: Array
    last_days: Array
    starts: Array


@dataclass(frozen=True)
class SeenGroups:
    categories: list[str]  # the input columns, by type
    numbers: list[str]  # dates too
    others: list[str]  # grades, text and vectors
    keys: tuple[Key, ...]  # each of `categories` alone, then the composites
    finest_first: Array  # the positions in `keys` of those that features group by
    product: Array  # the same for the product and for each coarser group that it is in, finest first
    hashes: Array  # (groups,) a section for each key
    starts: Array  # (keys + 1,)
    counts: Array  # (groups,)
    last_days: Array  # (groups,)
    spans: Array  # (number columns, 2) the least and the greatest usual value

    @cached_property
    def columns(self) -> list[str]:
        return self.categories + self.numbers + self.others

    @property
    def product_key(self) -> Key:
        """The columns that name the product, coarsest first."""
        return self.keys[self.product[0]] if len(self.product) else ()

    def look_up(self, spec: Spec, items: Items) -> GroupLookup:
        hashes = hashes_by_key(items, self.keys)
        positions = find_each(self.hashes, self.starts, hashes)
        numbers = np.array([items[name] for name in self.numbers]).reshape(len(self.numbers), len(items))
        lacking = _missing_or_unseen(hashes, positions, len(self.categories), numbers, len(self.columns))
        for at, name in enumerate(self.others, len(self.categories) + len(self.numbers)):
            column = spec.columns[name]
            lacking[at] = np.isnan(grade_ranks(column, items.hashes(name))) if column.levels else items.missing(name)
        return GroupLookup(positions, numbers, lacking)


def count_by(items: Items, days: Array, keys: Sequence[Key], fewest: Sequence[int] = ()) -> GroupCounts:
    """A sale whose day is NaN does not count, nor does a group with under its key's `fewest`."""
    sections, counts, last_days, none, known = [], [], [], np.zeros(0, np.int64), ~np.isnan(days)
    for key, least in zip(keys, fewest or [1] * len(keys), strict=True):
        hashes, groups = groups_of(items, key)
        count, last_day = np.bincount(groups[known], minlength=len(hashes)), np.full(len(hashes), -np.inf)
        np.maximum.at(last_day, groups[known], days[known])
        kept = (count >= least) & (hashes != 0)
        sections.append(hashes[kept])
        counts.append(count[kept])
        last_days.append(last_day[kept])
    hashes, count = np.concatenate([none, *sections]), np.concatenate([none, *counts])
    return GroupCounts(hashes, count, np.concatenate([np.zeros(0), *last_days]), starts_of(sections))


def count_groups(spec: Spec, sales: Sales, product: Sequence[str] = ()) -> SeenGroups:
    """Sales whose prices are hidden count as never seen. `product` are the columns that name it, coarsest first."""
    items, priced = sales.items, ~np.isnan(sales.prices)
    categories = [name for name in spec.inputs if spec.columns[name].type == "category"]
    numbers = [name for name in spec.inputs if spec.columns[name].type in ("number", "date")]
    grouped_by = [key for feature in spec.features.values() for key in feature.keys]
    levels = [tuple(product[:depth]) for depth in range(len(product), 0, -1)]
    if len(product) > 2 and product[0] in spec.lineage(product[-1]):  # a reference needs no model to be one
        levels.insert(1, (product[0], product[-1]))
    keys = tuple(dict.fromkeys([(name,) for name in categories] + grouped_by + levels))
    fewest = [COMMON_TITLE if key and spec.columns[key[0]].type == "text" else 1 for key in keys]
    counted = count_by(items, np.where(priced, sales.days, np.nan), keys, fewest)
    ranked = [at for at, key in enumerate(keys) if key in (grouped_by or keys[: len(categories)])]
    ranked.sort(key=lambda at: -len(groups_of(items, keys[at]).hashes))
    present = [items[name][~items.missing(name)] for name in numbers]
    spans = [np.quantile(values, [OUTLIERS, 1 - OUTLIERS]) if len(values) else [np.nan] * 2 for values in present]
    return SeenGroups(
        categories=categories,
        numbers=numbers,
        others=[name for name in spec.inputs if name not in categories + numbers],
        keys=keys,
        finest_first=np.array(ranked, np.int64),
        product=np.array([keys.index(key) for key in levels], np.int64),
        **counted._asdict(),
        spans=np.array(spans).reshape(-1, 2),
    )


@compiled
def _missing_or_unseen(hashes: Array, positions: Array, categories: int, numbers: Array, columns: int) -> Array:
    """Filled in for the categories and the numbers."""
    found = np.zeros((columns, hashes.shape[1]), np.int8)
    for item in range(hashes.shape[1]):
        for category in range(categories):
            if positions[category, item] < 0:
                found[category, item] = UNSEEN if hashes[category, item] else MISSING
        for number in range(len(numbers)):
            found[categories + number, item] = MISSING if np.isnan(numbers[number, item]) else GIVEN
    return found
