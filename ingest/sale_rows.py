"""A file's rows as sales. Those that are none are set aside, each with its reason."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from features.columns import Column, plain_name
from features.errors import BadInput
from features.items import Array
from features.spec import Spec
from features.values import NewSale, parser, shown
from features.values.parsers import is_blank, latest_day, price_parser
from features.values.reader import LABEL
from features.values.sales import stored_columns
from ingest.conventions import Evidence, ambiguous_number, filled_in, observe, settle
from ingest.currency import file_currency
from ingest.files.table import BLOCK, TOTAL, Cells, Table, is_empty
from ingest.fingerprints import fingerprints
from ingest.inference.roles import currency_column
from ingest.inference.types import number_of
from ingest.item_rows import parse_cells


@dataclass(frozen=True)
class SaleRows:
    spec: Spec  # with the conventions that were open before this file showed them
    set_aside: dict[int, str]  # by row of the table
    prices: Array
    days: Array  # of floats, or of None in a market without dates
    sale_ids: Array
    prediction_ids: Array
    values: dict[str, Cells]
    fingerprints: Array
    complete: bool  # whether all that the file says is stored

    def __len__(self) -> int:
        return len(self.prices)

    def sales(self, step: int = 1) -> Iterator[NewSale]:
        keys, apart = list(self.values), (self.prices, self.days, self.sale_ids, self.prediction_ids)
        distinct = [np.fromiter(cells.distinct, object, len(cells.distinct)) for cells in self.values.values()]
        for start in range(0, len(self), BLOCK * step):
            rows = slice(start, start + BLOCK * step, step)
            columns = [
                kept[cells.codes[rows]].tolist() for kept, cells in zip(distinct, self.values.values(), strict=True)
            ]
            by_row = zip(*columns, strict=True) if columns else repeat((), len(self.prices[rows]))
            values = list(map(dict, map(zip, repeat(keys), by_row)))
            for key, column in zip(keys, columns, strict=True):
                for at in [at for at, value in enumerate(column) if value is None] if None in column else ():
                    del values[at][key]
            parts = (*(array[rows].tolist() for array in apart), values, self.fingerprints[rows].tolist())
            yield from map(NewSale._make, zip(*parts, strict=True))


def sale_rows(
    table: Table,
    spec: Spec,
    matched: Mapping[str, str],
    warn: Callable[[str], None],
    usual_price: Callable[[], float | None],
) -> SaleRows:
    """`matched` gives the table's name for each of the spec's columns that it has."""
    rows = np.delete(np.arange(len(table)), list(table.faults))
    sound = table.without(table.faults)
    evidence = observe(sound, spec.columns, matched)
    columns = settle(spec.columns, evidence, warn, spec.price)
    stated = currency_column(sound)
    currency, foreign = file_currency(sound, matched[spec.price], evidence[spec.price], stated, spec.currency)

    cells = sound.columns[matched[spec.price]]
    parsed = parse_cells(cells, price_parser(spec.price, columns[spec.price], currency))
    prices = np.array(parsed.values, np.float64)[cells.codes]
    _check_scale(spec.price, columns[spec.price], evidence[spec.price], prices, usual_price)
    aside = {row: _why_no_price(cells.distinct[cells.codes[row]]) for row in parsed.problems}
    aside |= dict.fromkeys(foreign, "another currency")
    aside |= dict.fromkeys(_unlabelled_total(sound, prices), TOTAL)

    def apart(name: str | None, column: Column, reason: str) -> Array:
        if name is None:
            return np.full(len(sound), None, dtype=object)
        parsed = parse_cells(sound.columns[name], parser(name, column))
        aside.update({row: reason for row in parsed.problems if row not in aside})
        return sound.columns[name].spread(parsed.values)

    by_plain_name = {plain_name(name): name for name in table.columns}
    days = apart(spec.date and matched[spec.date], columns.get(spec.date or "", LABEL), "the date cannot be read")
    sale_ids = apart(matched.get(spec.sale_id or "sale_id"), LABEL, "the sale id cannot be read")
    prediction_ids = apart(by_plain_name.get("predictionid"), LABEL, "the prediction id cannot be read")
    if spec.date:
        when = days.astype(np.float64)
        aside = dict.fromkeys(np.flatnonzero(np.isnan(when)).tolist(), "no date") | aside
        aside = dict.fromkeys(np.flatnonzero(when > latest_day()).tolist(), "dated in the future") | aside
    if (spec.sale_id or "sale_id") in matched:
        given = [(row, sale_id) for row, sale_id in enumerate(sale_ids.tolist()) if sale_id and row not in aside]
        last = {sale_id: row for row, sale_id in given}
        aside |= {row: "a later row has the same sale id" for row, sale_id in given if last[sale_id] != row}

    kept = np.delete(np.arange(len(sound)), list(aside))
    sales = sound.without(aside)
    stored = {name: columns[name] for name in stored_columns(spec) if name in matched}
    values = {plain_name(name): _stored(sales, matched[name], column, warn) for name, column in stored.items()}
    used = {matched.get(name) for name in (*stored, spec.price, spec.date or "", spec.sale_id or "sale_id")}
    rest = set(table.columns) - used - {by_plain_name.get("predictionid")}
    own = {theirs: name for name, theirs in matched.items()}
    fallback = Column(
        type="ignore", decimal=columns[spec.price].decimal, order=columns.get(spec.date or "", LABEL).order
    )
    conventions = {name: columns[own[name]] if own.get(name) in evidence else fallback for name in table.columns}
    return SaleRows(
        Spec.from_dict(spec.to_dict() | {"columns": filled_in(spec.columns, columns), "currency": currency}),
        table.faults | {int(rows[row]): reason for row, reason in aside.items()},
        prices[kept],
        days[kept],
        sale_ids[kept],
        prediction_ids[kept],
        values=values,
        fingerprints=fingerprints(
            {own.get(n, n): (cells, conventions[n]) for n, cells in sales.columns.items()}, len(sales)
        ),
        complete=all(is_empty(cell) for name in rest for cell in sales.columns[name].distinct),
    )


def _why_no_price(cell: Any) -> str:
    number = number_of(cell)
    if is_blank(cell) or not any(map(str.isdigit, str(cell))):
        return "no price"
    return "the price is zero or less" if number is not None and number <= 0 else "the price cannot be read"


def _check_scale(
    name: str, column: Column, seen: Evidence, prices: Array, usual_price: Callable[[], float | None]
) -> None:
    """Where only the spec makes 12.500 twelve and a half, the sales that are stored have to agree."""
    if column.decimal and seen.signs[f"either {column.decimal}"] and not seen.marks():
        usual = usual_price()
        if usual and usual / np.nanmedian(prices) > 1000**0.5:
            raise ambiguous_number(name, seen)


def _unlabelled_total(table: Table, prices: Array) -> list[int]:
    priced = np.flatnonzero(~np.isnan(prices))
    if len(priced) < 4:
        return []
    last = int(priced[-1])
    is_sum = abs(prices[priced[:-1]].sum() - prices[last]) <= min(1, prices[last] * 1e-3)
    return [last] if is_sum and any(map(is_empty, table.row(last))) else []


def _stored(sales: Table, name: str, column: Column, warn: Callable[[str], None]) -> Cells:
    cells = sales.columns[name]
    parsed = parse_cells(cells, parser(name, column))
    if parsed.problems:
        first, count = min(parsed.problems), len(parsed.problems)
        problem = f"{sales.name}, line {sales.lines[first]}: {parsed.problems[first]}"
        if count > len(sales) / 2 > 1:
            raise BadInput(f"{problem} Most of this column cannot be read. Correct it, or change its type in the spec.")
        warn(f"{problem} Such values are stored as missing: {count:,} in this column.")
    return Cells([shown(column, value) for value in parsed.values], cells.codes)
