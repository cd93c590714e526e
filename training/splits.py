"""Every way in which sales are divided into those to learn from and those to judge on."""

from typing import NamedTuple

import numpy as np

from features.errors import BadInput
from features.items import Array, Sales
from features.spec import Spec

HELD_OUT = 0.15  # of the sales: enough to score on, and the scored model is still much like the served one
MOST_HELD_OUT = 10_000  # more would only make the scored model staler
# Whole days are held out if they come near the number wanted: a quarter of it at least, and no more than this share.
MOST_BY_DAY = 0.4


class Split(NamedTuple):
    earlier: Sales  # or, without dates, the rest
    held_out: Sales

    @classmethod
    def at(cls, sales: Sales, is_held_out: Array) -> "Split":
        return cls(sales.take(~is_held_out), sales.take(is_held_out))


def require_sales(count: int, needed: int, purpose: str = "calibrate a range", copies: int = 0) -> None:
    if count < needed:
        besides = f", without {copies:,} rows that repeat them" if copies else ""
        raise BadInput(
            f"There are {count} sales{besides}, and at least {needed} sales are needed to {purpose}. Import more."
        )


def random_folds(size: int, folds: int, rng: np.random.Generator) -> Array:
    """(size,) a fold for each, as many in one as in another."""
    return rng.permutation(size) % folds


def cross_validation(sales: Sales, folds: int, rng: np.random.Generator) -> list[Split]:
    fold_of = random_folds(len(sales), folds, rng)
    return [Split.at(sales, fold_of == fold) for fold in range(folds)]


def hold_out(spec: Spec, sales: Sales, seed: int = 0) -> Split:
    """The newest whole days; a random part if the dates do not allow that."""
    wanted = max(1, min(round(HELD_OUT * len(sales)), MOST_HELD_OUT))
    days, counts = np.unique(np.floor(sales.days), return_counts=True)
    from_then_on = np.cumsum(counts[::-1])[::-1]
    nearest = np.argmin(np.abs(np.log(from_then_on / wanted)))
    if spec.date and wanted / 4 <= from_then_on[nearest] <= MOST_BY_DAY * len(sales):
        return Split.at(sales, sales.days >= days[nearest])
    return Split.at(sales, np.random.default_rng(seed).permutation(len(sales)) < wanted)


def successive_hold_outs(spec: Spec, sales: Sales, count: int, seed: int) -> list[Split]:
    """Oldest first. Each is a `hold_out` of what the next one learns from."""
    splits = [hold_out(spec, sales, seed)]
    while len(splits) < count:
        splits.insert(0, hold_out(spec, splits[0].earlier, seed))
    return splits


def periods(sales: Sales, count: int, first_day: float) -> list[Split]:
    """Runs of whole days with about equal sales, from `first_day` on, each with all the sales before it."""
    days = np.floor(sales.days)
    left, splits = np.sort(days[days >= first_day]), list[Split]()
    while len(left):  # shared out afresh each time, since one busy day can hold several periods' worth
        first, last = left[0], left[(len(left) - 1) // (count - len(splits))]
        splits.append(Split(sales.take(days < first), sales.take((days >= first) & (days <= last))))
        left = left[left > last]
    return splits
