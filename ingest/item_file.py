"""A file of items: which of its columns are which fields, and its rows in parts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.errors import BadInput
from features.items import Items
from features.names import Names
from features.spec import QUERY, Spec
from features.values.parsers import quoted
from features.values.readers import no_usable_field
from ingest.conventions import Ambiguous, Clues, filled_in, gather_clues, settle
from ingest.files.delimited import TOO_LONG
from ingest.files.reading import read_tables
from ingest.files.source import Source, Warn, no_warning
from ingest.files.table import EMPTY, TOTAL, Table
from ingest.files.writing import cell_types
from ingest.item_rows import ItemRows, match_columns, names_of, parse_items

PART = 50_000  # rows in memory at a time
Near = Callable[[Table, list[str], list[str]], dict[str, str]]  # from lacking fields and unused columns to some pairs


class ItemFile:
    """It is read twice, since a convention is decided from all of a column's values."""

    def __init__(
        self, source: Source, spec: Spec, edited: Callable[[], Spec | None] = lambda: None, near: Near | None = None
    ) -> None:
        """`edited` gives the spec as it is now, in case it settles a column that the model's spec leaves ambiguous."""
        self._source, self._spec, self.has_long_rows = source, spec, False
        self.types: defaultdict[str, set[type]] = defaultdict(set)  # of the cells in each of the file's columns
        clues: dict[str, Clues] = {}
        for part, table in enumerate(read_tables(source, Names(names_of(spec)), PART)):
            if part == 0:
                self.header, self.layout = table.header, table.layout
                self._match(table, near)
                self.decimal_mark = _decimal_mark(table)
            gather_clues(table.without(table.faults), spec.fields, self._matched, clues)
            self.has_long_rows |= TOO_LONG in table.faults.values()
            for name in table.names:
                self.types[name] |= cell_types(table[name])
        self._only_part = table if part == 0 else None
        try:
            self._columns = settle(spec.readable, clues, source.warn)
        except Ambiguous as error:
            if source.uploaded_as:
                remedy = "Write dates as 2024-01-31, and numbers without a mark for thousands."
                raise BadInput(f"{error.problem} {remedy}", error.field) from error
            self._columns = settle(filled_in(spec.readable, (edited() or spec).columns), clues, source.warn)

    def _match(self, table: Table, near: Near | None) -> None:
        spec, matched = self._spec, match_columns(table, self._spec)
        lacking = [name for name in spec.inputs if name not in matched]
        unused = [name for name in table.names if name not in matched.values()]
        self._near = near(table, lacking, unused) if near and lacking and unused else {}
        self._matched = matched | self._near
        if not any(name in self._matched for name in spec.readable if name != spec.date):
            found, wanted = ", ".join(table.names), ", ".join(spec.fields)
            raise BadInput(f"{table.name} has none of the model's columns ({wanted}). It has: {found[:300]}.")

    def notes(self, passed_over: Iterable[str] = (), names_sheet: bool = False) -> Iterator[str]:
        """On the columns: those that are not used, those taken for another, and those that it lacks."""
        spec, place = self._spec, f"{self._source.name}{f', sheet {self.layout.sheet}' * names_sheet}"
        used = {*(self._matched.get(name or "") for name in (*spec.inputs, spec.date, spec.price, QUERY)), *passed_over}
        if unused := [name for name, types in self.types.items() if name not in used and types]:
            yield f"{place}: these columns were not used: {', '.join(map(quoted, unused))}."
        if taken := [f"{quoted(theirs)} was read as {name}" for name, theirs in self._near.items()]:
            yield f"{place}: {', '.join(taken)}."
        if lacking := [quoted(name) for name in spec.inputs if name not in self._matched]:
            advice = " If another column has it, give that one this name." * bool(unused)
            yield f"{place} has no column {' or '.join(lacking)}, so it is missing unless it can be worked out.{advice}"

    def __iter__(self) -> Iterator[ItemRows]:
        spec = self._spec
        again = read_tables(replace(self._source, warn=no_warning), Names(names_of(spec)), PART)
        for table in [self._only_part] if self._only_part else again:
            rows = parse_items(table, self._columns, self._matched)
            is_bare = np.logical_and.reduce([rows.items.missing(name) for name in spec.readable if name != spec.date])
            errors, nothing = rows.errors, str(no_usable_field(spec))
            bare = {row: errors.get(row, nothing) for row in np.flatnonzero(is_bare).tolist()}
            yield rows._replace(problems=bare | table.faults)


def read_items(path: Path, spec: Spec, warn: Warn = no_warning) -> Items:
    """The rows of a file that the service would accept as items."""
    file, parts, refused = ItemFile(Source(path, warn=warn), spec), [], []
    for note in file.notes(spec.columns):
        warn(note)
    for rows in file:
        rows = rows._replace(problems=rows.errors | rows.problems)
        parts.append(rows.items.take(rows.usable))
        refused += [rows.describe(row) for row, why in sorted(rows.problems.items()) if why not in (EMPTY, TOTAL)]
    if refused and not any(parts):
        raise BadInput(f"{path.name} has no row that can be read. The first is {refused[0]}")
    if refused:
        warn(f"{len(refused):,} rows of {path.name} were left out. The first is {refused[0]}")
    return Items.join(parts)


def _decimal_mark(table: Table) -> str:
    """As any of its columns shows it. Semicolons are what programs separate by where the comma is taken."""
    if not table.layout.separator:
        return "."
    texts = [str(cell) for name in table.names for cell in table[name].categories[:200]]
    points, commas = (
        sum(bool(re.fullmatch(rf"\W*[\d {other}]+[{mark}]\d\d?\W*", text)) for text in texts)
        for mark, other in (".,", ",.")
    )
    return "," if commas > points or (table.layout.separator == ";" and not points) else "."
