"""The features that a new spec starts with."""

import re

import numpy as np

from features.feature import Feature
from features.groups import grouping
from features.items import Array, Items
from features.kinds.calendar import Age, Calendar
from features.kinds.category import Category
from features.kinds.estimate import Estimate
from features.kinds.group import Group
from features.kinds.number import Grade, Number
from features.kinds.recent import WeightedMean
from features.spec import Spec

MOST_GROUPS = 6  # columns with group statistics; more would make the spec long and buy little
FEW_LABELS = 8  # with no more labels than this, the trees need no statistics to tell them apart
YEARS = (1800, 2100)
import os
X=lambda k,d: type(d)(os.environ.get("X_"+k,d))


def default_features(spec: Spec, items: Items) -> dict[str, Feature]:
    """Chosen from the columns' types, their nesting and how many values they take. No price is looked at."""
    fields = {name: column for name, column in spec.fields.items() if name != spec.date}
    if not fields:
        return {}
    labels = {name: len(grouping(items, (name,))[0]) for name, column in fields.items() if column.type == "category"}
    parents = {column.within for column in fields.values()}
    groups = [name for name in labels if labels[name] > FEW_LABELS or name in parents]
    groups = sorted(groups, key=lambda name: (-len(_lineage(spec, name)) - (name in parents), -labels[name]))[:MOST_GROUPS]

    features: dict[str, Feature] = {"estimate": Estimate(of=_terms(spec, items, labels, groups))}

    def add(name: str, feature: Feature) -> None:
        name = re.sub(r"\W+", "_", name.casefold()).strip("_") or "column"
        while name in features:
            name += "_"
        features[name] = feature

    for name, column in fields.items():
        if column.type == "category" and labels[name] <= X("NATIVE",64):
            add(name, Category(column=name))
        elif column.type == "grade":
            add(name, Grade(column=name))
        elif column.type == "date" and spec.date:
            add(f"{name}_age", Age(column=name))
        elif column.type in ("number", "date"):
            add(name, Number(column=name))
    for name in groups:
        fallback = tuple((parent,) for parent in _lineage(spec, name)[1:])
        add(f"{name}_median_sold", Group(by=(name,), fallback=fallback))
        add(f"{name}_sales", Group(stat="count", by=(name,)))
        add(f"{name}_spread", Group(stat="spread", by=(name,), fallback=fallback, min_sales=3, premium=bool(X("SPR",1))))
    if spec.date:
        for name, feature in _over_time(items[spec.date], groups):
            add(name, feature)
    return features


def _lineage(spec: Spec, name: str) -> list[str]:
    """A column, then each coarser one that it nests in."""
    line = [name]
    while (parent := spec.columns[line[-1]].within) in spec.fields and parent not in line:
        line.append(parent)
    return line


def _terms(spec: Spec, items: Items, labels: dict[str, int], groups: list[str]) -> tuple[tuple[str, ...], ...]:
    terms: list[tuple[str, ...]] = [(name,) for name in spec.fields]
    others = [name for name, column in spec.fields.items() if name != spec.date and column.type != "vector"]
    for group in [name for name in groups if len(items) >= X("PER",10) * labels[name]][:X("CROSS",1)]:
        related = {name for name in labels if group in _lineage(spec, name)} | set(_lineage(spec, group))
        crossed = [name for name in others if name not in related and (name, group) not in terms]
        terms += [(group, name) for name in crossed[:12]]
    return tuple(terms)


def _over_time(days: Array, groups: list[str]) -> list[tuple[str, Feature]]:
    distinct = np.unique(np.floor(days[~np.isnan(days)]))
    if len(distinct) < 2:
        return []
    step, span = float(np.median(np.diff(distinct))), float(distinct[-1] - distinct[0])
    features: list[tuple[str, Feature]] = []
    if span < 30 * step:
        return features
    for name, by in [("market", ()), *((group, (group,)) for group in groups[:4])]:
        for pace, steps in (("latest", 0.7), ("recent", 4), ("lately", 20)):
            features.append((f"{name}_{pace}_premium", WeightedMean(by=by, half_life=round(steps * step, 1), premium=True)))
    if span > 2 * 365:
        features.append(("month", Calendar(part="month")))
    return features
