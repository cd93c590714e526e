"""Each column's effect on q50, as sampled Shapley values.

The model is told the columns one at a time, in several orders, and a column's effect is its mean step. The model has
learned to price items with fields left out, so no background sample is needed.
"""

import numpy as np
from typing_extensions import TypedDict

from features.items import Items
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict
from pricing.scores import Q50

ORDERS = 4  # each is also taken backwards, which is exact for effects between pairs of columns


class Effect(TypedDict):
    column: str
    factor: float


class Explanation(TypedDict):
    """`base` times every factor times `market` is q50."""

    base: float  # the q50 of an item of which nothing is known
    effects: list[Effect]
    market: float


def explain(model: Model, market: Market, items: Items) -> list[Explanation]:
    priced = predict(model, items, market)
    shifts = (priced.unrounded[:, Q50] / priced.frozen[:, Q50]).tolist()
    medians = priced.ranges[:, Q50].tolist()
    return [
        _explain(model, priced.matches.items.take(slice(at, at + 1)), shifts[at], medians[at])
        for at in range(len(items))
    ]


def _explain(model: Model, item: Items, market_shift: float, median: float) -> Explanation:
    given = [name for name in model.spec.inputs if not item.missing(name)[0]]
    draws = np.random.default_rng(0).random((ORDERS, len(given)))
    draws = np.r_[draws, 1 - draws]
    # What the item is comes first, coarsest group first, so that condition and the like are valued for that item.
    naming = list(dict.fromkeys(model.seen.keys[key][0] for key in model.seen.finest_first[::-1]))
    for at, name in enumerate(given):
        if name in naming:
            draws[:, at] = naming.index(name) - len(naming)
    turns = draws.argsort(axis=1).argsort(axis=1)  # (orders, columns) when each column is told
    untold = turns[:, None, :] >= np.arange(len(given) + 1)[None, :, None]  # (orders, steps, columns)
    untold = untold.reshape(len(turns) * (len(given) + 1), len(given))
    steps = item.take(np.zeros(len(untold), np.int64)).leaving_out(zip(given, untold.T, strict=True))
    paths = model.frozen(steps).log_ranges[:, Q50].reshape(len(turns), -1)
    effects = np.take_along_axis(np.diff(paths), turns, axis=1).mean(axis=0)
    largest_first = np.argsort(-np.abs(effects), kind="stable")
    return {
        "base": median / market_shift / float(np.exp(effects.sum())),
        "effects": [{"column": given[at], "factor": float(np.exp(effects[at]))} for at in largest_first],
        "market": market_shift,
    }
