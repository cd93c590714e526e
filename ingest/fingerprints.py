"""What a source row is known by when it has no sale id.

The fingerprint covers every column, and depends on neither their order and spelling, nor the file's format and
conventions, nor the types in the spec. Stored sales are matched by it, so it must stay as it is.
"""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from features.columns import Column
from features.items import Array, normalise_label
from features.names import plain_name
from features.values.currencies import currency_of
from features.values.dates import read_date
from features.values.numbers import read_number, unit_key
from features.values.parsers import LARGEST, is_blank
from ingest.files.table import Cells, distinct

_DATE_LIKE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d")
_STIR = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(columns: Mapping[str, tuple[Cells, Column]], size: int) -> Array:
    """Each column comes with the conventions to read it by."""
    total = np.zeros(size, np.uint64)
    for name, (cells, column) in columns.items():
        keys = np.fromiter((_key(cell, column) for cell in distinct(cells)), np.uint64)
        mixed = keys ^ np.uint64(xxh3_64_intdigest(plain_name(name).encode(errors="replace")))
        for _ in range(3):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * _STIR
        total += np.where(keys == 0, np.uint64(0), mixed)[cells.codes]
    return total >> np.uint64(1)


def _key(cell: Any, column: Column) -> int:
    return 0 if is_blank(cell) else xxh3_64_intdigest(_meaning(cell, column).encode(errors="replace"))


def _meaning(cell: Any, column: Column) -> str:
    text = cell.strip() if isinstance(cell, str) else None
    may_be_date = column.type == "date" or isinstance(cell, date) or (text and _DATE_LIKE.match(text))
    if may_be_date and (readings := read_date(cell)):
        return f"day {readings.get(column.order or '', min(readings.values()))}"
    if text is None:
        return repr(cell + 0.0) if type(cell) in (int, float) and abs(cell) < LARGEST else normalise_label(str(cell))
    written = read_number(text) if column.type == "number" or not text[0].isalpha() else None
    if written and written.is_plain:
        return repr(written.point)
    if written and len(text) < 30:
        number = written.comma if written.point is None or (column.decimal == "," and written.comma) else written.point
        if number is not None and abs(number) < LARGEST:
            return repr(number) + (unit_key(written.unit) if written.unit and not currency_of(written.unit) else "")
    return normalise_label(text)
