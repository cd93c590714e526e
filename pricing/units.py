"""Catches batches of prices in the wrong unit, such as cents for euros: over HTTP, on import and before promotion."""

from typing import NamedTuple

import numpy as np

from features.items import Array, Sales
from pricing.model import Model
from pricing.scores import Q10, Q50, Q90
from pricing.seen import UNSEEN

FACTOR = 6.0  # no market moves this far between trainings, and the nearest wrong unit is 10
FACTOR_IF_UNSEEN = 25.0  # for an item with a label never seen: a new brand may really be many times dearer
FACTOR_IF_SCATTERED = 25.0  # to refuse a request for what came before it: a few wrecks in a row sell for a sixth
FEWEST_WRONG = 5  # with fewer, a wrong price is a typo, which neither training nor the market's adjustment heeds
SHARE_OF_A_BATCH = 0.25  # more than junk prices ever are
SHARE_OF_ALL = 0.05  # for batches too small to judge alone: fewer wrong prices than this among them all are typos
ENOUGH_TO_JUDGE = 2_000  # sales of one batch
JUST_BEFORE = 90  # sales that a request is judged with; among so many, FEWEST_WRONG are still over SHARE_OF_ALL
PRICED_AT_ONCE = 20_000  # bounds the memory


class WrongUnit(NamedTuple):
    sentence: str
    ids: Array  # of the sales in the batches at fault


def wrong_unit(model: Model, sales: Sales, factor: float = FACTOR) -> WrongUnit | None:
    """Finds the imports with much of their prices many times above their ranges, or many times below."""
    if len(sales) < FEWEST_WRONG:
        return None
    parts = (sales.take(slice(start, start + PRICED_AT_ONCE)) for start in range(0, len(sales), PRICED_AT_ONCE))
    ratios = np.concatenate([_far_off(model, part, factor) for part in parts])
    _, batch_of, sizes = np.unique(sales.imports, return_inverse=True, return_counts=True)
    at_fault = np.zeros(len(sales), bool)
    for far in (ratios > 1, ratios < 1):
        counts = np.bincount(batch_of, far)
        is_suspect = counts >= SHARE_OF_A_BATCH * sizes
        at_fault |= (is_suspect & (counts >= FEWEST_WRONG))[batch_of]
        if (scattered := far & is_suspect[batch_of]).sum() >= max(FEWEST_WRONG, SHARE_OF_ALL * len(sales)):
            at_fault |= scattered
    if not at_fault.any():
        return None
    ratios = ratios[at_fault]
    far = max(ratios > 1, ratios < 1, key=np.count_nonzero)
    typical = float(np.median(ratios[far]))
    size = f"{typical:.0f} times" if typical > 1 else f"1/{1 / typical:.0f} of"
    sentence = f"{far.mean():.0%} of these prices are about {size} what such items sell for, as if in another unit."
    return WrongUnit(sentence, sales.ids[at_fault])


def any_far_off(model: Model, sales: Sales) -> bool:
    return bool((_far_off(model, sales, FACTOR) != 1).any())


def _far_off(model: Model, sales: Sales, factor: float) -> Array:
    """(sales,) the price over q50 where it is far outside its range, and otherwise 1."""
    frozen = model.frozen(model.match(sales.items).items)
    ranges, has_unseen = np.exp(frozen.log_ranges), (frozen.lookup.missing_or_unseen == UNSEEN).any(axis=0)
    ratios, factors = sales.prices / ranges[:, Q50], np.where(has_unseen, FACTOR_IF_UNSEEN, factor)
    is_high = (ratios > factors) & (sales.prices > ranges[:, Q90])
    is_low = (ratios < 1 / factors) & (sales.prices < ranges[:, Q10])
    return np.where(is_high | is_low, ratios, 1.0)
