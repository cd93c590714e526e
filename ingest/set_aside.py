"""The files that keep the rows which were not sales, without their customers, for their owner alone to read."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from xxhash import xxh32_hexdigest

from features.names import Names
from features.spec import Spec
from ingest.conditions import Fields, digest_of
from ingest.files.reading import read_table
from ingest.files.source import Source
from ingest.files.table import EMPTY, Table, as_cells, distinct
from ingest.files.writing import write_frames
from ingest.inference.people import is_personal
from store.database import Database
from store.erasure import conditions_erased

FOLDER = "goingrate-set-aside"  # beside the spec


def worth_keeping(table: Table, reasons: Mapping[int, str], spec: Spec, database: Database) -> dict[int, str]:
    """The `reasons`, which are by row of the table, but for rows that are empty or that an erasure has described."""
    fields, erased = Fields(spec), conditions_erased(database)

    def was_erased(row: int) -> bool:
        sale = fields.by_key(_cells(table, row))
        return any(digest_of(fields.meanings(sale, keys)) in digests for keys, digests in erased.items())

    return {row: reason for row, reason in reasons.items() if reason != EMPTY and not (erased and was_erased(row))}


def save_set_aside(table: Table, reasons: Mapping[int, str], spec: Spec, spec_path: Path) -> str | None:
    """Returns the path of the file, if there are any rows to keep."""
    listed = np.array(sorted(reasons), dtype=np.int64)
    if not len(listed):
        return None
    aside, folder = table.take(listed), spec_path.parent / FOLDER
    people = [
        theirs for name, theirs in Names(spec.columns).match(table.names).items() if is_personal(spec.columns[name])
    ]
    aside = aside.replacing(dict.fromkeys(people, as_cells([None] * len(aside))))
    folder.mkdir(0o700, exist_ok=True)
    # Named by its content and never written twice, so that no import overwrites rows that the user is correcting.
    content = xxh32_hexdigest(ascii([aside.frame.index.tolist(), *(distinct(aside[n]) for n in aside.names)]).encode())
    path = folder / f"{Path(table.name).stem[:50]}-{content}.csv"
    if not path.exists():
        # Under blank names, which no column of a table has.
        front = {"": aside.frame.index, " ": pd.Index([reasons[row] for row in listed.tolist()])}
        frame = aside.frame.assign(**front)[[*front, *aside.names]]
        write_frames(path, ["line", "reason", *table.header], [frame], mode=0o600)
    return str(path)


def find_set_aside(spec_path: Path, is_wanted: Callable[[dict[str, object]], bool]) -> dict[Path, list[int]]:
    """In each file, the rows that pass a test of their cells by column name."""
    found = {}
    for path in sorted((spec_path.parent / FOLDER).glob("*.csv")):
        table = _read(path)
        found[path] = [row for row in range(len(table)) if is_wanted(_cells(table, row))]
    return {path: rows for path, rows in found.items() if rows}


def remove_set_aside(found: Mapping[Path, list[int]]) -> None:
    for path, rows in found.items():
        if len(left := _read(path).without(rows)):
            write_frames(path, left.header, [left.frame])
        else:
            path.unlink()


def _read(path: Path) -> Table:
    return read_table(Source(path), Names(["line", "reason"]))


def _cells(table: Table, row: int) -> dict[str, object]:
    return dict(zip(table.names, table.row(row), strict=True))
