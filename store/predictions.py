"""Writing and reading the prediction log, a chunk of items at a time."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import orjson
from sqlalchemy import (
    Column,
    Connection,
    Row,
    func,
    select,
)

from features.items import SECONDS_A_DAY, Array
from store.database import Database
from store.tables import predictions

KEPT_BYTES, KEPT_DAYS = 256 << 20, 180
READ_BYTES, READ_CHUNKS = 32 << 20, 2_000  # a report samples the newest this much of its window
ROW_BYTES = 200  # what a row takes beside its contents, indexes included
LARGEST_FEATURE = 1e30  # fits a float32, and a sum of such values stays finite
_PREDICTION_ID = re.compile(r"([0-9a-f]{16})-([0-9]{1,9})")

_log = predictions.c
_NEWEST_FIRST = (_log.logged_at.desc(), _log.token.desc())


@dataclass(frozen=True, slots=True)
class Logged:
    """Items that one version priced, with what the worker computed for them."""

    bodies: Array  # (items,) of `bytes`, each a JSON object
    revisions: Array  # (items,) of the sales, as the worker knew them
    days: Array  # (items,) on which each was taken to sell
    matrix: Array  # (items, features) as `at_log_precision` gives it
    frozen: Array  # (items, 3) ranges before the market's adjustment
    ranges: Array  # (items, 3) as quoted

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.days)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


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


def at_log_precision(matrix: Array) -> Array:
    return np.asarray(np.clip(matrix, -LARGEST_FEATURE, LARGEST_FEATURE), np.float32)


def prediction_ids(token: str, start: int, count: int) -> list[str]:
    return [f"{token}-{position}" for position in range(start, start + count)]


def add_chunks(database: Database, chunks: Sequence[Chunk]) -> None:
    """Safe to repeat, for a commit may have succeeded although its answer was lost."""
    rows = [_packed(chunk) for chunk in chunks]
    with database.write(in_turn=False) as connection:
        connection.execute(predictions.delete().where(_log.token.in_([chunk.token for chunk in chunks])))
        connection.execute(predictions.insert(), rows)


def trim(database: Database, kept_bytes: int = KEPT_BYTES) -> None:
    with database.read() as connection:
        sizes = select(_log.logged_at, func.sum(_log.size).over(order_by=_NEWEST_FIRST).label("total")).subquery()
        overflow = connection.scalar(select(func.max(sizes.c.logged_at)).where(sizes.c.total > kept_bytes))
    with database.write(in_turn=False) as connection:
        cut = max(overflow or 0.0, time.time() - KEPT_DAYS * SECONDS_A_DAY)
        connection.execute(predictions.delete().where(_log.logged_at <= cut))


def read_window(database: Database, last: int, since: float | None) -> Window:
    """The newest `last` items of those logged from the time `since` on."""
    heads = select(_log.token, _log.rows, _log.dropped, _log.size).where(_log.logged_at >= (since or 0.0))
    rows = dropped = size = 0
    wanted: dict[str, int] = {}
    with database.read() as connection:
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
    unerased = [(version, logged.take(~np.isnan(logged.days))) for version, logged in parts]
    return Window(rows, dropped, [part for part in unerased if len(part[1])])


def quoted_ranges(database: Database, ids: Mapping[int, str | None]) -> dict[int, Array]:
    """The range that each prediction id was given, under the same key; ids that the log lacks are left out."""
    places = defaultdict(list)
    for key, prediction_id in ids.items():
        if parts := _PREDICTION_ID.fullmatch(prediction_id or ""):
            places[parts[1]].append((key, int(parts[2])))
    ranges: dict[int, Array] = {}
    with database.read() as connection:
        for row in _by_token(connection, list(places), _log.token, _log.prices):
            prices = np.frombuffer(row.prices, "<f8").reshape(-1, 3)
            ranges |= {key: prices[position].copy() for key, position in places[row.token] if position < len(prices)}
    return {key: quoted for key, quoted in ranges.items() if not np.isnan(quoted[0])}


def find_logged(
    database: Database, is_wanted: Callable[[dict[str, Any]], bool], ids: Iterable[str]
) -> dict[str, list[int]]:
    """By token, the positions of the items that pass a test or have one of the prediction ids."""
    named = {(parts[1], int(parts[2])) for parts in map(_PREDICTION_ID.fullmatch, ids) if parts}
    found = defaultdict(list)
    with database.read() as connection:
        for token, bodies in connection.execute(select(_log.token, _log.bodies).execution_options(yield_per=20)):
            for position, body in enumerate(bodies.split(b"\n")):
                if body and ((token, position) in named or is_wanted(orjson.loads(body))):
                    found[token].append(position)
    return found


def erase_logged(database: Database, found: Mapping[str, list[int]]) -> None:
    """An erased item leaves a blank, so that the prediction ids of the others still hold."""
    for token, positions in found.items():
        with database.write() as connection:
            for row in list(_by_token(connection, [token], *predictions.c)):
                logged = _unpacked(row, row.rows)
                parts = {field.name: getattr(logged, field.name).copy() for field in fields(Logged)}
                for name in parts.keys() - {"revisions"}:
                    parts[name][positions] = b"" if name == "bodies" else np.nan
                blanked = _packed(Chunk(token, row.logged_at, row.version, row.dropped, Logged(**parts)))
                connection.execute(predictions.update().filter_by(token=token).values(blanked))


def _by_token(connection: Connection, tokens: list[str], *columns: Column[Any]) -> Iterator[Row[Any]]:
    for start in range(0, len(tokens), 1_000):
        yield from connection.execute(select(*columns).where(_log.token.in_(tokens[start : start + 1_000])))


def _packed(chunk: Chunk) -> dict[str, Any]:
    logged = chunk.logged
    floats = {"prices": logged.ranges, "frozen": logged.frozen, "days": logged.days}
    contents = {name: np.asarray(values, "<f8").tobytes() for name, values in floats.items()}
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
        ranges=np.frombuffer(row.prices, "<f8").reshape(-1, 3)[-newest:],
    )
