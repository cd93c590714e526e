"""The spec that a table of sales calls for: what each column is, and the features to make of them."""

from collections.abc import Sequence

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.items import Array
from features.names import Names
from features.spec import Spec
from features.values.sales import LABEL, NOT_OF_THE_ITEM, SaleRules
from features.values.statuses import STATUS
from ingest.conventions import Ambiguous, gather_clues, settle
from ingest.files.source import no_warning
from ingest.files.table import Cells, Table, counted, is_empty
from ingest.inference import keywords
from ingest.inference.default_features import default_features
from ingest.inference.leaks import leaks
from ingest.inference.nesting import parents
from ingest.inference.people import without_people
from ingest.inference.price_column import is_flag
from ingest.inference.roles import choose_date, currency_column, named
from ingest.inference.types import UNFILLED, ignored, infer_column, numbers_of
from ingest.item_rows import parse_cells, parse_items
from ingest.lines.orders import Orders, find_orders, order_columns
from ingest.lines.quantities import QUANTITY, pieces_of, quantity_column
from ingest.lines.statuses import is_status

SAMPLE = 20_000  # rows
SOON_AFTER = 30  # days


def infer_spec(
    table: Table, price: str, date: str | None = None, sale_id: str | None = None, is_dated: bool = True
) -> Spec:
    """From `sale_lines`. How the columns are written is left unset: that takes every row, not a sample."""
    statuses = [name for name in table.names if name != price and is_status(name, table[name])]
    sold = np.setdiff1d(np.flatnonzero(numbers_of(table[price]) > 0), list(table.faults))
    if not len(sold) or is_flag(table[price]):
        raise BadInput(f'{table.name}: the column "{price}" holds no price. Name the right one with --price.')
    table, rng = table.take(sold) if len(sold) < len(table) else table, np.random.default_rng(0)
    rows = np.sort(rng.choice(len(table), min(SAMPLE, len(table)), replace=False))
    sample, orders, amounts = table.take(rows), find_orders(table), numbers_of(table[price])
    quantity = quantity_column(table, amounts)

    columns = {name: infer_column(name, sample[name], _distinct_share(table[name])) for name in table.names}
    blank = {name for name, written in zip(columns, table.header, strict=True) if not written.strip()}
    columns = {name: column for name, column in columns.items() if name not in blank or column.note != UNFILLED}
    dates = [name for name, column in columns.items() if column.type == "date" and name not in (price, *statuses)]
    date = named(table, date, "--date") if date else choose_date(sample, dates) if is_dated else None
    sale_id = named(table, sale_id, "--id") if sale_id else Names(columns).find("sale_id")
    ids = [name for name in columns if keywords.is_sale_id(name) and _distinct_share(table[name]) > 0.5]
    notes: dict[str, Sequence[str | None]] = {
        "a row id": [*(name for name in ids if name not in dates), orders.key if orders else None],
        NOT_OF_THE_ITEM: [currency_column(sample), Names(columns).find("prediction_id")],
        STATUS: statuses,
        QUANTITY: [quantity],
    }
    columns |= {name: ignored(note) for note, names in notes.items() for name in names if name and name in columns}
    for role, column in ((date, Column(type="date")), (sale_id, LABEL), (price, Column(type="number"))):
        if role:
            columns[role] = column
    spec = Spec.from_dict({"price": price, "date": date, "sale_id": sale_id, "columns": columns})

    written = provisional(sample, spec)
    items = parse_items(sample, written.fields, {name: name for name in columns}).items
    prices = parse_cells(sample[price], SaleRules(written).price).by_row(np.float64)
    priced = np.flatnonzero(~np.isnan(prices))
    totals = [total[rows][priced] for total in _totals(amounts, pieces_of(table, quantity), orders)]
    described = {name: written.columns[name] for name in spec.item_fields}
    columns |= {
        name: ignored(why) for name, why in leaks(described, items.take(priced), prices[priced], totals=totals).items()
    }
    for name in [name for name in dates if date and name in described]:
        columns[name] = _beside_the_sale(columns[name], items[name] - items[date or ""])
    occasions = items[date] if date else orders.first_rows[rows] if orders else None
    of_the_item = {name: column for name, column in columns.items() if name not in (price, date, sale_id)}
    columns |= without_people(of_the_item, sample, amounts[rows], occasions)
    for name in order_columns(table, orders) if orders else ():
        if name in of_the_item and (columns[name].type != "ignore" or columns[name].store):
            columns[name] = ignored("is about the order, not the item")
    categories = [name for name in described if columns[name].type == "category"]
    for name, parent in parents(items.take(rng.permutation(len(items))), categories).items():
        columns[name] = columns[name].model_copy(update={"within": parent})
    spec = Spec.from_dict(spec.to_dict() | {"columns": columns})
    return spec.with_features(default_features(spec, items))


def provisional(sample: Table, spec: Spec) -> Spec:
    """Where a column is ambiguous, either reading serves to choose features."""
    columns = dict(spec.columns)
    clues = gather_clues(sample, columns, {name: name for name in columns})
    while True:
        try:
            return Spec.from_dict(spec.to_dict() | {"columns": settle(columns, clues, no_warning, spec.price)})
        except Ambiguous as error:
            name = error.field or ""
            columns[name] = columns[name].model_copy(update={"decimal": ".", "order": clues.pop(name).orders()[0]})


def _beside_the_sale(column: Column, days_later: Array) -> Column:
    """Another date: that of paying or posting says nothing, while the end of a warranty may."""
    days_later = days_later[~np.isnan(days_later)]
    if np.sum((days_later >= -1) & (days_later <= SOON_AFTER)) > 0.9 * len(days_later):
        return ignored("is the date of sale again, or follows it")
    is_later = np.sum(days_later > 1) > len(days_later) / 2
    return (
        column.model_copy(update={"note": "mostly after the sale; if not known before, ignore it"})
        if is_later
        else column
    )


def _totals(prices: Array, pieces: Array, orders: Orders | None) -> list[Array]:
    """What else is money of the sale: for all the pieces or for one, and on an order's first line, for the order."""
    by_line = [prices * pieces, prices / np.maximum(pieces, 1)] if (pieces > 1).any() else []
    by_order = (
        [np.where(orders.is_further, np.nan, orders.sums(each)) for each in (prices, *by_line[:1])] if orders else []
    )
    return [*by_line, *by_order]


def _distinct_share(cells: Cells) -> float:
    filled = [rows for cell, rows in counted(cells) if not is_empty(cell)]
    return len(filled) / max(1, sum(filled))
