"""A first spec from a file of sales, with no help from the user."""

import numpy as np

from features.columns import Column, plain_name
from features.errors import BadInput
from features.items import Array
from features.spec import Spec
from features.values.parsers import price_parser
from features.values.reader import LABEL
from ingest.conventions import Ambiguous, observe, settle
from ingest.files.table import Cells, Table, is_empty
from ingest.inference import keywords as names
from ingest.inference.default_features import default_features
from ingest.inference.leaks import leaks
from ingest.inference.nesting import parents
from ingest.inference.roles import choose_date, choose_price, currency_column, named
from ingest.inference.types import UNFILLED, infer_column, number_of
from ingest.item_rows import parse_cells, parse_items

SAMPLE = 20_000  # rows


def infer_spec(table: Table, price: str | None = None, date: str | None = None) -> Spec:
    """The columns and their features. How they are written is left unset: that takes every row, not a sample."""
    price = named(table, price, "--price") if price else choose_price(table)
    rng = np.random.default_rng(0)
    sample = table.take(np.sort(rng.choice(len(table), SAMPLE, replace=False))) if len(table) > SAMPLE else table
    sample = sample.take(np.flatnonzero(sample.columns[price].map(lambda cell: (number_of(cell) or 0) > 0, bool)))
    if not len(sample):
        raise BadInput(f'{table.name}: the column "{price}" holds no price. Name the right one with --price.')

    columns = {
        name: infer_column(name, cells, _distinct_share(table.columns[name])) for name, cells in sample.columns.items()
    }
    blank = {name for name, written in zip(columns, table.header, strict=True) if not written.strip()}
    columns = {name: column for name, column in columns.items() if name not in blank or column.note != UNFILLED}
    dates = [name for name, column in columns.items() if column.type == "date" and name != price]
    date = named(table, date, "--date") if date else choose_date(sample, dates)
    currency = currency_column(sample)
    sale_id = next((name for name in columns if plain_name(name) == "saleid"), None)
    for name, column in columns.items():
        if name == currency or plain_name(name) == "predictionid":
            columns[name] = Column(type="ignore", note="says nothing about the item")
        elif column.type == "date":
            columns[name] = Column(type="date", show=not names.PERSON(name) and "birth" not in plain_name(name))
    for role, column in ((date, Column(type="date")), (sale_id, LABEL), (price, Column(type="number"))):
        if role:
            columns[role] = column
    spec = Spec.from_dict({"price": price, "date": date, "sale_id": sale_id, "columns": columns})

    written = _provisional(sample, spec)
    items, _ = parse_items(sample, {name: written[name] for name in spec.fields}, {name: name for name in columns})
    prices = _prices(sample.columns[price], price, written[price])
    described = {name: column for name, column in spec.fields.items() if name != date}
    for name, why in leaks(described, items.take(~np.isnan(prices)), prices[~np.isnan(prices)]).items():
        columns[name] = Column(type="ignore", note=why)
    for name in set(dates) - {date} if date else ():
        if np.mean(items[name] > items[date or ""] + 1) > 0.5:
            columns[name] = columns[name].model_copy(
                update={"note": "mostly after the sale; if not known before, ignore it"}
            )
    categories = [name for name in described if columns[name].type == "category"]
    for name, parent in parents(items.take(rng.permutation(len(items))), categories).items():
        columns[name] = columns[name].model_copy(update={"within": parent})
    spec = Spec.from_dict(spec.to_dict() | {"columns": columns})
    return spec.with_features(default_features(spec, items))


def _distinct_share(cells: Cells) -> float:
    empty = [rows for cell, rows in zip(cells.distinct[:1000], cells.counts, strict=False) if is_empty(cell)]
    return (len(cells.distinct) - len(empty)) / max(1, len(cells.codes) - sum(empty))


def _provisional(sample: Table, spec: Spec) -> dict[str, Column]:
    """Where a column is ambiguous, either reading serves to choose features."""
    columns = dict(spec.columns)
    evidence = observe(sample, columns, {name: name for name in columns})
    while True:
        try:
            return settle(columns, evidence, lambda text: None, spec.price)
        except Ambiguous as error:
            name = error.field or ""
            columns[name] = columns[name].model_copy(update={"decimal": ".", "order": evidence.pop(name).orders()[0]})


def _prices(cells: Cells, name: str, column: Column) -> Array:
    return np.array(parse_cells(cells, price_parser(name, column, None)).values, np.float64)[cells.codes]
