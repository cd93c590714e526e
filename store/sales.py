"""Recording, withdrawing and reading sales."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import ColumnElement, exists, func, select, true, update

from features.errors import BadInput, NotFound
from features.items import SECONDS_A_DAY, Array, Sales
from features.spec import Spec
from features.values.sales import NewSale, stored_items
from store import ledger
from store.cards import remove_from_cards
from store.database import Database, among, storable
from store.identities import id_hash
from store.ledger import CONTENT, STANDS, Undone
from store.merging import Added, Batch, Merge
from store.origins import Origin, read_origin
from store.specs import replace_spec, stored_spec
from store.tables import LARGEST_ID, imports, iso_time, market, sales, withdrawals

_HARMLESS = 0.01  # of the sales; a model takes so few wrong prices for junk
_ROWS_AT_ONCE = 20_000  # decoded as dicts, which take ten times the memory of the arrays that they become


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
    restated: Sales  # the newest of those that it has, as they have been corrected or imported anew


def add_sales(
    database: Database, new: Iterable[NewSale], source: str, spec: Spec, is_id_inferred: bool = False
) -> Added:
    """Sales that were reported one by one, and read by `spec`."""
    origin = Origin(spec.price, spec.date, spec.sale_id or "sale_id", is_request=True, is_id_inferred=is_id_inferred)
    merge = Merge(Batch(new, source, spec, origin))
    with database.write() as connection:
        return merge.run(connection)


def add_files(
    database: Database, batches: Sequence[Batch], before_commit: Callable[[list[Added]], None] = lambda added: None
) -> list[Added]:
    """Each batch becomes an import of its own. All of them are stored, with the last one's spec, or none."""
    merges, added = [], []
    for batch in batches:
        with _naming(batch):
            merges.append(Merge(batch))
    with database.write() as connection:
        for batch, merge in zip(batches, merges, strict=True):
            with _naming(batch):
                added.append(merge.run(connection))
        if batches[-1].spec != stored_spec(connection):
            replace_spec(connection, batches[-1].spec)
        before_commit(added)
    return added


@contextmanager
def _naming(batch: Batch) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{batch.source}: {error} Nothing was stored.", error.field) from error


def withdraw(database: Database, sale_id: str) -> None:
    """For good: no later import brings it back. Withdrawing it again changes nothing."""
    newest = select(sales.c.identity).filter_by(id_hash=id_hash(sale_id)).order_by(sales.c.id.desc()).limit(1)
    with database.write() as connection:
        if (identity := connection.scalar(newest)) is None:
            raise NotFound(f'No sale has the sale_id "{storable(sale_id)}".', "sale_id")
        if not connection.execute(update(withdrawals).filter_by(identity=identity).values(import_id=None)).rowcount:
            remove_from_cards(connection, ledger.withdraw(connection, [identity]))


def list_imports(database: Database, newest: int | None = None) -> list[Import]:
    listed = select(*(imports.c[field.name] for field in fields(Import)))
    with database.read() as connection:
        rows = connection.execute(listed.order_by(imports.c.id.desc()).limit(newest)).mappings().all()
    return [Import(**{**row, "recorded_at": iso_time(row["recorded_at"])}) for row in reversed(rows)]


def undo_imports(database: Database, *import_ids: int) -> Undone:
    """All of them, or none."""
    with database.write() as connection:
        for import_id in import_ids:
            state = select(imports.c.undone).where(imports.c.id == import_id)
            undone = connection.scalar(state) if 0 < import_id <= LARGEST_ID else None
            if undone is None:
                raise NotFound(f"There is no import {import_id}. List them with: goingrate imports")
            if undone:
                raise BadInput(f"Import {import_id} is already undone.")
        counts, ended = ledger.undo(connection, import_ids)
        remove_from_cards(connection, ended)
    return counts


def origins_in_use(database: Database) -> dict[int, Origin]:
    """Of each import that some sale has its values from."""
    in_use = select(imports.c.id, imports.c.origin).where(imports.c.id.in_(select(sales.c.import_id).where(STANDS)))
    with database.read() as connection:
        return {import_id: read_origin(origin) for import_id, origin in connection.execute(in_use)}


def revision(database: Database) -> int:
    with database.read() as connection:
        return int(connection.execute(select(market.c.revision)).scalar_one())


def load_sales(
    database: Database,
    spec: Spec,
    after_id: int = 0,
    newest: int | None = None,
    revision: int | None = None,
    only: ColumnElement[bool] | None = None,
) -> Sales:
    """The sales recorded after the row `after_id`, or the `newest` of them, as they stood at `revision` or now."""
    parts = (
        sales.c.id,
        sales.c.import_id,
        sales.c.price,
        sales.c.day,
        sales.c.recorded_at,
        sales.c.sale_id,
        sales.c.item,
    )
    query = select(*parts).where(sales.c.id > after_id, _stood_at(revision), true() if only is None else only)
    if newest is not None:
        last = query.order_by(sales.c.id.desc()).limit(newest).subquery()
        query = select(last)
    with database.read() as connection:
        found = connection.execution_options(stream_results=newest is None).execute(query.order_by("id"))
        loaded = [_as_sales(spec, rows) for rows in found.partitions(_ROWS_AT_ONCE)]
    return Sales.join(loaded or [_as_sales(spec, [])])


