"""A file's rows as items: its columns matched to the spec's, and parsed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.items import Array, Items, column_array
from features.names import Names
from features.spec import QUERY, Spec
from features.values.parsers import parser
from features.values.readers import aliases
from ingest.files.table import Cells, Table, as_cells, distinct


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
    unreadable: dict[str, dict[int, str]]  # by field and row, why a value is missing though its cell is not empty

    @property
    def errors(self) -> dict[int, str]:
        """One for each row that has a value that cannot be read."""
        return {row: error for errors in self.unreadable.values() for row, error in errors.items()}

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
    return [*spec.columns, *aliases(spec), *[QUERY] * spec.takes_query]


def match_columns(table: Table, spec: Spec) -> dict[str, str]:
    """The table's name for each column of the spec that it has."""
    matched = Names(names_of(spec)).match(table.names)
    by_alias = {name: matched.pop(alias) for alias, name in aliases(spec).items() if alias in matched}
    return by_alias | matched


def parse_items(table: Table, columns: Mapping[str, Column], matched: Mapping[str, str]) -> ItemRows:
    arrays, unreadable = {}, {}
    for name, column in columns.items():
        cells = table[matched[name]] if name in matched else as_cells([None] * len(table))
        parsed = parse_cells(cells, parser(name, column))
        arrays[name] = column_array(column, parsed.values)[parsed.codes]
        unreadable[name] = {row: str(error) for row, error in parsed.errors.items()}
    return ItemRows(table, Items(arrays, len(table)), {}, unreadable)
