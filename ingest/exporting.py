"""Every stored sale, as a file that imports back unchanged."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from features.names import Names, plain_name
from features.spec import QUERY, Spec
from features.values.dates import iso
from features.values.numbers import plain_number
from features.values.sales import stored_columns
from ingest.files.table import Record, build_table, plain_cell
from ingest.files.writing import check_target, write_frames
from store.database import Database
from store.sales import stored_rows


def export_sales(database: Database, spec: Spec, target: Path) -> int:
    """Returns the number of sales."""
    check_target(target)
    sale_id, iso_date = spec.sale_id or "sale_id", cache(iso)
    header = [
        *spec.columns,
        *(name for name in (sale_id, "prediction_id", QUERY) if Names(spec.columns).find(name) is None),
    ]
    keys = list(map(plain_name, header))
    parts = list(map(plain_name, (spec.price, spec.date or "", sale_id, "prediction_id")))

    def records() -> Iterator[Record]:
        for line, sale in enumerate(stored_rows(database), 2):
            own = (
                plain_number(sale.price),
                None if sale.day is None else iso_date(sale.day),
                sale.sale_id,
                sale.prediction_id,
            )
            row = list(
                map((sale.values | {key: value for key, value in zip(parts, own, strict=True) if value}).get, keys)
            )
            yield line, list(map(plain_cell, row)) if list in map(type, row) else row

    frame = build_table(target.name, header, records()).frame.set_axis(header, axis=1)
    always = {*stored_columns(spec), spec.price, spec.date, spec.sale_id}
    kept = [name for name in header if name in always or frame[name].notna().any()]
    write_frames(target, kept, [frame[kept]])
    return len(frame)
