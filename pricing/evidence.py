"""What a range rests on."""

from typing import Any

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11

from features.compiled import compiled
from features.groups import find, hashes_by_key
from features.items import Array
from features.values.dates import iso_day
from pricing.predictor import Priced
from pricing.scores import Q10, Q50, Q90
from pricing.seen import GroupCounts
from pricing.version import ModelVersion


class Adjustment(TypedDict):
    """What the sales since training did to the range: 0.03 is 3% on q50, and a width of 1.1 is 10% wider."""

    adjustment: float
    width: float
    sales: int


class Evidence(TypedDict):
    """The product, or else the finest group with sales that it is in; an empty group is the whole market."""

    group: dict[str, Any]
    sales: int
    last_sale: str | None
    market: Adjustment


def evidence(model: ModelVersion, priced: Priced) -> list[Evidence]:
    """A column that is not shown is given as the caller wrote it."""
    seen, matches, columns = model.seen, priced.matches, model.spec.columns
    groups = _finest_groups(
        seen.product, priced.lookup.positions, seen.counts, seen.last_days, hashes_by_key(matches.items, seen.keys),
        priced.market.products, model.card.sales + len(priced.market.sales), priced.market.last_day,
    )  # fmt: skip
    adjustments = _adjustments(priced.unrounded, priced.frozen)
    names = {name for key in seen.product.tolist() for name in seen.keys[key]}
    labels = {name: (matches.items if columns[name].show else matches.given)[name].tolist() for name in names}
    keys, is_dated, since = seen.keys, model.spec.date, int(priced.market.states[0]["sales"])
    return [
        {
            "group": {name: labels[name][item] for name in keys[key]} if key >= 0 else {},
            "sales": sales,
            "last_sale": iso_day(day) if is_dated else None,
            "market": {"adjustment": shift, "width": stretch, "sales": since},
        }
        for item, ((key, sales, day), (shift, stretch)) in enumerate(
            zip(groups.tolist(), adjustments.tolist(), strict=True)
        )
    ]


@compiled
def _finest_groups(
    product: Array, positions: Array, counts: Array, last_days: Array, hashes: Array,
    reported: GroupCounts, all_sales: int, last_day: float,
) -> Array:  # fmt: skip
    """(items, 3): the key, or -1 for the market; the group's sales, learned or reported; and the day of the last."""
    found = np.empty((positions.shape[1], 3), np.int64)
    for item in range(len(found)):
        found[item, 0], found[item, 1], found[item, 2] = -1, all_sales, np.floor(last_day)
        for level, key in enumerate(product):
            learned, starts, sales, day = positions[key, item], reported.starts, 0, -np.inf
            if learned >= 0:
                sales, day = counts[learned], last_days[learned]
            since = find(reported.hashes, starts[level], starts[level + 1], hashes[key, item])
            if since >= 0:
                sales, day = sales + reported.counts[since], max(day, reported.last_days[since])
            if sales:
                found[item, 0], found[item, 1], found[item, 2] = key, sales, np.floor(day)
                break
    return found


@compiled
def _adjustments(ranges: Array, frozen: Array) -> Array:
    """(items, 2): the `adjustment` and the `width`, rounded."""
    found = np.empty((len(ranges), 2))
    for item in range(len(ranges)):
        width = np.log(ranges[item, Q90] / ranges[item, Q10]) / np.log(frozen[item, Q90] / frozen[item, Q10])
        found[item, 0] = np.round((ranges[item, Q50] / frozen[item, Q50] - 1) * 1e4) / 1e4 + 0.0
        found[item, 1] = np.round(width * 1e3) / 1e3
    return found
