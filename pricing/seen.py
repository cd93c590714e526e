"""What a model has seen: how many sales of each group and how lately, and the span of each number."""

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
OUTLIERS = 0.001  # the share of sales beyond either end of a number's usual span, so that a typo does not stretch it


class GroupLookup(NamedTuple):
    """Some items, set against what was seen."""

    positions: Array  # (keys, items) of their groups in `SeenGroups.hashes`; -1 where a group had no sales
    numbers: Array  # (number columns, items)
    missing_or_unseen: Array  # (columns, items) GIVEN, MISSING or UNSEEN

    def take(self, items: Array) -> "GroupLookup":
        return GroupLookup(*(np.ascontiguousarray(part[:, items]) for part in self))


@dataclass(frozen=True)
class SeenGroups:
    categories: list[str]  # the input columns, by type
    numbers: list[str]  # dates too
    others: list[str]  # grades, text and vectors
    keys: tuple[Key, ...]  # each of `categories` alone, then the composites
    finest_first: Array  # the positions in `keys` of those that features group by
    hashes: Array  # (groups,) a section for each key
    starts: Array  # (keys + 1,)
    counts: Array  # (groups,)
    last_days: Array  # (groups,)
    spans: Array  # (number columns, 2) the least and the greatest usual value

    @cached_property
    def columns(self) -> list[str]:
        return self.categories + self.numbers + self.others

    def look_up(self, spec: Spec, items: Items) -> GroupLookup:
        hashes = hashes_by_key(items, self.keys)
        positions = find_each(self.hashes, self.starts, hashes)
        numbers = np.array([items[name] for name in self.numbers]).reshape(len(self.numbers), len(items))
        lacking = _missing_or_unseen(hashes, positions, len(self.categories), numbers, len(self.columns))
        for at, name in enumerate(self.others, len(self.categories) + len(self.numbers)):
            column = spec.columns[name]
            lacking[at] = np.isnan(grade_ranks(column, items.hashes(name))) if column.levels else items.missing(name)
        return GroupLookup(positions, numbers, lacking)


def count_groups(spec: Spec, sales: Sales) -> SeenGroups:
    """Sales whose prices are hidden count as never seen."""
    items, priced = sales.items, ~np.isnan(sales.prices)
    categories = [name for name in spec.inputs if spec.columns[name].type == "category"]
    numbers = [name for name in spec.inputs if spec.columns[name].type in ("number", "date")]
    grouped_by = [key for feature in spec.features.values() for key in feature.keys]
    keys = tuple(dict.fromkeys([(name,) for name in categories] + grouped_by))
    sections, counts, last_days = [], [], []
    for key in keys:
        hashes, groups = groups_of(items, key)
        count, last_day = np.bincount(groups[priced], minlength=len(hashes)), np.full(len(hashes), -np.inf)
        np.maximum.at(last_day, groups[priced], sales.days[priced])
        kept = (count > 0) & (hashes != 0)
        sections.append(hashes[kept])
        counts.append(count[kept])
        last_days.append(last_day[kept])
    ranked = [at for at, key in enumerate(keys) if key in grouped_by or not grouped_by]
    ranked.sort(key=lambda at: -len(groups_of(items, keys[at]).hashes))
    present = [items[name][~items.missing(name)] for name in numbers]
    spans = [np.quantile(values, [OUTLIERS, 1 - OUTLIERS]) if len(values) else [np.nan] * 2 for values in present]
    none = np.zeros(0, np.int64)
    return SeenGroups(
        categories=categories,
        numbers=numbers,
        others=[name for name in spec.inputs if name not in categories + numbers],
        keys=keys,
        finest_first=np.array(ranked, np.int64),
        hashes=np.concatenate([none, *sections]),
        starts=starts_of(sections),
        counts=np.concatenate([none, *counts]),
        last_days=np.concatenate([none, *last_days], dtype=np.float64),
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
