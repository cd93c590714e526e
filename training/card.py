"""A model's card: what it learned from, and what a form for it needs."""

import hashlib
from typing import Any

import numpy as np

from features.groups import grouping
from features.items import Array, Sales
from features.pipeline import State
from features.spec import Spec
from features.values import shown
from pricing.market import iso_day
from training.boosting import Boosted

SUGGESTIONS = 200  # labels of a column


def describe(state: State, sales: Sales, boosted: dict[str, Boosted], seed: int) -> dict[str, Any]:
    spec = state.spec
    gains = boosted["centre"].booster.feature_importance("gain")
    if state.estimate:
        gains[state.slices[state.estimate].start] += gains[-1]  # the trees' starting point is their last input
    shares = {name: float(gains[columns].sum()) for name, columns in state.slices.items()}
    return {
        "sales": len(sales),
        "data_hash": data_hash(sales),
        "seed": seed,
        "first_day": iso_day(sales.days.min()) if spec.date else None,
        "last_day": iso_day(state.last_day) if spec.date else None,
        "example": _example(state, sales),
        **_suggestions(spec, sales),
        "importance": {name: share / (sum(shares.values()) or 1) for name, share in shares.items()},
    }


def data_hash(sales: Sales) -> str:
    digest = hashlib.sha256(sales.prices.tobytes())
    for name, values in sales.items.columns.items():
        digest.update((sales.items.keys(name) if values.dtype == object else values).tobytes())
    return digest.hexdigest()


def _suggestions(spec: Spec, sales: Sales) -> dict[str, dict[str, list[str | None]]]:
    """The commonest labels and, in the same order, the label that each nests in. A model may be under two brands."""
    labels: dict[str, list[str | None]] = {}
    parents: dict[str, list[str | None]] = {}
    for name, column in spec.fields.items():
        if column.show and column.type == "category":
            within = (column.within,) if column.within and spec.columns[column.within].show else ()
            rows = _commonest(sales, (*within, name))
            labels[name] = list(sales.items[name][rows])
            if within:
                parents[name] = list(sales.items[within[0]][rows])
    return {"suggestions": labels, "parents": parents}


def _commonest(sales: Sales, key: tuple[str, ...]) -> Array:
    """A row of each of the largest groups."""
    keys, groups = grouping(sales.items, key)
    rows = np.zeros(len(keys), np.int64)
    rows[groups] = np.arange(len(groups))
    order = np.argsort(-np.bincount(groups), kind="stable")
    return np.asarray(rows[order[keys[order] != 0][:SUGGESTIONS]])


def _example(state: State, sales: Sales) -> dict[str, Any]:
    """The newest of the most complete sales, in the columns that are fit to show."""
    spec, items = state.spec, sales.items.take(slice(-1000, None))
    names = [name for name in spec.inputs if spec.columns[name].show]
    row = len(items) - 1 - int(np.argmin(np.sum([items.missing(name)[::-1] for name in names], axis=0)))
    example = {name: shown(spec.columns[name], items[name][row]) for name in names if not items.missing(name)[row]}
    for name in (spec.inputs or tuple(spec.fields))[: not example]:
        column = spec.columns[name]
        example[name] = {"number": 1, "date": iso_day(state.last_day), "vector": [0] * (column.size or 0)}.get(
            column.type, "any"
        )
    return example
