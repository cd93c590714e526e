"""Which columns may be about people. A customer's name says nothing about the price, while an artist's does.

The test is leave-one-out target encoding: each sale's price is predicted from the other sales that share its label, or
its words, and the prediction has to correlate with the price by more than chance would. It needs no language.
"""

import math
import re
from collections.abc import Callable, Iterable

import numpy as np

from features.columns import Column
from features.items import Array, normalise_label

BY_CHANCE = 4.5  # over the root of the rows: a column of noise correlates more once in about 1,500 times
# Customers do have tastes, so a large history shows some effect of theirs. But most buy once, which keeps it small.
LEAST_CORRELATION = 0.3
SHRINKAGE = 2  # as if so many more sales of each label had fetched the middle price
MOST_ROWS_BY_WORDS, WORDS_READ = 5_000, 20
FEWEST_DAYS = 20  # with fewer, as at a few auctions, that two sales share a day says little
FEW_ROWS, MANY_LABELS, SOME_LABELS, FEWEST_NAMES = 30, 60, 20, 8

_NAME = re.compile(r"[^\W\d_]+(?:(?:[.,]? |[-'’.])[^\W\d_]+){1,3}\.?|[\u3040-\ud7af]{2,4}")
STREET = re.compile(
    r"^\d.*\b(st|street|rd|road|ave|avenue|lane|ln|dr|blvd|rue)\b|(stra(ss|ß)e|str\.|weg|straat) ?\d", re.I
)


def looks_like_names(labels: Array) -> bool:
    """Of people or streets, in any script. `labels` is (rows,), with None for a missing one, here and below."""
    some = list(dict.fromkeys(filter(None, labels.tolist())))[:400]
    alike = sum(bool(_NAME.fullmatch(label) or STREET.search(label)) for label in some)
    return len(some) >= FEWEST_NAMES and alike >= 0.9 * len(some)


def has_many_labels(labels: Array) -> bool:
    """So many that one could single out a person."""
    filled = list(filter(None, labels.tolist()))
    count = len(set(filled))
    is_thin = count >= len(filled) * (0.1 if count >= SOME_LABELS else 0.7)
    return len(labels) >= FEW_ROWS and (count >= MANY_LABELS or (count >= FEWEST_NAMES and is_thin))


def may_identify(labels: Array) -> bool:
    return has_many_labels(labels) or looks_like_names(labels)


def labels_tell_price(labels: Array, prices: Array, days: Array | None) -> bool:
    least, days = (LEAST_CORRELATION, days) if may_identify(labels) else (0, None)
    return _tells_price(labels, prices, _independent(labels, prices, days), lambda label: [label], least)


def words_tell_price(labels: Array, prices: Array, days: Array | None) -> bool:
    """For titles, and for codes that seldom repeat but start alike."""
    rows = _independent(labels, prices, days)
    least = LEAST_CORRELATION if looks_like_names(labels) else 0
    return _tells_price(labels, prices, rows[:: len(rows) // MOST_ROWS_BY_WORDS + 1], _words, least)


def are_long_codes(numbers: Array) -> bool:
    """As telephone and account numbers are."""
    given = numbers[~np.isnan(numbers)]
    return bool(len(given) and np.mean((given >= 1e8) & (given % 100 != 0) & (given % 1 == 0)) > 0.9)


def is_unfit_to_show(column: Column, values: Array, prices: Array, days: Array | None) -> bool:
    """Whether a column that is marked to be shown may be about people after all. `values` are parsed."""
    if column.type == "number":
        return are_long_codes(values)
    return column.type == "category" and may_identify(values) and not labels_tell_price(values, prices, days)


def _independent(labels: Array, prices: Array, days: Array | None) -> Array:
    """The filled rows, but for the further lines of one purchase, whose prices are often alike."""
    if days is None or len(np.unique(days // 1)) < FEWEST_DAYS:
        occasions = np.cumsum(np.r_[True, (labels[1:] != labels[:-1]) | (prices[1:] != prices[:-1])])
    else:
        occasions = np.nan_to_num(days // 1)
    rows = {key: row for row, key in enumerate(zip(labels.tolist(), occasions.tolist(), strict=False)) if key[0]}
    return np.fromiter(rows.values(), np.int64)


def _words(label: str) -> Iterable[str]:
    words = re.findall(r"[^\W\u3040-\ud7af]+", label)[:WORDS_READ]
    pairs = re.findall(r"(?=([\u3040-\ud7af]{2}))", label)[:WORDS_READ]
    return {*words, *pairs, f"{label[:3]}…"}


def _tells_price(
    labels: Array, prices: Array, rows: Array, tokens_of: Callable[[str], Iterable[str]], least: float
) -> bool:
    codes: dict[str, int] = {}
    texts = labels[rows].tolist()
    tokens = {
        text: [codes.setdefault(token, len(codes)) for token in tokens_of(normalise_label(text))] for text in set(texts)
    }
    token = np.array([code for text in texts for code in tokens[text]], np.int64)
    row = np.repeat(np.arange(len(texts)), [len(tokens[text]) for text in texts])
    return held_out_correlation(token, row, prices[rows]) > max(least, BY_CHANCE / math.sqrt(len(rows) or 1))


def held_out_correlation(token: Array, row: Array, prices: Array) -> float:
    """Of the prices' ranks with their predictions. The first two are (entries,): each token that each row has."""
    in_order = np.sort(prices)
    ranks = in_order.searchsorted(prices) + in_order.searchsorted(prices, "right") - len(prices)  # centred
    others = (np.bincount(token, ranks[row])[token] - ranks[row]) / (np.bincount(token)[token] - 1 + SHRINKAGE)
    predicted = np.bincount(row, others, len(prices))
    return float(predicted @ ranks / (np.linalg.norm(predicted) * np.linalg.norm(ranks) or 1))
