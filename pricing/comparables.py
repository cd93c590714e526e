"""The past sales most like an item: a nearest-neighbour scan with a distance that adds up their differences."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import orjson
from typing_extensions import TypedDict

from features.compiled import compiled
from features.estimate.tokens import MOST_TEXT_TOKENS, WORDS_READ, Texts, encode_texts, word_tokens
from features.groups import hashes_by_key, starts_of
from features.items import Array, Items, Sales
from features.spec import Spec
from features.values.dates import iso_day
from features.values.parsers import to_json
from pricing.market import Market
from pricing.market_filter import MISTAKE
from pricing.model import Model
from pricing.predictor import Priced
from pricing.scores import Q50

# What each difference adds to the distance. They order a list, and move no price.
OTHER_PRODUCT, OTHER_LABEL = 100.0, 0.25  # at each level of the product, which comes before all else; any other label
LOG_PRICE = 3.0  # the model's own view, which weighs every column by what it does to the price
WHOLE_SPAN, NUMBER_NOT_GIVEN = 4.0, 1.2  # of a number; two random values lie about a third of the span apart
MOST_KEPT = 100_000  # sales, the newest; each search scans them all
NO_SHARED_WORD = 2.0  # a title may be all that names the item
A_YEAR_OLDER = 0.3  # a like sale of three years ago still counts as one a third dearer
WORD_BITS = 256  # of the set of a text's words; a title has a few dozen, so they seldom collide


class Comparable(TypedDict):
    price: float
    sold_at: str | None
    sale_id: str | None
    item: dict[str, Any]


class Traits(NamedTuple):
    """What likeness is judged by."""

    log_medians: Array  # (items,) the model's q50
    groups: Array  # (items, keys) the low bits of the hashes
    numbers: Array  # (items, number columns) in units of each column's usual span
    words: Array  # (items, WORD_BITS / 64) a bit for each word and pair of words

    @classmethod
    def of(cls, model: Model, items: Items, log_medians: Array) -> Self:
        seen = model.seen
        spans = np.maximum(np.diff(seen.spans)[:, 0], 1e-9)
        numbers = np.array([items[name] / span for name, span in zip(seen.numbers, spans, strict=True)], np.float32)
        words = np.zeros((len(items), WORD_BITS // 64), np.uint64)
        for name in seen.others:
            if model.spec.columns[name].type == "text":
                _mark_words(encode_texts(items[name].tolist()), words)
        groups = hashes_by_key(items, seen.keys).T.astype(np.int32, order="C")
        return cls(log_medians.astype(np.float32), groups, numbers.reshape(len(spans), len(items)).T.copy(), words)


@dataclass(frozen=True, eq=False)
class ComparableSales:
    traits: Traits
    ids: Array  # (sales,) as are the next three
    prices: Array
    days: Array
    sale_ids: list[str | None]
    columns: list[str]  # that may be shown
    shown_json: Array  # (bytes,) for each sale in turn, a list of its values in those
    ends: Array  # (sales + 1,) where each list stops

    @classmethod
    def of(cls, model: Model, sales: Sales, matched: Items, log_medians: Array) -> Self:
        """A title is shown where it is the name of a product."""
        spec, seen, columns = model.spec, model.seen, {}
        for name in [name for name in spec.item_fields if not spec.columns[name].size]:
            column = spec.columns[name]
            values = (sales.items if column.type == "text" else matched)[name]
            if column.type == "text" and not column.show and (name,) in seen.keys:
                values = np.where(
                    seen.look_up(spec, matched).positions[seen.keys.index((name,))] < 0, np.array(None), values
                )
            elif not column.show:
                continue
            cells = values.tolist()
            written = {value: to_json(column, value) for value in set(cells)}
            columns[name] = [written[value] for value in cells]
        rows = [orjson.dumps(row) for row in zip(*columns.values(), strict=True)] if columns else [b"[]"] * len(sales)
        traits, shown = Traits.of(model, matched, log_medians), np.frombuffer(b"".join(rows), np.uint8)
        return cls(
            traits, sales.ids, sales.prices, sales.days, sales.sale_ids.tolist(), list(columns), shown, starts_of(rows)
        )

    def without(self, hidden: Collection[str]) -> Self:
        items = map(self.item, range(len(self.ids)))
        rows = [orjson.dumps([value for name, value in item.items() if name not in hidden]) for item in items]
        columns = [name for name in self.columns if name not in hidden]
        return replace(self, columns=columns, shown_json=np.frombuffer(b"".join(rows), np.uint8), ends=starts_of(rows))

    def item(self, sale: int) -> dict[str, Any]:
        values = orjson.loads(self.shown_json[self.ends[sale] : self.ends[sale + 1]].tobytes())
        return dict(zip(self.columns, values, strict=True))

    def entry(self, spec: Spec, sale: int) -> Comparable:
        return {
            "price": float(self.prices[sale]),
            "sold_at": iso_day(self.days[sale]) if spec.date else None,
            "sale_id": self.sale_ids[sale],
            "item": self.item(sale),
        }

    def age_penalty(self, market: Market) -> Array:
        """(sales,) infinite for one that has been withdrawn, or whose price is too far from the model's to be true."""
        is_mistake = np.abs(np.log(self.prices) - self.traits.log_medians) > 2 * MISTAKE
        penalty = (market.last_day - self.days) * (A_YEAR_OLDER / 365)
        return np.where(np.isin(self.ids, market.ended_ids) | is_mistake, np.inf, penalty)


