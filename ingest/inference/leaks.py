"""Columns that give the price away. A model that reads one scores well and is useless before the sale."""

import re
from collections.abc import Mapping
from itertools import permutations

import numpy as np

from features.columns import Column
from features.items import Array, Items
from ingest.inference import keywords

ROWS = 600  # sampled; a leak shows in far fewer
# Rank correlations with the price. A fee or a total is a leak even with postage in it; any other column has to be the
# price in all but scale, since a valuation comes close.
TOO_CLOSE_FOR_MONEY, TOO_CLOSE = 0.9, 0.9995
FEWEST = 12  # prices that differ; with fewer, chance alone makes columns agree


def leaks(columns: Mapping[str, Column], items: Items, prices: Array, too_close: float = TOO_CLOSE) -> dict[str, str]:
    """Why each such column is one. A retail price or an estimate is close to the price, but never this close."""
    rows = np.random.default_rng(0).permutation(len(prices))[:ROWS]
    items, prices = items.take(rows), prices[rows]
    found = {name: "is worked out from the price" for name in columns if keywords.FROM_THE_PRICE(name)}
    if len(np.unique(prices)) < FEWEST:
        return found
    numbers = {name: items[name] for name, column in columns.items() if column.type == "number"}
    closeness = {name: _closeness(values, prices) for name, values in numbers.items()}
    for name, column in columns.items():
        if column.type == "number":
            limit = TOO_CLOSE_FOR_MONEY if keywords.MONEY(name) else too_close
            if closeness[name] > limit or _is_multiple(numbers[name], prices):
                found[name] = "is the price again, or follows from it"
        elif column.type in ("text", "category"):
            if _mentions(items[name], prices) > 0.2 + _mentions(items[name], np.roll(prices, 1)):
                found[name] = "contains the price"
            elif keywords.PRICE(name) and not keywords.NOT_THE_SALE(name) and _are_bands(items.hashes(name), prices):
                found[name] = "is a band of the price"
    # Of two columns that make up the price, such as an area and a price per square metre, the closer to it goes.
    ranked = sorted(
        numbers, key=lambda name: (not (keywords.PRICE(name) and not _is_known_before(name)), -closeness[name])
    )
    for pair in permutations([name for name in ranked if name not in found][:15], 2):
        a, b = numbers[pair[0]], numbers[pair[1]]
        if found.keys().isdisjoint(pair) and any(_is_multiple(c, prices) for c in (a * b, a + b, np.abs(a - b))):
            culprit, other = sorted(pair, key=_is_known_before)
            found[culprit] = f"gives the price together with {other}"
    return found


def _is_known_before(name: str) -> bool:
    return keywords.NOT_THE_SALE(name) and "per" not in keywords.words_of(name)


def _closeness(values: Array, prices: Array) -> float:
    """The rank correlation, where the column has a value other than zero."""
    given = ~np.isnan(values) & (values != 0)
    if len(np.unique(values[given])) < FEWEST or len(np.unique(prices[given])) < FEWEST:
        return 0
    ranks = [np.searchsorted(np.sort(series[given]), series[given]) for series in (values, prices)]
    return abs(float(np.corrcoef(ranks)[0, 1]))


def _is_multiple(values: Array, prices: Array) -> bool:
    given = ~np.isnan(values) & (values != 0)
    if len(np.unique(prices[given])) < FEWEST:
        return False
    ratios = values[given] / prices[given]
    return bool(np.mean(np.abs(ratios - np.median(ratios)) <= 0.005 * abs(np.median(ratios))) > 0.9)


def _mentions(texts: Array, prices: Array) -> float:
    def holds(text: str, price: float) -> bool:
        ungrouped = re.sub(r"(?<=\d)[.,' \xa0\u202f](?=\d{3}\b|\d\d,\d{3}\b)", "", text)
        return str(int(price)) in re.findall(r"\d+", f"{text} {ungrouped}")

    pairs = [(text, price) for text, price in zip(texts[:200], prices, strict=False) if text]
    return sum(holds(*pair) for pair in pairs) / max(len(pairs), FEWEST)


def _are_bands(keys: Array, prices: Array) -> bool:
    in_order = keys[np.argsort(prices)]
    return bool(1 < len(np.unique(keys)) > np.count_nonzero(np.diff(in_order)) / 2)
