"""Each column's effect on q50: found by telling the model the columns one at a time, in several orders."""

from typing import Any

import numpy as np

from features.items import Items
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict

ORDERS = 4  # random orders of the columns, each also taken backwards


def explain(model: Model, market: Market, items: Items) -> list[dict[str, Any]]:
    """`base`, the q50 of an item of which nothing is known, times every factor and `market`, is the item's q50."""
    adjusted = predict(model, items, market)
    shifts = (adjusted.prices[:, 1] / adjusted.frozen[:, 1]).tolist()
    return [_explain(model, items.take(slice(row, row + 1))) | {"market": shift} for row, shift in enumerate(shifts)]


def _explain(model: Model, item: Items) -> dict[str, Any]:
    given = [name for name in model.spec.inputs if not item.missing(name)[0]]
    # What the item is comes first, coarsest group first, so that condition and the like are valued for that item.
    seen = model.experience
    naming = list(dict.fromkeys(seen.keys[line][0] for line in seen.fineness[::-1]))
    draws = np.random.default_rng(0).random((ORDERS, len(given)))
    draws = np.r_[draws, 1 - draws]
    for at, name in enumerate(given):
        if name in naming:
            draws[:, at] = naming.index(name) - len(naming)
    turns = draws.argsort(axis=1).argsort(axis=1)  # when each column is told
    untold = turns[:, None, :] >= np.arange(len(given) + 1)[None, :, None]
    untold = untold.reshape(len(turns) * (len(given) + 1), len(given))
    steps = item.take(np.zeros(len(untold), np.int64)).leaving_out(zip(given, untold.T, strict=True))
    path = model.frozen(steps)[2][:, 1].reshape(len(turns), -1)
    effects = np.take_along_axis(np.diff(path), turns, axis=1).mean(axis=0)
    order = np.argsort(-np.abs(effects), kind="stable")
    return {
        "base": float(np.exp(path[0, 0])),
        "effects": [{"column": given[at], "factor": float(np.exp(effects[at]))} for at in order],
    }
