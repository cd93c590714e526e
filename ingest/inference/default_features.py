"""The features that a new spec starts with, chosen from the columns' types, nesting and variety. No price is read."""

import re
from collections.abc import Iterator

import numpy as np

from features.feature import Feature
from features.items import Array, Items
from features.kinds.calendar import Age, Calendar
from features.kinds.category import MOST_LEVELS, Category
from features.kinds.estimate import Estimate
from features.kinds.group import Group
from features.kinds.number import Grade, Number
from features.kinds.recent import WeightedMean
from features.names import free_name
from features.spec import Spec

MOST_GROUPS = 4  # columns with group statistics; more would make the spec long and buy little
FEW_LABELS = 8  # with no more labels than this, the trees need no statistics to tell them apart
DENSE = 10  # sales a label, on average, for effects to be told apart within it
MOST_CROSSED, MOST_COMPOSITES = 12, 2  # each adds to the time of every fit and every prediction
VARIES = 1.2  # values of a column in each group, on average; with fewer, crossing it only repeats the group
FEWEST_FOR_SPREAD = 3  # sales; the spread of two is only their difference
YEARS_FOR_SEASONS = 2  # with fewer, a month cannot be told from a trend
FEWEST_STEPS = 30  # between dates with sales, for a history to show how prices move
# Half-lives, in such steps. Only a group with sales on most dates has use for the shortest.
PACES = {"latest": 0.7, "recent": 4.0, "lasting": 20.0}


def default_features(spec: Spec, items: Items) -> dict[str, Feature]:
    features: dict[str, Feature] = {}
    for wanted, feature in _proposals(spec, items) if spec.item_fields else ():
        features[free_name(re.sub(r"\W+", "_", wanted.casefold()).strip("_") or "column", features)] = feature
    return features


def _proposals(spec: Spec, items: Items) -> Iterator[tuple[str, Feature]]:
    fields = {name: spec.columns[name] for name in spec.item_fields}
    labels = {name: _variety(items, name) for name, column in fields.items() if column.type == "category"}
    parents = {column.within for column in fields.values()}
    groups = [name for name in labels if labels[name] > FEW_LABELS or name in parents]
    groups.sort(key=lambda name: (-len(spec.lineage(name)) - (name in parents), -labels[name]))
    del groups[MOST_GROUPS:]

    # The main group is the finest with enough sales. Other columns may matter differently within each of its labels.
    main = next((name for name in groups if len(items) >= DENSE * labels[name]), None)
    plain = [name for name, column in fields.items() if column.type not in ("text", "vector")]
    crossed = [name for name in plain if main and _varies_within(spec, items, main, name)]
    crosses = [(main, name) for name in crossed[:MOST_CROSSED] if main]
    yield "estimate", Estimate(of=(*((name,) for name in spec.fields), *crosses))

    for name, column in fields.items():
        if column.type == "category" and labels[name] <= MOST_LEVELS:
            yield name, Category(column=name)
        elif column.type == "grade":
            yield name, Grade(column=name)
        elif column.type == "date" and spec.date:
            yield f"{name}_age", Age(column=name)
        elif column.type in ("number", "date"):
            yield name, Number(column=name)
    for name in groups:
        fallback = tuple((parent,) for parent in spec.lineage(name)[1:])
        yield f"{name}_median_sold", Group(by=(name,), fallback=fallback)
        yield f"{name}_sales", Group(stat="count", by=(name,))
        yield f"{name}_spread", Group(stat="spread", by=(name,), fallback=fallback, min_sales=FEWEST_FOR_SPREAD)
    if spec.date:
        dense = [
            key
            for key in crosses
            if not fields[key[1]].order_as(key[1]) and len(items) >= DENSE * _variety(items, *key)
        ]
        dense.sort(key=lambda key: (fields[key[1]].note is not None, _variety(items, *key)))
        family = [(name,) for name in groups if main and (main in spec.lineage(name) or name in spec.lineage(main))]
        yield from _over_time(
            items[spec.date], {key: _variety(items, *key) for key in [(), *family, *dense[:MOST_COMPOSITES]]}
        )


def _variety(items: Items, *key: str) -> int:
    return len(set(zip(*(items.hashes(name).tolist() for name in key), strict=True))) or 1


def _varies_within(spec: Spec, items: Items, group: str, name: str) -> bool:
    nested = group in spec.lineage(name) or name in spec.lineage(group)
    return not nested and _variety(items, group, name) > VARIES * _variety(items, group)


def _over_time(days: Array, keys: dict[tuple[str, ...], int]) -> Iterator[tuple[str, Feature]]:
    distinct = np.unique(np.floor(days[~np.isnan(days)]))
    if len(distinct) < FEWEST_STEPS:
        return
    step = float(np.median(np.diff(distinct)))
    for key, variety in keys.items():
        for pace, steps in list(PACES.items())[len(days) < len(distinct) * variety :]:
            name = f"{'_'.join(key) or 'market'}_{pace}_premium"
            yield name, WeightedMean(by=key, half_life=round(steps * step, 1), premium=True)
    if distinct[-1] - distinct[0] > YEARS_FOR_SEASONS * 365:
        yield "month", Calendar(part="month")
