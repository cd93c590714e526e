"""A file's columns matched to the spec's, and parsed into items."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from features.columns import Column, plain_name
from features.errors import BadInput
from features.items import Items, column_array
from features.spec import Spec, did_you_mean
from features.values import parser
from features.values.reader import aliases, no_usable_field
from ingest.conventions import Ambiguous, Evidence, filled_in, observe, settle
from ingest.files.reading import read_tables
from ingest.files.source import Source
from ingest.files.table import EMPTY, TOTAL, Cells, Table

PART = 50_000  # rows in memory at a time


@dataclass(frozen=True)
class Parsed:
    values: list[Any]  # of each distinct cell; None where it is missing or unreadable
    problems: dict[int, str]  # by row


def parse_cells(cells: Cells, parse: Callable[[Any], Any]) -> Parsed:
    values, problems = [], {}
    for cell in cells.distinct:
        try:
            values.append(parse(cell))
        except BadInput as error:
            problems[len(values)] = str(error)
            values.append(None)
    rows = np.flatnonzero(np.isin(cells.codes, list(problems))).tolist() if problems else []
    return Parsed(values, {row: problems[cells.codes[row]] for row in rows})


def known_to(spec: Spec) -> set[str]:
    return {plain_name(name) for name in (*spec.columns, *aliases(spec))}


def without_accents(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name) if not "\u0300" <= c <= "\u036f")


def match_columns(names: Collection[str], spec: Spec) -> dict[str, str]:
    """The file's name for each column of the spec that it has."""
    wanted = [*((name, name) for name in spec.columns), *aliases(spec).items()]
    matched: dict[str, str] = {}
    for key in (plain_name, lambda name: plain_name(without_accents(name))):
        free = {key(name): name for name in names if name not in matched.values()}
        for spelling, name in wanted:
            if name not in matched and key(spelling) in free:
                matched[name] = free.pop(key(spelling))
    return matched


def parse_items(
    table: Table, columns: Mapping[str, Column], matched: Mapping[str, str]
) -> tuple[Items, dict[int, str]]:
    """The items, and what is wrong with each row that has a value that cannot be read."""
    arrays = {}
    problems: dict[int, str] = {}
    for name, column in columns.items():
        cells = table.columns[matched[name]] if name in matched else Cells([None], np.zeros(len(table), np.int32))
        parsed = parse_cells(cells, parser(name, column))
        arrays[name] = column_array(column, parsed.values)[cells.codes]
        problems |= parsed.problems
    return Items(arrays, len(table)), problems


class ItemFile:
    """A file of items. It is read twice, since a convention is decided from all of a column's values."""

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
        evidence: dict[str, Evidence] = {}
        for part, table in enumerate(read_tables(source, known_to(spec), PART)):
            if part == 0:
                self._matched = self._match(table, also_accepted)
            observe(table.without(table.faults), spec.fields, self._matched, evidence)
            for name, cells in table.columns.items():
                self.types[name] |= {type(cell) for cell in cells.distinct if cell is not None and cell != ""}
        self._only = table if part == 0 else None
        try:
            self._columns = settle(spec.fields, evidence, source.warn)
        except Ambiguous:
            self._columns = settle(filled_in(spec.fields, (edited() or spec).columns), evidence, source.warn)

    def _match(self, table: Table, also_accepted: Iterable[str]) -> dict[str, str]:
        spec, matched = self._spec, match_columns(table.columns, self._spec)
        if not any(name in matched for name in spec.fields if name != spec.date):
            found, wanted = ", ".join(table.columns), ", ".join(spec.fields)
            raise BadInput(f"{table.name} has none of the model's columns ({wanted}). It has: {found[:300]}.")
        accepted = {plain_name(name) for name in (*also_accepted, *matched.values())}
        unknown = [name for name in table.columns if plain_name(name) not in accepted]
        for name in spec.inputs:
            if name not in matched:
                self._source.warn(
                    f'{table.name} has no column "{name}", so it is missing for every row.{did_you_mean(name, unknown)}'
                )
        return matched

    def __iter__(self) -> Iterator[tuple[Table, Items, dict[int, str]]]:
        """Each part of the file, its items, and the reason for each row that is no usable item."""
        spec, source = self._spec, self._source
        again = read_tables(Source(source.path, source.sheet, source.encoding), known_to(spec), PART)
        for table in [self._only] if self._only else again:
            items, problems = parse_items(table, self._columns, self._matched)
            bare = np.logical_and.reduce([items.missing(name) for name in spec.fields if name != spec.date])
            yield (
                table,
                items,
                dict.fromkeys(np.flatnonzero(bare).tolist(), str(no_usable_field(spec))) | problems | table.faults,
            )


def read_items(
    path: Path, spec: Spec, also_accepted: Iterable[str] = (), warn: Callable[[str], None] = lambda text: None
) -> Items:
    """The rows of a file that the service would accept as items."""
    parts, refused = [], []
    for table, items, problems in ItemFile(Source(path, warn=warn), spec, also_accepted):
        parts.append(items.take(np.delete(np.arange(len(items)), list(problems))))
        refused += [
            f"line {table.lines[row]}: {why}" for row, why in sorted(problems.items()) if why not in (EMPTY, TOTAL)
        ]
    if refused and not any(parts):
        raise BadInput(f"{path.name} has no row that can be read. The first is {refused[0]}")
    if refused:
        warn(f"{len(refused):,} rows of {path.name} were left out. The first is {refused[0]}")
    return Items.join(parts)
