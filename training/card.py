"""A model's card: what it learned from, and what a form for it needs."""

import hashlib
from typing import Any

import numpy as np

from features.groups import Key, groups_of
from features.items import Array, Sales
from features.pipeline import State
from features.values.dates import iso_day
from features.values.parsers import to_json
from pricing.quantiles import LEVEL
from pricing.version import Card, HeldOutScores
from training.fitting import Fit

MOST_SUGGESTIONS = 200  # labels of a column


def make_card(state: State, sales: Sales, seed: int, importance: dict[str, float], scores: HeldOutScores) -> Card:
    spec, suggestions, parents = state.spec, {}, {}
    for name, column in spec.fields.items():
        if column.show and column.type == "category":
            # A model may be under two brands, so each pair is suggested.
            parent = column.within if column.within and spec.columns[column.within].show else None
            commonest = _commonest(sales, (parent, name) if parent else (name,))
            suggestions[name] = list(sales.items[name][commonest])
            if parent:
                parents[name] = list(sales.items[parent][commonest])
    return Card(
        sales=len(sales),
        data_hash=_data_hash(sales),
        seed=seed,
        first_day=iso_day(sales.days.min()) if spec.date else None,
        last_day=iso_day(state.last_day) if spec.date else None,
        example=_example(state, sales),
        suggestions=suggestions,
        parents=parents,
        importance=importance,
        scores=scores,
    )


def importance(fit: Fit) -> dict[str, float]:
    state, gains = fit.model.state, fit.stages.centre.booster.feature_importance("gain")
    if state.spec.estimate:
        gains[state.slices[state.spec.estimate].start] += gains[LEVEL]
    by_feature = {name: float(gains[columns].sum()) for name, columns in state.slices.items()}
    return {name: gain / (sum(by_feature.values()) or 1) for name, gain in by_feature.items()}


def _data_hash(sales: Sales) -> str:
    digest = hashlib.sha256(sales.prices.tobytes())
    for name, values in sales.items.columns.items():
        digest.update((sales.items.hashes(name) if values.dtype == object else values).tobytes())
    return digest.hexdigest()


def _commonest(sales: Sales, key: Key) -> Array:
    """The position of one sale of each of the largest groups."""
    hashes, group_of = groups_of(sales.items, key)
    a_sale_of = np.zeros(len(hashes), np.int64)
    a_sale_of[group_of] = np.arange(len(group_of))
    largest_first = np.argsort(-np.bincount(group_of), kind="stable")
    return np.asarray(a_sale_of[largest_first[hashes[largest_first] != 0][:MOST_SUGGESTIONS]])


def _example(state: State, sales: Sales) -> dict[str, Any]:
    """The newest of the most complete sales, in the columns that are fit to show; with none, a made-up item."""
    spec, items = state.spec, sales.items.take(slice(-1000, None))
    names = [name for name in spec.inputs if spec.columns[name].show]
    row = len(items) - 1 - int(np.argmin(np.sum([items.missing(name)[::-1] for name in names], axis=0)))
    example = {name: to_json(spec.columns[name], items[name][row]) for name in names if not items.missing(name)[row]}
    if example or not spec.fields:
        return example
    name = (spec.inputs or tuple(spec.fields))[0]
    made_up = {"number": 1, "date": iso_day(state.last_day), "vector": [0] * (spec.columns[name].size or 0)}
    return {name: made_up.get(spec.columns[name].type, "any")}
