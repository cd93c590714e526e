"""Columns that give the price away. A model that reads one scores well and is useless before the sale."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from features.columns import Column
from features.items import Array, Items
from features.values.currencies import currency_of
from ingest.inference import keywords

ROWS = 600  # sampled; a leak shows in far fewer
# Rank correlations with the price. A fee or a total is a leak even with postage in it; any other column has to be the
# price in all but scale, since a valuation comes close.
TOO_CLOSE_FOR_MONEY, TOO_CLOSE = 0.9, 0.9995
FEWEST = 12  # prices that differ; with fewer, chance alone makes columns agree
FEWEST_FOR_MONEY = 3  # the same, where a name or exact equality agrees
MOST_RATES = 6  # of a tax or a fee, which differ by place or by kind of goods
CENT = 0.0051  # that rounding can move an amount
MOST_COMBINED = 15  # columns; every pair is tried


def leaks(
    columns: Mapping[str, Column],
    items: Items,
    prices: Array,
    too_close: float = TOO_CLOSE,
    totals: Sequence[Array] = (),
) -> dict[str, str]:
    """Why each such column is one. A retail price or an estimate is close to the price, but never this close.

    `totals` are what else a column may follow from: the price of all of a line's pieces, and of all its order's.
    """
    rows = np.random.default_rng(0).permutation(len(prices))[:ROWS]
    items, prices = items.take(rows), prices[rows]
    found = {name: "is worked out from the price" for name in columns if keywords.FROM_THE_PRICE(name)}
    if len(prices) < FEWEST:
        return found
    numbers = {name: items[name] for name, column in columns.items() if column.type == "number"}
    amounts = [prices, *(total[rows] for total in totals)]
    cases = [({name: each[amount > 0] for name, each in numbers.items()}, amount[amount > 0]) for amount in amounts]
    for known, amount in cases:
        close = [name for name in _left(known, found) if _follows(name, known[name], amount, too_close)]
        found |= dict.fromkeys(close, "is the price again, or follows from it")
    if len(np.unique(prices)) < FEWEST:
        return found
    for name, column in columns.items():
        if column.type in ("text", "category"):
            if _mentions(items[name], prices) > 0.2 + _mentions(items[name], np.roll(prices, 1)):
                found[name] = "contains the price"
            elif keywords.PRICE(name) and not keywords.NOT_THE_SALE(name) and _are_bands(items.hashes(name), prices):
                found[name] = "is a band of the price"
    for known, amount in cases:
        known = {name: values for name, values in known.items() if not _is_multiple(values, amount, FEWEST)}
        while terms := _terms_of_a_sum(known, amount):
            found = dict.fromkeys(terms, "adds up with other columns to the price") | found
            del known[terms[0]]
    for first, second in combinations(list(_left(numbers, found))[:MOST_COMBINED], 2):
        if found.keys().isdisjoint((first, second)) and _is_multiple(numbers[first] * numbers[second], prices, FEWEST):
            rate = _rate({name: numbers[name] for name in (first, second)}, columns, prices)
            found[rate] = f"gives the price together with {second if rate == first else first}"
    return found


def closeness(values: Array, prices: Array) -> float:
    """The rank correlation, where both have a value other than zero."""
    given = ~np.isnan(values + prices) & (values != 0)
    if len(np.unique(values[given])) < FEWEST or len(np.unique(prices[given])) < FEWEST:
        return 0
    ranks = [np.searchsorted(np.sort(series[given]), series[given]) for series in (values, prices)]
    return abs(float(np.corrcoef(ranks)[0, 1]))


def has_odder_cents(values: Array, prices: Array) -> bool:
    """A fee, a tax or an exchange rate leaves any ending, where people choose round prices."""
    ours, theirs = (len(np.unique(np.round(amounts % 1, 2))) for amounts in (values, prices))
    return ours > 4 * theirs + 4


def _left(numbers: Mapping[str, Array], found: Mapping[str, str]) -> dict[str, Array]:
    return {name: values for name, values in numbers.items() if name not in found}


def _follows(name: str, values: Array, prices: Array, too_close: float) -> bool:
    is_money = keywords.MONEY(name) or keywords.CHARGE(name)
    is_copy = np.sum(values == prices) > 0.9 * len(prices)
    if closeness(values, prices) > (TOO_CLOSE_FOR_MONEY if is_money else too_close):
        return True
    fewest = FEWEST_FOR_MONEY if is_money or is_copy else FEWEST
    return _is_multiple(values, prices, fewest) or _is_charge(np.abs(values), prices)


def _is_multiple(values: Array, prices: Array, fewest: int) -> bool:
    given = ~np.isnan(values) & (values != 0)
    if len(np.unique(prices[given])) < fewest:
        return False
    wanted = np.median(values[given] / prices[given]) * prices[given]
    rounding = CENT * (np.median(np.abs(wanted)) > 20 * CENT)
    return bool(np.mean(np.abs(values[given] - wanted) <= 0.005 * np.abs(wanted) + rounding) > 0.9)


def _is_charge(values: Array, prices: Array) -> bool:
    """Whether it is the price times one of a few rates, to the cent."""
    given = values > 50 * CENT
    values, prices = np.unique(np.c_[values, prices][given], axis=0).T
    if len(np.unique(values)) < 2 * FEWEST or (
        np.median(values / prices) > 0.5 and not has_odder_cents(values, prices)
    ):
        return False
    fits = np.abs(values - np.outer(values / prices, prices)) <= CENT * (1 + prices / prices[:, None])  # (rates, rows)
    is_left = np.ones(len(values), bool)
    for _ in range(min(MOST_RATES, len(values) // FEWEST)):
        is_left &= ~fits[np.argmax(fits[:, is_left].sum(axis=1) * (prices >= np.median(prices)))]
    return bool(is_left.mean() < 0.1)


def _terms_of_a_sum(numbers: Mapping[str, Array], prices: Array) -> list[str]:
    """If some weighted sum of the columns is the price to the cent, the one that weighs most, and its like.

    By least squares, fitted again without the rows that are furthest off. A blank counts as 0, as a fee's does.
    """
    if not numbers or len(prices) < 4 * (len(numbers) + 1):
        return []
    design, rows = np.nan_to_num(np.column_stack([*numbers.values(), np.ones(len(prices))])), np.arange(len(prices))
    for _ in range(4):
        weights = np.linalg.lstsq(design[rows] / prices[rows, None], np.ones(len(rows)))[0]
        errors = np.abs(design @ weights - prices)
        rows = np.argsort(errors / prices)[: len(prices) * 4 // 5]
    if len(np.unique(prices[rows])) < FEWEST or np.mean(errors[rows] > 10 * CENT + 1e-4 * prices[rows]) > 0.1:
        return []
    sizes = dict(zip(numbers, np.abs(weights[:-1]) * design[:, :-1].std(axis=0), strict=True))
    terms = [name for name in sizes if sizes[name] > 10 * CENT]
    after = [name for name in terms if not _is_known_before(name)] or terms
    if len(terms) > 1 and not any(abs(weight - 1) < 0.3 for weight in weights[:-1]):  # a formula sets the price
        return []
    largest = sorted(after, key=sizes.__getitem__)[-1:]
    return largest and largest + [name for name in after if closeness(numbers[name], prices) > 0.5]


def _rate(pair: Mapping[str, Array], columns: Mapping[str, Column], prices: Array) -> str:
    """Of two columns whose product is the price, the one that is a price for each unit of the other."""
    product = np.prod(list(pair.values()), axis=0)
    given = np.nan_to_num(product) != 0
    scale = 10 ** np.round(np.log10(abs(np.median(product[given] / prices[given]))))  # prices may be in thousands

    def signs(name: str) -> tuple[bool, bool, bool, float]:
        """A rate is worked out by division, and so is the rounded quotient, and has more digits than a measure."""
        values = pair[name][given]
        is_named = keywords.PRICE(name) or keywords.PER(name) or bool(re.search("[/$€£¥]", name))
        step = next((step for step in (1, 0.1, 0.01) if np.allclose(values / step, np.rint(values / step))), 0.001)
        is_quotient = np.mean(np.abs(values * (1 - scale * prices[given] / product[given])) <= step * 0.51) > 0.9
        is_money = is_named or bool(currency_of(columns[name].unit or ""))
        return not _is_known_before(name), is_money, bool(is_quotient), float(np.median(values) / step)

    return max(pair, key=signs)


def _is_known_before(name: str) -> bool:
    return keywords.NOT_THE_SALE(name) and not keywords.PER(name)


def _mentions(texts: Array, prices: Array) -> float:
    def holds(text: str, price: float) -> bool:
        ungrouped = re.sub(r"(?<=\d)[.,' \xa0\u202f](?=\d{3}\b|\d\d,\d{3}\b)", "", text)
        return str(int(price)) in re.findall(r"\d+", f"{text} {ungrouped}")

    pairs = [(text, price) for text, price in zip(texts[:200], prices, strict=False) if text]
    return sum(holds(*pair) for pair in pairs) / max(len(pairs), FEWEST)


def _are_bands(keys: Array, prices: Array) -> bool:
    in_order = keys[np.argsort(prices)]
    return bool(1 < len(np.unique(keys)) > np.count_nonzero(np.diff(in_order)) / 2)
