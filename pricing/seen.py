"""What a model has seen: how many sales of each group, how lately, and the span of each number."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.feature import grade_ranks
from features.groups import find_each, grouping, key_table, starts_of
from features.items import Array, Items, Sales
from features.spec import Spec

GIVEN, MISSING, UNSEEN = range(3)


class Recall(NamedTuple):
    places: Array  # of each item's groups in the tables, a line for each key; -1 where there were no sales
    numbers: Array  # a line for each measure
    gaps: Array  # GIVEN, MISSING or UNSEEN, a line for each of `Experience.columns`


@dataclass(frozen=True)
class Experience:
    labels: list[str]  # category columns
    measures: list[str]  # number and date columns
    others: list[str]  # grades, text and vectors
    grouped: list[list[str]]  # every key: each of `labels` alone, then the composites
    fineness: Array  # the keys that features group by, finest first
    table: Array
    starts: Array
    counts: Array
    last_days: Array
    limits: Array  # the least and greatest usual value of each measure

    @cached_property
    def keys(self) -> tuple[tuple[str, ...], ...]:
        return tuple(map(tuple, self.grouped))

    @cached_property
    def columns(self) -> list[str]:
        return self.labels + self.measures + self.others

    def recall(self, spec: Spec, items: Items) -> Recall:
        keys = key_table(items, self.keys)
        places = find_each(self.table, self.starts, keys)
        numbers = np.array([items[name] for name in self.measures]).reshape(len(self.measures), len(items))
        gaps = _gaps(keys, places, len(self.labels), numbers, len(self.columns))
        for line, name in enumerate(self.others, len(self.labels) + len(self.measures)):
            column = spec.columns[name]
            gaps[line] = np.isnan(grade_ranks(column, items.keys(name))) if column.levels else items.missing(name)
        return Recall(places, numbers, gaps)


def gather(spec: Spec, sales: Sales) -> Experience:
    """Sales whose prices are hidden count as never seen."""
    items, priced = sales.items, ~np.isnan(sales.prices)
    labels = [name for name in spec.inputs if spec.columns[name].type == "category"]
    measures = [name for name in spec.inputs if spec.columns[name].type in ("number", "date")]
    others = [name for name in spec.inputs if name not in labels + measures]
    used = [key for feature in spec.features.values() for key in feature.keys]
    keys = list(dict.fromkeys([(name,) for name in labels] + used))
    tables, counts, last_days = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros(0)]
    for key in keys:
        table, groups = grouping(items, key)
        count, last = np.bincount(groups[priced], minlength=len(table)), np.full(len(table), -np.inf)
        np.maximum.at(last, groups[priced], sales.days[priced])
        kept = (count > 0) & (table != 0)
        tables.append(table[kept]), counts.append(count[kept]), last_days.append(last[kept])  # type: ignore[func-returns-value]
    lines = [line for line, key in enumerate(keys) if key in used or not used]
    fineness = sorted(lines, key=lambda line: -len(grouping(items, keys[line])[0]))
    present = [items[name][~items.missing(name)] for name in measures]
    limits = np.array([np.quantile(values, [0.001, 0.999]) if len(values) else [np.nan] * 2 for values in present])
    return Experience(
        labels, measures, others, list(map(list, keys)), np.array(fineness, np.int64),
        np.concatenate(tables), starts_of(tables[1:]), np.concatenate(counts), np.concatenate(last_days),
        limits.reshape(-1, 2),
    )  # fmt: skip


@compiled
def _gaps(keys: Array, places: Array, labels: int, numbers: Array, columns: int) -> Array:
    gaps = np.zeros((columns, keys.shape[1]), np.int8)
    for row in range(keys.shape[1]):
        for line in range(labels):
            if places[line, row] < 0:
                gaps[line, row] = UNSEEN if keys[line, row] else MISSING
        for line in range(len(numbers)):
            gaps[labels + line, row] = np.isnan(numbers[line, row])
    return gaps
