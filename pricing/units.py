"""Catches a batch of prices in the wrong unit, such as cents for euros."""

import numpy as np

from features.items import Sales
from pricing.model import Model
from pricing.seen import UNSEEN

FEWEST = 5  # with fewer, a wrong price is a typo, which neither training nor the market's adjustment heeds
FACTOR = 6.0  # no market moves this far between trainings, and the nearest wrong unit is 10
FACTOR_IF_NEW = 25.0  # for an item with a label never seen: a new brand may really be many times dearer
SHARE = 0.25  # of a batch; more than junk prices ever are
MOST_CHECKED = 2000


def wrong_unit(model: Model, sales: Sales) -> str | None:
    """A sentence, if much of the batch is many times above or below its ranges."""
    if len(sales) < FEWEST:
        return None
    sample = sales.take(slice(None, None, -(-len(sales) // MOST_CHECKED)))
    _, recall, frozen = model.frozen(sample.items)
    ranges, factors = np.exp(frozen), np.where((recall.gaps == UNSEEN).any(axis=0), FACTOR_IF_NEW, FACTOR)
    ratios = sample.prices / ranges[:, 1]
    high = (ratios > factors) & (sample.prices > ranges[:, 2])
    low = (ratios < 1 / factors) & (sample.prices < ranges[:, 0])
    off = high if high.sum() >= low.sum() else low
    if off.sum() < max(FEWEST, SHARE * len(sample)):
        return None
    typical = float(np.median(ratios[off]))
    size = f"{typical:.0f} times" if typical > 1 else f"1/{1 / typical:.0f} of"
    return f"{off.mean():.0%} of these prices are about {size} what such items sell for, as if in another unit."
