"""What makes a sale, in a file or over HTTP, and the form in which the database keeps it."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from features.columns import QUERY_COLUMN, Column
from features.errors import BadInput
from features.items import SECONDS_A_DAY, Array, Items, Sales, Value, column_array, today
from features.names import Names, plain_name
from features.spec import QUERY, Spec
from features.values.currencies import currency_of
from features.values.numbers import is_in_unit
from features.values.parsers import LARGEST, Parser, is_blank, parser, refusal, to_json, truth_of
from features.values.statuses import SOLD, STATUS, is_among, status_of

LABEL = Column(type="category")
INFERRED_ID = Column(type="ignore", note="taken as the sale's id")
NOT_OF_THE_ITEM = "says nothing about the item"  # the note on a column of currencies or of prediction ids
ROUNDED_ID = "the sale id has lost digits"
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d\d")  # as a spreadsheet writes a long number
EARLIEST_ZONE = 14 * 3600  # it is already tomorrow somewhere, by at most this many seconds


class NewSale(NamedTuple):
    """Its values are plain JSON, which any later spec can read."""

    price: float  # NaN in a correction that leaves it as it is
    day: float | None  # None in a market without dates, or where a request gives none
    sale_id: str | None
    prediction_id: str | None
    values: dict[str, Any]  # under plain names; without the price, date and sale id. A None clears a stored value


class NotASale(BadInput):
    """A request is refused with the message. A file's row is set aside, and counted under the `reason`."""

    def __init__(self, error: BadInput, reason: str) -> None:
        super().__init__(str(error), error.field)
        self.reason = reason


class SaleRules:
    """A parser for each part of a sale. Those of the price, the date and the ids raise `NotASale`."""

    def __init__(self, spec: Spec) -> None:
        self.price_name, self.date_name, self.id_name = spec.price, spec.date or "sold_at", spec.sale_id or "sale_id"
        price = spec.columns[spec.price]
        self.number = parser(spec.price, price.model_copy(update={"unit": spec.currency or price.unit}))
        self._date = _part(self.date_name, spec.columns[spec.date] if spec.date else Column(type="date"), "date")
        self._id = _part(self.id_name, LABEL, "sale id")
        self.currency_name, self._currency = _currency_column(spec), spec.currency
        self.quantity_name = next((name for name, each in spec.columns.items() if each.price_is == "total"), None)
        self.statuses = {
            name: partial(_require_sold, name, column)
            for name, column in spec.columns.items()
            if (column.not_sold or (column.note == STATUS and column.not_sold is None)) and column.type == "ignore"
        }
        self.prediction_id = _part("prediction_id", LABEL, "prediction id")
        self.values = {name: _stored_value(name, column) for name, column in stored_columns(spec).items()}
        self.values |= {QUERY: _stored_value(QUERY, QUERY_COLUMN)} if spec.takes_query else {}

    def price(self, value: Any) -> float:
        name = self.price_name
        try:
            price: Any = self.number(value)
        except BadInput as error:
            has_digits = any(map(str.isdigit, str(value)))
            raise NotASale(error, "the price cannot be read" if has_digits else "no price") from error
        if price is None:
            raise NotASale(BadInput(f"{name} is missing. A sale needs the price that it sold for.", name), "no price")
        if price <= 0:
            raise NotASale(refusal(name, value, "is not above zero."), "the price is zero or less")
        if isinstance(value, str) and "(" in value:
            raise NotASale(refusal(name, value, "has a remark. Give the price alone."), "the price cannot be read")
        return float(price)

    def sale_id(self, value: Any) -> str | None:
        sale_id: str | None = self._id(value)
        if (isinstance(value, float) and abs(value) >= LARGEST) or _ROUNDED.fullmatch(sale_id or ""):
            raise NotASale(refusal(self.id_name, value, "has lost digits. Give ids as text."), ROUNDED_ID)
        return sale_id

    def currency(self, value: Any) -> None:
        text = str(value).strip().upper()
        if self._currency and not is_blank(value) and not is_in_unit(currency_of(text) or text, self._currency):
            raise refusal(self.currency_name or "", value, f"is not this market's {self._currency}. Convert the price.")

    def day(self, value: Any) -> float | None:
        day: float | None = self._date(value)
        if day is not None and day > latest_day():
            error = BadInput(f"{self.date_name} is in the future. Record a sale once it has happened.", self.date_name)
            raise NotASale(error, "dated in the future")
        return day


