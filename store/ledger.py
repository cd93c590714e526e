"""How rows of sales begin and end, inside one write. A row is never edited, so any past revision can be read."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection, select, union_all, update

from store.database import among, insert_rows, next_id
from store.identities import Content, is_same
from store.tables import imports, market, repeats, sales, sales_identity, withdrawals

CONTENT = sales.c.price, sales.c.day, sales.c.sale_id, sales.c.prediction_id, sales.c.item
STANDS = sales.c.until.is_(None)


@dataclass(frozen=True, slots=True)
class Added:
    import_id: int
    added: int
    unchanged: int
    corrected: int
    withdrawn: int  # earlier, and so not stored again


@dataclass(frozen=True, slots=True)
class Undone:
    removed: int
    restored: int  # to the values that they had before the import corrected them
    kept: int  # because another import also supplied them


def next_revision(connection: Connection) -> int:
    rise = update(market).values(revision=market.c.revision + 1).returning(market.c.revision)
    return int(connection.execute(rise).scalar_one())


def end_rows(connection: Connection, ids: Iterable[int], revision: int) -> None:
    connection.execute(update(sales).where(among(connection, sales.c.id, ids)).values(until=revision))


def merge(connection: Connection, offered: dict[int, Content], import_id: int, complete: bool) -> Added:
    """Store what is new or changed among `offered`, which this uses up, and count what became of each sale."""
    first_id, withdrawn = next_id(connection, sales.c.id), 0
    unchanged: list[int] = []
    corrected: dict[int, int] = {}
    if first_id > 1:
        named = among(connection, withdrawals.c.identity, (key for key, sale in offered.items() if sale.sale_id))
        for identity in connection.scalars(select(withdrawals.c.identity).where(named)):
            del offered[identity]
            withdrawn += 1
        standing = select(sales.c.id, sales.c.identity, *CONTENT).where(STANDS)
        for row in connection.execute(standing.where(among(connection, sales.c.identity, offered))):
            row_id, identity, stored = row.id, row.identity, Content(*row[2:])
            if is_same(stored, offered[identity]):
                del offered[identity]
                unchanged.append(row_id)
            else:
                new = offered[identity]
                offered[identity] = new._replace(prediction_id=new.prediction_id or stored.prediction_id)
                corrected[identity] = row_id
        if complete:
            unknown = {key: sale for key, sale in offered.items() if not sale.sale_id and key not in corrected}
            for identity, row_id in _lookalikes(connection, unknown, {*unchanged, *corrected.values()}):
                del offered[identity]
                unchanged.append(row_id)
    if offered:
        revision, now = next_revision(connection), time.time()
        end_rows(connection, corrected.values(), revision)
        numbered = enumerate(offered.items(), first_id)
        # Sorting once is much quicker than filing random keys one by one. PostgreSQL would lock out readers.
        if afresh := first_id == 1 and connection.dialect.name == "sqlite":
            sales_identity.drop(connection)
        insert_rows(connection, sales, ((n, key, import_id, revision, None, now, *sale) for n, (key, sale) in numbered))
        if afresh:
            sales_identity.create(connection)
    if unchanged:
        insert_rows(connection, repeats, ((row_id, import_id) for row_id in sorted(unchanged)))
    return Added(import_id, len(offered) - len(corrected), len(unchanged), len(corrected), withdrawn)


def _lookalikes(connection: Connection, offered: dict[int, Content], taken: set[int]) -> Iterator[tuple[int, int]]:
    """Pair offered sales with stored ones of equal values, one for one. An export has nothing else to be known by."""
    waiting: dict[tuple[float, float | None], list[int]] = {}
    for identity, sale in offered.items():
        waiting.setdefault((sale.price, sale.day), []).append(identity)
    if not waiting:
        return
    candidates = select(sales.c.id, sales.c.price, sales.c.day, sales.c.item).where(STANDS, sales.c.sale_id.is_(None))
    if days := [day for _, day in waiting if day is not None]:
        candidates = candidates.where(sales.c.day.between(min(days), max(days)) | sales.c.day.is_(None))
    by_item: dict[tuple[float, float | None, bytes], list[int]] = {}
    for row_id, price, day, item in connection.execute(candidates.order_by(sales.c.id)):
        for identity in waiting.pop((price, day), ()):
            by_item.setdefault((price, day, _in_order(offered[identity].item)), []).append(identity)
        if by_item and row_id not in taken and (alike := by_item.get((price, day, _in_order(item)))):
            yield alike.pop(), row_id


def _in_order(item: str) -> bytes:
    return orjson.dumps(orjson.loads(item), option=orjson.OPT_SORT_KEYS)


def supplies() -> Any:
    """Each row with each import that supplied it and has not been undone: `id`, `identity` and `import_id`."""
    first = select(sales.c.id, sales.c.identity, sales.c.import_id)
    again = select(sales.c.id, sales.c.identity, repeats.c.import_id).join(repeats, repeats.c.row_id == sales.c.id)
    both = union_all(first, again).subquery()
    return select(both).join(imports, imports.c.id == both.c.import_id).where(~imports.c.undone).subquery()


def undo(connection: Connection, import_id: int) -> Undone:
    """Give each sale of this import the values of the latest other import that supplied it, or else end it."""
    supply = supplies()
    touched = sales.c.identity.in_(select(supply.c.identity).where(supply.c.import_id == import_id))
    current = select(sales.c.identity, sales.c.id).where(STANDS, touched)  # so not those withdrawn
    standing: dict[int, int] = dict(connection.execute(current).all())
    connection.execute(update(imports).where(imports.c.id == import_id).values(undone=True))
    others = select(supply.c.identity, supply.c.id, supply.c.import_id).order_by(supply.c.import_id, supply.c.id)
    found = connection.execute(others.where(among(connection, supply.c.identity, standing)))
    latest = {identity: (row_id, supplier) for identity, row_id, supplier in found}
    earlier = {row_id: supplier for identity, (row_id, supplier) in latest.items() if row_id != standing[identity]}
    ended = [row_id for identity, row_id in standing.items() if latest.get(identity, (None,))[0] != row_id]
    if ended:
        revision = next_revision(connection)
        end_rows(connection, ended, revision)
        old = select(sales.c.id, sales.c.identity, sales.c.recorded_at, *CONTENT).order_by(sales.c.id)
        found = connection.execute(old.where(among(connection, sales.c.id, earlier)))
        rows = enumerate(found.all(), next_id(connection, sales.c.id))
        insert_rows(connection, sales, [(n, row[1], earlier[row[0]], revision, None, *row[2:]) for n, row in rows])
    return Undone(removed=len(ended) - len(earlier), restored=len(earlier), kept=len(standing) - len(ended))