def sample_sales(database: Database, spec: Spec, most: int) -> tuple[int, Sales]:
    """How many there are, and about so many from all through the history."""
    with database.read() as connection:
        count = connection.execute(select(func.count()).where(STANDS)).scalar_one()
    return count, load_sales(database, spec, only=sales.c.id % (count // most + 1) == 0)


def stored_rows(database: Database) -> Iterator[NewSale]:
    query = select(*CONTENT).where(STANDS).order_by(sales.c.id).execution_options(yield_per=_ROWS_AT_ONCE)
    with database.read() as connection, connection.execute(query) as rows:
        for price, day, sale_id, prediction_id, item in rows:
            yield NewSale(price, day, sale_id, prediction_id, orjson.loads(item))


def prediction_ids_of(database: Database, ids: Array) -> dict[int, str]:
    """By row id, for those of the rows that have one."""
    query = select(sales.c.id, sales.c.prediction_id).where(sales.c.prediction_id.is_not(None))
    with database.read() as connection:
        return dict(connection.execute(query.where(among(connection, sales.c.id, ids.tolist()))).all())


def ended_between(database: Database, after: int, up_to: int) -> list[int]:
    """The ids of the rows withdrawn, corrected or undone after one revision and by another."""
    with database.read() as connection:
        return sorted(connection.scalars(select(sales.c.id).where(sales.c.until > after, sales.c.until <= up_to)))


def learned_at(database: Database, last_id: int) -> int:
    """The revision of the sales that a model has learned from, if their last row is `last_id`."""
    with database.read() as connection:
        return int(connection.scalar(select(sales.c.since).where(sales.c.id == last_id)) or 0)


def since_training(
    database: Database, spec: Spec, last_id: int, newest: int, revision: int, after_id: int = 0
) -> SinceTraining:
    """At a revision, for a model that has learned from the rows up to `last_id`. `after_id` skips rows in hand."""
    learned = learned_at(database, last_id)
    ended = [row_id for row_id in ended_between(database, learned, revision) if row_id <= last_id]
    load = partial(load_sales, database, spec, max(last_id, after_id), newest, revision)
    if not ended:  # a sale is restated only once the row that was learned has ended
        return SinceTraining(load(), ended, _as_sales(spec, []))
    is_restated = _is_restated(last_id, learned)
    return SinceTraining(load(~is_restated), ended, load(is_restated))


def restated(database: Database, last_id: int) -> list[int]:
    """The rows after `last_id` that are a sale which that model has learned, corrected or imported anew."""
    query = select(sales.c.id).where(sales.c.id > last_id, _is_restated(last_id, learned_at(database, last_id)))
    with database.read() as connection:
        return list(connection.scalars(query))


def has_learned_undone(database: Database, last_id: int, learned: int) -> bool:
    """Whether a model has `learned` from an import that has been undone since. It is then no measure of prices."""
    ended = sales.c.id <= last_id, sales.c.until > learned_at(database, last_id)
    query = select(func.count()).select_from(sales.join(imports, imports.c.id == sales.c.import_id))
    with database.read() as connection:
        undone = connection.execute(query.where(imports.c.undone, *ended)).scalar_one()
        standing = connection.execute(query.where(sales.c.id <= last_id, STANDS)).scalar_one()
    undone = min(undone, learned - standing)  # some were undone after its last sale, yet before its training
    return bool(undone > _HARMLESS * learned)


def imports_supplying(database: Database, ids: Array) -> list[int]:
    """The imports that would all have to be undone for these rows to go."""
    with database.read() as connection:
        return sorted({import_id for import_id, _ in ledger.supplies(connection, np.sort(ids))})


def _is_restated(last_id: int, learned: int) -> ColumnElement[bool]:
    before = sales.alias()
    return exists().where(before.c.identity == sales.c.identity, before.c.id <= last_id, before.c.until > learned)


def _stood_at(revision: int | None) -> ColumnElement[bool]:
    return STANDS if revision is None else (sales.c.since <= revision) & (STANDS | (sales.c.until > revision))


def _as_sales(spec: Spec, rows: Sequence[Sequence[Any]]) -> Sales:
    ids, import_ids, prices, sold, recorded, sale_ids, items = zip(*rows, strict=True) if rows else [()] * 7
    days = np.array(recorded, dtype=np.float64) / SECONDS_A_DAY
    if spec.date is not None:
        dated = np.array(sold, dtype=np.float64)
        days = np.where(np.isnan(dated), days, dated)
    values = stored_items(spec, orjson.loads(f"[{','.join(items)}]"), days)
    return Sales(
        values,
        np.array(prices, np.float64),
        days,
        np.array(ids, np.int64),
        np.array(import_ids, np.int64),
        np.array(sale_ids, object),
    )
