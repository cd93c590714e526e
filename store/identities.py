"""A sale in the forms that it is compared in: as offered, as stored, and as a row of hashed facts."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from features.errors import BadInput
from features.items import Array, normalise_label
from features.values.numbers import plain_number
from features.values.sales import NewSale
from store.database import storable
from store.origins import Origin

PRICE, DAY, TIME, PREDICTION, FIRST_COLUMN = range(5)  # the positions of the facts
_DIGITS = re.compile(r"\d+")


class Content(NamedTuple):
    """A sale, as the `sales` table holds it. One that is offered may hold nulls, and a price of NaN."""

    price: float
    day: float | None
    sale_id: str | None
    prediction_id: str | None
    item: str  # JSON


class Stored(NamedTuple):
    """The last row of a sale."""

    id: int
    identity: int
    import_id: int
    stands: bool
    recorded_at: float
    content: Content
    origin: Origin


def id_hash(sale_id: str) -> int:
    return xxh3_64_intdigest(sale_id.encode(errors="surrogatepass")) & (1 << 63) - 1  # fits a signed column


def content_of(sale: NewSale) -> Content:
    for field, text in (("sale_id", sale.sale_id), ("prediction_id", sale.prediction_id)):
        if text is not None and not text.isprintable() and storable(text) != text:
            raise BadInput(f"{field} {text!a} holds a NUL or half a Unicode character. Use plain text.", field)
    try:
        return Content(sale.price, sale.day, sale.sale_id, sale.prediction_id, orjson.dumps(sale.values).decode())
    except orjson.JSONEncodeError as error:
        raise BadInput(f"A sale holds a value that cannot be stored: {error}.") from error


def corrected(stored: Content, offered: Content, columns: Iterable[str]) -> Content:
    """`stored` with what `offered` names, which includes the blanks in its file's `columns`."""
    item = stored.item
    if item != offered.item:
        before = orjson.loads(item)
        after = without_nulls(before | dict.fromkeys(columns) | orjson.loads(offered.item))
        item = item if after == before else orjson.dumps(after).decode()
    keeps_time = offered.day is None or (stored.day is not None and offered.day == stored.day // 1)
    return Content(
        stored.price if math.isnan(offered.price) else offered.price,
        stored.day if keeps_time else offered.day,
        offered.sale_id or stored.sale_id,
        offered.prediction_id or stored.prediction_id,
        item,
    )


def without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def meaning(value: Any) -> str:
    """The same for every spelling of a stored value, whatever type its column had."""
    return "" if value is None else normalise_label(str(plain_number(value) if type(value) is float else value))


def digest(sale: Content, columns: Sequence[str]) -> str:
    """All that is kept of an erased sale, so that it is known when it is offered again."""
    values = orjson.loads(sale.item)
    facts = [sale.price, sale.day and sale.day // 1, *(meaning(values.get(name)) for name in columns)]
    return hashlib.sha256(orjson.dumps(facts)).hexdigest()[:32]


@dataclass(frozen=True)
class Facts:
    """What is known of some sales. Each fact is a hash of its value, or 0 where the source did not say."""

    hashes: Array  # (sales, facts)
    is_filled: Array  # (sales, facts) known, and not as a blank
    ids: Array  # (sales, 2) hashes of the id's column and of its form, such as "A-0"; 0 without an id

    @classmethod
    def of(cls, sales: Sequence[Content], origins: Sequence[Origin]) -> Self:
        items = orjson.loads(f"[{','.join(sale.item for sale in sales)}]")
        codes: dict[Origin, int] = {}
        by_object = {key: codes.setdefault(origin, len(codes)) for key, origin in {id(o): o for o in origins}.items()}
        origin_of = np.array([by_object[id(origin)] for origin in origins], np.int64)
        names = sorted(set[str]().union(*items, *(origin.columns for origin in codes)))
        hashes = np.zeros((len(sales), FIRST_COLUMN + len(names)), np.uint64)
        hashes[:, PRICE] = _hashes(PRICE, [sale.price for sale in sales])
        hashes[:, DAY] = day_hashes([sale.day for sale in sales])
        hashes[:, TIME] = _hashes(TIME, [round(s.day % 1 * 86_400) or None if s.day else None for s in sales])
        hashes[:, PREDICTION] = _hashes(PREDICTION, [sale.prediction_id for sale in sales])
        for fact, name in enumerate(names, FIRST_COLUMN):
            hashes[:, fact] = _hashes(fact, [item.get(name) for item in items])
        is_filled = hashes != 0
        for fact, name in enumerate(names, FIRST_COLUMN):
            has_column = np.array([name in origin.columns for origin in codes], bool)[origin_of]
            hashes[has_column & ~is_filled[:, fact], fact] = _hashes(fact, [""])[0]
        forms = _hashes(0, [sale.sale_id and _DIGITS.sub("0", sale.sale_id) for sale in sales])
        id_columns = _hashes(0, ["request" if origin.is_request else origin.sale_id for origin in codes])[origin_of]
        return cls(hashes, is_filled, np.column_stack([id_columns * (forms != 0), forms]))

    def have_rival_ids(self, these: Array | int, those: Array) -> Array:
        """Two ids from one column, or of one form, are two sales. Otherwise two systems may have named one sale."""
        return np.asarray(((self.ids[these] == self.ids[those]) & (self.ids[those] != 0)).any(axis=-1))

    def keys(self, sales: Array, facts: Array) -> Array:
        """(sales,) equal where all these facts are."""
        return np.asarray(self.hashes[sales][:, facts].sum(axis=1))

    def known_of_all(self, *sales: Array) -> Array:
        return np.flatnonzero(self.hashes[np.concatenate(sales)].all(axis=0))


def day_hashes(days: Iterable[float | None]) -> Array:
    return _hashes(DAY, [None if day is None else day // 1 for day in days])


def _hashes(fact: int, values: Sequence[Any]) -> Array:
    @cache
    def hashed(value: Any) -> int:
        return 0 if value is None else xxh3_64_intdigest(meaning(value).encode(), fact) | 1

    return np.fromiter((hashed(str(value) if type(value) is list else value) for value in values), np.uint64)
