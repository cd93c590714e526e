"""A file's cells in a pandas DataFrame.

A cell is text as it was typed, or the number, date or flag that the format declared it to be. Each column is
categorical, so that each distinct value is held once and parsed once.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from itertools import count, islice
from typing import Any, NamedTuple, Self, TypeAlias
from uuid import UUID

import numpy as np
import pandas as pd

from features.errors import BadInput
from features.items import Array
from features.names import plain_name
from features.values.numbers import read_number

MOST_COLUMNS = 1_000
ROWS_AT_ONCE = 512  # turned into columns, or back; so few stay in the processor's cache
EMPTY, TOTAL = "empty row", "totals row"

Cells: TypeAlias = "pd.Categorical[Any]"
Record = tuple[int, Sequence[Any]]  # the line on which a row starts, and its cells
_SUMS = "total[se]?|totaal|sum|summe|gesamt|suma|razem|итого|всего|合计|合計|average|mean"
_TOTAL = re.compile(rf"\W*((grand|sub)[ -]?)?({_SUMS})\b.{{0,20}}", re.I)


class Layout(NamedTuple):
    """Where a table stands in its file, and how that is written. A format sets only what it has."""

    header_line: int = 0
    first_column: int = 0
    separator: str | None = None
    is_spaced: bool = False  # a space follows each separator
    encoding: str | None = None
    sheet: str | None = None
    like_sheets: tuple[str, ...] = ()  # in order, this one and the others that have many of the expected columns


class Records(NamedTuple):
    header: list[str]
    rows: Iterator[Record]
    layout: Layout = Layout()


class Faulty(list[Any]):
    """The cells of a row that cannot be trusted."""

    def __init__(self, cells: Iterable[Any], reason: str) -> None:
        super().__init__(cells)
        self.reason = reason


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]  # as written; the frame has the same names made unique
    frame: pd.DataFrame  # its index is the line of each row
    faults: dict[int, str] = field(default_factory=dict)  # the positions of the rows that hold no item, and why
    layout: Layout = field(default_factory=Layout)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, name: str) -> Cells:
        cells: Cells = self.frame[name].array
        return cells

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def line(self, row: int) -> int:
        return int(self.frame.index[row])

    def row(self, row: int) -> list[Any]:
        return [None if pd.isna(cell) else cell for cell in (self[name][row] for name in self.names)]

    def without(self, rows: Iterable[int]) -> Self:
        kept = np.delete(np.arange(len(self)), list(rows))
        return self if len(kept) == len(self) else self.take(kept)

    def replacing(self, columns: Mapping[str, Cells]) -> Self:
        frame = self.frame.copy(deep=False)
        for name, cells in columns.items():
            frame[name] = cells
        return replace(self, frame=frame)

    def take(self, rows: Array) -> Self:
        columns = {name: self[name].take(rows).remove_unused_categories() for name in self.names}
        return replace(self, frame=pd.DataFrame(columns, self.frame.index[rows]), faults={})


class _CellsBuilder:
    """Codes values as they are read. `pandas.factorize` costs `predict` its target time, and ends text at a NUL."""

    def __init__(self) -> None:
        self._code_of: defaultdict[Any, int] = defaultdict(count().__next__, {None: -1})
        self._codes: list[int] = []

    def add(self, values: Iterable[Any]) -> None:
        self._codes += map(self._code_of.__getitem__, values)

    def build(self) -> Cells:
        return _from_codes(np.array(self._codes, np.int32), list(self._code_of)[1:])


def as_cells(values: Iterable[Any]) -> Cells:
    builder = _CellsBuilder()
    builder.add(values)
    return builder.build()


def _from_codes(codes: Array, values: Sequence[Any]) -> Cells:
    return pd.Categorical.from_codes(codes, pd.Index(values, dtype=object), validate=False)


def distinct(cells: Cells) -> list[Any]:
    """Each value once, in the order of its code. A missing one is None, and comes last, where its code of -1 points."""
    return [*cells.categories.tolist(), *[None] * bool(cells.isna().any())]


def counted(cells: Cells) -> list[tuple[Any, int]]:
    """Each of the `distinct` values, with its number of rows."""
    values = distinct(cells)
    rows = np.bincount(cells.codes.astype(np.int64) % max(len(values), 1), minlength=len(values))
    return list(zip(values, rows.tolist(), strict=True))


def map_cells(cells: Cells, function: Callable[[Any], Any], dtype: Any = object) -> Array:
    """(rows,) with one call for each distinct value."""
    return np.asarray(np.fromiter(map(function, distinct(cells)), dtype)[cells.codes])


def are_empty(cells: Cells) -> Array:
    """(rows,)"""
    return map_cells(cells, is_empty, bool)


def converted(cells: Cells, convert: Callable[[Any], Any]) -> Cells:
    values = distinct(cells)
    new = list(map(convert, values))
    return cells if new == values else as_cells(new).take(cells.codes)


def plain_cell(cell: Any) -> Any:
    """Lists and objects become their JSON text, so that every cell is one hashable value."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, datetime):  # pandas has a class of its own
        return datetime.combine(cell.date(), cell.timetz())
    if isinstance(cell, Decimal):  # a whole one may be an id, of more digits than a float holds
        cell = int(cell) if cell.is_finite() and cell == int(cell) else float(cell)
    return None if cell != cell else str(cell) if isinstance(cell, UUID) else cell


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_words(cell: object) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell)) and read_number(cell.strip()) is None


def build_table(
    name: str, header: Sequence[str], records: Iterator[Record], clean: Callable[[Any], Any] | None = None
) -> Table:
    """`clean` is applied to each distinct cell."""
    if len(header) > MOST_COLUMNS:
        raise BadInput(f"{name} has {len(header):,} columns; the limit is {MOST_COLUMNS:,}.")
    builders = {label: _CellsBuilder() for label in unique_names(header)}
    lines: list[int] = []
    faults: dict[int, str] = {}
    while block := list(islice(records, ROWS_AT_ONCE)):
        starts, rows = zip(*block, strict=True)
        if Faulty in set(map(type, rows)):
            faults |= {at: row.reason for at, row in enumerate(rows, len(lines)) if isinstance(row, Faulty)}
        lines += starts
        for builder, cells in zip(builders.values(), zip(*rows, strict=True), strict=True):
            builder.add(cells)
    columns = {
        label: converted(builder.build(), clean) if clean else builder.build() for label, builder in builders.items()
    }
    return Table(name, header, pd.DataFrame(columns, np.array(lines, np.int64)), faults)


def unique_names(header: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for position, written in enumerate(header, 1):
        printable = "".join(c for c in written if c.isprintable() or c.isspace())
        name = stem = " ".join(printable.split()) or f"column {position}"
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
    for cells in map(table.__getitem__, table.names):
        if len(empty):
            empty = empty[are_empty(cells)[empty]]
        labels = [code for code, cell in enumerate(distinct(cells)) if type(cell) is str and _TOTAL.fullmatch(cell)]
        for code in labels[:100]:
            rows = np.flatnonzero(cells.codes == code).tolist()
            totals += rows * all(_sums_up(table, row) for row in rows)
    return replace(table, faults=table.faults | dict.fromkeys(empty.tolist(), EMPTY) | dict.fromkeys(totals, TOTAL))


def _sums_up(table: Table, row: int) -> bool:
    """A brand may be called Total and a condition Average, but then some row with that label says more."""
    cells = table.row(row)
    empty = sum(map(is_empty, cells))
    return sum(map(is_words, cells)) == 1 and (empty >= len(cells) / 3 or row >= len(table) - 3)
