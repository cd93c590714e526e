"""A sale as the database keeps it: plain JSON values, which any later spec can read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from features.columns import Column, plain_name
from features.errors import BadInput
from features.items import Array, Items, Value, column_array
from features.spec import Spec
from features.values.parsers import Parser, parser


class NewSale(NamedTuple):
    price: float
    day: float | None  # None in a market without dates
    sale_id: str | None
    prediction_id: str | None
    values: dict[str, Any]  # as `shown`, under plain names; without the price, date, sale id and missing values
    fingerprint: int | None  # 63 bits, of the whole source row; None over HTTP


def stored_columns(spec: Spec) -> dict[str, Column]:
    """The columns whose values go into `NewSale.values`."""
    apart = (spec.price, spec.date, spec.sale_id)
    kept = {name: column for name, column in spec.columns.items() if column.type != "ignore" or column.store}
    return {name: column for name, column in kept.items() if name not in apart}


def stored_items(spec: Spec, values: Sequence[Mapping[str, Any]], days: Array) -> Items:
    """A column's type may have changed since the values were stored: what no longer parses is missing."""
    columns = {}
    for name, column in spec.fields.items():
        if name == spec.date:
            columns[name] = np.asarray(days, dtype=np.float64)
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
