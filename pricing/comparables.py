"""The past sales most like an item."""

from typing import Any

import numpy as np

from features.compiled import compiled
from features.items import Array, Items
from pricing.market import Market, iso_day
from pricing.market_filter import MISTAKE
from pricing.model import Model
from pricing.pool import Traits, shown_columns

# What each difference adds to the distance between two items.
OTHER_GROUP, OTHER_LABEL = 1.0, 0.25  # for a key that features group by, and for any other category
LOG_PRICE = 3.0  # the model's own view, which weighs every column by what it does to the price
WHOLE_SPAN = 1.0  # of a number
NO_SHARED_WORD = 2.0
A_YEAR_OLDER = 0.3


def comparables(model: Model, market: Market, items: Items, count: int) -> list[list[dict[str, Any]]]:
    """Nearest first, from the model's sales and those reported since, without any that were withdrawn."""
    spec, names = model.spec, shown_columns(model.spec)
    wanted = Traits.of(spec, model.experience, items, model.frozen(items)[2][:, 1])
    weights = np.full(len(model.experience.keys), OTHER_LABEL)
    weights[model.experience.fineness] = OTHER_GROUP
    pools, handicaps = (model.pool, market.pool), []
    for pool in pools:
        unfit = np.isin(pool.ids, market.gone) | (np.abs(np.log(pool.prices) - pool.traits.numbers[:, 0]) > 2 * MISTAKE)
        handicaps.append(np.where(unfit, np.inf, (market.last_day - pool.days) * (A_YEAR_OLDER / 365)))
    found = []
    for row in range(len(items)):
        item, nearest = (wanted.keys[row], wanted.numbers[row], wanted.words[row]), []
        for pool, handicap in zip(pools, handicaps, strict=True):
            distances, places = _nearest(
                *item, pool.traits.keys, pool.traits.numbers, pool.traits.words, weights, handicap, count
            )
            nearest += [(distance, pool, at) for distance, at in zip(distances, places, strict=True) if at >= 0]
        found.append(
            [
                {
                    "price": float(pool.prices[at]),
                    "sold_at": iso_day(pool.days[at]) if spec.date else None,
                    "item": dict(zip(names, pool.values(at), strict=True)),
                }
                for _, pool, at in sorted(nearest, key=lambda near: near[0])[:count]
            ]
        )
    return found


@compiled
def _ones(bits: Any) -> int:
    count = 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count


@compiled
def _nearest(
    key: Array,
    number: Array,
    word: Array,
    keys: Array,
    numbers: Array,
    words: Array,
    weights: Array,
    handicaps: Array,
    count: int,
) -> tuple[Array, Array]:
    distances, places = np.full(max(count, 1), np.inf), np.full(max(count, 1), -1)
    for row in range(len(keys) - 1, -1, -1):
        distance = handicaps[row] + LOG_PRICE * abs(number[0] - numbers[row, 0])
        if distance >= distances[-1]:
            continue
        for line in range(len(key)):
            distance += weights[line] * (key[line] != 0 and key[line] != keys[row, line])
        for line in range(1, len(number)):
            if not np.isnan(number[line]):
                apart = abs(number[line] - numbers[row, line])
                distance += WHOLE_SPAN * (0.3 if np.isnan(apart) else min(apart, 1.0))
        shared = either = 0
        for part in range(len(word)):
            shared, either = (
                shared + _ones(word[part] & words[row, part]),
                either + _ones(word[part] | words[row, part]),
            )
        distance += NO_SHARED_WORD * (1 - shared / max(either, 1))
        at = len(distances)
        while at and distance < distances[at - 1]:
            at -= 1
            if at + 1 < len(distances):
                distances[at + 1], places[at + 1] = distances[at], places[at]
            distances[at], places[at] = distance, row
    return distances, places
