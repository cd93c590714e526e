"""The prediction log: items gather in memory, and a thread writes them out. No prediction waits for the database."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from features.errors import Unavailable
from features.items import Array
from features.values.readers import ItemReader
from pricing.predictor import Priced
from store.database import Database
from store.predictions import Chunk, Logged, add_chunks, at_log_precision, prediction_ids, trim
from store.registry import load_spec

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 0.5
MOST_BYTES = 64 << 20  # held while the database is away: some 100,000 items
CHUNK_BYTES = 1 << 20  # a report reads whole chunks, and packing one holds up requests
CHUNKS_A_WRITE = 8
CALL_BYTES, ITEM_BYTES = 1_000, 100  # the Python objects around the contents
TRIM_SECONDS, TRIM_BYTES = 3_600, 16 << 20  # the table is cut back after either


@dataclass(slots=True)
class _Gathered:
    """Items priced by one version at one revision."""

    version: int
    revision: int
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    logged_at: float = field(default_factory=time.time)
    size: int = 0
    names: set[str] = field(default_factory=set)
    lines: bytearray = field(default_factory=bytearray)
    arrays: list[tuple[Array, ...]] = field(default_factory=list)
    rows: int = 0


class PredictionLog:
    def __init__(
        self,
        database: Database,
        most_bytes: int = MOST_BYTES,
        count_dropped: Callable[[int], None] = lambda items: None,
    ) -> None:
        self.dropped = 0
        self._database, self._most_bytes, self._count_dropped = database, most_bytes, count_dropped
        self._open: _Gathered | None = None
        self._waiting: deque[_Gathered] = deque()  # the open one too
        self._held = self._drops_written = self._untrimmed = 0
        self._trim_at = 0.0
        self._reader = lru_cache(maxsize=4)(lambda version: ItemReader(load_spec(database, version)))
        self._lock, self._flushing = threading.Lock(), threading.RLock()
        self._closing = threading.Event()
        self._is_away = False

    def record(self, version: int, revision: int, bodies: list[dict[str, Any]], priced: Priced) -> list[str]:
        """The items' prediction ids. Items that do not fit are dropped and counted; their ids find nothing."""
        try:
            lines = b"".join([orjson.dumps(body, option=orjson.OPT_APPEND_NEWLINE) for body in bodies])
        except orjson.JSONEncodeError:  # nested too deeply, in a field that nothing read
            lines = b""
        size = len(lines) + priced.matrix.nbytes + CALL_BYTES + ITEM_BYTES * len(bodies)
        with self._lock:
            if not lines or self._held + size > self._most_bytes:
                self._drop(len(bodies))
                return prediction_ids(secrets.token_hex(8), 0, len(bodies))
            chunk = self._open
            if chunk is None or chunk.version != version or chunk.revision != revision or chunk.size > CHUNK_BYTES:
                chunk = self._open = _Gathered(version, revision)
                self._waiting.append(chunk)
            ids = prediction_ids(chunk.token, chunk.rows, len(bodies))
            chunk.names.update(*bodies)
            chunk.lines += lines
            chunk.arrays.append((priced.days, priced.matrix, priced.frozen, priced.ranges))
            chunk.rows += len(bodies)
            chunk.size += size
            self._held += size
        return ids

    def start(self) -> None:
        threading.Thread(target=self._keep_flushing, name="prediction log", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        with self._flushing:
            self.flush()
            left = self._seal()
            if lost := sum(chunk.rows for chunk in left):
                logger.error("%d predictions were not logged before shutdown", lost)
                self._release(left, lost)

    def flush(self) -> None:
        """Write all that has been recorded. What the database cannot take now stays for the next try."""
        with self._flushing:
            ready = self._seal()
            try:
                for start in range(0, len(ready), CHUNKS_A_WRITE):
                    self._write(ready[start : start + CHUNKS_A_WRITE])
            except Unavailable as error:
                if not self._is_away:
                    logger.warning("The prediction log is held in memory: %s", error)
                self._is_away = True
            else:
                self._is_away = False

    def _keep_flushing(self) -> None:
        while not self._closing.wait(FLUSH_SECONDS):
            self.flush()

    def _seal(self) -> list[_Gathered]:
        with self._lock:
            self._open = None
            return list(self._waiting)

    def _write(self, gathered: list[_Gathered]) -> None:
        drops = self.dropped - self._drops_written
        try:
            if self._untrimmed > TRIM_BYTES or time.monotonic() > self._trim_at:
                self._untrimmed, self._trim_at = 0, time.monotonic() + TRIM_SECONDS
                trim(self._database)
            add_chunks(self._database, [self._chunk(part, 0 if n else drops) for n, part in enumerate(gathered)])
        except Unavailable:
            raise
        except Exception:  # trying again would fail again, and hold up all that came after
            logger.exception("Predictions could not be logged")
            self._release(gathered, lost=sum(part.rows for part in gathered))
        else:
            self._drops_written += drops
            self._untrimmed += sum(part.size for part in gathered)
            self._release(gathered, lost=0)

    def _release(self, oldest: list[_Gathered], lost: int) -> None:
        with self._lock:
            self._drop(lost)
            for _ in oldest:
                self._held -= self._waiting.popleft().size

    def _drop(self, items: int) -> None:
        self.dropped += items
        self._count_dropped(items)

    def _chunk(self, part: _Gathered, dropped: int) -> Chunk:
        bodies = bytes(part.lines).splitlines()
        reader = self._reader(part.version)
        if unread := {name for name in part.names if not reader.reads(name)}:  # they may hold personal details
            objects = map(orjson.loads, bodies)
            bodies = [orjson.dumps({name: body[name] for name in body if name not in unread}) for body in objects]
        days, matrix, frozen, ranges = map(np.concatenate, zip(*part.arrays, strict=True))
        revisions = np.full(part.rows, part.revision)
        logged = Logged(np.array(bodies, object), revisions, days, at_log_precision(matrix), frozen, ranges)
        return Chunk(part.token, part.logged_at, part.version, dropped, logged)
