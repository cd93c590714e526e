"""Completes what someone is typing: one field within those already chosen, or a whole product.

It draws on the sales that can be comparables, so it gives only what may be shown, and nothing that was withdrawn.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NotRequired
from weakref import WeakKeyDictionary

import numpy as np
import orjson
from typing_extensions import TypedDict

from features.items import Array, normalise_label
from features.matching.spellings import Slips, words_of
from pricing.comparables import ComparableSales, reported_sales
from pricing.market import Market

MOST_WORDS = 8  # of a label, at which a match may start; and of what is typed
NOT_A_MATCH, INSIDE, AT_THE_START, AT_THE_END, WHOLLY = range(5)


class Suggestion(TypedDict):
    value: Any
    sales: int
    item: NotRequired[dict[str, Any]]  # of a whole product


def _words(text: str) -> list[str]:
    return [word for each in words_of(text) if (word := each.lstrip("0"))][:MOST_WORDS]


class _Column:
    """One shown column of some sales, with a sorted list of each value's endings from each of its words on."""

    def __init__(self, cells: tuple[Any, ...]) -> None:
        spellings = {cell: normalise_label(str(cell)) for cell, _ in Counter(cells).most_common() if cell is not None}
        usual = {label: cell for cell, label in reversed(spellings.items())}
        self.values, self._by_label = list(usual.values()), {label: code for code, label in enumerate(usual)}
        codes = {cell: self._by_label[label] for cell, label in spellings.items()} | {None: -1}
        self.codes = np.fromiter(map(codes.__getitem__, cells), np.int32)  # (sales,)
        self._words = [_words(str(value)) for value in self.values]
        endings = sorted(
            ("".join(words[start:]), code, INSIDE if start else AT_THE_START)
            for code, words in enumerate(self._words)
            for start in range(len(words))
        )
        self._endings = [ending for ending, _, _ in endings]
        self._code_of, self._kind_of = np.array([each[1:] for each in endings], np.int32).reshape(-1, 2).T

    def has(self, value: Any) -> Array:
        """(sales,)"""
        return np.asarray(self.codes == self._by_label.get(normalise_label(str(value)), -2))

    def fits(self, typed: str) -> Array:
        """(values + 1,) how each matches. The last is for a missing one."""
        start, whole, stop = (bisect_left(self._endings, typed + end) for end in ("", "\0", "\U0010ffff"))
        fits, codes, kinds = (
            np.zeros(len(self.values) + 1, np.int8),
            self._code_of[start:stop],
            self._kind_of[start:stop],
        )
        fits[codes] = INSIDE
        fits[codes[kinds == AT_THE_START]] = AT_THE_START
        fits[codes[: whole - start]] = AT_THE_END
        fits[codes[: whole - start][kinds[: whole - start] == AT_THE_START]] = WHOLLY
        return fits

    def fits_or_nearly(self, word: str) -> Array:
        fits = self.fits(word)
        for position, _ in () if fits.any() else self._slips.near(word):
            fits |= np.minimum(self.fits(self._distinct_words[position]), INSIDE)
        return fits

    @cached_property
    def _distinct_words(self) -> list[str]:
        return sorted({word for words in self._words for word in words if word.isalpha()})

    @cached_property
    def _slips(self) -> Slips:
        return Slips(self._distinct_words, self._distinct_words)


class _Index:
    def __init__(self, sales: ComparableSales, product: tuple[str, ...]) -> None:
        rows = (orjson.loads(sales.shown_json[start:stop].tobytes()) for start, stop in pairwise(sales.ends.tolist()))
        cells = zip(*rows, strict=True) if len(sales.ids) else [()] * len(sales.columns)
        self.columns = dict(zip(sales.columns, map(_Column, cells), strict=True))
        self.product = [name for name in product if name in self.columns]
        codes = np.column_stack([np.zeros(len(sales.ids), np.int32), *(self.columns[n].codes for n in self.product)])
        products, self.product_of = np.unique(codes, axis=0, return_inverse=True)
        self.products = products.T[1:].copy()  # (product columns, products)


_INDEXES: WeakKeyDictionary[ComparableSales, _Index] = WeakKeyDictionary()


def suggest(
    learned: ComparableSales, market: Market, field: str | None, typed: str, chosen: Mapping[str, Any], most: int
) -> list[Suggestion]:
    """The best matches first, and of those the most sold."""
    seen, words = market.model.seen, _words(typed)
    product = seen.product_key
    found: dict[tuple[Any, ...], tuple[int, int]] = {}
    for sales in (learned, reported_sales(market)):
        index = _INDEXES.get(sales) or _INDEXES.setdefault(sales, _Index(sales, product))
        is_wanted = ~np.isin(sales.ids, market.ended_ids) if len(market.ended_ids) else np.ones(len(sales.ids), bool)
        for name, value in chosen.items():
            is_wanted &= index.columns[name].has(value)
        if field:
            column = index.columns[field]
            codes, columns, fits = np.arange(len(column.values))[None], [column], _field_fits(column, words)
            counts = np.bincount(column.codes[is_wanted] + 1, minlength=len(column.values) + 1)[1:]
        else:
            codes, columns = index.products, [index.columns[name] for name in index.product]
            counts = np.bincount(index.product_of[is_wanted], minlength=codes.shape[1])
            fits = _product_fits(columns, codes, words)
        matching = np.flatnonzero((fits > 0) & (counts > 0))
        merits = -(fits[matching].astype(np.int64) << 32) - counts[matching]
        for at in (
            matching[np.argpartition(merits, min(4 * most, len(merits)) - 1)[: 4 * most]].tolist()
            if len(merits)
            else ()
        ):
            key = tuple(
                each.values[code] if code >= 0 else None for each, code in zip(columns, codes[:, at], strict=True)
            )
            found[key] = int(fits[at]), found.get(key, (0, 0))[1] + int(counts[at])
    best = sorted(found, key=lambda key: (-found[key][0], -found[key][1], str(key)))[:most]
    if field:
        return [{"value": key[0], "sales": found[key][1]} for key in best]
    items = [{name: value for name, value in zip(index.product, key, strict=True) if value is not None} for key in best]
    return [
        {"value": " ".join(map(str, item.values())), "sales": found[key][1], "item": item}
        for key, item in zip(best, items, strict=True)
        if item
    ]


def _field_fits(column: _Column, words: list[str]) -> Array:
    """(values,) as one run of letters, or else word by word."""
    if not words:
        return np.ones(len(column.values), np.int8)
    fits = column.fits("".join(words))
    return (fits if fits.any() else np.minimum.reduce([column.fits_or_nearly(word) for word in words]))[:-1]


def _product_fits(columns: list[_Column], codes: Array, words: list[str]) -> Array:
    """(products,) 0 but for those that match most of the words; a word such as `good` or `2012` may match none."""
    matched, merit = np.zeros((2, codes.shape[1]), np.int16)
    for word in words:
        fits = [column.fits(word) for column in columns]
        fits = fits if any(each.any() for each in fits) else [column.fits_or_nearly(word) for column in columns]
        best = np.maximum.reduce([matched * 0, *(own[each] for own, each in zip(fits, codes, strict=True))])
        matched += best > 0
        merit += (best > 0) * (1 + (best >= AT_THE_END))
    return np.asarray(merit * (matched == matched.max(initial=0)) if words else merit + 1)
