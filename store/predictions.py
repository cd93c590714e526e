"""The prediction log's table. One row holds all that a worker priced in a moment, so logging costs little an item."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    Row,
    Table,
    Text,
    func,
    select,
)

from features.items import SECONDS_A_DAY, Array
from monitoring.logged import Logged
from store.database import Database
from store.tables import metadata

KEPT_BYTES, KEPT_DAYS = 256 << 20, 180
READ_BYTES, READ_CHUNKS = 32 << 20, 2_000  # a report samples the newest this much of its window
ROW_BYTES = 200  # what a row takes beside its contents, indexes included
_PREDICTION_ID = re.compile(r"([0-9a-f]{16})-([0-9]{1,9})")

predictions = Table(
    "predictions",
    metadata,
    Column("token", Text, primary_key=True),  # a prediction id is this and the item's position in the chunk
    Column("logged_at", Double, nullable=False),
    Column("version", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("dropped", BigInteger, nullable=False),  # by its worker since the chunk before
    Column("size", BigInteger, nullable=False),
    Column("prices", LargeBinary, nullable=False),  # little-endian float64, as are the next two
    Column("frozen", LargeBinary, nullable=False),
    Column("days", LargeBinary, nullable=False),
    Column("matrix", LargeBinary, nullable=False),  # little-endian float32
    Column("bodies", LargeBinary, nullable=False),  # JSON, one item a line
    Index("predictions_time", "logged_at", "token", "rows", "dropped", "size"),  # counting reads no contents
    Index("predictions_version", "version"),
)
_log = predictions.c
_NEWEST_FIRST = (_log.logged_at.desc(), _log.token.desc())


@dataclass(frozen=True, slots=True)
class Chunk:
    token: str
    logged_at: float
    version: int
    dropped: int
    logged: Logged  # all at one revision


@dataclass(frozen=True, slots=True)
class Window:
    rows: int
    dropped: int
    parts: list[tuple[int, Logged]]  # the newest of those rows, each part with its version; newest first


def prediction_ids(token: str, start: int, count: int) -> list[str]:
    return [f"{token}-{position}" for position in range(start, start + count)]


def add_chunks(db: Database, chunks: Sequence[Chunk]) -> None:
    """Safe to repeat, for a commit may have succeeded although its answer was lost."""
    rows = [_packed(chunk) for chunk in chunks]
    with db.write(in_turn=False) as connection:
        connection.execute(predictions.delete().where(_log.token.in_([chunk.token for chunk in chunks])))
        connection.execute(predictions.insert(), rows)


def trim(db: Database, kept_bytes: int = KEPT_BYTES) -> None:
    with db.read() as connection:
        sizes = select(_log.logged_at, func.sum(_log.size).over(order_by=_NEWEST_FIRST).label("total")).subquery()
        overflow = connection.scalar(select(func.max(sizes.c.logged_at)).where(sizes.c.total > kept_bytes))
    with db.write(in_turn=False) as connection:
        cut = max(overflow or 0.0, time.time() - KEPT_DAYS * SECONDS_A_DAY)
        connection.execute(predictions.delete().where(_log.logged_at <= cut))


def read_window(db: Database, last: int, since: float | None) -> Window:
    """The newest `last` items of those logged from the time `since` on."""
    heads = select(_log.token, _log.rows, _log.dropped, _log.size).where(_log.logged_at >= (since or 0.0))
    rows = dropped = size = 0
    wanted: dict[str, int] = {}
    with db.read() as connection:
        for token, count, lost, length in connection.execute(heads.order_by(*_NEWEST_FIRST).limit(last)).all():
            taken = min(count, last - rows)
            if not taken:
                break
            if size < READ_BYTES and len(wanted) < READ_CHUNKS:
                wanted[token] = taken
            rows, dropped, size = rows + taken, dropped + lost, size + length
        found = {row.token: row for row in _by_token(connection, list(wanted), *predictions.c)}
    parts = [
        (found[token].version, _unpacked(found[token], taken)) for token, taken in wanted.items() if token in found
    ]
    return Window(rows, dropped, parts)


def quoted_ranges(db: Database, ids: Mapping[int, str | None]) -> dict[int, Array]:
    """The range that each prediction id was given, under the same key; ids that the log lacks are left out."""
    places = defaultdict(list)
    for key, prediction_id in ids.items():
        if parts := _PREDICTION_ID.fullmatch(prediction_id or ""):
            places[parts[1]].append((key, int(parts[2])))
    ranges: dict[int, Array] = {}
    with db.read() as connection:
        for row in _by_token(connection, list(places), _log.token, _log.prices):
            prices = np.frombuffer(row.prices, "<f8").reshape(-1, 3)
            ranges |= {key: prices[position].copy() for key, position in places[row.token] if position < len(prices)}
    return ranges


def _by_token(connection: Connection, tokens: list[str], *columns: Column[Any]) -> Iterator[Row[Any]]:
    for start in range(0, len(tokens), 1_000):
        yield from connection.execute(select(*columns).where(_log.token.in_(tokens[start : start + 1_000])))


def _packed(chunk: Chunk) -> dict[str, Any]:
    logged = chunk.logged
    contents = {name: np.asarray(getattr(logged, name), "<f8").tobytes() for name in ("prices", "frozen", "days")}
    contents |= {"matrix": np.asarray(logged.matrix, "<f4").tobytes(), "bodies": b"\n".join(logged.bodies.tolist())}
    return {
        "token": chunk.token,
        "logged_at": chunk.logged_at,
        "version": chunk.version,
        "revision": int(logged.revisions[0]),
        "rows": len(logged),
        "dropped": chunk.dropped,
        "size": ROW_BYTES + sum(map(len, contents.values())),
        **contents,
    }


def _unpacked(row: Row[Any], newest: int) -> Logged:
    return Logged(
        bodies=np.array(row.bodies.split(b"\n")[-newest:], object),
        revisions=np.full(newest, row.revision),
        days=np.frombuffer(row.days, "<f8")[-newest:],
        matrix=np.frombuffer(row.matrix, "<f4").reshape(row.rows, -1)[-newest:],
        frozen=np.frombuffer(row.frozen, "<f8").reshape(-1, 3)[-newest:],
        prices=np.frombuffer(row.prices, "<f8").reshape(-1, 3)[-newest:],
    )
