"""A file's cells, held by column with each distinct value once, so that each is parsed once."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import count, islice
from typing import Any, Self

import numpy as np

from features.columns import plain_name
from features.errors import BadInput
from features.items import Array
from features.values.numbers import read_written

MOST_COLUMNS = 1_000
BLOCK = 512  # rows turned into columns at a time; small enough to stay in the processor's cache
EMPTY, TOTAL = "empty row", "totals row"

Record = tuple[int, Sequence[Any]]  # the line on which a row starts, and its cells
Rows = tuple[list[str], Iterator[Record]]  # a header, and the rows below it
_SUMS = "total[se]?|totaal|sum|summe|gesamt|suma|razem|итого|всего|合计|合計|average|mean"
_TOTAL = re.compile(rf"\W*((grand|sub)[ -]?)?({_SUMS})\b.{{0,20}}", re.I)


class Faulty(list[Any]):
    """The cells of a row that cannot be trusted."""

    def __init__(self, cells: Iterable[Any], reason: str) -> None:
        super().__init__(cells)
        self.reason = reason


def plain_cell(cell: Any) -> Any:
    """Lists and objects become their JSON text, so that every cell is one hashable value."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, datetime):  # pandas has a class of its own
        return datetime.combine(cell.date(), cell.timetz())
    return None if cell != cell else float(cell) if isinstance(cell, Decimal) else cell


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_words(cell: object) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell)) and read_written(cell.strip()) is None


@dataclass(frozen=True)
class Cells:
    """One column. A cell is text as it was typed, or the number, date or flag that the format declared it to be."""

    distinct: list[Any]
    codes: Array

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.codes, minlength=len(self.distinct)).tolist())

    def spread(self, results: Iterable[Any], dtype: Any = object) -> Array:
        """One result for each distinct value, laid out by row."""
        return np.asarray(np.fromiter(results, dtype, len(self.distinct))[self.codes])

    def map(self, function: Callable[[Any], Any], dtype: Any = object) -> Array:
        return self.spread(map(function, self.distinct), dtype)

    def take(self, rows: Array) -> Self:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return type(self)([self.distinct[code] for code in used.tolist()], codes)


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]  # as written; `columns` has the same names made unique
    columns: dict[str, Cells]
    lines: Array
    faults: dict[int, str] = field(default_factory=dict)  # the rows that hold no item, and why

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, row: int) -> list[Any]:
        return [cells.distinct[cells.codes[row]] for cells in self.columns.values()]

    def without(self, rows: Iterable[int]) -> Self:
        kept = np.delete(np.arange(len(self)), list(rows))
        return self if len(kept) == len(self) else self.take(kept)

    def take(self, rows: Array) -> Self:
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows], faults={})

    def place(self, cells: Cells, value: object) -> str:
        """Where a value first appears, as an error names it."""
        return f"{self.name}, line {self.lines[np.argmax(cells.codes == cells.distinct.index(value))]}"


def build_table(name: str, header: Sequence[str], records: Iterator[Record]) -> Table:
    if len(header) > MOST_COLUMNS:
        raise BadInput(f"{name} has {len(header):,} columns; the limit is {MOST_COLUMNS:,}.")
    indexes: list[dict[Any, int]] = [defaultdict(count().__next__) for _ in header]
    codes: list[list[int]] = [[] for _ in header]
    lines: list[int] = []
    faults: dict[int, str] = {}
    while block := list(islice(records, BLOCK)):
        starts, rows = zip(*block, strict=True)
        if Faulty in set(map(type, rows)):
            faults |= {at: row.reason for at, row in enumerate(rows, len(lines)) if isinstance(row, Faulty)}
        lines += starts
        for index, column, cells in zip(indexes, codes, zip(*rows, strict=True), strict=True):
            column += map(index.__getitem__, cells)
    parts = zip(unique_names(header), indexes, codes, strict=True)
    columns = {label: Cells(list(index), np.fromiter(column, np.int32, len(lines))) for label, index, column in parts}
    return Table(name, header, columns, np.array(lines, dtype=np.int64), faults)


def unique_names(header: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for position, written in enumerate(header, 1):
        name = stem = (
            " ".join("".join(c for c in written if c.isprintable() or c.isspace()).split()) or f"column {position}"
        )
        for repeat in count(2):
            if plain_name(name) not in names:
                break
            name = f"{stem} {repeat}"
        names[plain_name(name)] = name
    return list(names.values())


def with_non_items(table: Table) -> Table:
    """The table with its empty rows and totals rows among its faults."""
    empty = np.arange(len(table))
    totals: list[int] = []
    for cells in table.columns.values():
        if len(empty):
            empty = empty[cells.map(is_empty, bool)[empty]]
        labels = [code for code, cell in enumerate(cells.distinct) if type(cell) is str and _TOTAL.fullmatch(cell)]
        for code in labels[:100]:
            rows = np.flatnonzero(cells.codes == code).tolist()
            totals += rows * all(_sums_up(table, row) for row in rows)
    return replace(table, faults=table.faults | dict.fromkeys(empty.tolist(), EMPTY) | dict.fromkeys(totals, TOTAL))


def _sums_up(table: Table, row: int) -> bool:
    """A brand may be called Total and a condition Average, but then some row with that label says more."""
    cells = table.row(row)
    gaps = sum(map(is_empty, cells))
    return sum(map(is_words, cells)) == 1 and (gaps >= len(cells) / 3 or row >= len(table) - 3)