def unit_price(total: Any, pieces: Any) -> Any:
    """Of numbers or arrays."""
    return np.round(total / np.maximum(pieces, 1), 6)


def _require_sold(name: str, column: Column, value: Any) -> None:
    if column.not_sold is not None:
        is_sold = not is_among(column.not_sold, value)
    elif (truth := truth_of(value)) is not None:
        is_sold = truth == (status_of(name) in (SOLD, None))
    else:
        is_sold = status_of(str(value)) in (SOLD, None)
    if not is_sold:
        raise refusal(name, value, "says that this is no sale. Withdraw a stored one with DELETE /v1/sales/{sale_id}.")


def _currency_column(spec: Spec) -> str | None:
    """A sale may state its currency even if the files never did."""
    noted = [name for name, column in spec.columns.items() if column.note == NOT_OF_THE_ITEM]
    noted = [name for name in noted if plain_name(name) != "predictionid"]
    name = next(iter(noted), None) or Names(spec.columns).find("currency") or (spec.currency and "currency")
    return name if name not in stored_columns(spec) else None


def _part(name: str, column: Column, part: str) -> Callable[[Any], Any]:
    parse = parser(name, column)

    def parse_part(value: Any) -> Any:
        try:
            return parse(value)
        except BadInput as error:
            raise NotASale(error, f"the {part} cannot be read") from error

    return parse_part


def _stored_value(name: str, column: Column) -> Callable[[Any], Any]:
    parse = parser(name, column)
    return lambda value: to_json(column, parse(value))


def has_inferred_id(spec: Spec) -> bool:
    return spec.columns.get(spec.sale_id or "") == INFERRED_ID


def latest_day() -> float:
    """A sale dated after this is in the future."""
    return (time.time() + EARLIEST_ZONE) / SECONDS_A_DAY


def stored_columns(spec: Spec) -> dict[str, Column]:
    """The columns whose values go into `NewSale.values`."""
    apart = (spec.price, spec.date, spec.sale_id)
    kept = {name: column for name, column in spec.columns.items() if column.type != "ignore" or column.store}
    return {name: column for name, column in kept.items() if name not in apart}


def as_sales(spec: Spec, new: Sequence[NewSale]) -> Sales:
    """As this spec will read them once they are stored."""
    days = np.array([today() if sale.day is None else sale.day for sale in new])
    items = stored_items(spec, [sale.values for sale in new], days)
    return Sales.unstored(items, np.array([sale.price for sale in new]), days)


def stored_items(spec: Spec, values: Sequence[Mapping[str, Any]], days: Array) -> Items:
    """A column's type may have changed since the values were stored: what no longer parses is missing."""
    columns = {}
    for name, column in spec.readable.items():
        if name == spec.date:
            columns[name] = np.array(days, dtype=np.float64)
            continue
        key, parse = plain_name(name), parser(name, column)
        cells = [sale.get(key) for sale in values]
        try:
            parsed = {cell: _or_missing(parse, cell) for cell in set(cells)}
        except TypeError:  # vectors are lists, which no set holds
            columns[name] = column_array(column, [_or_missing(parse, cell) for cell in cells])
        else:
            columns[name] = column_array(column, [parsed[cell] for cell in cells])
    return Items(columns, len(values))


def _or_missing(parse: Parser, cell: Any) -> Value:
    try:
        return parse(cell)
    except BadInput:
        return None
