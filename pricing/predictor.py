"""The one predictor. Scoring, files and HTTP all call it, and a single item is a batch of one."""

from typing import NamedTuple

import numpy as np

from features.feature import sale_days
from features.items import Array, Items
from features.matching.matcher import Matches
from pricing.market import Market, follow
from pricing.market_filter import adjust
from pricing.model import Model
from pricing.rounding import rounded
from pricing.scores import Q10, Q50, Q90
from pricing.seen import GroupLookup


class Priced(NamedTuple):
    ranges: Array  # (items, 3) q10, q50 and q90
    unrounded: Array  # (items, 3)
    frozen: Array  # (items, 3) those before the market's adjustment
    matrix: Array  # (items, features)
    days: Array  # (items,) on which each was taken to sell
    lookup: GroupLookup
    market: Market
    matches: Matches


def predict(model: Model, items: Items, market: Market | None = None, days: Array | None = None) -> Priced:
    """Without a market, no sales have been reported since training. `days` is as for `transform`."""
    market, matches = market or follow(model), model.match(items)
    days = sale_days(items, model.spec.date) if days is None else days
    matrix, lookup, frozen, tilts = model.frozen(matches.items, days)
    if matches.choices:
        _cover_choices(model, matches, days, frozen)
    inputs = market.groups.inputs(model.seen, matches.items, lookup.positions, days - model.last_day, frozen, tilts)
    adjusted = np.exp(adjust(model.filter_settings, market.states, inputs))
    return Priced(rounded(model.rounding, adjusted), adjusted, np.exp(frozen), matrix, days, lookup, market, matches)


def _cover_choices(model: Model, matches: Matches, days: Array, log_ranges: Array) -> None:
    """Where text fits several products, the range reaches over all of theirs, and q50 is their mean by sales."""
    rows, sales = np.array([(choice.item, choice.sales) for choice in matches.choices]).T
    items, names = matches.items.take(rows), {name for choice in matches.choices for name in choice.labels}
    labels = {name: np.array([choice.labels.get(name) for choice in matches.choices], object) for name in names}
    own = model.frozen(items.replacing(labels), days[rows]).log_ranges
    ambiguous, starts = np.unique(rows, return_index=True)
    log_ranges[ambiguous, Q10] = np.minimum.reduceat(own[:, Q10], starts)
    log_ranges[ambiguous, Q50] = np.add.reduceat(own[:, Q50] * sales, starts) / np.add.reduceat(sales, starts)
    log_ranges[ambiguous, Q90] = np.maximum.reduceat(own[:, Q90], starts)
