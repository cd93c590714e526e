"""How rows of sales begin and end, inside one write. A correction is a new row, so any past revision can be read."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, delete, select, update

from features.items import Array
from store.database import among, insert_rows, next_id
from store.identities import Content, id_hash
from store.tables import SALES_INDEXES, imports, market, repeated, sales, withdrawals

CONTENT = sales.c.price, sales.c.day, sales.c.sale_id, sales.c.prediction_id, sales.c.item
STANDS = sales.c.until.is_(None)


@dataclass(frozen=True, slots=True)
class Undone:
    removed: int
    restored: int  # to the values that they had before the import corrected or withdrew them
    kept: int  # because another import also supplied them


# A row to add: its sale's identity, or None for a new sale; its import; when it was recorded; and its values.
NewRow = tuple[int | None, int, float, Content]


def replace_rows(connection: Connection, ended: Iterable[int], added: Sequence[NewRow]) -> int:
    """End some rows and add others, as one new revision, which is returned. A new sale's identity is its row's id."""
    rise = update(market).values(revision=market.c.revision + 1).returning(market.c.revision)
    revision, first_id = int(connection.execute(rise).scalar_one()), next_id(connection, sales.c.id)
    connection.execute(update(sales).where(among(connection, sales.c.id, ended)).values(until=revision))
    rows = (
        (n, identity or n, import_id, revision, None, at, *sale, sale.sale_id and id_hash(sale.sale_id))
        for n, (identity, import_id, at, sale) in enumerate(added, first_id)
    )
    # Sorting once is much quicker than filing keys one by one. PostgreSQL would lock out readers.
    rebuilt = SALES_INDEXES if first_id == 1 and connection.dialect.name == "sqlite" else ()
    for index in rebuilt:
        index.drop(connection)
    insert_rows(connection, sales, rows)
    for index in rebuilt:
        index.create(connection)
    return revision


def withdraw(connection: Connection, identities: Sequence[int], import_id: int | None = None) -> list[int]:
    """Returns the ids of all their rows."""
    insert_rows(connection, withdrawals, ((identity, time.time(), import_id) for identity in identities))
    rows = connection.execute(select(sales.c.id, STANDS).where(among(connection, sales.c.identity, identities))).all()
    replace_rows(connection, [row_id for row_id, stands in rows if stands], [])
    return [row_id for row_id, _ in rows]


def runs_of(row_ids: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive ids."""
    ids = np.sort(np.fromiter(row_ids, np.int64))
    firsts, lasts = ids[np.diff(ids, prepend=-1) > 1], ids[np.diff(ids, append=ids[-1:] + 2) > 1]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def record_repeats(connection: Connection, import_id: int, runs: Sequence[tuple[int, int]]) -> None:
    insert_rows(connection, repeated, ((import_id, *run) for run in runs))


def supplies(connection: Connection, ids: Array) -> list[tuple[int, slice]]:
    """Each import that is not undone, oldest first, with the parts of the sorted row `ids` that it supplied."""
    rows = connection.execute(select(sales.c.id, sales.c.import_id).where(among(connection, sales.c.id, ids.tolist())))
    own: dict[int, list[int]] = {}
    for row_id, import_id in rows:
        own.setdefault(import_id, []).append(row_id)
    runs = [(import_id, *run) for import_id, row_ids in own.items() for run in runs_of(row_ids)]
    runs += map(tuple, connection.execute(select(repeated)))
    undone = set(connection.scalars(select(imports.c.id).where(imports.c.undone)))
    table = np.array(sorted(run for run in runs if run[0] not in undone), np.int64).reshape(-1, 3)
    parts = zip(
        table[:, 0].tolist(), ids.searchsorted(table[:, 1]), ids.searchsorted(table[:, 2], "right"), strict=True
    )
    return [(import_id, slice(start, end)) for import_id, start, end in parts if end > start]


def undo(connection: Connection, import_ids: Sequence[int]) -> tuple[Undone, list[int]]:
    """Give each of their sales the values of the latest other import that supplied it, or else end it.

    Also returns the ids of the rows that have ended.
    """
    first = select(sales.c.identity).where(sales.c.import_id.in_(import_ids))
    again = select(sales.c.identity).join(repeated, sales.c.id.between(repeated.c.first_id, repeated.c.last_id))
    supplied = sales.c.identity.in_(first.union(again.where(repeated.c.import_id.in_(import_ids))))
    freed = delete(withdrawals).where(withdrawals.c.import_id.in_(import_ids)).returning(withdrawals.c.identity)
    refunded = set(connection.scalars(freed))
    touched = supplied | among(connection, sales.c.identity, refunded)
    rows = connection.execute(select(sales.c.id, sales.c.identity, STANDS).where(touched).order_by(sales.c.id)).all()
    standing = {identity: row_id for row_id, identity, stands in rows if stands}  # so not those withdrawn
    connection.execute(update(imports).where(imports.c.id.in_(import_ids)).values(undone=True))
    suppliers = np.zeros(len(rows), np.int64)
    for import_id, part in supplies(connection, np.array([row[0] for row in rows], np.int64)):
        suppliers[part] = import_id
    by_age = sorted((supplier, *row[:2]) for supplier, row in zip(suppliers.tolist(), rows, strict=True) if supplier)
    wanted = standing.keys() | refunded
    latest = {identity: (row_id, supplier) for supplier, row_id, identity in by_age if identity in wanted}
    earlier = {row_id: supplier for identity, (row_id, supplier) in latest.items() if row_id != standing.get(identity)}
    ended = [row_id for identity, row_id in standing.items() if latest.get(identity, (None,))[0] != row_id]
    if ended or earlier:
        old = select(sales.c.id, sales.c.identity, sales.c.recorded_at, *CONTENT).order_by(sales.c.id)
        found = connection.execute(old.where(among(connection, sales.c.id, earlier))).all()
        replace_rows(connection, ended, [(row[1], earlier[row[0]], row[2], Content(*row[3:])) for row in found])
    return Undone(len(standing.keys() - latest.keys()), len(earlier), len(standing) - len(ended)), ended
