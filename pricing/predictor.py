"""The one predictor. Scoring, files and HTTP all call it, and a single item is a batch of one."""

from typing import NamedTuple

import numpy as np

from features.items import Array, Items
from features.pipeline import sale_days
from pricing.market import Market, follow
from pricing.model import Model
from pricing.seen import Recall


class Ranges(NamedTuple):
    prices: Array  # q10, q50 and q90 for each item
    frozen: Array  # the same before the market's adjustment
    matrix: Array
    days: Array
    recall: Recall
    market: Market
    slots: Array  # of each item's groups in the market


def predict(model: Model, items: Items, market: Market | None = None) -> Ranges:
    """Without a market, no sales have been reported since training."""
    market = market or follow(model)
    days = sale_days(model.spec, items)
    matrix, recall, frozen = model.frozen(items)
    adjusted, slots = market.adjust(items, recall.places, days, frozen)
    return Ranges(np.exp(adjusted), np.exp(frozen), matrix, days, recall, market, slots)
