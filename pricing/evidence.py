"""What a range rests on, and what should make its reader careful."""

from typing import Any

import numpy as np

from features.compiled import compiled
from features.items import Array, Items
from pricing.market import iso_day
from pricing.market_filter import COUNT, DAY
from pricing.model import Model
from pricing.predictor import Ranges
from pricing.seen import MISSING, UNSEEN

FAR = 0.25  # of a number's usual span, beyond either end of it
STALE_DAYS = 90
OUTSIDE = UNSEEN + 1


def evidence(model: Model, items: Items, ranges: Ranges) -> list[dict[str, Any]]:
    """For each item, the finest group with sales, and the market's adjustment as a share of q50 and of the width."""
    seen, market = model.experience, ranges.market
    found = _finest(
        seen.fineness, ranges.recall.places, seen.counts, seen.last_days, model.drift.lines, ranges.slots,
        market.states, ranges.prices, ranges.frozen, model.card["sales"], model.last_day,
    )  # fmt: skip
    keys, dated, since = seen.keys, model.spec.date, int(market.states[0, COUNT])
    return [
        {
            "group": {name: items.columns[name].item(row) for name in keys[int(line)]} if line >= 0 else {},
            "sales": int(sales),
            "last_sale": iso_day(day) if dated else None,
            "market": {"adjustment": shift, "width": stretch, "sales": since},
        }
        for row, (line, sales, day, shift, stretch) in enumerate(found.tolist())
    ]


def warnings(model: Model, items: Items, ranges: Ranges) -> list[list[str]]:
    seen, notes = model.experience, [[] for _ in range(len(items))]  # type: ignore[var-annotated]
    for row, line, kind in _doubts(ranges.recall.gaps, ranges.recall.numbers, seen.limits, len(seen.labels)).tolist():
        name = seen.columns[line]
        if kind == OUTSIDE:
            notes[row].append(f"{name} is far outside the values of past sales, so the range may not hold.")
        elif kind == MISSING and not (model.spec.columns[name].levels and items[name][row]):
            notes[row].append(f"{name} is missing, so the range allows for any.")
        else:
            notes[row].append(f'{name} "{items[name][row]}" was never seen in training, so the range is wider.')
    newest = ranges.market.last_day
    for row, day in enumerate(ranges.days.tolist()):
        if day - newest > STALE_DAYS:
            notes[row].append(
                f"The newest sale is from {iso_day(newest)}, {day - newest:.0f} days earlier. Add newer sales."
            )
    return notes


@compiled
def _finest(
    fineness: Array, places: Array, counts: Array, last_days: Array, followed: Array, slots: Array,
    states: Array, prices: Array, frozen: Array, everything: int, last_day: float,
) -> Array:  # fmt: skip
    found = np.empty((len(prices), 5))
    for row in range(len(prices)):
        for rank in range(len(fineness) + 1):
            line = fineness[rank] if rank < len(fineness) else -1
            sales, day, slot = (0.0, -np.inf, -1) if line >= 0 else (float(everything), last_day, 0)
            if line >= 0 and places[line, row] >= 0:
                sales, day = counts[places[line, row]], last_days[places[line, row]]
            for level in range(len(followed)):
                slot = slots[level + 1, row] if followed[level] == line else slot
            if slot >= 0 and states[slot, COUNT]:
                sales, day = sales + states[slot, COUNT], max(day, last_day + states[slot, DAY])
            if sales:
                break
        found[row, 0], found[row, 1], found[row, 2] = line, sales, day
        found[row, 3] = np.round((prices[row, 1] / frozen[row, 1] - 1) * 1e4) / 1e4 + 0.0
        found[row, 4] = (
            np.round(np.log(prices[row, 2] / prices[row, 0]) / np.log(frozen[row, 2] / frozen[row, 0]) * 1e3) / 1e3
        )
    return found


@compiled
def _doubts(gaps: Array, numbers: Array, limits: Array, first_measure: int) -> Array:
    """The row, the column and the kind of each warning."""
    found, count = np.empty((gaps.size, 3), np.int64), 0
    for row in range(gaps.shape[1]):
        for line in range(len(gaps)):
            kind, at = gaps[line, row], line - first_measure
            if 0 <= at < len(numbers):
                margin = FAR * (limits[at, 1] - limits[at, 0])
                if numbers[at, row] < limits[at, 0] - margin or numbers[at, row] > limits[at, 1] + margin:
                    kind = OUTSIDE
            if kind:
                found[count, 0], found[count, 1], found[count, 2] = row, line, kind
                count += 1
    return found[:count]
