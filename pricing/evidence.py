"""What a range rests on."""

from typing import Any

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11

from features.compiled import compiled
from features.items import Array, Items
from features.values.dates import iso_day
from pricing.predictor import Priced
from pricing.scores import Q10, Q50, Q90
from pricing.version import ModelVersion


class Adjustment(TypedDict):
    """What the sales since training did to the range: 0.03 is 3% on q50, and a width of 1.1 is 10% wider."""

    adjustment: float
    width: float
    sales: int


class Evidence(TypedDict):
    """The finest group with sales that the item belongs to; an empty group is the whole market."""

    group: dict[str, Any]
    sales: int
    last_sale: str | None
    market: Adjustment


def evidence(model: ModelVersion, items: Items, priced: Priced) -> list[Evidence]:
    seen, states = model.seen, priced.market.states
    groups = _finest_groups(
        seen.finest_first, priced.lookup.positions, seen.counts, seen.last_days,
        model.filter_settings.keys, priced.slots, states, model.card.sales, model.last_day,
    )  # fmt: skip
    adjustments = _adjustments(priced.unrounded, priced.frozen)
    keys, is_dated, since = seen.keys, model.spec.date, int(states[0]["sales"])
    return [
        {
            "group": {name: items[name].item(item) for name in keys[key]} if key >= 0 else {},
            "sales": sales,
            "last_sale": iso_day(day) if is_dated else None,
            "market": {"adjustment": shift, "width": stretch, "sales": since},
        }
        for item, (key, sales, day), (shift, stretch) in zip(
            range(len(items)), groups.tolist(), adjustments.tolist(), strict=True
        )
    ]


@compiled
def _finest_groups(
    finest_first: Array, positions: Array, counts: Array, last_days: Array,
    followed_keys: Array, slots: Array, states: Array, all_sales: int, last_day: float,
) -> Array:  # fmt: skip
    """(items, 3): the key, or -1 for the market; the group's sales, learned or followed; and the day of the last."""
    found = np.empty((slots.shape[1], 3), np.int64)
    for item in range(len(found)):
        for rank in range(len(finest_first) + 1):
            key = finest_first[rank] if rank < len(finest_first) else -1
            sales, day, slot = (0.0, -np.inf, -1) if key >= 0 else (float(all_sales), last_day, 0)
            if key >= 0 and positions[key, item] >= 0:
                sales, day = counts[positions[key, item]], last_days[positions[key, item]]
            for level in range(len(followed_keys)):
                slot = slots[level + 1, item] if followed_keys[level] == key else slot
            if slot >= 0 and states[slot]["sales"]:
                sales, day = sales + states[slot]["sales"], max(day, last_day + states[slot]["day"])
            if sales:
                break
        found[item, 0], found[item, 1], found[item, 2] = key, sales, np.floor(day)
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