def newest_rows(sales: Sales) -> Array:
    """The positions of the sales that a version keeps as comparables."""
    return np.sort(np.argsort(sales.days, kind="stable")[-MOST_KEPT:])


_REPORTED: WeakKeyDictionary[Market, ComparableSales] = WeakKeyDictionary()


def reported_sales(market: Market) -> ComparableSales:
    """Those that its model has not learned, and those that have been corrected since it did."""
    if market not in _REPORTED:
        model, sales, items, frozen = market.model, market.sales, market.items, market.frozen
        if len(market.restated):
            restated = model.match(market.restated.items).items
            sales, items = Sales.join([market.restated, sales]), Items.join([restated, items])
            frozen = np.concatenate([model.frozen(restated).log_ranges, frozen])
        _REPORTED[market] = ComparableSales.of(model, sales, items, frozen[:, Q50])
    return _REPORTED[market]


def find_comparables(learned: ComparableSales, priced: Priced, count: int) -> list[list[Comparable]]:
    """The same product first, then the nearest, of the sales that the model `learned` from and those reported since."""
    market, model, items = priced.market, priced.market.model, priced.matches.items
    sources = [(sales, sales.age_penalty(market)) for sales in (learned, reported_sales(market))]
    wanted = Traits.of(model, items, np.log(priced.frozen[:, Q50]))
    weights = np.full(len(model.seen.keys), OTHER_LABEL)
    weights[model.seen.product] = OTHER_PRODUCT
    found = []
    for item in range(len(items)):
        nearest = [
            (distance, sales, sale)
            for sales, penalty in sources
            for distance, sale in zip(*_nearest(wanted, item, sales.traits, weights, penalty, count), strict=True)
            if sale >= 0
        ]
        nearest.sort(key=lambda near: near[0])
        found.append([sales.entry(model.spec, sale) for _, sales, sale in nearest[:count]])
    return found


@compiled
def _mark_words(texts: Texts, bits: Array) -> None:
    tokens = np.empty(MOST_TEXT_TOKENS, np.int64)
    for item in range(len(bits)):
        for at in range(word_tokens(texts.content[texts.ends[item] : texts.ends[item + 1]][:WORDS_READ], 1, tokens)):
            bit = (tokens[at] >> 1) % WORD_BITS
            bits[item, bit // 64] |= np.uint64(1) << np.uint64(bit % 64)


@compiled
def _ones(bits: Any) -> int:
    count = 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count


@compiled
def _nearest(
    wanted: Traits, item: int, sales: Traits, key_weights: Array, penalty: Array, count: int
) -> tuple[Array, Array]:
    """The distances of the nearest sales, in order, and their positions; -1 where there are too few."""
    groups, numbers, words = wanted.groups[item], wanted.numbers[item], wanted.words[item]
    distances, positions = np.full(max(count, 1), np.inf), np.full(max(count, 1), -1)
    for sale in range(len(penalty) - 1, -1, -1):
        distance = penalty[sale] + LOG_PRICE * abs(wanted.log_medians[item] - sales.log_medians[sale])
        if distance >= distances[-1]:
            continue
        for key in range(len(groups)):
            distance += key_weights[key] * (groups[key] != 0 and groups[key] != sales.groups[sale, key])
        for number in range(len(numbers)):
            if not np.isnan(numbers[number]):
                apart = abs(numbers[number] - sales.numbers[sale, number])
                distance += NUMBER_NOT_GIVEN if np.isnan(apart) else WHOLE_SPAN * min(apart, 1.0)
        shared = either = 0
        for part in range(len(words)):
            shared += _ones(words[part] & sales.words[sale, part])
            either += _ones(words[part] | sales.words[sale, part])
        distance += NO_SHARED_WORD * (1 - shared / max(either, 1))  # the Jaccard distance
        at = len(distances)
        while at and distance < distances[at - 1]:
            at -= 1
            if at + 1 < len(distances):
                distances[at + 1], positions[at + 1] = distances[at], positions[at]
            distances[at], positions[at] = distance, sale
    return distances, positions
