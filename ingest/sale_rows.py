"""A file's rows as sales. Those that are none are set aside, each with its reason."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.items import Array
from features.names import Names, plain_name
from features.spec import Spec
from features.values.parsers import quoted
from features.values.sales import ROUNDED_ID, NewSale, NotASale, SaleRules, has_inferred_id, unit_price
from ingest.conventions import Clues, ambiguous_number, filled_in, gather_clues, settle
from ingest.currency import file_currency
from ingest.files.source import Warn
from ingest.files.table import ROWS_AT_ONCE, TOTAL, Table, are_empty, is_empty
from ingest.inference.roles import currency_column
from ingest.item_rows import parse_cells
from ingest.lines.quantities import is_total, pieces_of, spec_quantity
from ingest.lines.statuses import NOT_SOLD, is_status
from store.origins import Origin


@dataclass(frozen=True)
class SaleRows:
    """Each array is (sales,)."""

    spec: Spec  # with the conventions that were open before this file showed them
    set_aside: dict[int, str]  # by row of the table
    prices: Array
    days: Array  # of floats, or of None in a market without dates
    sale_ids: Array
    prediction_ids: Array
    values: dict[str, Array]
    origin: Origin
    not_sold: Mapping[str, "SaleRows"]  # by reason, the rows that may end a stored sale

    def __len__(self) -> int:
        return len(self.prices)

    def sales(self, step: int = 1) -> Iterator[NewSale]:
        keys, parts = list(self.values), (self.prices, self.days, self.sale_ids, self.prediction_ids)
        for start in range(0, len(self), ROWS_AT_ONCE * step):
            rows = slice(start, start + ROWS_AT_ONCE * step, step)
            columns = [column[rows].tolist() for column in self.values.values()]
            by_row = zip(*columns, strict=True) if columns else repeat((), len(self.prices[rows]))
            values = list(map(dict, map(zip, repeat(keys), by_row)))
            for key, column in zip(keys, columns, strict=True):
                for at in [at for at, value in enumerate(column) if value is None] if None in column else ():
                    del values[at][key]
            fields = (*(part[rows].tolist() for part in parts), values)
            yield from map(NewSale._make, zip(*fields, strict=True))


def sale_rows(
    table: Table, spec: Spec, matched: Mapping[str, str], warn: Warn, usual_price: Callable[[], float | None]
) -> SaleRows:
    """`matched` gives the table's name for each of the spec's columns that it has, and for the sale id in use."""
    sound, sound_rows = table.without(table.faults), np.delete(np.arange(len(table)), list(table.faults))
    marked = {reason: [row for row in table.faults if table.faults[row] == reason] for reason in NOT_SOLD}
    readable = table.without(table.faults.keys() - set(chain(*marked.values()))) if any(marked.values()) else sound
    clues = gather_clues(readable, spec.columns, matched)
    columns = settle(spec.columns, clues, warn, spec.price)
    stated = currency_column(sound)
    currency, foreign = file_currency(sound, matched[spec.price], clues[spec.price], stated, spec.currency)
    rules = SaleRules(Spec.from_dict(spec.to_dict() | {"columns": columns, "currency": currency}))
    aside = dict.fromkeys(foreign, "another currency")

    def part(name: str | None, parse: Callable[[Any], Any], dtype: Any = object) -> Array:
        if name is None:
            return np.full(len(sound), None, dtype=object)
        parsed = parse_cells(sound[name], parse)
        for row, error in parsed.errors.items():
            assert isinstance(error, NotASale)
            aside.setdefault(row, error.reason)
        return parsed.by_row(dtype)

    prices = part(matched[spec.price], rules.price, np.float64)
    _check_scale(spec.price, columns[spec.price], clues[spec.price], prices, usual_price)
    aside |= dict.fromkeys(_unlabelled_total(sound, prices), TOTAL)
    quantity = spec_quantity(spec) or ""
    pieces = pieces_of(sound, matched[quantity]) if quantity in matched else np.ones(len(sound))
    if ((pieces > 1) & (prices > 0)).any() and columns[quantity].price_is is None:
        is_all = is_total(sound, matched[spec.price], matched[quantity], prices, pieces)
        columns[quantity] = columns[quantity].model_copy(update={"price_is": "total" if is_all else "each"})
    divided_by = matched[quantity] if quantity in matched and columns[quantity].price_is == "total" else None
    prices = unit_price(prices, pieces) if divided_by else prices
    days = part(matched.get(spec.date or ""), rules.day)
    sale_ids = part(matched.get(rules.id_name), rules.sale_id)
    prediction_ids = part(Names(table.names).find("prediction_id"), rules.prediction_id)
    if spec.date in matched:  # a request's sale may be taken to be today's, but not a file's
        aside = dict.fromkeys(np.flatnonzero(np.isnan(days.astype(np.float64))).tolist(), "no date") | aside
    if ROUNDED_ID in aside.values():
        raise BadInput(
            f"{table.name}: the ids in {quoted(matched[rules.id_name])} have lost digits, as long numbers do in a "
            "spreadsheet. Export them as text, or import without them, with --no-id."
        )
    stored = {name: parse for name, parse in rules.values.items() if name in matched}
    is_bare = np.ones(len(sound), bool)
    for name in stored:
        is_bare &= are_empty(sound[matched[name]]) if is_bare.any() else False
    aside = dict.fromkeys(np.flatnonzero(is_bare).tolist() if stored else (), "nothing about the item") | aside
    id_column = plain_name(matched.get(rules.id_name, rules.id_name))
    is_guess = id_column != "saleid" and (has_inferred_id(spec) or id_column != plain_name(rules.id_name))

    sales, kept = sound.without(aside), np.delete(np.arange(len(sound)), list(aside))
    origin = Origin(
        spec.price,
        spec.date,
        matched.get(rules.id_name, rules.id_name),
        False,
        is_guess,
        tuple(map(plain_name, stored)),
    )
    rows = SaleRows(
        spec=Spec.from_dict(spec.to_dict() | {"columns": filled_in(spec.columns, columns), "currency": currency}),
        set_aside=table.faults | {int(sound_rows[row]): reason for row, reason in aside.items()},
        prices=prices[kept],
        days=days[kept],
        sale_ids=sale_ids[kept],
        prediction_ids=prediction_ids[kept],
        values={plain_name(name): _values(sales, matched[name], parse, warn) for name, parse in stored.items()},
        origin=origin,
        not_sold={},
    )
    ended = {reason: table.take(np.array(found)) for reason, found in marked.items() if found}
    return replace(
        rows, not_sold={why: _not_sold(each, rows, rules, matched, divided_by) for why, each in ended.items()}
    )


def _not_sold(
    table: Table, sold: SaleRows, rules: SaleRules, matched: Mapping[str, str], quantity: str | None
) -> SaleRows:
    """As far as they can be read, and without their status, which the stored sale had otherwise."""

    def part(name: str, parse: Callable[[Any], Any]) -> Array:
        return parse_cells(table[matched[name]], parse).by_row() if name in matched else np.full(len(table), None)

    prices = np.abs(part(rules.price_name, rules.number).astype(np.float64))
    names = [name for name in rules.values if name in matched and not is_status(matched[name], table[matched[name]])]
    return replace(
        sold,
        prices=unit_price(prices, np.abs(pieces_of(table, quantity))) if quantity else prices,
        days=part(sold.spec.date or "", rules.day),
        sale_ids=part(rules.id_name, rules.sale_id),
        prediction_ids=np.full(len(table), None),
        values={plain_name(name): part(name, rules.values[name]) for name in names},
    )


def _check_scale(name: str, column: Column, clues: Clues, prices: Array, usual: Callable[[], float | None]) -> None:
    """Where only the spec makes 12.500 twelve and a half, the sales that are stored have to agree."""
    if column.decimal and clues.rows[f"either {column.decimal}"] and not clues.marks():
        usual_price = usual()
        if usual_price and usual_price / np.nanmedian(prices) > 1000**0.5:
            raise ambiguous_number(name, clues)


def _unlabelled_total(table: Table, prices: Array) -> list[int]:
    priced = np.flatnonzero(~np.isnan(prices))
    if len(priced) < 4:
        return []
    last = int(priced[-1])
    is_sum = abs(prices[priced[:-1]].sum() - prices[last]) <= min(1, prices[last] * 1e-3)
    return [last] if is_sum and any(map(is_empty, table.row(last))) else []


def _values(sales: Table, name: str, parse: Callable[[Any], Any], warn: Warn) -> Array:
    parsed = parse_cells(sales[name], parse)
    if parsed.errors:
        first, count = min(parsed.errors), len(parsed.errors)
        problem = f"{sales.name}, line {sales.line(first)}: {parsed.errors[first]}"
        if count > len(sales) / 2 > 1:
            raise BadInput(f"{problem} Most of this column cannot be read. Correct it, or change its type in the spec.")
        warn(f"{problem} Such values are stored as missing: {count:,} in this column.")
    return parsed.by_row()
