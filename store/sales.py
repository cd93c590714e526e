"""Recording, withdrawing and reading sales."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import ColumnElement, exists, insert, select

from features.errors import BadInput, NotFound
from features.items import SECONDS_A_DAY, Array, Sales
from features.spec import Spec
from features.values.sales import NewSale, stored_items
from store import ledger
from store.database import Database, among, next_id, storable
from store.identities import identify, identity_of
from store.ledger import CONTENT, STANDS, Added, Undone
from store.specs import replace_spec
from store.tables import LARGEST_ID, imports, iso_time, market, sales, withdrawals

_ROWS_AT_ONCE = 20_000  # decoded as dicts, which take ten times the memory of the arrays that they become


@dataclass(frozen=True, slots=True)
class Batch:
    sales: Iterable[NewSale]
    source: str
    complete: bool = False  # the source holds no more than is stored, so equal values mean the same sale


@dataclass(frozen=True, slots=True)
class Import:
    id: int
    source: str
    recorded_at: str
    added: int
    unchanged: int
    corrected: int
    withdrawn: int
    undone: bool


class SinceTraining(NamedTuple):
    """How the sales have changed since a model learned from them."""

    sales: Sales  # the newest of those that it has not learned from
    ended_ids: list[int]  # of those that it has, since withdrawn, corrected or undone


def add_sales(
    database: Database, new: Iterable[NewSale], source: str, spec: Spec | None = None, complete: bool = False
) -> Added:
    return add_files(database, [Batch(new, source, complete)], spec)[0]


def add_files(database: Database, batches: Iterable[Batch], spec: Spec | None = None) -> list[Added]:
    """Each batch becomes an import of its own, and all of them are stored or none."""
    identified = [(batch, *identify(batch.sales)) for batch in batches]  # first, so that parsing holds up no writer
    added = []
    with database.write() as connection:
        for batch, offered, differed in identified:
            merged = ledger.merge(connection, offered, next_id(connection, imports.c.id), batch.complete)
            corrected, unchanged = merged.corrected + differed.count(True), merged.unchanged + differed.count(False)
            added.append(replace(merged, corrected=corrected, unchanged=unchanged))
            entry = {"id": merged.import_id, "source": storable(batch.source), "recorded_at": time.time()}
            connection.execute(insert(imports), entry | asdict(added[-1]) | {"undone": False})
        if spec is not None:
            replace_spec(connection, spec)
    return added


def withdraw(database: Database, sale_id: str) -> None:
    """For good: no later import brings it back. Withdrawing it again changes nothing."""
    identity = identity_of(sale_id)
    with database.write() as connection:
        rows = connection.execute(select(sales.c.id, sales.c.until).where(sales.c.identity == identity)).all()
        if not rows:
            raise NotFound(f'No sale has the sale_id "{storable(sale_id)}".', "sale_id")
        if not connection.scalar(select(exists().where(withdrawals.c.identity == identity))):
            connection.execute(insert(withdrawals).values(identity=identity, recorded_at=time.time()))
            standing = [row_id for row_id, until in rows if until is None]
            ledger.end_rows(connection, standing, ledger.next_revision(connection))


def list_imports(database: Database, newest: int | None = None) -> list[Import]:
    with database.read() as connection:
        rows = connection.execute(select(imports).order_by(imports.c.id.desc()).limit(newest)).mappings().all()
    return [Import(**{**row, "recorded_at": iso_time(row["recorded_at"])}) for row in reversed(rows)]


def undo_import(database: Database, import_id: int) -> Undone:
    with database.write() as connection:
        state = select(imports.c.undone).where(imports.c.id == import_id)
        undone = connection.scalar(state) if 0 < import_id <= LARGEST_ID else None
        if undone is None:
            raise NotFound(f"There is no import {import_id}. List them with: goingrate imports")
        if undone:
            raise BadInput(f"Import {import_id} is already undone.")
        return ledger.undo(connection, import_id)


def revision(database: Database) -> int:
    with database.read() as connection:
        return int(connection.execute(select(market.c.revision)).scalar_one())


def load_sales(
    database: Database, spec: Spec, after_id: int = 0, newest: int | None = None, revision: int | None = None
) -> Sales:
    """The sales recorded after the row `after_id`, or the `newest` of them, as they stood at `revision` or now."""
    fields = sales.c.id, sales.c.import_id, sales.c.price, sales.c.day, sales.c.recorded_at, sales.c.item
    query = select(*fields).where(sales.c.id > after_id, _stood_at(revision))
    if newest is not None:
        last = query.order_by(sales.c.id.desc()).limit(newest).subquery()
        query = select(last)
    with database.read() as connection:
        found = connection.execution_options(stream_results=newest is None).execute(query.order_by("id"))
        parts = [_as_sales(spec, rows) for rows in found.partitions(_ROWS_AT_ONCE)]
    return Sales.join(parts or [_as_sales(spec, [])])


def stored_rows(database: Database) -> Iterator[NewSale]:
    query = select(*CONTENT).where(STANDS).order_by(sales.c.id).execution_options(yield_per=_ROWS_AT_ONCE)
    with database.read() as connection, connection.execute(query) as rows:
        for price, day, sale_id, prediction_id, item in rows:
            yield NewSale(price, day, sale_id, prediction_id, orjson.loads(item), None)


def prediction_ids_of(database: Database, after_id: int, newest: int) -> dict[int, str]:
    """The prediction ids, by row id, among the sales that `load_sales` gives for the same arguments."""
    query = select(sales.c.id, sales.c.prediction_id).where(sales.c.id > after_id, STANDS)
    with database.read() as connection:
        rows = connection.execute(query.order_by(sales.c.id.desc()).limit(newest))
        return {row_id: prediction_id for row_id, prediction_id in rows if prediction_id is not None}


def ended_between(database: Database, after: int, up_to: int) -> list[int]:
    """The ids of the rows withdrawn, corrected or undone after one revision and by another."""
    with database.read() as connection:
        return sorted(connection.scalars(select(sales.c.id).where(sales.c.until > after, sales.c.until <= up_to)))


def since_training(database: Database, spec: Spec, last_id: int, newest: int, revision: int) -> SinceTraining:
    """At a revision, for a model that has learned from the rows up to `last_id`."""
    with database.read() as connection:
        learned_at = connection.scalar(select(sales.c.since).where(sales.c.id == last_id)) or 0
    ended = [row_id for row_id in ended_between(database, learned_at, revision) if row_id <= last_id]
    return SinceTraining(load_sales(database, spec, last_id, newest, revision), ended)


def restated(database: Database, last_id: int) -> list[int]:
    """The rows after `last_id` that are a sale from before it over again, corrected or imported anew."""
    before = sales.alias()
    earlier = exists().where(before.c.identity == sales.c.identity, before.c.id <= last_id)
    with database.read() as connection:
        return list(connection.scalars(select(sales.c.id).where(sales.c.id > last_id, earlier)))


def imports_supplying(database: Database, ids: Array) -> list[int]:
    """The imports that would all have to be undone for these rows to go."""
    supply = ledger.supplies()
    with database.read() as connection:
        query = select(supply.c.import_id).where(among(connection, supply.c.id, ids.tolist()))
        return sorted(connection.scalars(query.distinct()))


def _stood_at(revision: int | None) -> ColumnElement[bool]:
    return STANDS if revision is None else (sales.c.since <= revision) & (STANDS | (sales.c.until > revision))


def _as_sales(spec: Spec, rows: Sequence[Sequence[Any]]) -> Sales:
    ids, import_ids, prices, sold, recorded, items = zip(*rows, strict=True) if rows else [()] * 6
    days = np.array(recorded, dtype=np.float64) / SECONDS_A_DAY
    if spec.date is not None:
        dated = np.array(sold, dtype=np.float64)
        days = np.where(np.isnan(dated), days, dated)
    values = stored_items(spec, orjson.loads(f"[{','.join(items)}]"), days)
    return Sales(values, np.array(prices, np.float64), days, np.array(ids, np.int64), np.array(import_ids, np.int64))
