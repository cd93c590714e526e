"""A file's rows as items: its columns matched to the spec's, and parsed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.items import Array, Items, column_array
from features.names import Names, did_you_mean
from features.spec import Spec
from features.values.parsers import parser
from features.values.readers import aliases, no_usable_field
from ingest.conventions import Ambiguous, Clues, filled_in, gather_clues, settle
from ingest.files.reading import read_tables
from ingest.files.source import Source, Warn, no_warning
from ingest.files.table import EMPTY, TOTAL, Cells, Table, as_cells, distinct

PART = 50_000  # rows in memory at a time


class Parsed(NamedTuple):
    values: list[Any]  # of each distinct cell; None where it is missing or unreadable
    codes: Array  # (rows,) positions in `values`
    errors: dict[int, BadInput]  # by row

    def by_row(self, dtype: Any = object) -> Array:
        return np.asarray(np.fromiter(self.values, object).astype(dtype)[self.codes])


class ItemRows(NamedTuple):
    table: Table
    items: Items  # one for each row
    problems: dict[int, str]  # the rows that hold no usable item, and why

    @property
    def usable(self) -> Array:
        return np.delete(np.arange(len(self.table)), list(self.problems))

    def describe(self, row: int) -> str:
        return f"line {self.table.line(row)}: {self.problems[row]}"


def parse_cells(cells: Cells, parse: Callable[[Any], Any]) -> Parsed:
    values, errors = [], {}
    for cell in distinct(cells):
        try:
            values.append(parse(cell))
        except BadInput as error:
            errors[len(values)] = error.with_traceback(None)
            values.append(None)
    codes = cells.codes.astype(np.int32) % max(len(values), 1)
    rows = np.flatnonzero(np.isin(codes, list(errors))).tolist() if errors else []
    return Parsed(values, codes, {row: errors[codes[row]] for row in rows})


def names_of(spec: Spec) -> list[str]:
    return [*spec.columns, *aliases(spec)]


def match_columns(table: Table, spec: Spec) -> dict[str, str]:
    """The table's name for each column of the spec that it has."""
    matched = Names(names_of(spec)).match(table.names)
    by_alias = {name: matched.pop(alias) for alias, name in aliases(spec).items() if alias in matched}
    return by_alias | matched


def parse_items(table: Table, columns: Mapping[str, Column], matched: Mapping[str, str]) -> ItemRows:
    arrays, problems = {}, dict[int, str]()
    for name, column in columns.items():
        cells = table[matched[name]] if name in matched else as_cells([None] * len(table))
        parsed = parse_cells(cells, parser(name, column))
        arrays[name] = column_array(column, parsed.values)[parsed.codes]
        problems |= {row: str(error) for row, error in parsed.errors.items()}
    return ItemRows(table, Items(arrays, len(table)), problems)


class ItemFile:
    """A file of items, in parts. It is read twice, since a convention is decided from all of a column's values."""

    def __init__(
        self,
        source: Source,
        spec: Spec,
        also_accepted: Iterable[str] = (),
        edited: Callable[[], Spec | None] = lambda: None,
    ) -> None:
        """`edited` gives the spec as it is now, in case it settles a column that the model's spec leaves ambiguous."""
        self._source, self._spec = source, spec
        self.types: defaultdict[str, set[type]] = defaultdict(set)  # of the cells in each of the file's columns
        clues: dict[str, Clues] = {}
        for part, table in enumerate(read_tables(source, Names(names_of(spec)), PART)):
            if part == 0:
                self.header, self._matched = table.header, self._match(table, also_accepted)
            gather_clues(table.without(table.faults), spec.fields, self._matched, clues)
            for name in table.names:
                self.types[name] |= {type(cell) for cell in distinct(table[name]) if cell is not None and cell != ""}
        self._only_part = table if part == 0 else None
        try:
            self._columns = settle(spec.fields, clues, source.warn)
        except Ambiguous:
            self._columns = settle(filled_in(spec.fields, (edited() or spec).columns), clues, source.warn)

    def _match(self, table: Table, also_accepted: Iterable[str]) -> dict[str, str]:
        spec, matched = self._spec, match_columns(table, self._spec)
        if not any(name in matched for name in spec.item_fields):
            found, wanted = ", ".join(table.names), ", ".join(spec.fields)
            raise BadInput(f"{table.name} has none of the model's columns ({wanted}). It has: {found[:300]}.")
        accepted = Names([*also_accepted, *matched.values()])
        unknown = [name for name in table.names if accepted.find(name) is None]
        for name in spec.inputs:
            if name not in matched:
                self._source.warn(
                    f'{table.name} has no column "{name}", so it is missing for every row.{did_you_mean(name, unknown)}'
                )
        return matched

    def __iter__(self) -> Iterator[ItemRows]:
        spec = self._spec
        again = read_tables(replace(self._source, warn=no_warning), Names(names_of(spec)), PART)
        for table in [self._only_part] if self._only_part else again:
            rows = parse_items(table, self._columns, self._matched)
            is_bare = np.logical_and.reduce([rows.items.missing(name) for name in spec.item_fields])
            bare = dict.fromkeys(np.flatnonzero(is_bare).tolist(), str(no_usable_field(spec)))
            yield rows._replace(problems=bare | rows.problems | table.faults)


def read_items(path: Path, spec: Spec, also_accepted: Iterable[str] = (), warn: Warn = no_warning) -> Items:
    """The rows of a file that the service would accept as items."""
    parts, refused = [], []
    for rows in ItemFile(Source(path, warn=warn), spec, also_accepted):
        parts.append(rows.items.take(rows.usable))
        refused += [rows.describe(row) for row, why in sorted(rows.problems.items()) if why not in (EMPTY, TOTAL)]
    if refused and not any(parts):
        raise BadInput(f"{path.name} has no row that can be read. The first is {refused[0]}")
    if refused:
        warn(f"{len(refused):,} rows of {path.name} were left out. The first is {refused[0]}")
    return Items.join(parts)
