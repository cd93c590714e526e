"""A first spec from a file of sales, with no help from the user."""

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.names import Names
from features.spec import Spec
from features.values.sales import LABEL, NOT_OF_THE_ITEM, SaleRules
from ingest.conventions import Ambiguous, gather_clues, settle
from ingest.files.source import no_warning
from ingest.files.table import Cells, Table, counted, is_empty, map_cells
from ingest.inference import keywords
from ingest.inference.default_features import default_features
from ingest.inference.leaks import leaks
from ingest.inference.nesting import parents
from ingest.inference.roles import choose_date, choose_price, currency_column, named
from ingest.inference.types import UNFILLED, infer_column, number_of
from ingest.item_rows import parse_cells, parse_items

SAMPLE = 20_000  # rows


def infer_spec(table: Table, price: str | None = None, date: str | None = None, sale_id: str | None = None) -> Spec:
    """The columns and their features. How they are written is left unset: that takes every row, not a sample."""
    price = named(table, price, "--price") if price else choose_price(table)
    rng = np.random.default_rng(0)
    sample = table.take(np.sort(rng.choice(len(table), SAMPLE, replace=False))) if len(table) > SAMPLE else table
    sample = sample.take(np.flatnonzero(map_cells(sample[price], lambda cell: (number_of(cell) or 0) > 0, bool)))
    if not len(sample):
        raise BadInput(f'{table.name}: the column "{price}" holds no price. Name the right one with --price.')

    columns = {name: infer_column(name, sample[name], _distinct_share(table[name])) for name in table.names}
    blank = {name for name, written in zip(columns, table.header, strict=True) if not written.strip()}
    columns = {name: column for name, column in columns.items() if name not in blank or column.note != UNFILLED}
    dates = [name for name, column in columns.items() if column.type == "date" and name != price]
    date = named(table, date, "--date") if date else choose_date(sample, dates)
    currency = currency_column(sample)
    sale_id = named(table, sale_id, "--id") if sale_id else Names(columns).find("sale_id")
    prediction_id = Names(columns).find("prediction_id")
    for name, column in columns.items():
        if name in (currency, prediction_id):
            columns[name] = Column(type="ignore", note=NOT_OF_THE_ITEM)
        elif keywords.is_sale_id(name) and _distinct_share(table[name]) > 0.5 and name not in dates:
            columns[name] = Column(type="ignore", note="a row id")
        elif column.type == "date":
            columns[name] = Column(type="date", show=not keywords.PERSON(name) and "birth" not in name.casefold())
    for role, column in ((date, Column(type="date")), (sale_id, LABEL), (price, Column(type="number"))):
        if role:
            columns[role] = column
    spec = Spec.from_dict({"price": price, "date": date, "sale_id": sale_id, "columns": columns})

    written = _provisional(sample, spec)
    items = parse_items(sample, written.fields, {name: name for name in columns}).items
    prices = parse_cells(sample[price], SaleRules(written).price).by_row(np.float64)
    described = {name: spec.columns[name] for name in spec.item_fields}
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
    filled = [rows for cell, rows in counted(cells) if not is_empty(cell)]
    return len(filled) / max(1, sum(filled))


def _provisional(sample: Table, spec: Spec) -> Spec:
    """Where a column is ambiguous, either reading serves to choose features."""
    columns = dict(spec.columns)
    clues = gather_clues(sample, columns, {name: name for name in columns})
    while True:
        try:
            return Spec.from_dict(spec.to_dict() | {"columns": settle(columns, clues, no_warning, spec.price)})
        except Ambiguous as error:
            name = error.field or ""
            columns[name] = columns[name].model_copy(update={"decimal": ".", "order": clues.pop(name).orders()[0]})
