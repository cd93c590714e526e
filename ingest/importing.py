"""Files of sales into the store: all of them, or nothing."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from xxhash import xxh32_hexdigest

from features.errors import BadInput
from features.names import Names, did_you_mean
from features.spec import Spec
from features.values.numbers import is_in_unit
from features.values.parsers import quoted
from features.values.sales import as_sales
from ingest.conventions import Ambiguous
from ingest.files.reading import read_table
from ingest.files.source import Source, Warn
from ingest.files.table import EMPTY, Table, distinct, is_empty
from ingest.files.writing import write_frames
from ingest.inference import infer_spec
from ingest.inference.roles import USUAL_NAMES, named, plausible_prices
from ingest.inference.types import CONSTANT, UNFILLED
from ingest.item_rows import match_columns, names_of
from ingest.sale_rows import SaleRows, sale_rows
from ingest.spec_file import amend_spec, find_spec, write_spec
from pricing.units import ENOUGH_TO_JUDGE, wrong_unit
from store import registry
from store.database import Database
from store.sales import Batch, add_files, load_sales
from store.specs import last_spec

SET_ASIDE = "goingrate-set-aside"  # the folder, beside the spec, for rows that are not sales


@dataclass(frozen=True)
class ImportedFile:
    file: str
    import_id: int
    rows: int
    added: int
    unchanged: int
    corrected: int
    withdrawn: int
    set_aside: dict[str, int]  # rows, by reason
    set_aside_file: str | None


@dataclass(frozen=True)
class Imported:
    added: int
    unchanged: int
    corrected: int
    withdrawn: int
    set_aside: int
    price_column: str
    date_column: str | None
    currency: str | None
    files: list[ImportedFile]
    new_spec: str | None  # its path, if this import wrote it
    notes: dict[str, str]  # on the columns of a new spec that need a look
    warnings: list[str]


def init_spec(spec_path: Path, source: Source, price: str | None = None, date: str | None = None) -> Spec:
    if spec_path.exists():
        raise BadInput(f"{spec_path} already exists. Edit it, or delete it to start again.")
    table, rows = _read(source, None, spec_path, price, date, lambda: None)
    write_spec(rows.spec, spec_path, _heading(table))
    return rows.spec


def column_notes(spec: Spec) -> dict[str, str]:
    noted = {name: column for name, column in spec.columns.items() if column.note}
    return {name: f"{'left out: ' * (column.type == 'ignore')}{column.note}" for name, column in noted.items()}


def import_files(
    database: Database,
    spec_path: Path,
    paths: Sequence[Path],
    price: str | None = None,
    date: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Imported:
    def usual_price() -> float | None:
        prices = load_sales(database, spec, newest=ENOUGH_TO_JUDGE).prices if spec else ()
        return float(np.median(prices)) if len(prices) else None

    warnings: list[str] = []
    spec = before = _with_stored_currency(find_spec(spec_path, database), database)
    read = []
    for path in paths:
        table, rows = _read(Source(path, sheet, encoding, warnings.append), spec, spec_path, price, date, usual_price)
        read.append((table, rows))
        spec = rows.spec
    if spec is None:
        raise BadInput("Name a file of sales to import.")
    saved = [_save_set_aside(table, rows, spec_path.parent / SET_ASIDE) for table, rows in read]
    if before is None:
        write_spec(spec, spec_path, _heading(read[0][0]))
    elif spec_path.exists() and (spec.columns, spec.currency) != (before.columns, before.currency):
        amend_spec(spec_path, before, spec)
    added = add_files(database, [Batch(rows.sales(), table.name, rows.complete) for table, rows in read], spec)

    files = []
    for (table, rows), counts, saved_as in zip(read, added, saved, strict=True):
        reasons = dict(Counter(rows.set_aside.values()).most_common())
        files.append(
            ImportedFile(table.name, rows=len(table), set_aside=reasons, set_aside_file=saved_as, **asdict(counts))
        )
        if counts.added and (problem := _wrong_unit(database, rows)):
            warnings.append(
                f"{table.name}: {problem} If so, take it back with: goingrate imports undo {counts.import_id}"
            )
    totals = {
        name: sum(getattr(file, name) for file in files) for name in ("added", "unchanged", "corrected", "withdrawn")
    }
    return Imported(
        **totals,
        set_aside=sum(len(rows.set_aside) for _, rows in read),
        price_column=spec.price,
        date_column=spec.date,
        currency=spec.currency,
        files=files,
        new_spec=None if before else str(spec_path),
        notes={} if before else column_notes(spec),
        warnings=warnings,
    )


def _with_stored_currency(spec: Spec | None, database: Database) -> Spec | None:
    """A spec written anew does not change the currency of the sales that are stored."""
    stored = last_spec(database)
    if not (spec and stored and stored.currency) or spec.currency == stored.currency:
        return spec
    if spec.currency is None:
        return Spec.from_dict(spec.to_dict() | {"currency": stored.currency})
    fits = is_in_unit(spec.currency, stored.currency) or is_in_unit(stored.currency, spec.currency)
    if not fits and len(load_sales(database, spec, newest=1)):
        raise BadInput(f"The spec has the currency {spec.currency}, but the stored sales are in {stored.currency}.")
    return spec


def _heading(table: Table) -> str:
    return f"Inferred from {quoted(table.name)}. It works as it is. After an edit, run: goingrate train"


def _read(
    source: Source,
    spec: Spec | None,
    spec_path: Path,
    price: str | None,
    date: str | None,
    usual_price: Callable[[], float | None],
) -> tuple[Table, SaleRows]:
    table = read_table(source, Names([*(names_of(spec) if spec else USUAL_NAMES), *filter(None, (price, date))]))
    if len(table.faults) == len(table):
        raise BadInput(f"{table.name} has no sales. Line {table.line(0)}: {table.faults[0]}.")
    using = spec or infer_spec(table.without(table.faults), price, date)
    try:
        rows = sale_rows(table, using, _match(table, using, price, date, source.warn), source.warn, usual_price)
    except Ambiguous as error:
        if spec is None:  # so that there is a line to set
            write_spec(using, spec_path, _heading(table))
        raise BadInput(
            f"{str(error).removesuffix('the spec.')}{spec_path}, then import the file.", error.field
        ) from error
    if not len(rows):
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in Counter(rows.set_aside.values()).most_common())
        raise BadInput(f"{table.name} has no row that is a sale: {reasons}.")
    return table, rows


def _match(table: Table, spec: Spec, price: str | None, date: str | None, warn: Warn) -> dict[str, str]:
    matched = match_columns(table, spec)
    if spec.date is None and "sold_at" not in spec.columns:
        matched.pop("sold_at", None)
    for option, given, name in (("--price", price, spec.price), ("--date", date, spec.date)):
        theirs = named(table, given, option) if given else None
        if theirs and theirs != matched.get(name or ""):
            if name is None or any(theirs == matched.get(other) for other in spec.columns):
                setting = f"{option[2:]} = {quoted(name)}" if name else "no date"
                raise BadInput(f"{option} names {quoted(theirs)}, but this market's spec has {setting}. Edit the spec.")
            matched[name] = theirs
        if name and name not in matched:
            hint = did_you_mean(name, table.names)
            raise BadInput(
                f"{table.name} has no column {quoted(name)}.{hint} Name it with {option} if it is called otherwise."
            )
    listed = {*matched.values(), Names(table.names).find("prediction_id")}
    new = [name for name in table.names if name not in listed and not all(map(is_empty, distinct(table[name])))]
    if new and not price and (rivals := [name for name in plausible_prices(table) if name in new]):
        both = f"{quoted(matched[spec.price])} and {quoted(rivals[0])}"
        raise BadInput(f"{table.name}: {both} could each be the sale price. Name the right one with --price.")
    for name in [name for name in spec.fields if name not in matched]:
        warn(f"{table.name} has no column {quoted(name)}, so it is missing for these sales.{did_you_mean(name, new)}")
    for name, column in spec.columns.items():
        was_idle = column.type == "ignore" and column.note in (UNFILLED, CONSTANT) and name in matched
        if was_idle and sum(not is_empty(cell) for cell in distinct(table[matched[name]])) > 1:
            warn(f"{quoted(name)} is ignored as {column.note}, but varies in {table.name}. Give it a type to store it.")
    if new:
        warn(
            f"{table.name}: the spec does not list {', '.join(map(quoted, new))}, so it is not stored. "
            "Add it there and import again. Rows without a sale_id do not match stored sales that came "
            "without that column."
        )
    return matched


def _save_set_aside(table: Table, rows: SaleRows, folder: Path) -> str | None:
    listed = np.array(sorted(row for row, reason in rows.set_aside.items() if reason != EMPTY), dtype=np.int64)
    if not len(listed):
        return None
    aside = table.take(listed)
    folder.mkdir(exist_ok=True)
    # Named by its content and never written twice, so that no import overwrites rows that the user is correcting.
    content = xxh32_hexdigest(ascii([aside.frame.index.tolist(), *(distinct(aside[n]) for n in aside.names)]).encode())
    path = folder / f"{Path(table.name).stem[:50]}-{content}.csv"
    if not path.exists():
        # Under blank names, which no column of a table has.
        front = {"": aside.frame.index, " ": pd.Index([rows.set_aside[row] for row in listed.tolist()])}
        write_frames(path, ["line", "reason", *table.header], [aside.frame.assign(**front)[[*front, *aside.names]]])
    return str(path)


def _wrong_unit(database: Database, rows: SaleRows) -> str | None:
    if (version := registry.status(database).live_version) is None:
        return None
    try:
        model = registry.load_model(database, version)
    except registry.Damaged as error:
        return f"Its prices could not be compared with the live model's. {error} They may be in another unit."
    sample = list(rows.sales(step=max(1, len(rows) // ENOUGH_TO_JUDGE)))
    wrong = wrong_unit(model, as_sales(model.spec, sample))
    return wrong and wrong.sentence
