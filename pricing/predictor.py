"""The one predictor. Scoring, files and HTTP all call it, and a single item is a batch of one."""

from typing import NamedTuple

import numpy as np

from features.feature import sale_days
from features.items import Array, Items
from pricing.market import Market, follow
from pricing.market_filter import adjust
from pricing.model import Model
from pricing.rounding import rounded
from pricing.seen import GroupLookup


class Priced(NamedTuple):
    ranges: Array  # (items, 3) q10, q50 and q90
    unrounded: Array  # (items, 3)
    frozen: Array  # (items, 3) those before the market's adjustment
    matrix: Array  # (items, features)
    days: Array  # (items,) on which each was taken to sell
    lookup: GroupLookup
    market: Market
    slots: Array  # (levels, items) of each item's groups in the market's states


def predict(model: Model, items: Items, market: Market | None = None, days: Array | None = None) -> Priced:
    """Without a market, no sales have been reported since training. `days` is as for `transform`."""
    market = market or follow(model)
    days = sale_days(items, model.spec.date) if days is None else days
    matrix, lookup, frozen = model.frozen(items, days)
    inputs = market.groups.inputs(model.seen, items, lookup.positions, days - model.last_day, frozen)
    adjusted = np.exp(adjust(model.filter_settings, market.states, inputs))
    return Priced(
        rounded(model.rounding, adjusted), adjusted, np.exp(frozen), matrix, days, lookup, market, inputs.slots
    )
