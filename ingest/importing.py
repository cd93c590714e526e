"""Files or a query of sales into the store: all of them, or nothing."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from features.errors import BadInput
from features.names import Names, did_you_mean
from features.spec import Spec
from features.values.numbers import is_in_unit
from features.values.parsers import quoted
from features.values.sales import as_sales
from ingest.conventions import Ambiguous
from ingest.files.reading import read_table
from ingest.files.source import Source, Warn
from ingest.files.table import Table, distinct, is_empty
from ingest.inference.first_spec import infer_spec
from ingest.inference.following import changes, following_file, marked
from ingest.inference.price_column import choose_price, plausible_prices
from ingest.inference.roles import USUAL_NAMES, named
from ingest.inference.types import CONSTANT, UNFILLED, numbers_of
from ingest.item_rows import match_columns, names_of
from ingest.lines.sale_lines import sale_lines
from ingest.lines.statuses import is_status
from ingest.query import Query, read_query
from ingest.sale_ids import with_sale_id
from ingest.sale_rows import SaleRows, sale_rows
from ingest.same_market import (
    FEWEST_TO_JUDGE,
    other_market,
    require_own_database,
    stored_market,
    unlike_columns,
    unlike_labels,
)
from ingest.set_aside import save_set_aside, worth_keeping
from ingest.spec_file import amend_spec, find_spec, write_spec
from pricing.units import ENOUGH_TO_JUDGE, wrong_unit
from store import registry
from store.database import Database
from store.merging import Added, Batch
from store.sales import add_files, has_learned_undone, load_sales
from store.specs import last_spec


@dataclass(frozen=True)
class Choices:
    """What the user has said, where inference is not to decide."""

    price: str | None = None
    date: str | None = None
    sale_id: str | None = None
    no_id: bool = False
    sheet: str | None = None
    encoding: str | None = None
    are_same: bool | None = None  # sales that nearly match stored ones
    same_market: bool = False


class _Read(NamedTuple):
    table: Table
    rows: SaleRows


@dataclass(frozen=True)
class ImportedFile:
    file: str
    import_id: int
    rows: int
    added: int
    unchanged: int
    corrected: int
    withdrawn: int
    refunded: int
    set_aside: dict[str, int]  # rows, by reason
    set_aside_file: str | None


@dataclass(frozen=True)
class Imported:
    added: int
    unchanged: int
    corrected: int
    withdrawn: int  # earlier, and so not stored again
    refunded: int  # stored sales that these files mark as no sale, and so withdraw
    set_aside: int
    price_column: str
    date_column: str | None
    id_column: str | None
    currency: str | None
    files: list[ImportedFile]
    new_spec: str | None  # its path, if this import wrote it
    notes: dict[str, str]  # on the columns of a new spec that need a look
    spec_changes: list[str]  # in one that was there before
    warnings: list[str]


def init_spec(spec_path: Path, path: Path, choices: Choices, warn: Warn) -> Spec:
    if spec_path.exists():
        raise BadInput(f"{spec_path} already exists. Edit it, or delete it to start again.")
    spec, [lines] = _spec_for([_table(path, None, choices, warn)], None, choices)
    table, rows = _read(lines, spec, spec_path, choices, warn, lambda: None, is_new=True)
    write_spec(rows.spec, spec_path, _heading(table))
    return rows.spec


def column_notes(spec: Spec) -> dict[str, str]:
    noted = {name: column for name, column in spec.columns.items() if column.note and name != spec.sale_id}
    return {name: f"{'left out: ' * (column.type == 'ignore')}{column.note}" for name, column in noted.items()}


def import_sales(
    database: Database, spec_path: Path, sources: Sequence[Path | Query], choices: Choices | None = None
) -> Imported:
    def usual_price() -> float | None:
        prices = load_sales(database, spec, newest=ENOUGH_TO_JUDGE).prices if spec else ()
        return float(np.median(prices)) if len(prices) else None

    choices, warnings, read = choices or Choices(), list[str](), list[_Read]()
    spec = before = _with_stored_currency(find_spec(spec_path, database), database)
    if spec and not choices.same_market:
        require_own_database(spec, database)
    if not sources:
        raise BadInput("Name a file of sales to import.")
    tables = [_table(source, spec, choices, warnings.append) for source in sources]
    spec, tables = _spec_for(
        [table for table in tables if len(table) or not spec], spec, choices
    )  # a query may find none
    for table in tables:
        read.append(_read(table, spec, spec_path, choices, warnings.append, usual_price, is_new=before is None))
        spec = read[-1].rows.spec
    files = _store(database, read, before, spec_path, choices) if read else []
    for (table, rows), file in zip(read, files, strict=True):
        if file.added + file.corrected and (problem := _wrong_unit(database, rows)):
            warnings.append(
                f"{table.name}: {problem} If so, take it back with: goingrate imports undo {file.import_id}"
            )
    totals = {
        name: sum(getattr(file, name) for file in files)
        for name in ("added", "unchanged", "corrected", "withdrawn", "refunded")
    }
    return Imported(
        **totals,
        set_aside=sum(len(each.rows.set_aside) for each in read),
        price_column=spec.price,
        date_column=spec.date,
        id_column=spec.sale_id,
        currency=spec.currency,
        files=files,
        new_spec=None if before else str(spec_path),
        notes={} if before else column_notes(spec),
        spec_changes=changes(before, spec) if before and spec.inferred != before.inferred else [],
        warnings=warnings,
    )


def _store(
    database: Database, read: list[_Read], before: Spec | None, spec_path: Path, choices: Choices
) -> list[ImportedFile]:
    """The spec and the set-aside files are written once nothing more can refuse the sales."""
    spec, files = read[-1].rows.spec, list[ImportedFile]()
    stored = None if choices.same_market else stored_market(database)
    doubts = [unlike_labels(database, stored, rows) if stored else None for _, rows in read]

    def finish(added: list[Added]) -> None:
        for (table, _), counts, doubt in zip(read, added, doubts, strict=True):
            if doubt and counts.added >= FEWEST_TO_JUDGE:
                raise other_market(table.name, doubt)
        for (table, rows), counts in zip(read, added, strict=True):
            reasons = dict(Counter(rows.set_aside.values()).most_common())
            saved_as = save_set_aside(table, worth_keeping(table, rows.set_aside, spec, database), spec, spec_path)
            files.append(
                ImportedFile(table.name, rows=len(table), set_aside=reasons, set_aside_file=saved_as, **asdict(counts))
            )
        if before is None:
            write_spec(spec, spec_path, _heading(read[0].table))
        elif spec_path.exists() and spec != before:
            amend_spec(spec_path, before, spec)

    batches = [
        Batch(
            rows.sales(),
            table.name,
            rows.spec,
            rows.origin,
            choices.are_same,
            {reason: ended.sales() for reason, ended in rows.not_sold.items()},
        )
        for table, rows in read
    ]
    add_files(database, batches, finish)
    return files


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


def _table(source: Path | Query, spec: Spec | None, choices: Choices, warn: Warn) -> Table:
    if isinstance(source, Query):
        return read_query(source)
    names = [*(names_of(spec) if spec else USUAL_NAMES), *filter(None, (choices.price, choices.date, choices.sale_id))]
    return read_table(Source(source, choices.sheet, choices.encoding, warn), Names(names))


def _spec_for(tables: Sequence[Table], spec: Spec | None, choices: Choices) -> tuple[Spec, list[Table]]:
    """The spec as all the tables together show it, the largest first, and their `sale_lines`."""
    lines = list(tables)
    for at in sorted(range(len(tables)), key=lambda at: -len(tables[at])):
        table = tables[at]
        if len(table.faults) == len(table):
            why = f" Line {table.line(0)}: {table.faults[0]}." if len(table) else ""
            raise BadInput(f"{table.name} has no sales.{why}")
        if (price := _price_column(table, spec, choices)) is None:
            continue  # it is refused once its other columns are matched
        lines[at] = table = sale_lines(table, price, spec)
        if spec is None and len(table.faults) == len(table):
            raise _no_sale(table.name, table.faults)
        if spec is None:
            spec = marked(infer_spec(table, price, choices.date, choices.sale_id), len(table) - len(table.faults))
        else:
            spec = following_file(spec, table, price)
    assert spec
    return spec, lines


def _price_column(table: Table, spec: Spec | None, choices: Choices) -> str | None:
    if choices.price:
        return named(table, choices.price, "--price")
    if spec is None:
        return choose_price(table.without(table.faults))
    matched = match_columns(table, spec)
    new, price = set(table.names) - {*matched.values()}, matched.get(spec.price)
    if price and new and (rivals := [name for name in plausible_prices(table) if name in new]):
        both = f"{quoted(price)} and {quoted(rivals[0])}"
        raise BadInput(f"{table.name}: {both} could each be the sale price. Name the right one with --price.")
    return price


def _read(
    table: Table,
    spec: Spec,
    spec_path: Path,
    choices: Choices,
    warn: Warn,
    usual_price: Callable[[], float | None],
    is_new: bool,
) -> _Read:
    spec, id_column = (spec, None) if choices.no_id else with_sale_id(spec, table, choices.sale_id)
    try:
        rows = sale_rows(table, spec, _match(table, spec, id_column, choices, warn), warn, usual_price)
    except Ambiguous as error:
        if is_new:  # so that there is a line to set
            write_spec(spec, spec_path, _heading(table))
        raise Ambiguous(
            error.problem, error.choices, error.field or "", f"{spec_path}, then import the file"
        ) from error
    if not len(rows) and (is_new or not rows.not_sold):
        raise _no_sale(table.name, rows.set_aside)
    return _Read(table, rows)


def _no_sale(source: str, set_aside: Mapping[int, str]) -> BadInput:
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in Counter(set_aside.values()).most_common())
    return BadInput(f"{source} has no row that is a sale: {reasons}.")


def _match(table: Table, spec: Spec, id_column: str | None, choices: Choices, warn: Warn) -> dict[str, str]:
    matched, price, date = match_columns(table, spec), choices.price, choices.date
    unused_id = matched.pop(id_name := spec.sale_id or "sale_id", None)
    if id_column:
        matched[id_name] = id_column
    if spec.date is None and "sold_at" not in spec.columns:
        matched.pop("sold_at", None)
    for option, given, name in (("--price", price, spec.price), ("--date", date, spec.date)):
        theirs = named(table, given, option) if given else None
        if theirs and theirs != matched.get(name or ""):
            if name is None or any(theirs == matched.get(other) for other in spec.columns):
                setting = f"{option[2:]} = {quoted(name)}" if name else "no date"
                raise BadInput(f"{option} names {quoted(theirs)}, but this market's spec has {setting}. Edit the spec.")
            matched[name] = theirs
        may_only_correct = option == "--date" and id_column and {*table.names} <= {*matched.values()}
        if name and name not in matched and not may_only_correct:
            hint = did_you_mean(name, table.names)
            raise BadInput(
                f"{table.name} has no column {quoted(name)}.{hint} Name it with {option} if it is called otherwise."
            )
    listed = {*matched.values(), unused_id, Names(table.names).find("prediction_id")}
    new = [name for name in table.names if name not in listed and not all(map(is_empty, distinct(table[name])))]
    reason = None if choices.same_market else unlike_columns(spec, table.names, new)
    if reason and not (id_column and len(new) < 2):  # a list of corrections may have a remark, and no item
        raise other_market(table.name, reason)
    for name in [name for name in spec.fields if name not in matched]:
        warn(f"{table.name} has no column {quoted(name)}, so it is missing for these sales.{did_you_mean(name, new)}")
    for name, column in spec.columns.items():
        was_idle = column.type == "ignore" and column.note in (UNFILLED, CONSTANT) and name in matched
        if was_idle and not column.store and _varies(table, matched[name], matched[spec.price]):
            warn(f"{quoted(name)} is ignored as {column.note}, but varies in {table.name}. Give it a type to store it.")
    if new:
        warn(
            f"{table.name}: the spec does not list {', '.join(map(quoted, new))}, so it is not stored. "
            "Add it there and import again, and the stored sales gain it."
        )
    return matched


def _varies(table: Table, name: str, price: str) -> bool:
    """Among the rows that are sales."""
    sold = np.setdiff1d(np.flatnonzero(numbers_of(table[price]) > 0), list(table.faults))
    cells = table[name][sold].remove_unused_categories()
    return sum(not is_empty(cell) for cell in distinct(cells)) > 1 and not is_status(name, cells)


def _wrong_unit(database: Database, rows: SaleRows) -> str | None:
    if (version := registry.status(database).live_version) is None:
        return None
    try:
        model = registry.load_model(database, version)
    except registry.Damaged as error:
        return f"Its prices could not be compared with the live model's. {error} They may be in another unit."
    sample = [sale for sale in rows.sales(step=max(1, len(rows) // ENOUGH_TO_JUDGE)) if sale.values]
    wrong = wrong_unit(model, as_sales(model.spec, sample))
    return wrong.sentence if wrong and not has_learned_undone(database, model.last_id, model.card.sales) else None
