"""Every stored sale, as a file that imports back unchanged."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from features.columns import plain_name
from features.spec import Spec
from features.values.dates import iso
from features.values.numbers import plain_number
from features.values.sales import stored_columns
from ingest.files.table import Record, build_table, plain_cell
from ingest.files.writing import check_target, write_tables
from store.database import Database
from store.sales import stored_rows


def export_sales(database: Database, spec: Spec, target: Path) -> int:
    """Returns the number of sales."""
    check_target(target)
    sale_id = spec.sale_id or "sale_id"
    optional = [name for name in (sale_id, "prediction_id") if plain_name(name) not in map(plain_name, spec.columns)]
    header = [*spec.columns, *optional]
    keys = list(map(plain_name, header))
    price, date, own_id = plain_name(spec.price), plain_name(spec.date or ""), plain_name(sale_id)

    def records() -> Iterator[Record]:
        days: dict[float | None, str | None] = {None: None}
        for line, sale in enumerate(stored_rows(database), 2):
            if sale.day is not None and sale.day not in days:
                days[sale.day] = iso(sale.day)
            apart = {
                price: plain_number(sale.price),
                date: days[sale.day],
                own_id: sale.sale_id,
                "predictionid": sale.prediction_id,
            }
            row = list(map((sale.values | {key: value for key, value in apart.items() if value}).get, keys))
            yield line, list(map(plain_cell, row)) if list in map(type, row) else row

    table = build_table(target.name, header, records())
    always = {*stored_columns(spec), spec.price, spec.date, spec.sale_id}
    pairs = zip(header, table.columns.values(), strict=True)
    columns = {
        name: cells for name, cells in pairs if name in always or any(cell is not None for cell in cells.distinct)
    }
    write_tables(target, [replace(table, header=list(columns), columns=columns)])
    return len(table)
